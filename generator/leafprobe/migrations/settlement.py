"""Making the readers right before a migration commits, and quick afterwards."""

from collections.abc import Iterable, Mapping, Set
from contextlib import suppress
from dataclasses import dataclass, field

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, existing_tables, find_table, locate, read_facts
from leafprobe.catalog.layout import read_layout
from leafprobe.catalog.store import Store
from leafprobe.codegen import kinds, stamps
from leafprobe.codegen.script import ALL_STEPS, PortableScript
from leafprobe.config import Table
from leafprobe.database import Session
from leafprobe.errors import BusyError, ConfigError
from leafprobe.migrations import published
from leafprobe.migrations.published import EntryKey, Published, Readers, all_readers
from leafprobe.readers.prepare import linted_sql, require_rights
from leafprobe.readers.publish import Outcome, Publication, bring_up_to_date
from leafprobe.readers.staleness import InstalledReaders, State
from leafprobe.seals.unseal import discard_seals
from leafprobe.sqltext.names import some

# Readers that are stale for these reasons are still right.
_HARMLESS = {"tree", "detach", "index", "seals", "release"}
_NEWER = "a newer leafprobe published the readers; publish with that one"


@dataclass(frozen=True)
class Migration:
    """What leafprobe did about a migration."""

    publications: list[Publication] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)  # what was lost, or is left to the user


def require_fit(session: Session, config: Table) -> LocatedEntry:
    """Raises unless the entry's tables and columns are there now."""
    entry = locate(session, config)
    read_layout(Catalog(session), entry)
    return entry


def fitting(session: Session, config: Table) -> LocatedEntry | None:
    with suppress(ConfigError):
        return require_fit(session, config)
    return None


def _key(entry: LocatedEntry) -> EntryKey:
    return entry.table.name.schema, entry.prefix


@dataclass
class Backlog:
    """What the steps of a run leave to later ones."""

    # Entries that a step renamed or removed. A later one may bring them back.
    displaced: dict[EntryKey, Published] = field(default_factory=dict)
    # Entries that were last seen as this, and are yet to be checked for speed.
    unchecked: dict[EntryKey, Published] = field(default_factory=dict)
    stale: set[EntryKey] = field(default_factory=set)  # right, and known to need a publication

    def copy(self) -> "Backlog":
        return Backlog(dict(self.displaced), dict(self.unchecked), set(self.stale))


