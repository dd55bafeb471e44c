"""Calls of leafprobe's functions: misuses, and whether a call of the condition would prune.

A generic plan never prunes by the condition, so a call is judged by its text and by its place.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from leafprobe.codegen import kinds
from leafprobe.codegen.signatures import Kind
from leafprobe.codegen.stamps import InstalledFunction, Stamp
from leafprobe.commands.advise import rewrites
from leafprobe.commands.advise.remedies import CONDITIONS, OF_SEVERAL, Remedy
from leafprobe.commands.advise.rewrites import FromItem, Rewrite, Syntax, UnrewrittenError, sql
from leafprobe.commands.advise.text import depths, tests_key
from leafprobe.commands.advise.visits import Visit
from leafprobe.database import Session
from leafprobe.explain import match
from leafprobe.explain.conditions import FIRST_MARK
from leafprobe.probing.notes import FEW_LEAVES
from leafprobe.sqltext import tokens
from leafprobe.sqltext.names import Name, spell
from leafprobe.sqltext.parser import Node
from leafprobe.sqltext.quoting import identifier
from leafprobe.sqltext.sqlfiles import template
from leafprobe.sqltext.tokens import Token

_OF_ROWS = (kinds.DETAIL, kinds.ROWS, kinds.DETAIL_MANY, kinds.ROWS_MANY)
_READERS = (*_OF_ROWS, kinds.LOOKUP, kinds.PROVENANCE, kinds.RECORD, kinds.LIST)
_DELETERS = (kinds.DELETE, kinds.DELETE_MANY)
_WRITERS = (*_DELETERS, kinds.UPDATE, kinds.LOCK)
_OF_A_PLAIN_SELECT = {"target_list", "from_clause", "where_clause", "limit_option", "op"}


class OwnCall(NamedTuple):
    node: Node
    function: Name
    kind: Kind
    stamp: Stamp

    def sibling(self, kind: Kind) -> Name:
        """Another function of its entry."""
        return Name(self.function.schema, kind.function_name(self.stamp.config.bare_prefix))

    def remedy(self, leaves: int, of_leaves: int, function: Name) -> Remedy:
        config = self.stamp.config
        about = config.name, leaves, of_leaves, config.id, tuple(config.scope)
        return Remedy(*about, str(function), published=True)


class OwnCalls:
    """Knows the published functions, and asks them about statements."""

    def __init__(self, session: Session, functions: Iterable[InstalledFunction]) -> None:
        self._published = {
            Name(f.schema, f.name): (kind, f.stamp)
            for f in functions
            for kind in (*_READERS, *_WRITERS, *CONDITIONS)
            if f.stamp and f.name == kind.function_name(f.stamp.config.bare_prefix)
        }
        self.condition_names = {n.name for n, (k, _) in self._published.items() if k in CONDITIONS}
        self._immutable = cache(lambda: {row.proname for row in session.rows("advise/immutable")})
        self._doubt = cache(lambda ask, text: session.execute(ask, text)[0].doubt)
        self._for_roles = cache(partial(match.for_roles, session))
        self.warnings: dict[Name, list[str]] = {}  # by condition

    def misuses(self, syntax: Syntax) -> tuple[list[Remedy], Rewrite | None]:
        """The calls that do not do what they seem to, and the statement that was meant."""
        found, rewrite, is_whole = [], Rewrite(syntax), True
        for source in syntax.sources:
            for call in self._among(each.items[0] for each in source.node.functions):
                if call.kind in CONDITIONS or not (why := _fault(syntax, source, call.kind)):
                    continue
                condition = call.sibling(CONDITIONS[call.kind in OF_SEVERAL])
                remedy = call.remedy(call.stamp.facts.leaves, call.stamp.facts.leaves, condition)
                found.append(replace(remedy, misuse=f"{call.function} {why}"))
                is_mended, keys = False, call.stamp.untestable
                with suppress(UnrewrittenError):
                    is_mended = _mend(rewrite, source, call, condition)
                is_whole &= bool(is_mended and keys and not tests_key(rewrite.result(), keys))
        return found, rewrite if is_whole else None

    def conditions(self, syntax: Syntax) -> dict[int, OwnCall]:
        """By the number that marks each one in a plan."""
        calls = [call for call in self._among(syntax.nodes("FuncCall")) if call.kind in CONDITIONS]
        whole = [call for call in calls if call.node.args[1:] and call.node.args[0].fields]
        return dict(enumerate(sorted(whole, key=lambda call: syntax.place(call.node)), FIRST_MARK))

    def of_conditions(self, visit: Visit, calls: Sequence[OwnCall], text: str) -> Remedy | None:
        """For a visit that has the condition. None if it is served, or has little to gain."""
        # Under an OR each call has to prune, and a second one is rare anywhere else.
        for call in calls:
            if why := self._obstacle(call, visit, text):
                remedy = call.remedy(visit.leaves, len(visit.table.leaves), call.function)
                return replace(remedy, prunes_nothing=why) if visit.leaves > FEW_LEAVES else None
        about = visit.table.root.oid, calls[0].stamp.config.vouched, calls[0].function
        self.warnings[calls[0].function] = self._for_roles(*about)
        return None

    def _among(self, nodes: Iterable[Node]) -> Iterator[OwnCall]:
        for node in nodes:
            given = rewrites.words(node.funcname)
            if name := next((n for n in self._published if given in (n, (n.name,))), None):
                yield OwnCall(node, name, *self._published[name])

    def _obstacle(self, call: OwnCall, visit: Visit, text: str) -> str | None:
        """Why it prunes nothing for this visit."""
        if why := match.obstacle(call.stamp):
            return why
        arguments = call.node.args[1:]
        if not all(rewrites.is_given(each, self._immutable()) for each in arguments):
            return (
                "the planner does not know its id; compute that first, and pass it as a parameter"
            )
        of_id = list(call.node.args[1].walk())
        if any(_cast(p).endswith("[]") and _cast(p.arg) in ("text", "varchar") for p in of_id):
            return "its ids are cast from text; pass them as an array"
        if not visit.conditions.matched:
            return (
                "it does not filter the table, as under NOT or OR, or on the kept side of an "
                "outer join; add it to the WHERE with AND"
            )
        ask = template("advise/doubt", function=call.sibling(kinds.MATCH_DOUBT))
        if why := self._doubt(ask, text):
            return str(why)
        # This follows `planning` in sql/readers/match.sql.j2.
        literal = any(part.kind == "A_Const" and not part.isnull for part in of_id)
        if literal and next(tokens.scan(text))[1].word == "PREPARE":
            return "a prepared statement would keep the leaves of a literal id; pass a parameter"
        return None


def with_marks(syntax: Syntax, calls: Mapping[int, OwnCall]) -> list[Token]:
    """Each call gets a test beside it, which shows where the planner has put it."""
    rewrite = Rewrite(syntax)
    for number, call in calls.items():
        start = syntax.place(call.node)
        steps = enumerate(pairwise(depths(syntax.tokens[start:])), start + 2)
        end = next(place for place, step in steps if step == (1, 0))  # after its last parenthesis
        row = ".".join(identifier(f.sval) if f.sval else "*" for f in call.node.args[0].fields)
        test = f"pg_catalog.num_nulls(({row}).{call.stamp.config.id}) <> {number}"
        rewrite.edit(start, start, sql(" ("))
        rewrite.edit(end, end, sql(f" AND {test})"))
    return rewrite.result()


def _cast(node: Node) -> str:
    """The type that it casts to, if it is a cast, with no schema."""
    if node.kind != "TypeCast":
        return ""
    return rewrites.words(node.type_name.names)[-1] + "[]" * bool(node.type_name.array_bounds)


def _fault(syntax: Syntax, source: FromItem, kind: Kind) -> str | None:
    query = source.query
    if kind in _READERS:
        locked = (item for each in syntax.nodes("SelectStmt") for item in _locked(each, False))
        return "locks no row, whatever FOR UPDATE says" if source.node in locked else None
    if query.where_clause and len(query.from_clause) == 1 and query.from_clause[0] is source.node:
        own = any(part.kind == "ColumnRef" for part in _outside_subqueries(query.where_clause))
        if own:
            return "takes its rows before the WHERE outside it is tested"
    read = {table.relname for table in syntax.nodes("RangeVar")}
    for cte in syntax.nodes("CommonTableExpr"):
        if cte.ctequery is query and query.kind == "SelectStmt" and cte.ctename not in read:
            return "is never called, as nothing reads its WITH"
    return None


def _locked(query: Node, is_inside: bool) -> Iterator[Node]:
    """The items that a query's locking clauses take in, also through subqueries in FROM."""
    named = [{rel.relname for rel in lock.locked_rels} for lock in query.locking_clause]
    for item in (part for each in query.from_clause for part in rewrites.joined(each)):
        if is_inside or any(not n or (item.alias and item.alias.aliasname in n) for n in named):
            yield from _locked(item.subquery, True) if item.subquery else [item]


