"""From a visit to the entry and the function that would serve it, or to why none would."""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import takewhile
from typing import NamedTuple

from leafprobe.codegen import kinds
from leafprobe.codegen.signatures import Kind
from leafprobe.codegen.stamps import Stamp
from leafprobe.commands.advise import visits
from leafprobe.commands.advise.statements import GivenStatement
from leafprobe.commands.advise.text import tests_key
from leafprobe.commands.advise.visits import Partitioned, Visit
from leafprobe.config import Listing, Table
from leafprobe.database import Session
from leafprobe.explain.conditions import ONE, SEVERAL
from leafprobe.probing.notes import FEW_LEAVES
from leafprobe.proposal.candidates import IdSearch
from leafprobe.proposal.propose import ALL_OVER, Prefixes, Proposal, by_column
from leafprobe.readers.prepare import MOST_LEAVES, prepare
from leafprobe.sqltext.names import Name, parse_identifier, spell
from leafprobe.sqltext.tokens import Token

_MISSES = 0.05  # of the calls; each costs as much as the statement does now
_CANDIDATES = 3
# The function for one id, and the one for several
_OF_A_ROW = (kinds.DETAIL, kinds.DETAIL_MANY)
_OF_MANY_ROWS = (kinds.ROWS, kinds.ROWS_MANY)
CONDITIONS = (kinds.MATCH, kinds.MATCH_MANY)
OF_SEVERAL = (kinds.DETAIL_MANY, kinds.ROWS_MANY, kinds.MATCH_MANY, kinds.DELETE_MANY)
_OF_UPSERTS = (
    'ON CONFLICT needs an index; set unique = "enforced", and use the upsert in docs/unique.md'
)


class AdvisedEntry:
    """One that `init` would find, or a published one."""

    def __init__(
        self, search: IdSearch, config: Table, proposal: Proposal, stamp: Stamp | None
    ) -> None:
        self.config = config  # grows with what each statement needs
        self.id, self.scope = parse_identifier(config.id), _scope(config)  # as in the catalog
        self.proposal, self.published, self.used = proposal, stamp, False
        self._catalog, self._chosen = search.catalog, search.exactly(self.id, self.scope)
        self.unsealable = search.unsealable(self._chosen)  # why it can have no seals

    @cached_property
    def untestable(self) -> Sequence[str]:
        """The columns by which its condition would prune. See `Stamp`."""
        entry = self._chosen.entry
        vouched = replace(entry, config=replace(entry.config, unique=True))
        regions = prepare(self._catalog, vouched, self._chosen.facts).script.plan.regions
        return regions.untestable if regions else ()


