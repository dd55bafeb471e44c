"""The statement to paste, with the user's own placeholders and layout.

Its functions may not be published yet. So each edit also has a stand-in, which the server accepts
only if it would accept the call.
"""

from collections.abc import Iterator, Sequence

from leafprobe.codegen import kinds
from leafprobe.commands.advise.remedies import CONDITIONS, OF_SEVERAL, WantedCall
from leafprobe.commands.advise.syntax import (
    Equality,
    FromItem,
    Syntax,
    UnrewrittenError,
    is_given,
    words,
)
from leafprobe.commands.advise.text import is_positional
from leafprobe.sqltext import tokens
from leafprobe.sqltext.names import parse_identifier, spell
from leafprobe.sqltext.parser import Node
from leafprobe.sqltext.quoting import identifier
from leafprobe.sqltext.tokens import Token

_Checked = tuple[list[Token], list[Token]]  # a value, and a test of its type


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

    @property
    def repeats_a_value(self) -> bool:
        """Whether the caller has to pass one more, as with `%s` and `?`."""
        before = sum(is_positional(token.spelt) for token in self.syntax.tokens)
        return sum(is_positional(token.spelt) for token in self.result()) > before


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
        if sources[1:] and call.kind is kinds.LIST:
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
    syntax, is_page = rewrite.syntax, call.kind is kinds.LIST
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


def _argument(syntax: Syntax, term: Equality, type_: str, several: bool) -> _Checked:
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
