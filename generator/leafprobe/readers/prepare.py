"""From a config entry to the script that installs its readers, and the warnings about them."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property

from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import CatalogFacts, LocatedEntry
from leafprobe.catalog.seals import Seals
from leafprobe.codegen import kinds, lint, stamps
from leafprobe.codegen.script import ReaderScript
from leafprobe.database import Session
from leafprobe.errors import DatabaseError, LeafprobeError
from leafprobe.probing import notes
from leafprobe.probing import plan as probe_plan
from leafprobe.probing.cover import Cover
from leafprobe.probing.notes import Hits
from leafprobe.sampling import repeats
from leafprobe.sampling.repeats import Repeats
from leafprobe.sampling.sample import PUBLICATION, Budget, Drawn, Sample
from leafprobe.sampling.survey import Survey
from leafprobe.sqltext.names import spell

log = logging.getLogger("leafprobe")

MOST_LEAVES = 20_000


@dataclass(frozen=True)
class PreparedPublication:
    script: ReaderScript
    survey: Survey

    def linted(self, *, whole: bool = True) -> str:
        script = self.script
        log.debug("%s: rendering %d probes", script.layout.name, len(script.plan.probes))
        sql = script.sql() if whole else script.sql(steps=())
        log.debug("%s: linting", script.layout.name)
        lint.check(sql, script.expressions, self.survey.session.deadline)
        return sql

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        """This reads rows, so ask within the transaction, and after the work that must be done."""
        survey, plan = self.survey, self.script.plan
        always = (
            *survey.indexes.warnings,
            *self._of_claims(),
            *self._of_writers(),
            *self._of_names(),
        )
        if not survey.layout.one_row:
            return (*always, *plan.notes)
        hits = route_hits(self._sample, self.script)
        return (
            *always,
            *notes.after_trial(plan.notes, hits, plan.unordered),
            *repeats.warnings(self._sample, self.found_repeats),
        )

    @cached_property
    def found_repeats(self) -> Repeats:
        return repeats.find(self._sample)

    @cached_property
    def _sample(self) -> Sample:
        return _draw(self.survey, self.script.facts)

    def _of_names(self) -> list[str]:
        return [
            f"{spell(name)} is a function of your own, so leafprobe's is left out; to get it, "
            "rename yours and run leafprobe publish --force"
            for name in self.script.left_out
        ]

    def _of_writers(self) -> list[str]:
        config, script = self.script.entry.config, self.script
        if not (config.enforced or (config.write and config.unique is None)) or script.pins_writes:
            return []
        has_choice = not script.layout.root.plain if config.enforced else script.plan.probes
        if not has_choice or Cover(script.layout, {}).finds_one_leaf:
            return []
        if config.enforced:
            return [
                "each insert visits every leaf, to look for a second row of its id; to make it "
                "quick, set seal = true and run leafprobe seal"
            ]
        return [
            "writes visit every leaf, to take every row of an id; to make them quick, set "
            "seal = true and run leafprobe seal, or set unique = true if you vouch for that"
        ]

    def _of_claims(self) -> list[str]:
        if not kinds.CLAIM.wanted(self.script.entry.config):
            return []
        if not any(leaf.foreign for leaf in self.survey.pages):
            return []
        return [
            "a foreign leaf is read under the snapshot of the transaction's first visit to its "
            "server, so only a claim that is made before that visit is sure to see a rival's row"
        ]


def prepare(
    catalog: Catalog, entry: LocatedEntry, facts: CatalogFacts, seals: Seals | None = None
) -> PreparedPublication:
    """`facts` and `seals` were read before the tree is, so a change in between shows later."""
    if facts.leaves > MOST_LEAVES:
        raise LeafprobeError(
            f"{entry.table.name} has {facts.leaves:,} leaves, and the limit is {MOST_LEAVES:,}",
            "use wider partitions, or detach old ones",
        )
    layout = catalog_layout.describe(catalog, entry)
    survey = Survey.of(catalog, layout)
    plan = probe_plan.NO_PROBES if layout.root.plain else _plan(survey, seals)
    taken = stamps.taken(catalog.session, entry)
    return PreparedPublication(ReaderScript(entry, layout, facts, plan, seals, taken), survey)


def _plan(survey: Survey, seals: Seals | None) -> probe_plan.Plan:
    outline = probe_plan.Outline.of(survey.layout, survey.rows(), seals.holding if seals else {})
    sampled = survey.ranges(outline.to_sample())
    measured = survey.ranges(outline.to_measure(sampled))
    return probe_plan.make(outline, sampled, measured, survey.session.row("session/server").now)


def refuse_repeats(survey: Survey, facts: CatalogFacts) -> None:
    repeats.refuse(survey.layout, repeats.find(_draw(survey, facts)))


def _draw(survey: Survey, facts: CatalogFacts) -> Sample:
    return Sample.draw(survey, Budget(survey.session, PUBLICATION, facts.row_security))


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