def _outside_subqueries(test: Node) -> Iterator[Node]:
    inner = {id(part) for link in test.walk() if link.subselect for part in link.subselect.walk()}
    return (part for part in test.walk() if id(part) not in inner)


def _mend(rewrite: Rewrite, source: FromItem, call: OwnCall, condition: Name) -> bool:
    """Puts the table back, with the condition."""
    syntax, query, node = rewrite.syntax, source.query, source.node
    kind, config, arguments = call.kind, call.stamp.config, call.node.args
    is_bare = query.values.keys() <= _OF_A_PLAIN_SELECT and query.target_list
    is_simple = kind in _OF_ROWS or (kind in _DELETERS and is_bare)
    is_alone = query.from_clause == (node,) and not (node.alias and node.alias.colnames)
    is_plain = all(rewrites.is_given(each) and each.kind != "NamedArgExpr" for each in arguments)
    if not (is_simple and is_alone and is_plain and len(arguments) == 1 + len(config.scope)):
        return False
    alias = spell(source.alias if node.alias else rewrites.words(call.node.funcname)[-1])
    values = [syntax.text_of(argument) for argument in arguments]
    tests = sql(" WHERE")
    for n, (column, value) in enumerate(zip((config.id, *config.scope), values, strict=True)):
        given = sql("ANY(", value, ")") if kind in OF_SEVERAL and not n else value
        tests += sql(f" {alias}.{column} = ", given, " AND")
    tests += sql(f" {condition}(", rewrites.listed([sql(f"{alias}.*"), *values]), ")")
    extent = syntax.extent(call.node)
    end = extent.stop + (1 + (syntax.tokens[extent.stop].word == "AS") if node.alias else 0)
    if query.where_clause:
        where = syntax.extent(query.where_clause)
        tests += sql(" AND (", syntax.text_of(query.where_clause), ")")
        end = where.stop + (where.start - end - 1)  # with any brackets around it
    table = sql(f"{config.name} AS {alias}", tests)
    if kind in _OF_ROWS:
        rewrite.edit(extent.start, end, table)
    else:
        first = syntax.place(query.target_list[0])
        returned = syntax.tokens[first : extent.start - 1]
        rewrite.edit(first - 1, end, sql("DELETE FROM ", table, " RETURNING ", returned))
    return True
