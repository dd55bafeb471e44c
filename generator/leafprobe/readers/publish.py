"""`publish`, and publishing on behalf of one worker among many."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import psycopg

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, locate, locate_all
from leafprobe.catalog.layout import named_columns
from leafprobe.codegen import kinds
from leafprobe.config import ConfigSource, Table, load
from leafprobe.database import Connector, Deadline, Session, connect
from leafprobe.errors import ConfigError, log
from leafprobe.readers import enforcement, trial, upgrade
from leafprobe.readers.prepare import linted_sql, prepare, require_rights
from leafprobe.readers.staleness import UNUSED_SEALS, InstalledReaders, State, serves
from leafprobe.sqltext.names import OfEntry

PLAIN = "a plain table, so the functions run plain statements"


class Outcome(enum.StrEnum):
    PUBLISHED = "published"
    WOULD_PUBLISH = "would publish"
    CURRENT = "current"
    NEWER = "newer"  # a later release published them, and they were left alone
    KEPT = "kept"  # the hook could not publish, and the old readers still serve


@dataclass(frozen=True)
class Publication(OfEntry):
    table: str
    prefix: str
    outcome: Outcome
    leaves: int
    readers: tuple[str, ...]
    reasons: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()
    plain: bool = False  # whether the table is not partitioned

    @classmethod
    def unchanged(
        cls, installed: InstalledReaders, outcome: Outcome, *warnings: str
    ) -> "Publication":
        entry = installed.entry
        name, leaves = str(entry.table.name), installed.facts.leaves
        warnings += installed.warnings
        plain = entry.table.plain
        return cls(name, entry.prefix, outcome, leaves, installed.readers, (), warnings, plain)

    def summary(self) -> str:
        """One line for a log."""
        reasons = "; ".join(self.reasons) or "there were none"
        warnings = "".join(f"; warning: {warning}" for warning in self.warnings)
        what = PLAIN if self.plain else f"{self.leaves} leaves"
        return f"{self.label}: published readers for {what} ({reasons}){warnings}"


def publish(
    dsn: str | psycopg.Connection[Any] | None = None,
    config: ConfigSource = None,
    *,
    dry_run: bool = False,
    force: bool = False,
    timeout: float = 120,
) -> list[Publication]:
    """Bring every table's readers up to date, in one transaction.

    Given a connection, this joins its transaction, and leaves the commit to the caller. Only in
    autocommit, with no transaction open, does it make and commit one of its own.
    """
    loaded = load(config)

    def work(session: Session) -> list[Publication]:
        before = [InstalledReaders.read(session, entry) for entry in locate_all(session, loaded)]
        due = [installed.entry for installed in before if force or not settled(installed)]
        session.lock(entry.lock_key for entry in due)
        # The lock's last holder may have done the work.
        after = [InstalledReaders.read(session, s.entry) if s.entry in due else s for s in before]
        catalog, locking = Catalog(session), list[str]()
        publish = partial(bring_up_to_date, force=force, dry_run=dry_run, last=locking.append)
        results = [publish(catalog, installed) for installed in after]
        for statement in locking:
            session.execute(statement)
        return results

    if isinstance(dsn, psycopg.Connection):
        borrowed = Session(Connector(dsn), Deadline(timeout))
        return borrowed.transact(lambda: work(borrowed), rollback=dry_run)
    with connect(dsn, Deadline(timeout)) as session:
        results = session.transact(lambda: work(session), rollback=dry_run)
        # Rows that come from now on meet the trigger.
        for table, result in zip(loaded.tables, results, strict=True):
            if table.enforced and not dry_run and result.outcome is not Outcome.NEWER:
                enforcement.check_rows(session, session.transact(partial(locate, session, table)))
    return results


def settled(installed: InstalledReaders) -> Publication | None:
    """The result, if there is nothing to do."""
    outcome = {State.CURRENT: Outcome.CURRENT, State.NEWER: Outcome.NEWER}.get(installed.state)
    return (
        Publication.unchanged(installed, outcome) if outcome and not installed.can_secure else None
    )


def bring_up_to_date(
    catalog: Catalog,
    installed: InstalledReaders,
    *,
    force: bool = False,
    dry_run: bool = False,
    renewal: bool = False,
    vets: bool = True,
    last: Callable[[str], object] | None = None,
) -> Publication:
    """The caller has read `installed` under the entry's lock. A `renewal` follows a migration.

    It `vets` the rows of an id that is newly enforced.
    A statement that locks the table is given to `last`, if the commit is still some way off.
    """
    session, entry = catalog.session, installed.entry
    notes: list[str] = []
    if installed.can_secure:
        require_rights(session, entry)
        notes += upgrade.disable(session, entry)
        installed, catalog = InstalledReaders.read(session, entry), Catalog(session)
    result = settled(installed)
    if result and (result.outcome is Outcome.NEWER or not force):
        return Publication.unchanged(installed, result.outcome, *notes)
    require_rights(session, entry)
    subject = entry.config.label
    log.debug("%s: reading the tree", subject)
    prepared = prepare(catalog, entry, installed.facts, installed.seals)
    reasons = installed.explain(catalog)
    sql = linted_sql(prepared.script, session.deadline, steps=())
    log.debug("%s: installing", subject)
    session.execute(sql)
    log.debug("%s: trying the new readers", subject)
    trial.run(session, prepared)
    warnings = prepared.spot_check(refuse_repeats=installed.is_unvouched_and_new and not renewal)
    if entry.config.enforced and vets:
        was, now = installed.stamp and installed.stamp.config, entry.config
        anew = was and not renewal and (was.id, was.scope) != (now.id, now.scope)
        steps = ["vet", "anew"] if anew else ["vet"]
        session.execute(prepared.script.render("enforcement/step", steps=steps))
    if entry.config.enforced or any(f.is_a(kinds.UNIQUE_CHECK) for f in installed.functions):
        (last or session.execute)(prepared.script.render("enforcement/step", steps=["arm"]))
    notes += installed.dangers
    if installed.seals and installed.seals.holding and not prepared.script.plan.skipping:
        notes.append(UNUSED_SEALS)
    log.debug("%s: ready to commit", subject)
    return Publication(
        table=str(entry.table.name),
        prefix=entry.prefix,
        outcome=Outcome.WOULD_PUBLISH if dry_run else Outcome.PUBLISHED,
        leaves=installed.facts.leaves,
        readers=tuple(str(reader.name) for reader in prepared.script.readers),
        reasons=tuple(reason.text for reason in reasons),
        warnings=(*notes, *warnings),
        plain=entry.table.plain,
    )


def inspect_readers(
    session: Session, entry: LocatedEntry, *, defer: bool = False
) -> InstalledReaders:
    """How the readers stand under the config that should hold, which may be the installed one.

    Readers with more columns than this worker needs stay as wide. With `defer`, any config that
    someone else has installed stays, so that running watchers do not fight.
    """
    installed = InstalledReaders.read(session, entry)
    own, stamp = entry.config, installed.stamp
    if stamp is None or stamp.config == own or stamp.config.name != own.name:
        return installed
    if not defer and (not serves(stamp.config, own) or serves(own, stamp.config)):
        return installed
    try:
        theirs = locate(session, stamp.config)
        named_columns(Catalog(session), theirs)
    except ConfigError:
        return installed
    return InstalledReaders.read(session, theirs)


def catch_up(session: Session, config: Table, *, defer: bool = False) -> Publication:
    with session.transaction():
        entry = locate(session, config)
        session.lock([entry.lock_key])
        return bring_up_to_date(Catalog(session), inspect_readers(session, entry, defer=defer))