class AdvisedEntries:
    def __init__(self, session: Session, published: Iterable[Stamp]) -> None:
        self._published = {stamp.config: stamp for stamp in published}
        self._repeating: set[object] = set()  # what has been seen to return several rows a call
        self._entries: dict[object, AdvisedEntry] = {}
        self._prefixes = Prefixes(session)
        self._proposal = cache(_proposal)

    @property
    def new(self) -> list[AdvisedEntry]:
        """Those that differ from what is published."""
        used = (entry for entry in self._entries.values() if entry.used)
        return [e for e in used if not (e.published and e.published.config == e.config)]

    def for_lookup(
        self, search: IdSearch, column: str, given: Collection[str], many: bool
    ) -> AdvisedEntry | None:
        """For a statement that also has the columns `given`. None if the rows lie all over."""
        if many:
            self._repeating.add((search, column, frozenset(given)))
        many = (search, column, frozenset(given)) in self._repeating
        fitting = [
            config
            for config in self._published_for(search, column)
            if set(_scope(config)) <= set(given) and not (many and config.one_row)
        ]
        if fitting:
            return self._of_published(search, max(fitting, key=lambda config: len(config.scope)))
        proposal = self._proposal(search, column, None)
        scope = tuple(name for name in _scope(proposal) if name in given)
        scope = _with_indexed(search, column, scope, given)
        if scope != _scope(proposal):
            proposal = self._proposal(search, column, scope)
        if ALL_OVER in proposal.notes:
            return None
        # A sample misses rare repeats, so the schema has to say that none are meant.
        unique = proposal.unique and not many and search.is_declared(column, scope)
        unique = unique and not search.exactly(column, scope).repeats.repeated
        return self._of_proposal(search, column, proposal, unique)

    def for_pages(
        self, search: IdSearch, order: str, ties: Sequence[str | None], scope: tuple[str, ...]
    ) -> AdvisedEntry | None:
        """None unless the table has an id to tell a page's rows apart, and `ties` go by it."""
        if not (own := _own_id(search)) or own[0] in scope or not set(own[1]) <= set(scope):
            return None
        if list(ties) not in ([], [own[0]]):
            return None
        # With the whole partition key in the scope, `init` sees no use in an entry. Pages do.
        for entry in self.of_one_row(search, own[0], scope):
            if not entry.config.list or entry.config.list.order_by == spell(order):
                return entry
        return self._of_proposal(search, own[0], self._proposal(search, own[0], scope), True, order)

    def of_one_row(
        self, search: IdSearch, column: str, scope: tuple[str, ...]
    ) -> Iterator[AdvisedEntry]:
        """The published entries with just this scope, and then a new one."""
        for config in self._published_for(search, column):
            if config.one_row and set(_scope(config)) == set(scope):
                yield self._of_published(search, config)
        yield self._of_proposal(search, column, self._proposal(search, column, scope), True)

    def _published_for(self, search: IdSearch, column: str) -> list[Table]:
        wanted = str(search.table.name), spell(column)
        return [config for config in self._published if (config.name, config.id) == wanted]

    def _of_published(self, search: IdSearch, config: Table) -> AdvisedEntry:
        if config not in self._entries:
            proposal = self._proposal(search, parse_identifier(config.id), _scope(config))
            self._entries[config] = AdvisedEntry(search, config, proposal, self._published[config])
        return self._entries[config]

    def _of_proposal(
        self, search: IdSearch, column: str, proposal: Proposal, unique: bool, order: str = ""
    ) -> AdvisedEntry:
        table, scope, prefix = search.table.name, _scope(proposal), None
        if (key := (search, column, frozenset(scope), unique, order)) not in self._entries:
            default = str(table), spell(table.name)
            taken = any((config.name, config.prefix) == default for config in self._published)
            if taken or order or not unique or _own_id(search) != (column, scope):
                own = _own_id(search) if scope and unique else None
                stem = order or (scope[0] if own and own[0] == column else column)
                prefix = self._prefixes.fresh(table, stem)
            config = Table(str(table), spell(column), prefix, scope=proposal.scope)
            config = config if unique else replace(config, unique=False)
            self._entries[key] = AdvisedEntry(search, config, proposal, None)
        return self._entries[key]


def _proposal(search: IdSearch, column: str, scope: tuple[str, ...] | None) -> Proposal:
    """With no `scope`, that is found from the rows too."""
    id_ = search.columns[column]
    chosen = search.named(id_) if scope is None else search.exactly(column, scope)
    found = by_column(search, Proposal(str(search.table.name)), chosen)
    # With no rows to judge by, only a reader of all rows is sure to be right.
    return found if chosen.sample.rows or id_ in search.ranked[:1] else replace(found, unique=False)


def _own_id(search: IdSearch) -> tuple[str, tuple[str, ...]] | None:
    """The id and the scope that `init` chooses when it is given none."""
    best = search.best
    return (best.sample.layout.id.name, _scope(best.entry.config)) if best else None


def _with_indexed(
    search: IdSearch, column: str, scope: tuple[str, ...], given: Collection[str]
) -> tuple[str, ...]:
    """The scope, and those of the columns `given` that an index needs to find the id."""
    for index in () if search.is_indexed(column, scope) else search.indexes:
        if index.leads_with(column, given):
            names = (key.column for key in index.shape.keys)
            before = takewhile(lambda name: name != column, names)
            return tuple(dict.fromkeys([*scope, *filter(None, before)]))
    return scope


