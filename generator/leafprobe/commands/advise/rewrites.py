"""From a statement's parse tree to the one to paste, with the user's own placeholders and layout.

Its functions may not be published yet. So each edit also has a stand-in, which the server accepts
only if it would accept the call.
"""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from leafprobe.codegen import kinds
from leafprobe.codegen.signatures import Asked
from leafprobe.commands.advise.remedies import CONDITIONS, OF_SEVERAL, WantedCall
from leafprobe.sqltext import parser, tokens
from leafprobe.sqltext.names import Name, parse_identifier, spell
from leafprobe.sqltext.parser import Node
from leafprobe.sqltext.quoting import identifier
from leafprobe.sqltext.tokens import Token

_QUERIES = ("SelectStmt", "UpdateStmt", "DeleteStmt", "MergeStmt")
_MOST_AFTER = 16  # tokens of an expression, after the last that the tree gives a place for
# The sides of a join whose rows count only if they pass its ON
_FILTERED = {"JOIN_INNER": ("larg", "rarg"), "JOIN_LEFT": ("rarg",), "JOIN_RIGHT": ("larg",)}
_Checked = tuple[list[Token], list[Token]]  # a value, and a test of its type


@dataclass(frozen=True)
class FromItem:
    """An item of a FROM, or the table that is written."""

    node: Node
    query: Node
    tests: tuple[Node, ...]  # each of its rows that counts passes all of these
    is_locked: bool

    @property
    def alias(self) -> str:
        return str(self.node.alias.aliasname if self.node.alias else self.node.relname)

    def tests_any(self, columns: Container[str]) -> bool:
        named = (words(part.fields) for test in self.tests for part in test.walk() if part.fields)
        return any(name[-1] in columns and name[-2:-1] in ((), (self.alias,)) for name in named)


@dataclass(frozen=True)
class _Equality:
    """A test that gives a column its values."""

    test: Node
    values: tuple[Node, ...]
    form: str  # "one", "several" or "array"


class Syntax:
    def __init__(self, given: Sequence[Token]) -> None:
        self.tokens = given

    @cached_property
    def tree(self) -> Node | None:
        return parser.parse(tokens.joined(self.tokens))

    def nodes(self, *kinds: str) -> Iterator[Node]:
        return (node for node in self.tree.walk() if node.kind in kinds) if self.tree else iter(())

    @cached_property
    def sources(self) -> list[FromItem]:
        locks = any(query.locking_clause for query in self.nodes("SelectStmt"))
        return [source for query in self.nodes(*_QUERIES) for source in _sources(query, locks)]

    def of_table(self, table: Name) -> list[FromItem]:
        shadowed = any(cte.ctename == table.name for cte in self.nodes("CommonTableExpr"))
        return [
            source
            for source in self.sources
            if (node := source.node).relname == table.name and node.inh
            if node.schemaname == table.schema or not (node.schemaname or shadowed)
            if not (node.alias and node.alias.colnames)
        ]

    def equality(self, source: FromItem, column: str) -> _Equality | None:
        """The narrowest one."""
        merges = any(join.using_clause or join.is_natural for join in self.nodes("JoinExpr"))
        spellings = [(source.alias, column), *([] if merges else [(column,)])]
        found = (_equality(test, spellings) for test in source.tests)
        terms = (_unnested(source, term) for term in found if term)
        return min(
            terms, key=lambda t: (not all(map(is_given, t.values)), t.form != "one"), default=None
        )

    def place(self, node: Node) -> int:
        return self._places[node.offset or 0]

    def extent(self, node: Node) -> slice:
        """An expression's tokens. The tree does not say where one ends, so the parser is asked."""
        places = [self.place(part) for part in node.walk() if part.offset is not None]
        for end in range(max(places) + 1, max(places) + _MOST_AFTER):
            start, depth = min(places), 0
            for token in self.tokens[start:end]:
                depth += (token.word == "(") - (token.word == ")")
                start, depth = start - (depth < 0), max(depth, 0)
            text = f"SELECT {tokens.joined(self.tokens[start:end])}"
            select = None if depth else parser.parse(text)
            if select and repr(select.target_list[0].val) == repr(node):
                return slice(start, end)
        raise UnrewrittenError("one of its expressions could not be told from the next")

    def text_of(self, node: Node) -> list[Token]:
        first, *rest = self.tokens[self.extent(node)]
        return [first._replace(gap=""), *rest]

    def name_of(self, table: Node) -> slice:
        start = self.place(table)
        return slice(start, start + 1 + 2 * (bool(table.schemaname) + bool(table.catalogname)))

    @cached_property
    def _places(self) -> dict[int, int]:
        places, offset = {}, 0
        for place, token in enumerate(self.tokens):
            offset += bool(place and token.gap)
            places[offset] = place
            offset += len(token.text.encode())
        return places