@dataclass
class Settlement:
    """One attempt, in one transaction. If it fails, it is thrown away."""

    session: Session
    tables: Iterable[Table]  # the config's
    backlog: Backlog
    portable: bool  # whether the migration holds locks, and quick readers can follow its commit
    done: Migration = field(default_factory=Migration)

    def settle(
        self, before: Mapping[EntryKey, Published], unseen: Set[EntryKey], halfway: bool
    ) -> None:
        """Queries may be waiting for this, so it leaves to `check` all that is about speed.

        The `unseen` entries may have been changed before they were noted.
        """
        session, displaced = self.session, self.backlog.displaced
        after = published.all_published(session, with_seals=False)
        self.backlog.unchecked = {**before, **self.backlog.unchecked}
        back = {k: e for k, old in displaced.items() if (e := fitting(session, old.readers.config))}
        due = {key: displaced.pop(key) for key in back}
        for key, old in before.items():
            if key in back or key in unseen or key not in after or not old.still_right(after[key]):
                due[key] = old
        configured = self._configured() if due else {}
        for key, old in due.items():
            if old.readers.newer:
                self.backlog.unchecked.pop(key, None)
                self._note(old, _NEWER)
                continue
            entry = configured.get(key) or back.get(key) or self._followed(old, halfway)
            if entry and entry.config.name != old.readers.config.name and key not in configured:
                entry = _configured_twin(entry, configured, before) or entry
            old = old.regranted(now.readers for now in after.values())
            self._settle(old, entry)
            renamed = entry is None or entry.config != old.readers.config
            if renamed and key not in back and not fitting(session, old.readers.config):
                displaced.setdefault(key, old)
                if entry and entry not in configured.values():
                    self._note(
                        old,
                        f"the readers with the prefix {entry.config.prefix} now read "
                        f"{entry.config.name} by {entry.config.id}; change your config to match",
                    )

    def publish_configured(self, *, if_stale: bool) -> None:
        """Entries with no readers or with another config and, with `if_stale`, any stale one."""
        for key, entry in self._configured().items():
            installed = self._look(entry)
            is_stale = installed.state is State.STALE
            reconfigured = is_stale and any(r.code == "config" for r in installed.reasons())
            is_due = is_stale and if_stale
            if installed.state is State.MISSING or reconfigured or (is_due and not self.portable):
                self._publish(entry)
            elif is_due:
                self.backlog.stale.add(key)

    def check(self, keys: Iterable[EntryKey]) -> None:
        """Find out which of these entries the migrations have made slower, and say what is lost."""
        present = all_readers(self.session)
        for key in keys:
            old = self.backlog.unchecked.pop(key, None)
            if old is None or key not in present:
                continue
            now = Published.read(self.session, present[key])
            if old.still_quick(now):
                continue
            if now.readers.newer:
                self._note(old, _NEWER)
            else:
                self.backlog.stale.add(key)
                self._report_seals(old, now)

    def renew(self, key: EntryKey) -> None:
        """Make an entry's readers quick, unless someone has done so, or has removed them."""
        was = all_readers(self.session).get(key)
        entry = was and (self._configured().get(key) or fitting(self.session, was.config))
        if was and entry and self._look(entry).state is State.STALE:
            self._publish(entry)
            self._carry_grants(was, entry)

    def _configured(self) -> dict[EntryKey, LocatedEntry]:
        entries = filter(None, (fitting(self.session, table) for table in self.tables))
        return {_key(entry): entry for entry in entries}

    def _followed(self, old: Published, halfway: bool) -> LocatedEntry | None:
        config = published.followed(self.session, old)
        if config is None:
            return None
        try:
            find_table(self.session, config.name, "pr", for_readers=True)
        except ConfigError:
            return None
        if halfway:
            return fitting(self.session, config)
        # If it does not fit, as when only one of two ids was retyped, the publication says why.
        return locate(self.session, config)

    def _settle(self, old: Published, entry: LocatedEntry | None) -> None:
        session, was = self.session, old.readers
        same_table = bool(entry and old.table and entry.table == old.table.relation)
        in_place = entry is not None and _key(entry) == was.key
        present = self._present(was)
        if entry and same_table and in_place and present and present.oids == was.oids:
            installed = self._look(entry)
            if installed.state is State.STALE:
                if all(reason.code in _HARMLESS for reason in installed.reasons()):
                    self.backlog.stale.add(was.key)
                else:
                    self._publish(entry)
        else:
            session.lock({was.lock_key, entry.lock_key if entry else was.lock_key})
            present = self._present(was)
            if present and not (entry and self._replaceable(present, entry)):
                published.drop(session, present, present.functions)
            if not (same_table and in_place):
                self._discard_seals(old, present.key if present else was.key)
            if entry:
                # Enforcement that only moves with its table must not scan it under these locks.
                self._publish(entry, force=True, vets=not was.config.enforced)
                self._carry_grants(was, entry)
        last_seen = self.backlog.unchecked.pop(was.key, old)
        if entry:
            self.backlog.unchecked[_key(entry)] = last_seen
        self._report(old, entry)

    def _present(self, was: Readers) -> Readers | None:
        """What is left of them. They have another key if their schema was renamed."""
        now = all_readers(self.session)
        return next((r for r in now.values() if r.oids & was.oids), now.get(was.key))

    def _replaceable(self, present: Readers, entry: LocatedEntry) -> bool:
        """A publication refuses to take over the readers of another table that is still there."""
        stamped = existing_tables(self.session, [present.config.name])
        return present.key == _key(entry) and stamped in ([], [entry.table])

    def _look(self, entry: LocatedEntry) -> InstalledReaders:
        with self.session.transaction(rollback=True):
            return InstalledReaders.read(self.session, entry)

    def _publish(self, entry: LocatedEntry, *, force: bool = False, vets: bool = True) -> None:
        session = self.session
        session.lock([entry.lock_key])
        if self.portable:
            self._install_portable(entry, vets)
            return
        installed = InstalledReaders.read(session, entry)
        result = bring_up_to_date(Catalog(session), installed, force=force, renewal=True, vets=vets)
        if result.outcome is Outcome.PUBLISHED:
            self.done.publications.append(result)

    def _install_portable(self, entry: LocatedEntry, vets: bool) -> None:
        """This reads no leaf, and its SQL is as short for any number of them."""
        session = self.session
        require_rights(session, entry)
        layout = read_layout(Catalog(session), entry)
        facts, taken = read_facts(session, entry), stamps.taken(session, entry)
        script = PortableScript.of(entry, layout, facts, taken)
        session.execute(linted_sql(script, session.deadline, ALL_STEPS if vets else ("arm",)))
        self.backlog.stale.add(_key(entry))

    def _discard_seals(self, old: Published, key: EntryKey) -> None:
        try:
            with self.session.transaction():
                discard_seals(self.session, Store(*key))
        except BusyError:
            # Its holder may be waiting for the migration's own locks, so no retry would help.
            self._note(
                old,
                "the old seals were in use, and are left; they do no harm, and leafprobe seal or, "
                "under the table's old name, leafprobe uninstall clears them",
            )

    def _carry_grants(self, was: Readers, entry: LocatedEntry) -> None:
        names = zip(kinds.all_names(entry.prefix), kinds.all_names(was.key[1]), strict=True)
        olds = {function.proname: function for function in was.functions}
        ancestors = {new: olds.get(old) for new, old in names}
        # Portable readers lack some helpers. Those come back with the owner of the others.
        helpers = kinds.helper_names(entry.prefix)
        sibling = next(filter(None, (ancestors[name] for name in sorted(helpers))), None)
        for new in all_readers(self.session)[_key(entry)].functions:
            old = ancestors[new.proname] or (sibling if new.proname in helpers else None)
            if old is None or old.oid == new.oid:
                continue
            if (old.owner_name, old.grants) != (new.owner_name, new.grants):
                self.session.run(
                    "migrations/grants", new=new, owner=old.owner_name, grants=old.grants
                )

    def _report(self, old: Published, entry: LocatedEntry | None) -> None:
        was = old.readers
        now = entry and all_readers(self.session).get(_key(entry))
        kept = now.functions if now else ()
        dropped = [f for f in was.functions if not now or f.oid not in now.oids]
        gone = {name for function in dropped for name in function.dependents}
        if gone := gone - {name for function in kept for name in function.dependents}:
            self._note(old, f"what depended on the old readers is gone with them: {some(gone)}")
        if entry is None:
            self._note(old, "the readers were removed, as their table or its columns no longer fit")

    def _report_seals(self, old: Published, now: Published) -> None:
        lost = old.sealed - now.sealed
        if lost and old.table and now.table and old.table.oid == now.table.oid:
            tree = Catalog(self.session).tree(now.table.oid)
            lost &= {leaf.oid for leaf in tree.leaves()}
        if lost:
            count = "1 leaf has" if len(lost) == 1 else f"{len(lost):,} leaves have"
            self._note(
                old,
                f"{count} lost the seal; misses visit such leaves until leafprobe seal or a "
                "watcher has sealed them again",
            )

    def _note(self, old: Published, text: str) -> None:
        self.done.notes.append(f"{old.readers.config.label}: {text}")


def _configured_twin(
    renamed: LocatedEntry,
    configured: Mapping[EntryKey, LocatedEntry],
    taken: Mapping[EntryKey, Published],
) -> LocatedEntry | None:
    """The config's entry for a renamed table, whose default prefix has changed with its name."""
    for key, entry in configured.items():
        same = (entry.table, entry.config.id) == (renamed.table, renamed.config.id)
        if same and entry.config.scope == renamed.config.scope and key not in taken:
            return entry
    return None
