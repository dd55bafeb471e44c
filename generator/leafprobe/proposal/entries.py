"""The config entries that statements call for: those that `init` would find, or published ones."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import takewhile

from leafprobe.codegen.stamps import Stamp
from leafprobe.config import Table
from leafprobe.database import Session
from leafprobe.proposal.candidates import IdSearch
from leafprobe.proposal.propose import ALL_OVER, Prefixes, Proposal, by_column
from leafprobe.readers.prepare import prepare
from leafprobe.sqltext.names import parse_identifier, spell


class AdvisedEntry:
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

    def for_upsert(self, search: IdSearch, column: str, scope: tuple[str, ...]) -> AdvisedEntry:
        entry = next(self._of_one_row(search, column, scope))
        entry.config = replace(entry.config, unique="enforced", write=True)
        return entry

    def for_pages(
        self, search: IdSearch, order: str, ties: Sequence[str | None], scope: tuple[str, ...]
    ) -> AdvisedEntry | None:
        """None unless the table has an id to tell a page's rows apart, and `ties` go by it."""
        if not (own := _own_id(search)) or own[0] in scope or not set(own[1]) <= set(scope):
            return None
        if list(ties) not in ([], [own[0]]):
            return None
        # With the whole partition key in the scope, `init` sees no use in an entry. Pages do.
        for entry in self._of_one_row(search, own[0], scope):
            if not entry.config.list or entry.config.list.order_by == spell(order):
                return entry
        return self._of_proposal(search, own[0], self._proposal(search, own[0], scope), True, order)

    def _of_one_row(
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