class UnrewrittenError(Exception):
    """Says why a statement is left to the user."""


def words(names: Sequence[Node]) -> tuple[str, ...]:
    return tuple(name.sval or "*" for name in names)


def is_given(value: Node, immutable: Container[str] = ()) -> bool:
    """Whether the planner knows it, and it is the same each time that it is written."""
    return not any(
        part.kind in ("ColumnRef", "SubLink", "SQLValueFunction")
        or (part.kind == "FuncCall" and words(part.funcname)[-1] not in immutable)
        for part in value.walk()
    )


def _conjuncts(test: Node | tuple[()]) -> tuple[Node, ...]:
    if not isinstance(test, Node):
        return ()
    return sum(map(_conjuncts, test.args), ()) if test.boolop == "AND_EXPR" else (test,)


def joined(item: Node) -> Iterator[Node]:
    """What an item of a FROM joins, or the item itself."""
    if item.kind == "JoinExpr":
        yield from (*joined(item.larg), *joined(item.rarg))
    else:
        yield item


def _sources(query: Node, locks: bool) -> Iterator[FromItem]:
    def below(item: Node, tests: tuple[Node, ...]) -> Iterator[FromItem]:
        if item.kind != "JoinExpr":
            yield FromItem(item, query, tests, locks or item is query.relation)
            return
        for side in "larg", "rarg":
            own = _conjuncts(item.quals) if side in _FILTERED.get(item.jointype, ()) else ()
            yield from below(item.values[side], tests + own)

    tests = _conjuncts(query.where_clause)
    if query.kind == "MergeStmt":
        by_source = any("BY_SOURCE" in when.match_kind for when in query.merge_when_clauses)
        tests = () if by_source else _conjuncts(query.join_condition)
    for item in filter(None, (query.relation, *query.from_clause, *query.using_clause)):
        yield from below(item, tests)


def _equality(test: Node, spellings: Sequence[tuple[str, ...]]) -> _Equality | None:
    def is_column(side: Node) -> bool:
        return side.kind == "ColumnRef" and words(side.fields)[-2:] in spellings

    if test.boolop == "OR_EXPR":
        arms = [_equality(arm, spellings) for arm in test.args]
        values = [value for arm in arms if arm and arm.form == "one" for value in arm.values]
        return _Equality(test, tuple(values), "several") if len(values) == len(arms) else None
    if test.kind != "A_Expr" or words(test.name) != ("=",) or not test.lexpr:
        return None
    how = test.values["kind"]
    if how == "AEXPR_OP" and is_column(test.rexpr):
        return _Equality(test, (test.lexpr,), "one")
    form = {"AEXPR_OP": "one", "AEXPR_IN": "several", "AEXPR_OP_ANY": "array"}.get(how)
    if not (form and is_column(test.lexpr)):
        return None
    return _Equality(test, test.rexpr.items if form == "several" else (test.rexpr,), form)


def _unnested(source: FromItem, term: _Equality) -> _Equality:
    """A column of `unnest(...)` has the values of its array."""
    column = words(term.values[0].fields) if term.form == "one" else ()
    query = source.query
    items = (*query.from_clause, *query.using_clause, query.source_relation) if column else ()
    for item in (part for each in items if each for part in joined(each)):
        if item.kind == "RangeFunction" and item.alias and len(item.functions) == 1:
            call, alias = item.functions[0].items[0], item.alias.aliasname
            names = words(item.alias.colnames) or (alias,)
            if words(call.funcname)[-1:] == ("unnest",) and column[:-1] in ((), (alias,)):
                for name, array in zip(names, call.args, strict=False):
                    if name == column[-1] and is_given(array):
                        return _Equality(term.test, (array,), "array")
    return term


