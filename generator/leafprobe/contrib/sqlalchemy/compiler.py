"""Compiling a statement a second time, with readers in its tables' places or with the condition.

The result takes the same parameters and gives the same columns as SQLAlchemy's own, so only the
text is exchanged. This is the one module that overrides private methods of the compiler.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sqlalchemy import (
    CTE,
    Alias,
    BindParameter,
    ClauseElement,
    ColumnClause,
    FromClause,
    FromGrouping,
    FunctionElement,
    Join,
    Lateral,
    Table,
    TableClause,
    TableValuedAlias,
    TextClause,
    TupleType,
)
from sqlalchemy.sql import visitors
from sqlalchemy.sql.compiler import SQLCompiler

from leafprobe.contrib import served
from leafprobe.contrib.served import ServedTable, UnchangedError, filled, mixed, needs_tables
from leafprobe.contrib.sqlalchemy import conditions
from leafprobe.contrib.sqlalchemy.conditions import Match, owner
from leafprobe.sqltext.names import Name
from leafprobe.sqltext.quoting import identifier

Tables = Mapping[tuple[str | None, str], ServedTable]
SchemaMap = Mapping[str | None, str | None]

# A list of tuples, of which each execution takes one column. No SQL has a NUL in it.
_FROM_TUPLES = re.compile(r"\0(?P<place>\d+) (?P<width>\d+) (?P<is_id>id)? (?P<list>[^\0]*)\0")
_PLACEHOLDER = re.compile(r"%\(([^)]+)\)s|\$(\d+)")


@dataclass
class _Uses:
    """What the whole statement asks of its tables. A first compilation finds that out."""

    conditions: list[ClauseElement] = field(default_factory=list)
    needs_tables: bool = False  # so that no reader can stand in


class _StandIn(FromClause):
    """A reader in a table's place."""

    __visit_name__ = "stand_in"

    def __init__(self, source: Any, match: Match) -> None:
        self.source, self.match = source, match
        self.mark = f"\0{id(self)}\0"


