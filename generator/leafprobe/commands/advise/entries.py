"""The config entries that the statements call for: those that `init` finds, or published ones."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from leafprobe.codegen import stamps
from leafprobe.codegen.signatures import Kind
from leafprobe.commands.advise.showing import printable
from leafprobe.commands.advise.tables import Partitioned
from leafprobe.config import Table
from leafprobe.database import Session
from leafprobe.proposal import id_columns, toml
from leafprobe.proposal.candidates import Candidate
from leafprobe.proposal.id_columns import Prefixes
from leafprobe.proposal.propose import ALL_OVER, Proposal, by_column
from leafprobe.readers.prepare import prepare
from leafprobe.seals.store import seal_obstacle
from leafprobe.sqltext.names import Name, configured_label, parse_identifier, spell


@dataclass
class Entry:
    config: Table  # grows with what each statement needs
    proposal: Proposal
    unsealable: str | None  # why it can have no seals
    published: stamps.Stamp | None = None
    used: bool = False
    untestable: Sequence[str] | None = None

    @property
    def prefix(self) -> str | None:
        return self.config.prefix and parse_identifier(self.config.prefix)

    @property
    def is_new(self) -> bool:
        """Whether it differs from what is published."""
        return self.used and not (self.published and self.published.config == self.config)

    def text(self) -> str:
        label = configured_label(self.config.name, self.config.prefix)
        comments = [f"This replaces the entry for {label}."] if self.published else []
        comments += [f"Note: {note}." for note in self.proposal.notes]
        remarks = {"id": self.proposal.id_kind}
        return toml.entry_text(self.config, list(map(printable, comments)), remarks)


class Entries:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._prefixes = Prefixes(session)
        functions = stamps.read_all(session)
        self.function_names = {function.name for function in functions}
        self._published = {f.stamp.config: f.stamp for f in functions if f.stamp}
        self._functions = functions
        self._proposals: dict[object, Proposal] = {}
        self._own_ids: dict[Partitioned, tuple[str, tuple[str, ...]] | None] = {}
        self._repeating: set[object] = set()  # what has been seen to return several rows a call
        self._entries: dict[object, Entry] = {}

    def functions(self, among: Sequence[Kind]) -> dict[Name, tuple[Kind, stamps.Stamp]]:
        """The published ones of these kinds."""
        return {
            Name(f.schema, f.name): (kind, f.stamp)
            for f in self._functions
            for kind in among
            if f.stamp
            and f.name == kind.function_name(parse_identifier(f.stamp.config.prefix or ""))
        }

    @property
    def new(self) -> list[Entry]:
        return [entry for entry in self._entries.values() if entry.is_new]

    def by(
        self, table: Partitioned, column: str, given: Collection[str], many: bool
    ) -> Entry | None:
        """For a statement that also has the columns `given`. None if the rows lie all over."""
        known = {spell(name) for name in given}
        if many:
            self._repeating.add((table, column, frozenset(given)))
        many = (table, column, frozenset(given)) in self._repeating
        fitting = [
            config
            for config in self._published_for(table, column)
            if known.issuperset(config.scope) and not (many and config.one_row)
        ]
        if fitting:
            return self._of_published(table, max(fitting, key=lambda config: len(config.scope)))
        proposal = self._proposal(table, column, None)
        if not known.issuperset(proposal.scope):
            scope = [parse_identifier(name) for name in proposal.scope if name in known]
            proposal = self._proposal(table, column, tuple(scope))
        if scope := _indexed_scope(table, column, given, proposal):
            proposal = self._proposal(table, column, tuple(scope))
        if ALL_OVER in proposal.notes:
            return None
        unique = proposal.unique and not many and self._has_one_row(table, column, proposal)
        return self._of_proposal(table, column, proposal, unique)

    def enforcing(self, table: Partitioned, column: str, scope: Sequence[str]) -> Entry:
        wanted = set(map(spell, scope))
        fitting = [
            c for c in self._published_for(table, column) if c.one_row and set(c.scope) == wanted
        ]
        if fitting:
            entry = self._of_published(table, fitting[0])
        else:
            entry = self._of_proposal(
                table, column, self._proposal(table, column, tuple(scope)), True
            )
        entry.config = replace(entry.config, unique="enforced", write=True)
        return entry

    def untestable(self, table: Partitioned, entry: Entry) -> Sequence[str]:
        """The columns by which the entry's condition would prune. See `Stamp`."""

        def find() -> Sequence[str]:
            chosen = _candidate(table, entry.config)
            vouched = replace(chosen.entry, config=replace(chosen.entry.config, unique=True))
            regions = prepare(table.search.catalog, vouched, chosen.facts).script.plan.regions
            return regions.untestable if regions else ()

        if entry.untestable is None:
            entry.untestable = self._session.transact(find, one_snapshot=True)
        return entry.untestable

    def _has_one_row(self, table: Partitioned, column: str, proposal: Proposal) -> bool:
        """A sample misses rare repeats, so the schema has to say that none are meant."""
        scope, search = list(map(parse_identifier, proposal.scope)), table.search
        if search.exactly(column, scope).repeats.repeated:
            return False
        return id_columns.is_declared(
            search.columns[column], search.indexes, [*scope, *search.in_key]
        )

    def for_pages(self, table: Partitioned, order: str, scope: Sequence[str]) -> Entry | None:
        """None if the table has no id that would tell a page's rows apart."""
        if not (own := self.own_id(table)) or own[0] in scope or not set(own[1]) <= set(scope):
            return None
        column, wanted = own[0], set(map(spell, scope))

        def fits(config: Table) -> bool:
            return config.one_row and (not config.list or config.list.order_by == spell(order))

        for config in self._published_for(table, column):
            if set(config.scope) == wanted and fits(
                (e := self._of_published(table, config)).config
            ):
                return e
        proposal = self._proposal(table, column, tuple(scope))
        # With the whole partition key in the scope, `init` sees no use in an entry. Pages do.
        entry = self._of_proposal(table, column, proposal, True)
        return (
            entry if fits(entry.config) else self._of_proposal(table, column, proposal, True, order)
        )

    def own_id(self, table: Partitioned) -> tuple[str, tuple[str, ...]] | None:
        """The id and the scope that `init` chooses when it is given none."""
        if table not in self._own_ids:
            search = table.search
            best = self._session.transact(lambda: search.best(search.ranked), one_snapshot=True)
            self._own_ids[table] = None
            if best:
                layout = best.sample.layout
                self._own_ids[table] = layout.id.name, tuple(c.name for c in layout.scope)
        return self._own_ids[table]

    def _published_for(self, table: Partitioned, column: str) -> list[Table]:
        return [c for c in self._published if (c.name, c.id) == (str(table.name), spell(column))]

    def _of_published(self, table: Partitioned, config: Table) -> Entry:
        if config not in self._entries:
            scope = tuple(map(parse_identifier, config.scope))
            proposal = self._proposal(table, parse_identifier(config.id), scope)
            self._entries[config] = Entry(
                config, proposal, self._unsealable(table, config), self._published[config]
            )
        return self._entries[config]

    def _of_proposal(
        self, table: Partitioned, column: str, proposal: Proposal, unique: bool, order: str = ""
    ) -> Entry:
        key = table, column, frozenset(proposal.scope), unique, order
        if key not in self._entries:
            scope = tuple(map(parse_identifier, proposal.scope))
            taken = any(
                config.name == str(table.name) and config.prefix == spell(table.name.name)
                for config in self._published
            )
            prefix = None
            if taken or order or not unique or self.own_id(table) != (column, scope):
                own = self.own_id(table) if scope and unique else None
                stem = order or (scope[0] if own and own[0] == column else column)
                prefix = self._session.transact(
                    lambda: self._prefixes.fresh(table.name, stem), one_snapshot=True
                )
            config = Table(
                proposal.table,
                spell(column),
                prefix,
                scope=proposal.scope,
                unique=None if unique else False,
            )
            self._entries[key] = Entry(config, proposal, self._unsealable(table, config))
        return self._entries[key]

    def _unsealable(self, table: Partitioned, config: Table) -> str | None:
        def find() -> str | None:
            layout = _candidate(table, config).sample.layout
            return seal_obstacle(self._session, table.search.table.oid, layout)

        return self._session.transact(find, one_snapshot=True)

    def _proposal(self, table: Partitioned, column: str, scope: tuple[str, ...] | None) -> Proposal:
        """With no `scope`, that is found from the rows too."""
        search = table.search

        def propose() -> Proposal:
            id_ = search.columns[column]
            chosen = search.named(id_) if scope is None else search.exactly(column, scope)
            found = by_column(search, Proposal(str(table.name)), chosen, asked_for=True)
            if chosen.sample.rows or id_ in search.ranked[:1]:
                return found
            # With no rows to judge by, only a reader of all rows is sure to be right.
            return replace(found, unique=False)

        if (key := (table, column, scope)) not in self._proposals:
            self._proposals[key] = self._session.transact(propose, one_snapshot=True)
        return self._proposals[key]


def _candidate(table: Partitioned, config: Table) -> Candidate:
    return table.search.exactly(
        parse_identifier(config.id), list(map(parse_identifier, config.scope))
    )


def _indexed_scope(
    table: Partitioned, column: str, given: Collection[str], proposal: Proposal
) -> list[str]:
    """Those of the statement's other columns with which an index that is there finds the id."""
    scope, indexes = list(map(parse_identifier, proposal.scope)), table.search.indexes
    if any(index.leads_with(column, scope) for index in indexes):
        return []
    for index in indexes:
        if index.leads_with(column, given):
            before = takewhile(
                lambda name: name != column, (key.column for key in index.shape.keys)
            )
            return list(dict.fromkeys([*scope, *filter(None, before)]))
    return []
