"""From a config entry to a draft of its readers."""

from dataclasses import dataclass
from functools import cached_property

from leafprobe.catalog import target as catalog_target
from leafprobe.catalog.facts import Facts
from leafprobe.catalog.seals import Seals
from leafprobe.catalog.site import Site
from leafprobe.database import Session
from leafprobe.errors import DatabaseError, LeafprobeError
from leafprobe.names import spell
from leafprobe.probing import notes
from leafprobe.probing import plan as probe_plan
from leafprobe.rendering import Draft
from leafprobe.sampling import repeats, routes
from leafprobe.sampling.budget import PUBLICATION, Budget
from leafprobe.sampling.drawing import Sample
from leafprobe.survey import Survey

MOST_LEAVES = 20_000


@dataclass(frozen=True)
class Drafted:
    draft: Draft
    survey: Survey

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """This reads rows, so ask within the transaction, and after the work that must be done."""
        survey, plan = self.survey, self.draft.plan
        budget = Budget(survey.session, PUBLICATION, self.draft.facts.row_security)
        sample = Sample.draw(survey, budget)
        hits = routes.hits(sample, self.draft)
        return (
            *survey.indexes.warnings,
            *notes.after_trial(plan.notes, hits, plan.unordered),
            *repeats.warnings(sample, repeats.find(sample)),
        )


def draft(session: Session, site: Site, facts: Facts, seals: Seals | None = None) -> Drafted:
    """`facts` and `seals` were read before the tree is, so a change in between shows later."""
    if facts.leaves > MOST_LEAVES:
        raise LeafprobeError(
            f"{site.table.name} has {facts.leaves:,} leaves, and the limit is {MOST_LEAVES:,}",
            "use wider partitions, or detach old ones",
        )
    target = catalog_target.describe(session, site)
    survey = Survey.of(session, target)
    now = session.row("session/server").now
    plan = probe_plan.make(
        target, survey.rows(), now, survey.ranges, seals.holding if seals else {}
    )
    return Drafted(Draft(site, target, facts, plan, seals), survey)


def require_rights(session: Session, site: Site) -> None:
    """Fail before the slow steps, and more plainly than the server would."""
    table = site.table.name
    for row in session.rows("catalog/rights", site.table.oid, site.live and site.live.oid):
        role = spell(row.role_name)
        if row.read_only:
            cause = "the server is a standby" if row.standby else "the session is read-only"
            raise DatabaseError(
                f"cannot publish: {cause}", "connect to the primary, and read-write"
            )
        for allowed, privilege in [
            (row.may_create, f"USAGE, CREATE ON SCHEMA {spell(table.schema)}"),
            (row.may_read, f"SELECT ON {table}"),
            (row.may_read_live, f"SELECT ON {site.live and site.live.name}"),
        ]:
            if not allowed:
                raise DatabaseError(
                    f"permission denied: the role {role} needs {privilege} to publish",
                    f"publish as the table's owner, or GRANT {privilege} TO {role}",
                )
