"""Compiling a statement a second time, with readers in its tables' places or room for pins.

The result takes the same parameters and gives the same columns as SQLAlchemy's own, so only the
text is exchanged. This is the one module that overrides private methods of the compiler.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from sqlalchemy import (
    CTE,
    Alias,
    ClauseElement,
    ColumnClause,
    CompoundSelect,
    FromClause,
    FromGrouping,
    FunctionElement,
    Join,
    Label,
    Lateral,
    Select,
    Table,
    TableClause,
    TableValuedAlias,
    TextClause,
)
from sqlalchemy.sql import visitors
from sqlalchemy.sql.compiler import SQLCompiler

from leafprobe.contrib.served import ServedTable
from leafprobe.contrib.sqlalchemy import conditions
from leafprobe.contrib.sqlalchemy.conditions import SYSTEM_COLUMNS, Match, Term, UnfitError, owner
from leafprobe.contrib.sqlalchemy.flushes import Hints
from leafprobe.sqltext.names import Name
from leafprobe.sqltext.sqlfiles import template

Tables = Mapping[tuple[str | None, str], ServedTable]
SchemaMap = Mapping[str | None, str | None]

# No SQL has a NUL in it, so one can hold a place.
PINS = "\0"


class _StandIn(FromClause):
    """A reader in a table's place."""

    __visit_name__ = "stand_in"

    def __init__(self, source: Any, match: Match) -> None:
        self.source, self.match = source, match
        self.mark = f"\0{id(self)}\0"


