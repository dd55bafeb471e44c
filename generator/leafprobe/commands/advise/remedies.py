"""From a visit to the function that would serve it, or to the reason why none would."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from leafprobe.codegen import kinds
from leafprobe.codegen.signatures import Kind
from leafprobe.commands.advise import matching, visits
from leafprobe.commands.advise.conditions import ONE, SEVERAL
from leafprobe.commands.advise.entries import Entries, Entry
from leafprobe.commands.advise.statements import Statement
from leafprobe.commands.advise.tables import Partitioned
from leafprobe.commands.advise.visits import Visit
from leafprobe.config import Listing
from leafprobe.probing.notes import FEW_LEAVES
from leafprobe.proposal.propose import ALL_OVER
from leafprobe.readers.prepare import MOST_LEAVES
from leafprobe.sqltext import tokens
from leafprobe.sqltext.names import Name, parse_identifier, spell

_MISSES = 0.05  # of the calls; each costs as much as the statement does now
_CANDIDATES = 3
# The function for one id, and the one for several
_OF_A_ROW = (kinds.DETAIL, kinds.DETAIL_MANY)
_OF_MANY_ROWS = (kinds.ROWS, kinds.ROWS_MANY)
CONDITIONS = (kinds.MATCH, kinds.MATCH_MANY)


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
    lacks: tuple[
        str, ...
    ] = ()  # what that entry needs yet: write, list, condition, seal or enforcement
    notes: tuple[str, ...] = ()
    cannot_help: str | None = None
    misuse: str | None = None  # how a call of leafprobe's does not do what it seems to
    prunes_nothing: str | None = None  # why, if the statement has that already


class Wish(NamedTuple):
    """A remedy, with what it takes to rewrite the statement."""

    remedy: Remedy
    table: Partitioned
    entry: Entry
    kind: Kind


def of_upsert(entries: Entries, table: Partitioned, columns: Sequence[str]) -> Remedy | None:
    """For an ON CONFLICT on columns that no index of the table can be unique on."""
    if (
        not columns
        or set(table.search.in_key) <= set(columns)
        or set(columns) - set(table.search.columns)
    ):
        return None
    ranked = [column.name for column in table.search.ranked if column.name in columns]
    entry = entries.enforcing(
        table, id_ := (*ranked, *columns)[0], [c for c in columns if c != id_]
    )
    bare = Remedy(str(table.name), len(table.leaves), len(table.leaves))
    seals = () if entry.unsealable else ("each insert has to prove that its id is in no leaf",)
    note = (
        'ON CONFLICT needs an index; set unique = "enforced", and use the upsert in docs/unique.md'
    )
    return replace(_served(table, entry, kinds.CLAIM, bare, seals), notes=(note,))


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


def find(entries: Entries, visit: Visit, statement: Statement) -> Wish | Remedy | None:
    """None for a visit that PostgreSQL prunes by itself."""
    table, total = visit.table, len(visit.table.leaves)
    bare = Remedy(str(table.name), visit.leaves, total)
    if visit.leaves <= FEW_LEAVES:
        is_pruned = visit.leaves < total or (total == 1 and bool(visit.conditions.bounded))
        return (
            None
            if is_pruned
            else replace(bare, cannot_help="with so few leaves, there is little to skip")
        )
    if total > MOST_LEAVES:
        return replace(bare, cannot_help=f"it takes tables of up to {MOST_LEAVES:,} leaves")
    # A page stops at its limit, where a reader fetches all the rows of an owner.
    return (
        _by_page(entries, visit, statement, bare)
        or _by_column(entries, visit, statement, bare)
        or replace(bare, cannot_help=_obstacle(visit))
    )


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


def _by_column(
    entries: Entries, visit: Visit, statement: Statement, bare: Remedy
) -> Wish | Remedy | None:
    equal = dict(visit.conditions.equal)
    given = {name for name, how in equal.items() if how != SEVERAL}
    for column in _candidates(visit):
        rate = _rows_a_call(statement) if visit.counted and equal[column] == ONE else None
        if not (entry := entries.by(visit.table, column, given - {column}, (rate or 0) > 1)):
            continue
        config = entry.config
        rest = visit.conditions.other or visit.conditions.marker
        rest = rest or len(equal) > 1 + len(config.scope)
        action = visit.action
        if action == visits.CLAIMS and (rest or not config.one_row):
            action = visits.READS  # a claim tests the id alone, and allows it a single row
        kind = _kind(visit, entry, action, equal[column])
        if why := _hindrance(entries, visit, statement, entry, kind, action):
            return replace(bare, cannot_help=why)
        seals = tuple(_seal_reasons(entry, action, None if rest else rate))
        entry.config = replace(config, write=config.write or not kind.wanted(config))
        notes = list(_index_notes(visit, entry, column))
        if seals and entry.unsealable:
            notes.append(f"{seals[0]}; only seals would make those quick, and {entry.unsealable}")
            seals = ()
        served = replace(_served(visit.table, entry, kind, bare, seals), notes=tuple(notes))
        return served if action == visits.CLAIMS else Wish(served, visit.table, entry, kind)
    return None


def _kind(visit: Visit, entry: Entry, action: str, how: str) -> Kind:
    """A function for a plain read, and the condition for all else."""
    if action == visits.CLAIMS:
        return kinds.CLAIM
    batchable = visit.table.search.columns[parse_identifier(entry.config.id)].batchable
    if action == visits.READS:
        return (_OF_A_ROW if entry.config.one_row else _OF_MANY_ROWS)[how == SEVERAL and batchable]
    return CONDITIONS[how != ONE and batchable]


def _hindrance(
    entries: Entries, visit: Visit, statement: Statement, entry: Entry, kind: Kind, action: str
) -> str | None:
    """Why that function would leave the statement as many leaves as it has."""
    if entry.unsealable and any(_seal_reasons(entry, action, None)):
        return f"it would need seals, and {entry.unsealable}"
    if kind not in CONDITIONS:
        return None
    if not (keys := entries.untestable(visit.table, entry)):
        return "the condition cannot prune by this partition key; see docs/writing.md"
    if matching.tests_key(tokens.of(statement.text or ""), keys):
        names = ", ".join(map(spell, keys))
        return f"the condition prunes nothing where a test or a subquery names {names}"
    return None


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


def _index_notes(visit: Visit, entry: Entry, column: str) -> Iterator[str]:
    scope = list(map(parse_identifier, entry.config.scope))
    if not any(index.leads_with(column, scope) for index in visit.table.search.indexes):
        yield f"{spell(column)} has no btree index over all rows; `leafprobe index` builds it"


def _by_page(entries: Entries, visit: Visit, statement: Statement, bare: Remedy) -> Wish | None:
    own = visit.conditions
    if not visit.order or visit.action != visits.READS or own.other:
        return None
    (order, _), *ties = visit.order
    if not order or not all(down for _, down in visit.order):
        return None
    # In any other order, a page visits every leaf too.
    if any(how != ONE for _, how in own.equal) or not visit.table.is_ranged_by(order):
        return None
    id_ = entries.own_id(visit.table)
    if not id_ or [name for name, _ in ties] not in ([], [id_[0]]) or _keeps_ties(statement):
        return None
    if not (entry := entries.for_pages(visit.table, order, [name for name, _ in own.equal])):
        return None
    entry.config = replace(entry.config, list=Listing(spell(order)))
    served = _served(visit.table, entry, kinds.LIST, bare, ())
    served = replace(served, column=spell(order), notes=tuple(_index_notes(visit, entry, order)))
    return Wish(served, visit.table, entry, kinds.LIST)


def _keeps_ties(statement: Statement) -> bool:
    """A plan shows FETCH ... WITH TIES as a plain Limit."""
    words = " ".join(token.word or "?" for token in tokens.of(statement.text or ""))
    return "ROW WITH TIES" in words or "ROWS WITH TIES" in words


def _served(
    table: Partitioned, entry: Entry, kind: Kind, bare: Remedy, seals: tuple[str, ...]
) -> Remedy:
    entry.used = True
    entry.config = replace(
        entry.config,
        seal=entry.config.seal or bool(seals) or not (entry.published or entry.unsealable),
    )
    lacks, name = [], kind.function_name(entry.prefix or table.name.name)
    if stamp := entry.published:
        if not kind.wanted(stamp.config):
            lacks.append("write" if kind.wanted(replace(stamp.config, write=True)) else "list")
        if entry.config.enforced and not stamp.config.enforced:
            lacks.append("enforcement")
        if kind in CONDITIONS and name not in stamp.functions:
            lacks.append("condition")
        if seals and not (stamp.config.seal and stamp.seals):
            lacks.append("seal")
    return replace(
        bare,
        column=entry.config.id,
        scope=tuple(entry.config.scope),
        function=str(Name(table.name.schema, name)),
        seals=seals,
        published=bool(stamp),
        lacks=tuple(lacks),
    )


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
            "a page must be ordered by a RANGE key and then the id, both descending, with no "
            "ties, and be filtered only by equality"
        )
    if own.ranged:
        return "it asks for a range, and not for given values; bound the partition key too"
    return "it looks no row up by a column's value; bound the partition key if you can"