def _scope(entry: Table | Proposal) -> tuple[str, ...]:
    return tuple(map(parse_identifier, entry.scope))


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
    lacks: tuple[str, ...] = ()  # in that entry: write, list, condition, seal or enforcement
    notes: tuple[str, ...] = ()
    cannot_help: str | None = None
    misuse: str | None = None  # how a call of leafprobe's does not do what it seems to
    prunes_nothing: str | None = None  # why, if the statement has that already


class WantedCall(NamedTuple):
    """What it takes to rewrite the statement for a remedy."""

    remedy: Remedy
    table: Partitioned
    entry: AdvisedEntry
    kind: Kind


class Remedies:
    """For the visits of one statement."""

    def __init__(
        self, entries: AdvisedEntries, statement: GivenStatement, given: Sequence[Token]
    ) -> None:
        self._entries, self._tokens = entries, given
        self._rate: float | None = None  # rows for each call
        # A cursor's rows are counted for its FETCH statements.
        if statement.rows is not None and statement.calls and given[0].word != "DECLARE":
            self._rate = statement.rows / statement.calls
        self.wanted: list[WantedCall] = []

    def of_visit(self, visit: Visit) -> Remedy | None:
        """None for a visit that PostgreSQL prunes by itself."""
        total = len(visit.table.leaves)
        if visit.leaves <= FEW_LEAVES:
            if visit.leaves < total or (total == 1 and visit.conditions.bounded):
                return None
            return _no_help(visit, "with so few leaves, there is little to skip")
        if total > MOST_LEAVES:
            return _no_help(visit, f"it takes tables of up to {MOST_LEAVES:,} leaves")
        # A page stops at its limit, where a reader fetches all the rows of an owner.
        return self._by_page(visit) or self._by_column(visit) or _no_help(visit, _obstacle(visit))

    def of_upsert(self, table: Partitioned, columns: Sequence[str]) -> Remedy | None:
        """For an ON CONFLICT on columns that no index of the table can be unique on."""
        search = table.search
        if not columns or set(search.in_key) <= set(columns) or set(columns) - set(search.columns):
            return None
        id_ = next((c.name for c in search.ranked if c.name in columns), columns[0])
        entry = next(self._entries.of_one_row(search, id_, tuple(c for c in columns if c != id_)))
        entry.config = replace(entry.config, unique="enforced", write=True)
        seals = () if entry.unsealable else ("each insert has to prove that its id is in no leaf",)
        return _served(table, len(table.leaves), entry, kinds.CLAIM, seals, [_OF_UPSERTS])

    def _by_page(self, visit: Visit) -> Remedy | None:
        own, table = visit.conditions, visit.table
        if not visit.order or visit.action != visits.READS or own.other:
            return None
        (order, _), *later = visit.order
        if not order or not all(down for _, down in visit.order):
            return None
        # In any other order, a page visits every leaf too.
        if any(how != ONE for _, how in own.equal) or not table.is_ranged_by(order):
            return None
        # A plan shows FETCH ... WITH TIES as a plain Limit.
        if re.search("ROWS? WITH TIES", " ".join(token.word or "?" for token in self._tokens)):
            return None
        scope, ties = tuple(dict(own.equal)), [name for name, _ in later]
        if not (entry := self._entries.for_pages(table.search, order, ties, scope)):
            return None
        entry.config = replace(entry.config, list=Listing(spell(order)))
        served = _served(table, visit.leaves, entry, kinds.LIST, (), _of_index(table, entry, order))
        served = replace(served, column=spell(order))
        self.wanted.append(WantedCall(served, table, entry, kinds.LIST))
        return served

    def _by_column(self, visit: Visit) -> Remedy | None:
        equal = dict(visit.conditions.equal)
        given = {name for name, how in equal.items() if how != SEVERAL}
        for column in _candidates(visit):
            rate = self._rate if visit.counted and equal[column] == ONE else None
            many = (rate or 0) > 1
            if entry := self._entries.for_lookup(
                visit.table.search, column, given - {column}, many
            ):
                return self._by_entry(visit, entry, rate)
        return None

    def _by_entry(self, visit: Visit, entry: AdvisedEntry, rate: float | None) -> Remedy:
        own, table, config, action = visit.conditions, visit.table, entry.config, visit.action
        rest = own.other or own.marker or len(own.equal) > 1 + len(entry.scope)
        if action == visits.CLAIMS and (rest or not config.one_row):
            action = visits.READS  # a claim tests the id alone, and allows it a single row
        if entry.unsealable and any(_seal_reasons(entry, action, None)):
            return _no_help(visit, f"it would need seals, and {entry.unsealable}")
        kind = _kind(visit, entry, action)
        if kind in CONDITIONS:
            if not (keys := entry.untestable):
                why = "the condition cannot prune by this partition key; see docs/sql.md"
                return _no_help(visit, why)
            if tests_key(self._tokens, keys):
                names = ", ".join(map(spell, keys))
                why = f"the condition prunes nothing where a test or a subquery names {names}"
                return _no_help(visit, why)
        seals = tuple(_seal_reasons(entry, action, None if rest else rate))
        entry.config = replace(config, write=config.write or not kind.wanted(config))
        notes = _of_index(table, entry, entry.id)
        if seals and entry.unsealable:
            notes.append(f"{seals[0]}; only seals would make those quick, and {entry.unsealable}")
            seals = ()
        served = _served(table, visit.leaves, entry, kind, seals, notes)
        if action != visits.CLAIMS:
            self.wanted.append(WantedCall(served, table, entry, kind))
        return served


