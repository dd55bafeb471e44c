"""From a config entry to the script that installs its readers, and the warnings about them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import CatalogFacts, LocatedEntry
from leafprobe.catalog.seals import Seals
from leafprobe.codegen import kinds, lint, stamps
from leafprobe.codegen.script import ALL_STEPS, ReaderScript
from leafprobe.database import Deadline, Session
from leafprobe.errors import DatabaseError, LeafprobeError, log
from leafprobe.probing import notes
from leafprobe.probing import plan as probe_plan
from leafprobe.probing.notes import Hits
from leafprobe.sampling import repeats
from leafprobe.sampling.sample import PUBLICATION, Drawn, Sample
from leafprobe.sampling.survey import Survey
from leafprobe.sqltext.names import spell

MOST_LEAVES = 20_000


@dataclass(frozen=True)
class PreparedPublication:
    script: ReaderScript
    survey: Survey

    def spot_check(self, *, refuse_repeats: bool) -> list[str]:
        """Returns all warnings. It reads rows, so call it after the work that must be done."""
        script, plan = self.script, self.script.plan
        always = [*self.survey.indexes.warnings, *_warnings(script)]
        if not script.layout.one_row:
            return [*always, *plan.notes]
        sample = Sample.draw(self.survey, PUBLICATION, script.facts.row_security)
        found = repeats.find(sample)  # first, as the checks share one budget of time
        if refuse_repeats:
            repeats.refuse(script.layout, found)
        slow = notes.after_trial(plan.notes, route_hits(sample, script), plan.unordered)
        return [*always, *slow, *repeats.warnings(sample, found)]


def prepare(
    catalog: Catalog, entry: LocatedEntry, facts: CatalogFacts, seals: Seals | None = None
) -> PreparedPublication:
    """`facts` and `seals` were read before the tree is, so a change in between shows later."""
    if facts.leaves > MOST_LEAVES:
        raise LeafprobeError(
            f"{entry.table.name} has {facts.leaves:,} leaves, and the limit is {MOST_LEAVES:,}",
            "use wider partitions, or detach old ones",
        )
    survey = Survey.of(catalog, entry)
    session, layout, plan = catalog.session, survey.layout, probe_plan.NO_PROBES
    if not layout.root.plain:
        holding, now = seals.holding if seals else {}, session.row("session/server").now
        plan = probe_plan.make(layout, survey.cover.rows, holding, survey.ranges, now)
    taken = stamps.taken(session, entry)
    return PreparedPublication(ReaderScript(entry, layout, facts, plan, seals, taken), survey)


def linted_sql(script: ReaderScript, deadline: Deadline, steps: Sequence[str] = ALL_STEPS) -> str:
    log.debug("%s: rendering %d probes", script.layout.name, len(script.plan.probes))
    sql = script.sql(steps)
    log.debug("%s: linting", script.layout.name)
    lint.check(sql, script.expressions, deadline)
    return sql


def require_rights(session: Session, entry: LocatedEntry) -> None:
    """Fail before the slow steps, and more plainly than the server would."""
    table = entry.table.name
    for row in session.rows("catalog/rights", entry.table.oid, entry.live and entry.live.oid):
        role = spell(row.role_name)
        if row.read_only:
            cause = "the server is a standby" if row.standby else "the session is read-only"
            raise DatabaseError(
                f"cannot publish: {cause}", "connect to the primary, and read-write"
            )
        for allowed, privilege in [
            (row.may_create, f"USAGE, CREATE ON SCHEMA {spell(table.schema)}"),
            (row.may_read, f"SELECT ON {table}"),
            (row.may_read_live, f"SELECT ON {entry.live and entry.live.name}"),
        ]:
            if not allowed:
                raise DatabaseError(
                    f"permission denied: the role {role} needs {privilege} to publish",
                    f"publish as the table's owner, or GRANT {privilege} TO {role}",
                )


def route_hits(sample: Sample, script: ReaderScript) -> Hits:
    """A row whose leaf is not on its route is left to the sweep."""
    plan = script.plan
    # Then the server's own pruning, or the seals, find the row, and routes matter little.
    if plan.skipping or plan.narrow_sweep or not plan.probes or not sample.rows:
        return Hits(0, 0)
    column = plan.table.scope and 1 + script.layout.scope.index(plan.table.scope)
    by_scope: dict[str | None, list[Drawn]] = defaultdict(list)
    for row in sample.rows:
        by_scope[row.values[column] if column else None].append(row)
    sql, routes = script.render("trial/routes"), plan.routes
    tried = swept = 0
    for rows in by_scope.values():
        ids, scope = [row.values[0] for row in rows], rows[0].values[1:]
        for answer in sample.budget.read(sql, ids, *scope) or ():
            reached = {leaf.oid for probe in routes[answer.route - 1] for leaf in probe.leaves}
            tried += 1
            swept += rows[answer.n - 1].leaf not in reached
    return Hits(tried, swept)


def _warnings(script: ReaderScript) -> Iterator[str]:
    config, layout = script.entry.config, script.layout
    if kinds.CLAIM.wanted(config) and any(leaf.foreign for leaf in layout.root.leaves()):
        yield (
            "a foreign leaf is read under the snapshot of the transaction's first visit to its "
            "server, so only a claim that is made before that visit is sure to see a rival's row"
        )
    if not (script.pins_writes or layout.root.plain or layout.finds_one_leaf):
        if config.enforced:
            yield (
                "each insert visits every leaf, to look for a second row of its id; to make it "
                "quick, set seal = true and run leafprobe seal"
            )
        elif config.write and config.unique is None and script.plan.probes:
            yield (
                "writes visit every leaf, to take every row of an id; to make them quick, set "
                "seal = true and run leafprobe seal, or set unique = true if you vouch for that"
            )
    for name in script.left_out:
        yield (
            f"{spell(name)} is a function of your own, so leafprobe's is left out; to get it, "
            "rename yours and run leafprobe publish --force"
        )
