"""The statement to paste, with the user's own placeholders and layout.

Its functions may not be published yet. So each edit also has a stand-in, which the server accepts
only if it would accept the call.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from leafprobe.catalog.columns import Column
from leafprobe.codegen import kinds
from leafprobe.codegen.signatures import Asked
from leafprobe.commands.advise.placeholders import is_positional
from leafprobe.commands.advise.remedies import CONDITIONS, Wish
from leafprobe.commands.advise.syntax import Source, Syntax, Term, UnrewrittenError, is_given, words
from leafprobe.sqltext import tokens
from leafprobe.sqltext.names import Name, parse_identifier, spell
from leafprobe.sqltext.parser import Node
from leafprobe.sqltext.quoting import identifier
from leafprobe.sqltext.tokens import Token

_OF_SEVERAL = (kinds.MATCH_MANY, kinds.DETAIL_MANY, kinds.ROWS_MANY)

_Argument = tuple[list[Token], list[Token]]  # a value, and a test of its type
Piece = str | Sequence[Token]


@dataclass
class Rewrite:
    syntax: Syntax
    notes: list[str] = field(default_factory=list)
    _edits: list[tuple[int, int, list[Token], list[Token]]] = field(default_factory=list)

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

    @property
    def repeats_a_value(self) -> bool:
        """Whether the caller has to pass one more, as with `%s` and `?`."""
        before, after = (
            sum(is_positional(t.spelt) for t in ts) for ts in (self.syntax.tokens, self.result())
        )
        return after > before

    def text_of(self, node: Node) -> list[Token]:
        first, *rest = self.syntax.tokens[self.syntax.extent(node)]
        return [first._replace(gap=""), *rest]


def text(*pieces: Piece) -> list[Token]:
    found: list[Token] = []
    gap = ""
    for piece in pieces:
        own = tokens.of(piece) if isinstance(piece, str) else piece
        found += (t if n else t._replace(gap=t.gap or gap) for n, t in enumerate(own))
        gap = " " * (isinstance(piece, str) and piece.endswith(" "))
    return found


def listed(items: Sequence[Sequence[Token]]) -> list[Token]:
    return text(items[0], *(piece for item in items[1:] for piece in (", ", item)))


def of(syntax: Syntax, wishes: Sequence[Wish]) -> Rewrite:
    if not syntax.tree:
        raise UnrewrittenError("its text is too long or too deep, or lacks a constant")
    rewrite, done = Rewrite(syntax), set[int]()
    for wish in wishes:
        sources = syntax.of_table(wish.table.name)
        fitting = [s for s in sources if s.is_locked == (wish.kind in CONDITIONS)]
        if sources[1:] and wish.kind.asked is Asked.FOR_A_PAGE:
            raise UnrewrittenError("it reads the table in several places, and one is a page")
        # Where PostgreSQL prunes some, it is those that test the key.
        is_each = len(fitting) <= sum(other.table is wish.table for other in wishes)
        served = [s for s in fitting if is_each or not _tests_the_key(s, wish)]
        if not served:
            raise UnrewrittenError("it reaches the table through a view or a function")
        before = len(done)
        for source in served:
            if id(source) not in done and _serve(rewrite, source, wish):
                done.add(id(source))
        if len(done) == before and not all(id(source) in done for source in served):
            raise UnrewrittenError("it has no placeholder or constant for the id; get that first")
    return rewrite


def _tests_the_key(source: Source, wish: Wish) -> bool:
    columns = (words(part.fields) for test in source.tests for part in test.walk() if part.fields)
    return any(
        c[-1] in wish.table.search.in_key and c[-2:-1] in ((), (source.alias,)) for c in columns
    )


def _serve(rewrite: Rewrite, source: Source, wish: Wish) -> bool:
    config, is_page = wish.entry.config, wish.kind.asked is Asked.FOR_A_PAGE
    names = [*([] if is_page else [config.id]), *config.scope]
    columns = [wish.table.search.columns[parse_identifier(name)] for name in names]
    terms = [rewrite.syntax.term(source, column.name) for column in columns]
    arguments: list[_Argument] = []
    for n, (column, term) in enumerate(zip(columns, terms, strict=True)):
        several = not n and wish.kind in _OF_SEVERAL
        # Only a reader can be called for each row of another table.
        known = term and all(
            is_given(v) or (v.fields and not source.is_locked) for v in term.values
        )
        if not (term and known and (several or (term.form != "array" and not term.values[1:]))):
            return False
        arguments.append(_argument(rewrite, term, column, several))
    if is_page:
        count, *after = _page(rewrite, source, wish)
        arguments = [count, *arguments, *after]
    values = [value for value, _ in arguments]
    checks = text("ROW(", listed([check for _, check in arguments]), ") IS NULL")
    if wish.kind in CONDITIONS:
        assert terms[0]
        _add_condition(rewrite, source, wish, terms[0].test, values, checks)
    else:
        _put_reader(rewrite, source, wish, values, checks)
    return True


def _argument(rewrite: Rewrite, term: Term, column: Column, several: bool) -> _Argument:
    type_ = _type(column.base)
    if not several or term.form == "array":
        return _checked(rewrite.text_of(term.values[0]), type_ + "[]" * several)
    given = rewrite.syntax.tokens
    first, last = (rewrite.syntax.extent(term.values[n]) for n in (0, -1))
    if given[first.start - 1].spelt == "":
        raise UnrewrittenError("its driver spells the list out; write = ANY(...) and pass an array")
    more = [token for token in given[last.stop : last.stop + 1] if token.kind == "more"]
    members = listed([rewrite.text_of(value) for value in term.values])
    return text("ARRAY[", members, more, f"]::{type_}[]"), _checked(members, type_)[1]


def _type(name: Name) -> str:
    is_plain = name.schema == "pg_catalog" and name.name not in ("bit", "char")
    return name.name if is_plain else identifier(name)


def _checked(value: list[Token], type_: str) -> _Argument:
    """Arrays compare only with their own type, so the test takes a value as an argument does."""
    return value, text("ARRAY[COALESCE(", value, f", NULL::{type_})] = ARRAY[NULL::{type_}]")


def _own_name(rewrite: Rewrite, source: Source) -> Token:
    """The alias as the user has spelt it."""
    name = rewrite.syntax.name_of(source.node)
    near = rewrite.syntax.tokens[name.stop - 1 : name.stop + 3]
    found = near[1:] if source.node.alias else near
    return next(token for token in found if token.name == source.alias)._replace(gap="")


def _add_condition(
    rewrite: Rewrite,
    source: Source,
    wish: Wish,
    test: Node,
    values: list[list[Token]],
    checks: list[Token],
) -> None:
    """Beside the test that implies it, so it changes no answer."""
    extent = rewrite.syntax.extent(test)
    may_be_a_column = source.alias in wish.table.search.columns or len(rewrite.syntax.sources) > 1
    row = text([_own_name(rewrite, source)], ".*" * may_be_a_column)
    closing = ")" if test.boolop else ""
    if closing:
        first = rewrite.syntax.tokens[extent.start]
        rewrite.edit(extent.start, extent.start + 1, text("(", [first._replace(gap="")]))
    call = text(f"{closing} AND {wish.remedy.function}(", listed([row, *values]), ")")
    rewrite.edit(extent.stop, extent.stop, call, text(f"{closing} AND ", checks))


def _put_reader(
    rewrite: Rewrite, source: Source, wish: Wish, values: list[list[Token]], checks: list[Token]
) -> None:
    """The statement keeps its own tests, order and limit."""
    syntax, name = rewrite.syntax, rewrite.syntax.name_of(source.node)
    alias = [] if source.node.alias else text(" AS ", [_own_name(rewrite, source)])
    table = identifier(wish.table.name)
    trial = text("LATERAL (SELECT h.* FROM (SELECT ", checks, f") AS given, {table} AS h)", alias)
    call = text(f"{wish.remedy.function}(", listed(values), ")", alias)
    rewrite.edit(name.start, name.stop, call, trial)
    for column in () if source.node.alias else source.query.walk():
        if words(column.fields)[:-1] == tuple(wish.table.name):  # an alias has no schema
            start = syntax.place(column)
            rewrite.edit(start, start + 3, [syntax.tokens[start + 2]])


def _page(rewrite: Rewrite, source: Source, wish: Wish) -> Iterator[_Argument]:
    """The size of the page, and the row after which it starts."""
    query, count, config = source.query, source.query.limit_count, wish.entry.config
    is_plain = query.limit_option == "LIMIT_OPTION_COUNT" and not query.limit_offset
    if not (
        is_plain
        and count
        and (count.ival or count.kind in ("ParamRef", "TypeCast"))
        and is_given(count)
    ):
        raise UnrewrittenError("a page needs a plain LIMIT, and no OFFSET")
    if count.ival and (count.ival.ival or 0) > kinds.MOST_ROWS:
        raise UnrewrittenError(f"a page has at most {kinds.MOST_ROWS:,} rows")
    if not count.ival:
        rewrite.notes.append(f"its limit must not be NULL, or over {kinds.MOST_ROWS:,}")
    yield _checked(text(rewrite.text_of(count), "" if count.ival else "::int4"), "int4")

    # A plan does not show a test that a partial index implies.
    of_scope = [rewrite.syntax.term(source, parse_identifier(name)) for name in config.scope]
    others = [test for test in source.tests if not any(t and t.test is test for t in of_scope)]
    if not others:
        return
    names = [parse_identifier(name) for name in (str(wish.remedy.column), config.id)]
    marker = others[0]
    left, right = (getattr(side, "args", ()) for side in (marker.lexpr, marker.rexpr))
    is_marker = words(marker.name) == ("<",) and [words(c.fields)[-1:] for c in left] == [
        (n,) for n in names
    ]
    if others[1:] or not (is_marker and len(right) == 2 and all(map(is_given, right))):
        raise UnrewrittenError(
            f"a page takes no further test but ({', '.join(map(spell, names))}) < (a, b)"
        )
    for name, value in zip(names, right, strict=True):
        yield _checked(rewrite.text_of(value), _type(wish.table.search.columns[name].base))