class Rewriter(SQLCompiler):
    """Mixed into the dialect's own compiler by `recompile`."""

    def __init__(self, plain: SQLCompiler, tables: Tables, schemas: SchemaMap) -> None:
        self.remarks: list[str] = []  # what became of each table that has readers
        self.mentions: set[Name] = set()
        self.replaced: list[_StandIn] = []
        self.pinned: Match | None = None
        self.target: Any = None  # the table or alias that is pinned
        self._tables, self._schemas = tables, schemas
        self._meanings: defaultdict[str, set[object]] = defaultdict(set)
        self._with_system_columns: set[str] = set()
        self._joined_on: list[ClauseElement] = []  # of a SELECT that must be pinned
        super().__init__(
            plain.dialect,
            plain.statement,
            column_keys=plain.column_keys,
            for_executemany=plain.for_executemany,
            schema_translate_map=plain.schema_translate_map and dict(schemas),
            render_schema_translate=bool(plain.schema_translate_map),
        )
        if any(len(self._meanings.get(name, ())) > 1 for _, name in tables):
            raise UnfitError("something else in it has the name of the table")
        if any(each.source.name in self._with_system_columns for each in self.replaced):
            raise UnfitError("a reader has no system columns")

    def escaped(self, sql: str) -> str:
        return sql if self.positional else sql.replace("%", "%%")

    def alias_of(self, source: Any) -> str:
        return self.process(source, ashint=True, use_schema=False)

    @cached_property
    def target_alias(self) -> str:
        return self.alias_of(self.target)

    @cached_property
    def hints(self) -> Hints:
        assert self.pinned
        return Hints(self.target, self.pinned.table, self.dialect)

    @cached_property
    def pins_by_expression(self) -> bool:
        assert self.pinned
        binds = (bind for term in self.pinned.terms for bind in term.binds)
        return any(bind.type.dialect_impl(self.dialect)._has_bind_expression for bind in binds)

    def visit_cte(self, cte: CTE, *args: Any, **kw: Any) -> str | None:
        if not isinstance(cte.element, Select | CompoundSelect):
            raise UnfitError("it has a CTE that may write")
        self._meanings[cte.name].add(Alias)
        return super().visit_cte(cte, *args, **kw)

    def visit_column(self, column: ColumnClause[Any], *args: Any, **kw: Any) -> str:
        text = super().visit_column(column, *args, **kw)
        if (name := owner(column)) is None:
            return text
        if column.name in SYSTEM_COLUMNS:
            self._with_system_columns.add(name)
        table: Any = column.table
        self._note_meaning(table)
        # An alias cannot have a schema, and the table answers to its bare name too.
        if (schema := self.preparer.schema_for_object(table)) and self._served(table):
            return text.removeprefix(self.preparer.quote_schema(schema) + ".")
        return text

    def visit_table(self, table: TableClause, *args: Any, **kw: Any) -> str:
        if served := self._served(table):
            self.mentions.add(served.name)
        text: str = super().visit_table(table, *args, **kw)  # type: ignore[no-untyped-call]
        return text

    def visit_stand_in(self, stand_in: _StandIn, **kw: Any) -> str:
        return stand_in.mark

    def _compose_select_body(
        self, text: str, select: Any, state: Any, columns: Any, froms: Any, *rest: Any
    ) -> str:
        if select._hints or select._statement_hints or select._prefixes or select._suffixes:
            raise UnfitError("it has a hint, a prefix or a suffix")
        if select._for_update_arg is not None and len(self.stack) > 1:
            raise UnfitError("it locks rows in a subquery")
        known = len(self.replaced)
        if not self._must_pin():
            froms = self._with_readers(select, froms)
        elif len(self.stack) == 1:
            self._joined_on = list(_inner_conditions(froms))
        stand_ins = self.replaced[known:]
        body: str = super()._compose_select_body(text, select, state, columns, froms, *rest)  # type: ignore[no-untyped-call]
        # Parameters are numbered as they are first met, so the readers' arguments come last.
        for stand_in in stand_ins:
            body = body.replace(stand_in.mark, self._reader(stand_in))
        return body

    def _generate_delimited_and_list(self, clauses: Any, **kw: Any) -> str:
        text: str = super()._generate_delimited_and_list(clauses, **kw)  # type: ignore[no-untyped-call]
        top: Any = self.stack[0]["selectable"] if len(self.stack) == 1 else None
        if getattr(top, "_where_criteria", None) is clauses and self._must_pin():
            self._pin(top, list(conditions.conjuncts(top._where_criteria)))
            return f"{text} AND {PINS}"
        return text

    def _must_pin(self) -> bool:
        """Only the table itself can be written to, be locked, or show its system columns."""
        top: Any = self.stack[0]["selectable"]
        if top.is_dml or top._for_update_arg is not None:
            return True
        if not isinstance(top, Select) or top._group_by_clauses:
            return False
        columns = (c.element if isinstance(c, Label) else c for c in top.selected_columns)
        return any(owner(c) and c.name in SYSTEM_COLUMNS and self._served(c.table) for c in columns)

    def _pin(self, statement: Any, where: Sequence[ClauseElement]) -> None:
        if conditions.has_text(where):
            raise UnfitError("it has SQL text among its conditions")
        froms: Any = [statement.table] if statement.is_dml else self.stack[0]["asfrom_froms"]
        certain = where if conditions.has_text(self._joined_on) else [*where, *self._joined_on]
        for source in froms:
            if not self.pinned and (table := self._served(source)):
                self._note_meaning(source)
                try:
                    found = conditions.terms(source.name, where)
                    implied = conditions.implied_terms(source.name, certain)
                    self.pinned = conditions.match(table, found, implied)
                    self.target = source
                except UnfitError as reason:
                    self.remarks.append(f"{table.name}: sent unchanged, as {reason}")

    def _with_readers(self, select: Any, froms: Sequence[FromClause]) -> list[FromClause]:
        where = list(conditions.conjuncts(select._where_criteria))
        on: list[Any] = [p.onclause for each in froms for p in _parts(each) if isinstance(p, Join)]
        unclear = conditions.has_text([*where, *on, *select._raw_columns])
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
            if not (table := self._served(source)):
                return source
            try:
                if unclear:
                    raise UnfitError("it has SQL text among its columns or conditions")
                implied = conditions.implied_terms(source.name, certain)
                match = _match(select, source.name, table, where, joining, joinable, implied)
            except UnfitError as reason:
                self.remarks.append(f"{table.name}: read unchanged, as {reason}")
                return source
            reader = match.served.many if match.terms[0].is_list else match.served.one
            self.remarks.append(f"{table.name}: read through {reader}")
            self.replaced.append(_StandIn(source, match))
            return self.replaced[-1]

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
        terms = stand_in.match.terms
        parts = self.escaped(_source(stand_in.match)).split("\0")
        for n in range(1, len(parts), 2):
            term = terms[int(parts[n])]
            argument = self.process(term.element)
            parts[n] = argument[1:-1] if term.is_list else argument
        lateral = "LATERAL " if stand_in.match.is_join else ""
        return f"{lateral}{''.join(parts)} AS {self.alias_of(stand_in.source)}"

    def _served(self, source: Any) -> ServedTable | None:
        table = source.element if isinstance(source, Alias) else source
        if not isinstance(table, TableClause):
            return None
        schema = table.schema
        if isinstance(table, Table) and schema in self._schemas:
            schema = self._schemas[schema] or self.dialect.default_schema_name
        return self._tables.get((schema, table.name))

    def _note_meaning(self, source: Any) -> None:
        """With its schema gone, a table's name must stand for nothing else."""
        if getattr(source, "named_with_column", False):
            is_table = isinstance(source, TableClause)
            self._meanings[source.name].add(source.schema if is_table else Alias)


