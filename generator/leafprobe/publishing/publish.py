"""`publish` and `render`."""

import enum
import logging
from dataclasses import dataclass

from leafprobe import lint
from leafprobe.catalog import facts as catalog_facts
from leafprobe.catalog.site import locate_all
from leafprobe.config import ConfigSource, load
from leafprobe.database import Deadline, Session, transact
from leafprobe.publishing import drafting, securing, trial
from leafprobe.staleness import UNUSED_SEALS, Standing, State, explain

log = logging.getLogger("leafprobe")


class Outcome(enum.StrEnum):
    PUBLISHED = "published"
    WOULD_PUBLISH = "would publish"
    CURRENT = "current"
    NEWER = "newer"  # a later release published them, and they were left alone
    KEPT = "kept"  # the hook could not publish, and the old readers still serve


@dataclass(frozen=True)
class Publication:
    table: str
    prefix: str
    outcome: Outcome
    leaves: int
    readers: tuple[str, ...]
    reasons: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @classmethod
    def unchanged(cls, standing: Standing, outcome: Outcome, *warnings: str) -> "Publication":
        site = standing.site
        name, leaves = str(site.table.name), standing.facts.leaves
        warnings += standing.warnings
        return cls(name, site.prefix, outcome, leaves, standing.readers, warnings=warnings)

    def summary(self) -> str:
        """One line for a log."""
        reasons = "; ".join(self.reasons) or "there were none"
        warnings = "".join(f"; warning: {warning}" for warning in self.warnings)
        return f"{self.table}: published readers for {self.leaves} leaves ({reasons}){warnings}"


def publish(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    dry_run: bool = False,
    force: bool = False,
    timeout: float = 120,
) -> list[Publication]:
    """Bring every table's readers up to date, in one transaction."""
    loaded = load(config)

    def work(session: Session) -> list[Publication]:
        before = [Standing.read(session, site) for site in locate_all(session, loaded)]
        due = [standing.site for standing in before if force or not settled(standing)]
        session.lock(site.lock_key for site in due)
        # The lock's last holder may have done the work.
        after = [Standing.read(session, s.site) if s.site in due else s for s in before]
        return [bring_up_to_date(session, s, force=force, dry_run=dry_run) for s in after]

    return transact(dsn, Deadline(timeout), work, rollback=dry_run)


def render(dsn: str | None = None, config: ConfigSource = None, *, timeout: float = 120) -> str:
    """The SQL that `publish` would run, for psql or a migration tool."""
    loaded = load(config)

    def work(session: Session) -> list[drafting.Drafted]:
        sites = locate_all(session, loaded)
        return [drafting.draft(session, s, catalog_facts.read(session, s)) for s in sites]

    drafts = transact(dsn, Deadline(timeout), work)
    return "\n".join(map(_linted, drafts))


def settled(standing: Standing) -> Publication | None:
    """The result, if there is nothing to do."""
    outcome = {State.CURRENT: Outcome.CURRENT, State.NEWER: Outcome.NEWER}.get(standing.state)
    return Publication.unchanged(standing, outcome) if outcome and not standing.can_secure else None


def bring_up_to_date(
    session: Session, standing: Standing, *, force: bool = False, dry_run: bool = False
) -> Publication:
    """The caller has read `standing` under the site's lock."""
    site, notes = standing.site, []
    if standing.can_secure:
        drafting.require_rights(session, site)
        notes.append(securing.secure(session, site, standing.store))
        standing = Standing.read(session, site)
    result = settled(standing)
    if result and (result.outcome is Outcome.NEWER or not force):
        return Publication.unchanged(standing, result.outcome, *notes)
    drafting.require_rights(session, site)
    log.debug("%s: reading the tree", site.table.name)
    drafted = drafting.draft(session, site, standing.facts, standing.seals)
    reasons = explain(session, standing)
    sql = _linted(drafted)
    log.debug("%s: installing", site.table.name)
    session.execute(sql)
    log.debug("%s: trying the new readers", site.table.name)
    trial.run(session, drafted)
    if standing.store.danger:
        notes.append(standing.store.danger)
    if standing.seals and standing.seals.holding and not drafted.draft.plan.skipping:
        notes.append(UNUSED_SEALS)
    log.debug("%s: ready to commit", site.table.name)
    return Publication(
        table=str(site.table.name),
        prefix=site.prefix,
        outcome=Outcome.WOULD_PUBLISH if dry_run else Outcome.PUBLISHED,
        leaves=standing.facts.leaves,
        readers=tuple(str(reader.name) for reader in drafted.draft.readers),
        reasons=tuple(reason.text for reason in reasons),
        warnings=(*notes, *drafted.warnings),
    )


def _linted(drafted: drafting.Drafted) -> str:
    draft = drafted.draft
    log.debug("%s: rendering %d probes", draft.target.name, len(draft.plan.probes))
    sql = draft.sql()
    log.debug("%s: linting", draft.target.name)
    lint.check(sql, draft.expressions)
    return sql