class Rewrite:
    def __init__(self, syntax: Syntax) -> None:
        self.syntax = syntax
        self.notes: list[str] = []
        self._edits: list[tuple[int, int, list[Token], list[Token]]] = []

    def edit(
        self, start: int, end: int, new: list[Token], trial: list[Token] | None = None
    ) -> None:
        self._edits.append((start, end, new, new if trial is None else trial))

    def result(self, *, trial: bool = False) -> list[Token]:
        found = list(self.syntax.tokens)
        for start, end, *texts in sorted(self._edits, key=lambda edit: edit[:2])[::-1]:
            new = texts[trial]
            if start < end and new:
                new = [new[0]._replace(gap=found[start].gap), *new[1:]]
            found[start:end] = new
        return found


def sql(*pieces: str | Sequence[Token]) -> list[Token]:
    """Our own text and the user's tokens, one after another."""
    found: list[Token] = []
    gap = ""
    for piece in pieces:
        own = tokens.of(piece) if isinstance(piece, str) else piece
        found += (t if n else t._replace(gap=t.gap or gap) for n, t in enumerate(own))
        gap = " " * (isinstance(piece, str) and piece.endswith(" "))
    return found


def listed(items: Sequence[Sequence[Token]]) -> list[Token]:
    return sql(items[0], *(piece for item in items[1:] for piece in (", ", item)))


def with_calls(syntax: Syntax, wanted: Sequence[WantedCall]) -> Rewrite:
    if not syntax.tree:
        raise UnrewrittenError("its text is too long or too deep, or lacks a constant")
    rewrite, done = Rewrite(syntax), set[int]()
    for call in wanted:
        sources = syntax.of_table(call.table.name)
        if sources[1:] and call.kind.asked is Asked.FOR_A_PAGE:
            raise UnrewrittenError("it reads the table in several places, and one is a page")
        served = [s for s in sources if s.is_locked == (call.kind in CONDITIONS)]
        # Where PostgreSQL prunes some, it is those that test the key.
        if len(served) > sum(other.table is call.table for other in wanted):
            served = [s for s in served if not s.tests_any(call.table.search.in_key)]
        if not served:
            raise UnrewrittenError("it reaches the table through a view or a function")
        waiting = [s for s in served if id(s) not in done]
        now = {id(s) for s in waiting if _serve(rewrite, s, call)}
        if waiting and not now:
            raise UnrewrittenError("it has no placeholder or constant for the id; get that first")
        done |= now
    return rewrite


def _serve(rewrite: Rewrite, source: FromItem, call: WantedCall) -> bool:
    syntax, is_page = rewrite.syntax, call.kind.asked is Asked.FOR_A_PAGE
    names = call.entry.scope if is_page else (call.entry.id, *call.entry.scope)
    tests, arguments = [], []
    for n, name in enumerate(names):
        term, several = syntax.equality(source, name), not n and call.kind in OF_SEVERAL
        if not term or (not several and (term.form == "array" or term.values[1:])):
            return False
        # Only a reader can be called for each row of another table.
        if not all(is_given(v) or (v.fields and not source.is_locked) for v in term.values):
            return False
        tests.append(term.test)
        arguments.append(_argument(syntax, term, _type(call, name), several))
    if is_page:
        others = [test for test in source.tests if test not in tests]
        arguments = [_limit(rewrite, source.query), *arguments, *_marker(syntax, others, call)]
    values = listed([value for value, _ in arguments])
    checks = sql("ROW(", listed([check for _, check in arguments]), ") IS NULL")
    if call.kind in CONDITIONS:
        _add_condition(rewrite, source, call, tests[0], (values, checks))
    else:
        _put_reader(rewrite, source, call, (values, checks))
    return True


def _argument(syntax: Syntax, term: _Equality, type_: str, several: bool) -> _Checked:
    if not several or term.form == "array":
        return _checked(syntax.text_of(term.values[0]), type_ + "[]" * several)
    given = syntax.tokens
    first, last = (syntax.extent(term.values[n]) for n in (0, -1))
    if given[first.start - 1].spelt == "":
        raise UnrewrittenError("its driver spells the list out; write = ANY(...) and pass an array")
    more = [token for token in given[last.stop : last.stop + 1] if token.kind == "more"]
    members = listed([syntax.text_of(value) for value in term.values])
    return sql("ARRAY[", members, more, f"]::{type_}[]"), _checked(members, type_)[1]