def recompile(plain: SQLCompiler, tables: Tables, schemas: SchemaMap) -> Rewriter:
    if plain.literal_execute_params:
        raise UnfitError("it has a literal_execute parameter")
    compiler: type = type(plain)
    rewritten = _rewriter(compiler)(plain, tables, schemas)
    if _interface(rewritten) != _interface(plain):
        raise UnfitError("it does not compile the same way twice")
    return rewritten


@cache
def _rewriter(compiler: type) -> type[Rewriter]:
    return type("Rewriter", (Rewriter, compiler), {})


def _interface(compiled: SQLCompiler) -> object:
    return list(compiled.bind_names.values()), [c.keyname for c in compiled._result_columns]


def _match(
    select: Any,
    name: str,
    table: ServedTable,
    where: Sequence[ClauseElement],
    joining: Sequence[ClauseElement],
    joinable: Collection[str],
    implied: Sequence[tuple[str, Term]],
) -> Match:
    found = conditions.terms(name, where) + conditions.terms(name, joining, joinable)
    match = conditions.match(table, found, implied)
    if match.is_join and conditions.bounds_key(name, table, [*where, *joining]):
        raise UnfitError("it is joined within a range of its partition key")
    # A primary key holds the partition key. Only a table's own covers its other columns.
    for part in (part for each in select._group_by_clauses for part in visitors.iterate(each)):
        is_key = isinstance(part, ColumnClause) and part.name in table.root_keys
        if is_key or part.__visit_name__ in ("textclause", "textual_label_reference"):
            raise UnfitError("it may be grouped by its primary key")
    return match


def _source(match: Match) -> str:
    """The reader's subquery. Each term's number, between NULs, holds its place."""
    served, first = match.served, match.terms[0]
    id_, *scope = (f"\0{n}\0" for n in range(len(match.terms)))
    if not first.row:
        return served.source(f"ARRAY[{id_}]" if first.is_list else id_, scope, many=first.is_list)
    listed = []
    for n, term in enumerate(match.terms[1:]):
        if term.row:
            listed.append((term.place + 1, served.types[n + 1]))
            scope[n] = f"leafprobe_asked.column{term.place + 1}"
    return template(
        "contrib/tuples",
        table=served.table,
        columns=first.row,
        rows=id_,
        id=first.place + 1,
        scope=listed,
        source=served.source("leafprobe_asked.ids", scope, many=True),
    ).strip()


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
