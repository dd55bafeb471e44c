"""From a visit to the function that would serve it, or to the reason why none would."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from leafprobe.codegen import kinds
from leafprobe.codegen.signatures import Kind
from leafprobe.commands.advise import matching, visits
from leafprobe.commands.advise.conditions import JOINED, ONE, SEVERAL
from leafprobe.commands.advise.entries import Entries, Entry
from leafprobe.commands.advise.statements import Statement
from leafprobe.commands.advise.visits import Visit
from leafprobe.commands.bench.verdict import FEW_LEAVES
from leafprobe.commands.init.propose import ALL_OVER
from leafprobe.config import Listing
from leafprobe.readers.preparing import MOST_LEAVES
from leafprobe.sqltext import tokens
from leafprobe.sqltext.names import Name, parse_identifier, spell

_MISSES = 0.05  # of the calls; each costs as much as the statement does now
_CANDIDATES = 3
# The function for one id, and the one for several, if there is any.
_OF_A_ROW = {
    visits.READS: (kinds.DETAIL, kinds.DETAIL_MANY),
    visits.UPDATES: (kinds.UPDATE, None),
    visits.DELETES: (kinds.DELETE, kinds.DELETE_MANY),
    visits.CLAIMS: (kinds.CLAIM, None),
}
_OF_MANY_ROWS = {**_OF_A_ROW, visits.READS: (kinds.ROWS, kinds.ROWS_MANY)}
_OF_ANY_STATEMENT = (kinds.MATCH, kinds.MATCH_MANY)
_OF_SEVERAL_IDS = (kinds.DETAIL_MANY, kinds.ROWS_MANY, kinds.DELETE_MANY, kinds.MATCH_MANY)


@dataclass(frozen=True)
class Remedy:
    """Names are spelled as in the config."""

    table: str
    leaves: int  # that the statement visits
    of_leaves: int  # that the table has
    column: str | None = None
    scope: tuple[str, ...] = ()
    function: str | None = None
    seals: tuple[str, ...] = ()  # why it needs them
    published: bool = False  # whether its entry is
    lacks: tuple[str, ...] = ()  # what that entry needs yet: write, list, condition, seal
    notes: tuple[str, ...] = ()
    cannot_help: str | None = None
    condition: str | None = None  # the call to add, if the function is a condition
    prunes_nothing: str | None = None  # why, if the statement has that already


def of_calls(visit: Visit, calls: list[matching.Call], whys: list[str | None]) -> Remedy | None:
    """For a visit that has the condition. None if it is served, or has little to gain."""
    # Under an OR each call has to prune, and a second one is rare anywhere else.
    unserved = [(call, why) for call, why in zip(calls, whys, strict=True) if why]
    if not unserved or visit.leaves <= FEW_LEAVES:
        return None
    (call, why), table = unserved[0], visit.table
    config = call.stamp.config
    bare = Remedy(str(table.name), visit.leaves, len(table.leaves), config.id, tuple(config.scope))
    return replace(bare, function=str(call.function), published=True, prunes_nothing=why)


def find(entries: Entries, visit: Visit, statement: Statement) -> Remedy | None:
    """None for a visit that PostgreSQL prunes by itself."""
    table, total = visit.table, len(visit.table.leaves)
    partly = visit.leaves < total or (total == 1 and bool(visit.conditions.bounded))
    bare = Remedy(str(table.name), visit.leaves, total)
    if visit.leaves <= FEW_LEAVES:
        found = replace(bare, cannot_help="with so few leaves, there is little to skip")
    elif total > MOST_LEAVES:
        found = replace(bare, cannot_help=f"it takes tables of up to {MOST_LEAVES:,} leaves")
    else:
        found = (
            _by_column(entries, visit, statement, bare)
            or _by_page(entries, visit, statement, bare)
            or replace(bare, cannot_help=_obstacle(visit))
        )
    return None if partly and found.cannot_help else found


def _candidates(visit: Visit) -> list[str]:
    """The columns to look rows up by: those that look like an id, then those with an index."""
    search = visit.table.search
    ranked = [column.name for column in search.ranked]
    equal = [name for name, _ in visit.conditions.equal]

    def merit(name: str) -> tuple[int, bool]:
        indexed = any(index.leads_with(name, set(equal) - {name}) for index in search.indexes)
        return ranked.index(name) if name in ranked else len(ranked), not indexed

    usable = (name for name in equal if name not in search.in_key or name in ranked[:1])
    return sorted(usable, key=merit)[:_CANDIDATES]


def _by_column(entries: Entries, visit: Visit, statement: Statement, bare: Remedy) -> Remedy | None:
    equal = dict(visit.conditions.equal)
    given = {name for name, how in equal.items() if how != SEVERAL}
    for column in _candidates(visit):
        rate = _rows_a_call(statement) if visit.counted and equal[column] == ONE else None
        if not (entry := entries.by(visit.table, column, given - {column}, (rate or 0) > 1)):
            continue
        config = entry.config
        rest = visit.conditions.other or visit.conditions.marker
        rest = rest or len(equal) > 1 + len(config.scope)
        if visit.action in (visits.UPDATES, visits.DELETES):
            # What is left of a read still filters the result. For a write that would be too late.
            rest = rest or visit.gated or (visit.joined and equal[column] != JOINED)
        action = visit.action
        if action == visits.CLAIMS and (rest or not config.one_row):
            action = visits.READS  # a claim tests the id alone, and allows it a single row
        kind = _kind(visit, entry, action, equal[column], rest)
        if entry.unsealable and any(_seal_reasons(entry, action, None)):
            return replace(bare, cannot_help=f"it would need seals, and {entry.unsealable}")
        seals = tuple(_seal_reasons(entry, action, None if rest else rate))
        entry.config = replace(config, write=config.write or not kind.wanted(config))
        notes = list(_notes(visit, entry, kind, equal[column], rest))
        if seals and entry.unsealable:
            notes.append(f"{seals[0]}; only seals would make those quick, and {entry.unsealable}")
            seals = ()
        served = replace(_served(visit, entry, kind, bare, seals), notes=tuple(notes))
        return _with_call(served, visit, statement, kind) if kind in _OF_ANY_STATEMENT else served
    return None


def _kind(visit: Visit, entry: Entry, action: str, how: str, rest: bool) -> Kind:
    """A function if one does all that the statement does, and else the condition."""
    batchable = visit.table.search.columns[parse_identifier(entry.config.id)].batchable
    for_one, for_several = (_OF_A_ROW if entry.config.one_row else _OF_MANY_ROWS).get(
        action, (None, None)
    )
    kind = for_several if how == SEVERAL and batchable else for_one
    if for_one and action in (visits.READS, visits.CLAIMS):
        return kind or for_one
    if kind and not (rest or visit.computed or visit.in_with):
        return kind
    return kinds.MATCH_MANY if how != ONE and batchable else kinds.MATCH


def _with_call(served: Remedy, visit: Visit, statement: Statement, kind: Kind) -> Remedy:
    columns, many = [str(served.column), *served.scope], kind in _OF_SEVERAL_IDS
    text, function = statement.text or "", str(served.function)
    call = matching.to_add(text, visit.table.name, function, columns, many)
    notes = []
    if "(<alias>" in call:
        notes.append("it takes the row of the table itself, so with a view it goes inside that")
    if call.count("<") > len(notes):
        notes.append(
            "give it parameters; if a value comes from a table or a function, get it first"
        )
    return replace(served, condition=call, notes=(*notes, *served.notes))


def _rows_a_call(statement: Statement) -> float | None:
    if statement.rows is None or not statement.calls:
        return None
    # A cursor's rows are counted for its FETCH statements.
    _, first = next(tokens.scan(statement.text or ""))
    return None if first.word == "DECLARE" else statement.rows / statement.calls


def _seal_reasons(entry: Entry, action: str, rate: float | None) -> Iterator[str]:
    if not entry.config.one_row:
        yield f"one {entry.config.id} can have many rows, in any leaf"
        return
    if entry.proposal.seal and entry.proposal.unique:
        yield f"the ids do not say which leaf has the row ({entry.proposal.id_kind})"
    if action == visits.CLAIMS:
        yield "a claim has to prove that its id is in no leaf"
    elif action != visits.READS and not entry.config.vouched:
        yield "it has to prove that no other leaf has the id"
    elif rate is not None and 1 - rate >= _MISSES:
        yield f"{1 - rate:.0%} of the calls find no row"


def _notes(visit: Visit, entry: Entry, kind: Kind, how: str, rest: bool) -> Iterator[str]:
    if how == SEVERAL and kind not in _OF_SEVERAL_IDS:
        yield "it takes one id, so call it for each"
    if kind not in _OF_ANY_STATEMENT:
        if how == JOINED and visit.action != visits.CLAIMS:
            yield "call it for each row of the other table, with JOIN LATERAL"
        if rest:
            yield "apply the statement's other conditions to its result"
        if visit.in_with:
            yield "in a WITH, the call is made only if the statement reads its result"
    yield from _index_notes(visit, entry, parse_identifier(entry.config.id))


def _index_notes(visit: Visit, entry: Entry, column: str) -> Iterator[str]:
    scope = list(map(parse_identifier, entry.config.scope))
    if not any(index.leads_with(column, scope) for index in visit.table.search.indexes):
        yield f"{spell(column)} has no index; `leafprobe index` builds it"


def _by_page(entries: Entries, visit: Visit, statement: Statement, bare: Remedy) -> Remedy | None:
    own = visit.conditions
    if not visit.order or visit.action != visits.READS or own.other:
        return None
    (order, _), *ties = visit.order
    if not order or not all(down for _, down in visit.order):
        return None
    if any(how == SEVERAL for _, how in own.equal):
        return None
    id_ = entries.own_id(visit.table)
    if not id_ or [name for name, _ in ties] not in ([], [id_[0]]):
        return None
    if not (entry := entries.for_pages(visit.table, order, [name for name, _ in own.equal])):
        return None
    entry.config = replace(entry.config, list=Listing(spell(order)))
    notes = ["for the next page it takes the last row's values, and no OFFSET"]
    if _keeps_ties(statement):
        notes.append("it stops at its limit, and does not add the rows that tie with the last")
    if not visit.table.is_ranged_by(order):
        notes.append(
            f"it saves only the planning, and still visits every leaf, as {spell(order)} is not "
            "a RANGE partition key"
        )
    notes += _index_notes(visit, entry, order)
    served = _served(visit, entry, kinds.LIST, bare, ())
    return replace(served, column=spell(order), notes=tuple(notes))


def _keeps_ties(statement: Statement) -> bool:
    """A plan shows FETCH ... WITH TIES as a plain Limit."""
    words = " ".join(token.word or "?" for token in tokens.of(statement.text or ""))
    return "ROW WITH TIES" in words or "ROWS WITH TIES" in words


def _served(visit: Visit, entry: Entry, kind: Kind, bare: Remedy, seals: tuple[str, ...]) -> Remedy:
    entry.used = True
    entry.config = replace(
        entry.config,
        seal=entry.config.seal or bool(seals) or not (entry.published or entry.unsealable),
    )
    lacks = []
    if stamp := entry.published:
        if not kind.wanted(stamp.config):
            lacks.append("write" if kind.wanted(replace(stamp.config, write=True)) else "list")
        name = kind.function_name(entry.prefix or visit.table.name.name)
        if kind in _OF_ANY_STATEMENT and name not in stamp.functions:
            lacks.append("condition")
        if seals and not (stamp.config.seal and stamp.seals):
            lacks.append("seal")
    return replace(
        bare,
        column=entry.config.id,
        scope=tuple(entry.config.scope),
        function=_function(visit, entry, kind),
        seals=seals,
        published=bool(stamp),
        lacks=tuple(lacks),
    )


def _function(visit: Visit, entry: Entry, kind: Kind) -> str:
    table = visit.table.name
    return str(Name(table.schema, kind.function_name(entry.prefix or table.name)))


def _obstacle(visit: Visit) -> str:
    own = visit.conditions
    if own.wrapped:
        names = ", ".join(map(spell, own.wrapped))
        return f"it compares a cast or a function of {names}, and not the column itself"
    if own.either:
        return "it has an OR of different columns; split it into a statement for each"
    if tried := _candidates(visit):
        return f"it looks rows up by {', '.join(map(spell, tried))}, but {ALL_OVER}"
    if visit.order:
        return (
            "a page must be ordered by one column and then the id, both descending, and be "
            "filtered only by equality"
        )
    if own.ranged:
        return "it asks for a range, and not for given values; bound the partition key too"
    return "it looks no row up by a column's value; bound the partition key if you can"