class Rewriter(SQLCompiler):
    """Mixed into the dialect's own compiler by `recompile`."""

    def __init__(self, plain: SQLCompiler, tables: Tables, schemas: SchemaMap, uses: _Uses) -> None:
        self.remarks: list[str] = []  # what became of each table that has readers
        self.is_changed = False
        self._lists: set[BindParameter[Any]] = set()  # that it passes on
        self._tables, self._schemas, self._uses = tables, schemas, uses
        self._meanings: defaultdict[str, set[object]] = defaultdict(set)
        self._replaced: list[_StandIn] = []
        super().__init__(
            plain.dialect,
            plain.statement,
            column_keys=plain.column_keys,
            for_executemany=plain.for_executemany,
            schema_translate_map=plain.schema_translate_map and dict(schemas),
            render_schema_translate=bool(plain.schema_translate_map),
        )
        uses.needs_tables |= needs_tables(self.string, [s.match.table for s in self._replaced])
        if any(len(self._meanings.get(name, ())) > 1 for _, name in tables):
            raise UnchangedError("something else in it has the name of the table")

    def expanded(self, lists: dict[str, list[str]], values: Any) -> str:
        """The text for one execution. `lists` has SQLAlchemy's names for each list's members."""
        if not lists:
            return self.string
        # Only the text is wanted, so any values will do.
        blanks: dict[str, Any] = dict.fromkeys(self.bind_names.values())
        for name, members in lists.items():
            type_ = self.binds[name].type
            width = len(type_.types) if isinstance(type_, TupleType) else 0
            blanks[name] = [(None,) * width] * (len(members) // width) if width else members
            if self.binds[name] in self._lists and not 0 < len(members) <= served.MOST_IDS:
                raise UnchangedError(f"its list is empty or has over {served.MOST_IDS:,} values")
        state = self.construct_expanded_state(blanks, escape_names=False)
        if state.parameter_expansion != lists:
            raise UnchangedError("one of its lists has an unknown shape")
        return _FROM_TUPLES.sub(lambda found: _column_of(found, values), state.statement)

    def visit_cte(self, cte: CTE, *args: Any, **kw: Any) -> str | None:
        self._meanings[cte.name].add(Alias)
        return super().visit_cte(cte, *args, **kw)

    def visit_join(self, join: Any, *args: Any, **kw: Any) -> str:
        self._uses.conditions.append(join.onclause)
        return super().visit_join(join, *args, **kw)  # type: ignore[no-untyped-call,no-any-return]

    def visit_column(self, column: ColumnClause[Any], *args: Any, **kw: Any) -> str:
        text = super().visit_column(column, *args, **kw)
        if owner(column) is None:
            return text
        table: Any = column.table
        self._note_meaning(table)
        # An alias cannot have a schema, and the table answers to its bare name too.
        if (schema := self.preparer.schema_for_object(table)) and self._served(table):
            return text.removeprefix(self.preparer.quote_schema(schema) + ".")
        return text

    def visit_stand_in(self, stand_in: _StandIn, **kw: Any) -> str:
        return stand_in.mark

    def _compose_select_body(
        self, text: str, select: Any, state: Any, columns: Any, froms: Any, *rest: Any
    ) -> str:
        if select._hints or select._statement_hints or select._prefixes or select._suffixes:
            raise UnchangedError("it has a hint, a prefix or a suffix")
        known, level = len(self._replaced), self.stack[-1]
        # A locking clause reaches into subqueries, and would pass over a function in silence.
        if all(getattr(up["selectable"], "_for_update_arg", None) is None for up in self.stack):
            froms = self._with_readers(select, froms)
        stand_ins = self._replaced[known:]
        own = {each.source.name for each in stand_ins}, list(_inner_conditions(froms))
        level["leafprobe"] = own  # type: ignore[typeddict-unknown-key]
        body: str = super()._compose_select_body(text, select, state, columns, froms, *rest)  # type: ignore[no-untyped-call]
        # Parameters are numbered as they are first met, so the readers' arguments come last.
        for stand_in in stand_ins:
            body = body.replace(stand_in.mark, self._reader(stand_in))
        return body

    def _generate_delimited_and_list(self, clauses: Any, **kw: Any) -> str:
        text: str = super()._generate_delimited_and_list(clauses, **kw)  # type: ignore[no-untyped-call]
        where = list(conditions.conjuncts(clauses))
        self._uses.conditions += where
        level: Any = self.stack[-1] if self.stack else {}
        if not text or getattr(level.get("selectable"), "_where_criteria", None) is not clauses:
            return text
        replaced, joined_on = level.get("leafprobe", ((), []))
        sources = {each.name: each for each in level["asfrom_froms"] if self._served(each)}
        added = (
            self._condition(sources[n], where, joined_on) for n in sorted({*sources} - {*replaced})
        )
        return f"({text}) AND {more}" if (more := " AND ".join(filter(None, added))) else text

    def _condition(self, source: Any, where: Sequence[Any], joined_on: Sequence[Any]) -> str | None:
        table = self._served(source)
        assert table
        self._note_meaning(source)
        try:
            if conditions.has_text(self._uses.conditions):
                raise UnchangedError("it has SQL text among its conditions")
            certain = [*where, *joined_on]
            found = conditions.operands(source.name, certain)
            match = conditions.match(
                table, [*conditions.implied_operands(source.name, certain), *found]
            )
            tested = (name for each in self._uses.conditions for name in conditions.named_in(each))
            match.entry.check_condition(set(tested))
        except UnchangedError as reason:
            self.remarks.append(f"{table.name}: sent unchanged, as {reason}")
            return None
        row = self._alias_of(source)
        row = row if self.positional else row.replace("%%", "%")
        around = match.entry.condition(row, is_array=match.operands[0].is_array)
        return self._call(match, around, "sent with the condition on")

    def _with_readers(self, select: Any, froms: Sequence[FromClause]) -> list[FromClause]:
        where = list(conditions.conjuncts(select._where_criteria))
        on: list[Any] = [p.onclause for each in froms for p in _parts(each) if isinstance(p, Join)]
        if conditions.has_text([*where, *on, *select._raw_columns]):
            return list(froms)
        certain = [*where, *_inner_conditions(froms)]

        def replace(source: Any, joining: Sequence[ClauseElement], joinable: set[str]) -> Any:
            if isinstance(source, FromGrouping):
                return replace(source.element, (), set())
            if isinstance(source, Join):
                # All rows on the right of a FULL JOIN are returned, whatever its ON clause says.
                joining = [] if source.full else list(conditions.conjuncts([source.onclause]))
                left = replace(source.left, (), set())
                right = replace(source.right, joining, _names([source.left]))
                return Join(left, right, source.onclause, source.isouter, source.full)
            self._note_meaning(source)
            table, name = self._served(source), getattr(source, "name", "")
            if not table or self._uses.needs_tables:
                return source
            found = [
                *conditions.implied_operands(name, certain),
                *conditions.operands(name, where),
                *conditions.operands(name, joining, joinable),
            ]
            try:
                match = _one_id(select, name, table, found, [*where, *joining])
            except UnchangedError as reason:
                if not where or any(operand.is_column for _, operand in found):
                    self.remarks.append(f"{table.name}: read unchanged, as {reason}")
                return source
            self._replaced.append(_StandIn(source, match))
            return self._replaced[-1]

        # A table that WHERE joins to the others has to move behind them.
        fixed = _minds_order(select, froms)
        outer = _names(self.stack[-1]["correlate_froms"]) - _names(froms)
        joinable = outer if fixed else outer | _names(froms)
        first: list[FromClause] = []
        last: list[FromClause] = []
        for source in froms:
            new = replace(source, where, joinable - _names([source]))
            if isinstance(new, _StandIn) and new.match.is_join and not fixed:
                last.insert(0, new)
                joinable = joinable - _names([source])
            else:
                first.append(new)
        return [*first, *last]

    def _reader(self, stand_in: _StandIn) -> str:
        schema, name = self._name(stand_in.source)
        around = stand_in.match.entry.source(identifier(Name(schema, name) if schema else name))
        call = self._call(stand_in.match, around, "read through the reader of")
        return f"{call} AS {self._alias_of(stand_in.source)}"

    def _call(self, match: Match, around: Sequence[str], how: str) -> str:
        types = (
            e.type.dialect_impl(self.dialect)
            for t in match.operands
            if not t.is_column
            for e in t.elements
        )
        if any(getattr(each, "collation", None) for each in types):
            raise UnchangedError("the type of its id or scope declares a collation")
        self.remarks.append(f"{match.table.name}: {how} {match.entry.columns[0]}")
        self.is_changed = True
        arguments = []
        for n, operand in enumerate(match.operands):
            lists = [each for each in operand.elements if getattr(each, "expanding", False)]
            self._lists.update(lists)
            parts = [(self.process(each), each in set(lists)) for each in operand.elements]
            sql = ", ".join(text[1:-1] if is_list else text for text, is_list in parts)
            if operand.width:
                sql = f"\0{operand.place} {operand.width} {'' if n else 'id'} {sql}\0"
            arguments.append(sql)
        return filled(around, arguments, percent="%" if self.positional else "%%")

    def _alias_of(self, source: Any) -> str:
        return self.process(source, ashint=True, use_schema=False)

    def _name(self, source: Any) -> tuple[str | None, str]:
        table = source.element if isinstance(source, Alias) else source
        if not isinstance(table, TableClause):
            return None, ""
        if isinstance(table, Table) and table.schema in self._schemas:
            return self._schemas[table.schema] or self.dialect.default_schema_name, table.name
        return table.schema, table.name

    def _served(self, source: Any) -> ServedTable | None:
        return self._tables.get(self._name(source))

    def _note_meaning(self, source: Any) -> None:
        """With its schema gone, a table's name must stand for nothing else."""
        if getattr(source, "named_with_column", False):
            is_table = isinstance(source, TableClause)
            self._meanings[source.name].add(source.schema if is_table else Alias)


def recompile(plain: SQLCompiler, tables: Tables, schemas: SchemaMap) -> Rewriter:
    if plain.literal_execute_params:
        raise UnchangedError("it has a literal_execute parameter")
    theirs: type = type(plain)
    rewriter: type[Rewriter] = mixed(Rewriter, theirs)
    uses = _Uses()
    _, rewritten = (rewriter(plain, tables, schemas, uses) for _ in range(2))
    if _interface(rewritten) != _interface(plain):
        raise UnchangedError("it does not compile the same way twice")
    return rewritten


def _column_of(found: re.Match[str], values: Any) -> str:
    """From a list of tuples: the placeholders of all ids, or that of their one scope."""
    column = list(_PLACEHOLDER.finditer(found["list"]))[int(found["place"]) :: int(found["width"])]
    if found["is_id"]:
        return ", ".join(placeholder[0] for placeholder in column)
    given = [values[each[1] or int(each[2]) - 1] for each in column]
    if any(value != given[0] for value in given):
        raise UnchangedError("its rows are in several scopes")
    return column[0][0]


def _interface(compiled: SQLCompiler) -> object:
    return list(compiled.bind_names.values()), [c.keyname for c in compiled._result_columns]


def _one_id(
    select: Any, name: str, table: ServedTable, found: conditions.Operands, tests: Sequence[Any]
) -> Match:
    """The match for a reader, unless the condition would serve better or is the only way."""
    match = conditions.match(table, found)
    if not all(operand.is_single for operand in match.operands):
        raise UnchangedError("it asks for several ids")
    joined = (operand.elements[0] for operand in match.operands if operand.is_column)
    if table.joins_loosely and not all(map(conditions.compare_exactly, joined)):
        raise UnchangedError("it is joined by a column whose collation may be nondeterministic")
    if match.is_join and conditions.bounds_key(name, table, tests):
        raise UnchangedError("it is joined within a range of its partition key")
    # The condition lets a LIMIT stop among an id's many rows.
    if match.entry.untestable and not (match.is_join or match.entry.one_row):
        raise UnchangedError("it asks for several rows")
    # A primary key holds the partition key. Only a table's own covers its other columns.
    for part in (part for each in select._group_by_clauses for part in visitors.iterate(each)):
        is_key = isinstance(part, ColumnClause) and part.name in table.keys
        if is_key or part.__visit_name__ in ("textclause", "textual_label_reference"):
            raise UnchangedError("it may be grouped by its primary key")
    return match


def _minds_order(select: Any, froms: Sequence[FromClause]) -> bool:
    """A `*` follows the order of FROM, and a lateral item sees only those before it."""
    lateral = (FunctionElement, Lateral, TableValuedAlias, TextClause)
    return any(
        getattr(c, "is_literal", False) and c.name == "*" for c in select._raw_columns
    ) or any(isinstance(part, lateral) for source in froms for part in _parts(source))


def _inner_conditions(froms: Iterable[Any]) -> Iterator[ClauseElement]:
    """The ON conditions that hold for every row, as no outer join stands above them."""
    for source in froms:
        if isinstance(source, FromGrouping):
            yield from _inner_conditions([source.element])
        elif isinstance(source, Join) and not source.full:
            yield from _inner_conditions([source.left])
            if not source.isouter:
                yield from conditions.conjuncts([source.onclause])
                yield from _inner_conditions([source.right])


def _parts(source: Any) -> Iterator[Any]:
    yield source
    if isinstance(source, Join):
        yield from _parts(source.left)
        yield from _parts(source.right)
    elif isinstance(source, FromGrouping):
        yield from _parts(source.element)


def _names(froms: Any) -> set[str]:
    parts = (part for source in froms for part in _parts(source))
    return {part.name for part in parts if getattr(part, "named_with_column", False)}
