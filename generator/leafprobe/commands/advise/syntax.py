"""A statement's parse tree beside its tokens: where it reads a table, and by which values."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from leafprobe.sqltext import parser, tokens
from leafprobe.sqltext.names import Name
from leafprobe.sqltext.parser import Node
from leafprobe.sqltext.tokens import Token

_QUERIES = ("SelectStmt", "UpdateStmt", "DeleteStmt", "MergeStmt")
_MOST_AFTER = 16  # tokens of an expression, after the last that the tree gives a place for
# The sides of a join whose rows count only if they pass its ON
_FILTERED = {"JOIN_INNER": ("larg", "rarg"), "JOIN_LEFT": ("rarg",), "JOIN_RIGHT": ("larg",)}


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
class Equality:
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

    def equality(self, source: FromItem, column: str) -> Equality | None:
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


def _equality(test: Node, spellings: Sequence[tuple[str, ...]]) -> Equality | None:
    def is_column(side: Node) -> bool:
        return side.kind == "ColumnRef" and words(side.fields)[-2:] in spellings

    if test.boolop == "OR_EXPR":
        arms = [_equality(arm, spellings) for arm in test.args]
        values = [value for arm in arms if arm and arm.form == "one" for value in arm.values]
        return Equality(test, tuple(values), "several") if len(values) == len(arms) else None
    if test.kind != "A_Expr" or words(test.name) != ("=",) or not test.lexpr:
        return None
    how = test.values["kind"]
    if how == "AEXPR_OP" and is_column(test.rexpr):
        return Equality(test, (test.lexpr,), "one")
    form = {"AEXPR_OP": "one", "AEXPR_IN": "several", "AEXPR_OP_ANY": "array"}.get(how)
    if not (form and is_column(test.lexpr)):
        return None
    return Equality(test, test.rexpr.items if form == "several" else (test.rexpr,), form)


def _unnested(source: FromItem, term: Equality) -> Equality:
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
                        return Equality(term.test, (array,), "array")
    return term