def _candidates(visit: Visit) -> list[str]:
    """The columns to look rows up by: those that look like an id, then those with an index."""
    search = visit.table.search
    ranked = [column.name for column in search.ranked]
    equal = [name for name, _ in visit.conditions.equal]

    def merit(name: str) -> tuple[int, bool]:
        indexed = search.is_indexed(name, set(equal) - {name})
        return ranked.index(name) if name in ranked else len(ranked), not indexed

    usable = (name for name in equal if name not in search.in_key or name in ranked[:1])
    return sorted(usable, key=merit)[:_CANDIDATES]


def _kind(visit: Visit, entry: AdvisedEntry, action: str) -> Kind:
    """A function for a plain read, and the condition for all else."""
    if action == visits.CLAIMS:
        return kinds.CLAIM
    how = dict(visit.conditions.equal)[entry.id]
    batchable = visit.table.search.columns[entry.id].batchable
    if action == visits.READS:
        return (_OF_A_ROW if entry.config.one_row else _OF_MANY_ROWS)[how == SEVERAL and batchable]
    return CONDITIONS[how != ONE and batchable]


def _seal_reasons(entry: AdvisedEntry, action: str, rate: float | None) -> Iterator[str]:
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


def _of_index(table: Partitioned, entry: AdvisedEntry, column: str) -> list[str]:
    note = f"{spell(column)} has no btree index over all rows; `leafprobe index` builds it"
    return [] if table.search.is_indexed(column, entry.scope) else [note]


def _served(
    table: Partitioned,
    leaves: int,
    entry: AdvisedEntry,
    kind: Kind,
    seals: tuple[str, ...],
    notes: Sequence[str],
) -> Remedy:
    sealed = entry.config.seal or bool(seals) or not (entry.published or entry.unsealable)
    entry.config, entry.used = replace(entry.config, seal=sealed), True
    lacks, name = [], kind.function_name(entry.config.bare_prefix)
    if stamp := entry.published:
        if not kind.wanted(stamp.config):
            lacks.append("write" if kind.wanted(replace(stamp.config, write=True)) else "list")
        if entry.config.enforced and not stamp.config.enforced:
            lacks.append("enforcement")
        if kind in CONDITIONS and name not in stamp.functions:
            lacks.append("condition")
        if seals and not (stamp.config.seal and stamp.seals):
            lacks.append("seal")
    function = str(Name(table.name.schema, name))
    about = str(table.name), leaves, len(table.leaves), entry.config.id, tuple(entry.config.scope)
    return Remedy(*about, function, seals, bool(stamp), tuple(lacks), tuple(notes))


def _no_help(visit: Visit, why: str) -> Remedy:
    return Remedy(str(visit.table.name), visit.leaves, len(visit.table.leaves), cannot_help=why)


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