def _type(call: WantedCall, column: str) -> str:
    name = call.table.search.columns[column].base
    is_plain = name.schema == "pg_catalog" and name.name not in ("bit", "char")
    return name.name if is_plain else identifier(name)


def _checked(value: list[Token], type_: str) -> _Checked:
    """Arrays compare only with their own type, so the test takes a value as an argument does."""
    return value, sql("ARRAY[COALESCE(", value, f", NULL::{type_})] = ARRAY[NULL::{type_}]")


def _own_name(syntax: Syntax, source: FromItem) -> Token:
    """The alias as the user has spelt it."""
    name = syntax.name_of(source.node)
    near = syntax.tokens[name.stop - 1 : name.stop + 3]
    found = near[1:] if source.node.alias else near
    return next(token for token in found if token.name == source.alias)._replace(gap="")


def _add_condition(
    rewrite: Rewrite, source: FromItem, call: WantedCall, test: Node, arguments: _Checked
) -> None:
    """Beside the test that implies it, so it changes no answer."""
    syntax, extent, (values, checks) = rewrite.syntax, rewrite.syntax.extent(test), arguments
    may_be_a_column = source.alias in call.table.search.columns or len(syntax.sources) > 1
    row = sql([_own_name(syntax, source)], ".*" * may_be_a_column)
    if closing := ")" if test.boolop else "":
        first = syntax.tokens[extent.start]
        rewrite.edit(extent.start, extent.start + 1, sql("(", [first._replace(gap="")]))
    new = sql(f"{closing} AND {call.remedy.function}(", row, ", ", values, ")")
    rewrite.edit(extent.stop, extent.stop, new, sql(f"{closing} AND ", checks))


def _put_reader(rewrite: Rewrite, source: FromItem, call: WantedCall, arguments: _Checked) -> None:
    """The statement keeps its own tests, order and limit."""
    syntax, name, (values, checks) = rewrite.syntax, rewrite.syntax.name_of(source.node), arguments
    alias = [] if source.node.alias else sql(" AS ", [_own_name(syntax, source)])
    table = identifier(call.table.name)
    trial = sql("LATERAL (SELECT h.* FROM (SELECT ", checks, f") AS given, {table} AS h)", alias)
    rewrite.edit(name.start, name.stop, sql(f"{call.remedy.function}(", values, ")", alias), trial)
    for column in () if source.node.alias else source.query.walk():
        if words(column.fields)[:-1] == tuple(call.table.name):  # an alias has no schema
            start = syntax.place(column)
            rewrite.edit(start, start + 3, [syntax.tokens[start + 2]])


def _limit(rewrite: Rewrite, query: Node) -> _Checked:
    """The size of a page."""
    count = query.limit_count
    is_plain = count and query.limit_option == "LIMIT_OPTION_COUNT" and not query.limit_offset
    if not (
        is_plain and is_given(count) and (count.ival or count.kind in ("ParamRef", "TypeCast"))
    ):
        raise UnrewrittenError("a page needs a plain LIMIT, and no OFFSET")
    if count.ival and (count.ival.ival or 0) > kinds.MOST_ROWS:
        raise UnrewrittenError(f"a page has at most {kinds.MOST_ROWS:,} rows")
    if not count.ival:
        rewrite.notes.append(f"its limit must not be NULL, or over {kinds.MOST_ROWS:,}")
    return _checked(sql(rewrite.syntax.text_of(count), "" if count.ival else "::int4"), "int4")


def _marker(syntax: Syntax, tests: Sequence[Node], call: WantedCall) -> Iterator[_Checked]:
    """The row after which a page starts. A plan does not show a test that an index implies."""
    if not tests:
        return
    marker, names = tests[0], [parse_identifier(str(call.remedy.column)), call.entry.id]
    left, right = (getattr(side, "args", ()) for side in (marker.lexpr, marker.rexpr))
    compared = [words(column.fields)[-1:] for column in left]
    is_marker = words(marker.name) == ("<",) and compared == [(name,) for name in names]
    if tests[1:] or not (is_marker and len(right) == 2 and all(map(is_given, right))):
        columns = ", ".join(map(spell, names))
        raise UnrewrittenError(f"a page takes no further test but ({columns}) < (a, b)")
    for name, value in zip(names, right, strict=True):
        yield _checked(syntax.text_of(value), _type(call, name))
