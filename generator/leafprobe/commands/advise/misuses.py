"""Calls of leafprobe's functions that do not do what they seem to."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from leafprobe.codegen import kinds
from leafprobe.codegen.signatures import Kind
from leafprobe.codegen.stamps import Stamp
from leafprobe.commands.advise.matching import tests_key
from leafprobe.commands.advise.remedies import Remedy
from leafprobe.commands.advise.rewriting import Rewrite, listed, text
from leafprobe.commands.advise.syntax import (
    Source,
    Syntax,
    UnrewrittenError,
    is_given,
    joined,
    words,
)
from leafprobe.sqltext.names import Name, parse_identifier, spell
from leafprobe.sqltext.parser import Node

_OF_ROWS = (kinds.DETAIL, kinds.ROWS, kinds.DETAIL_MANY, kinds.ROWS_MANY)
_READERS = (*_OF_ROWS, kinds.LOOKUP, kinds.PROVENANCE, kinds.RECORD, kinds.LIST)
_DELETERS = (kinds.DELETE, kinds.DELETE_MANY)
_WRITERS = (*_DELETERS, kinds.UPDATE, kinds.LOCK)
_OF_SEVERAL = (kinds.DETAIL_MANY, kinds.ROWS_MANY, kinds.DELETE_MANY)
KINDS = (*_READERS, *_WRITERS)

Functions = Mapping[Name, tuple[Kind, Stamp]]


def find(syntax: Syntax, functions: Functions) -> tuple[list[Remedy], Rewrite | None]:
    found, rewrite, is_whole = [], Rewrite(syntax), True
    for source, call, name in _calls(syntax, functions):
        kind, stamp = functions[name]
        if why := _fault(syntax, source, kind):
            config, match = stamp.config, _condition(name, kind, stamp)
            leaves = stamp.facts.leaves
            about = config.name, leaves, leaves, config.id, tuple(config.scope), str(match)
            found.append(Remedy(*about, published=True, misuse=f"{name} {why}"))
            is_mended = False
            with suppress(UnrewrittenError):
                is_mended = _mend(rewrite, source, call, kind, stamp, match)
            prunes = stamp.untestable and not tests_key(rewrite.result(), stamp.untestable)
            is_whole &= bool(is_mended and prunes)
    return found, rewrite if is_whole else None


def _calls(syntax: Syntax, functions: Functions) -> Iterator[tuple[Source, Node, Name]]:
    for source in syntax.sources:
        for call in (each.items[0] for each in source.node.functions):
            given = words(call.funcname)
            for name in [n for n in functions if given in (tuple(n), (n.name,))][:1]:
                yield source, call, name


def _fault(syntax: Syntax, source: Source, kind: Kind) -> str | None:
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
    for item in (part for each in query.from_clause for part in joined(each)):
        if is_inside or any(not n or (item.alias and item.alias.aliasname in n) for n in named):
            yield from _locked(item.subquery, True) if item.subquery else [item]


def _outside_subqueries(test: Node) -> Iterator[Node]:
    inner = {id(part) for link in test.walk() if link.subselect for part in link.subselect.walk()}
    return (part for part in test.walk() if id(part) not in inner)


def _condition(name: Name, kind: Kind, stamp: Stamp) -> Name:
    match = kinds.MATCH_MANY if kind in _OF_SEVERAL else kinds.MATCH
    return Name(name.schema, match.function_name(parse_identifier(stamp.config.prefix or "")))


def _mend(
    rewrite: Rewrite, source: Source, call: Node, kind: Kind, stamp: Stamp, match: Name
) -> bool:
    """Puts the table back, with the condition."""
    syntax, query, config, node = rewrite.syntax, source.query, stamp.config, source.node
    clauses = query.values.keys() - {
        "target_list",
        "from_clause",
        "where_clause",
        "limit_option",
        "op",
    }
    is_simple = kind in _OF_ROWS or (kind in _DELETERS and not clauses and query.target_list)
    is_alone = query.from_clause == (node,) and not (node.alias and node.alias.colnames)
    is_plain = all(is_given(each) and each.kind != "NamedArgExpr" for each in call.args)
    if not (is_simple and is_alone and is_plain and len(call.args) == 1 + len(config.scope)):
        return False
    alias = spell(source.alias if node.alias else words(call.funcname)[-1])
    values = [rewrite.text_of(argument) for argument in call.args]
    tests = text(" WHERE")
    for n, (column, value) in enumerate(zip((config.id, *config.scope), values, strict=True)):
        given = text("ANY(", value, ")") if kind in _OF_SEVERAL and not n else value
        tests += text(f" {alias}.{column} = ", given, " AND")
    tests += text(f" {match}(", listed([text(f"{alias}.*"), *values]), ")")
    extent = syntax.extent(call)
    end = extent.stop + (1 + (syntax.tokens[extent.stop].word == "AS") if node.alias else 0)
    if query.where_clause:
        where = syntax.extent(query.where_clause)
        tests += text(" AND (", rewrite.text_of(query.where_clause), ")")
        end = where.stop + (where.start - end - 1)  # with any brackets around it
    table = text(f"{config.name} AS {alias}", tests)
    if kind in _OF_ROWS:
        rewrite.edit(extent.start, end, table)
    else:
        first = syntax.place(query.target_list[0])
        returned = syntax.tokens[first : extent.start - 1]
        rewrite.edit(first - 1, end, text("DELETE FROM ", table, " RETURNING ", returned))
    return True
