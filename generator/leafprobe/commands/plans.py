"""`plans`, and the same check as an assertion."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import psycopg

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import locate_all
from leafprobe.codegen.script import ReaderScript
from leafprobe.config import Config, ConfigSource, Query, load
from leafprobe.database import Deadline, Session, transact
from leafprobe.database.errors import is_mistake
from leafprobe.errors import ConfigError
from leafprobe.explain import match
from leafprobe.explain.findings import Finding, Judge, merged
from leafprobe.explain.nodes import PlanNode
from leafprobe.explain.prepared import prepared
from leafprobe.probing.probes import Probe
from leafprobe.readers.prepare import prepare
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.sqltext.names import label, parse_identifier, some
from leafprobe.sqltext.quoting import identifier

_OF_PROBES = "probes of "


@dataclass(frozen=True)
class Verdict:
    name: str
    findings: tuple[Finding, ...]
    warnings: tuple[str, ...]
    # EXPLAIN (ANALYZE, BUFFERS), where that was asked for.
    custom: str | None = None
    generic: str | None = None
    prefix: str | None = None  # None for a query
    notes: tuple[str, ...] = ()  # on the entry's condition

    @property
    def label(self) -> str:
        if self.prefix is None:
            return self.name
        return _OF_PROBES + label(self.name.removeprefix(_OF_PROBES), self.prefix)

    @property
    def ok(self) -> bool:
        return not self.findings

    def lines(self) -> list[str]:
        found = []
        for finding in self.findings:
            others = f" (and {finding.alike - 1:,} like it)" if finding.alike > 1 else ""
            found += [f"{finding.scan}{others}", f"  {finding.problem}", f"  mend: {finding.mend}"]
            found += [f"  | {line}" for line in finding.plan.splitlines()]
        return found


def check_plans(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    analyze: bool = False,
    timeout: float = 120,
) -> list[Verdict]:
    """Judge the generic plans of each table's probes, and of each declared query.

    For a published table, also say whether its condition prunes.

    Nothing is run, unless `analyze` asks for the queries that have sample values.
    """
    loaded = load(config)

    def work(session: Session) -> list[Verdict]:
        readers = [InstalledReaders.read(session, entry) for entry in locate_all(session, loaded)]
        catalog = Catalog(session)
        probes = [_of_probes(catalog, installed) for installed in readers]
        return probes + [_of_query(session, query, analyze) for query in loaded.queries]

    return transact(dsn, Deadline(timeout), work, one_snapshot=True)


def assert_plan(
    dsn: str | None,
    sql: str,
    *,
    seeks: Sequence[Sequence[str]] = (),
    ordered: bool = False,
    max_leaves: int | None = None,
    values: Sequence[object] | None = None,
) -> None:
    """For test suites: raise AssertionError if the statement's generic plan breaks a rule."""
    __tracebackhide__ = True
    query = Query("assert_plan", sql, seeks, ordered, max_leaves, values)
    (verdict,) = check_plans(dsn, Config(queries=[query]))
    for text in verdict.warnings:
        warnings.warn(text, stacklevel=2)
    if not verdict.ok:
        raise AssertionError("\n".join(verdict.lines()))


def _of_query(session: Session, query: Query, analyze: bool) -> Verdict:
    query.check_sql()
    custom = generic = not_run = None
    try:
        with prepared(session, query.sql) as statement:
            plan, leaves = statement.generic(query.values)
            if query.max_leaves is not None and query.values is not None:
                leaves = len(statement.plan(query.values).relations())
            if analyze and query.values is None and statement.parameters:
                not_run = "not run, as it has no sample `values`"
            elif analyze:
                try:
                    custom = statement.analyse(query.values or (), "force_custom_plan")
                    generic = statement.analyse(query.values or (), "force_generic_plan")
                except psycopg.errors.ReadOnlySqlTransaction:
                    not_run = "not run, as it writes"
    except (psycopg.Error, ConfigError) as error:
        if isinstance(error, psycopg.Error) and not is_mistake(error):
            raise
        cause = error.message if isinstance(error, ConfigError) else error.diag.message_primary
        raise ConfigError(
            f'the query "{query.name}": {cause}', "check its `sql` and `values`"
        ) from error
    judge = Judge(session, [plan])
    doubts = tuple(filter(None, [*judge.doubts(plan), not_run]))
    return Verdict(
        query.name, merged(_findings(judge, query, plan, leaves)), doubts, custom, generic
    )


def _findings(judge: Judge, query: Query, plan: PlanNode, leaves: int) -> Iterator[Finding]:
    if not (query.seeks or query.ordered or query.max_leaves is not None):
        yield from judge.whole_scans(plan)
    if choices := [[parse_identifier(text) for text in columns] for columns in query.seeks]:
        yield from judge.seeks(plan, choices)
    if query.ordered:
        yield from judge.ordered(plan)
    if query.max_leaves is not None and leaves > query.max_leaves:
        problem = f"reads {leaves:,} leaves, and at most {query.max_leaves:,} are allowed"
        mend = "bound the partition key" + (
            "; if parameters do that, give sample `values`" if query.values is None else ""
        )
        yield Finding("max_leaves", plan.title(), problem, mend, plan.text())


def _of_probes(catalog: Catalog, installed: InstalledReaders) -> Verdict:
    """The probes that would be published now, under the readers' own settings."""
    session = catalog.session
    publication = prepare(catalog, installed.entry, installed.facts, installed.seals)
    script, doubts = publication.script, []
    layout, probes = script.layout, script.plan.probes
    if layout.root.plain:
        doubts.append("it is a plain table, so there are no probes")
    plans = [(probe, _plan(session, script, probe)) for probe in probes]
    live = [_plan(session, script, None)] if layout.live else []
    by_id = [plan for _, plan in plans]
    if not (layout.one_row or script.plan.skipping):
        if publication.survey.sweep_fits():
            sweep = script.statements[len(probes) :]
            plans, by_id = [], [_plan(session, script, part) for part in sweep]
        else:
            doubts.append(
                "with no seals the readers run the parent query, which takes too many locks to "
                f"plan here; only {len(probes):,} probes were judged in its place"
            )
    judge = Judge(session, [*by_id, *live])
    findings = [f for plan in by_id for f in judge.seeks(plan, [[layout.id.name]])]
    if layout.live:
        findings += judge.seeks(live[0], [[layout.live.id.name]])
    loose = set()
    for probe, plan in plans:
        extra = plan.relations() - {leaf.name for leaf in probe.leaves}
        if extra and (probe.pooled or not script.plan.exact):
            loose.add(probe)
        elif extra:
            scan = f"the probe for {some([leaf.name for leaf in probe.leaves]) or 'a remainder'}"
            mend = "if no partition changed during the check, please report this"
            findings.append(Finding("leaves", scan, "also reads other leaves", mend, plan.text()))
    if loose:
        doubts.append(
            f"{len(loose):,} of {len(probes):,} probes also read other leaves, "
            "as expected for this layout"
        )
    name = f"{_OF_PROBES}{layout.name}"
    notes = tuple(match.notes(installed, publication.survey))
    return Verdict(name, merged(findings), tuple(doubts), prefix=layout.prefix, notes=notes)


def _plan(session: Session, script: ReaderScript, probe: Probe | None) -> PlanNode:
    reader = script.readers[0]  # every function that takes an id goes through the same probes
    sql = script.render("plans/probe", f=reader, probe=probe)
    types = [identifier(each.type) + "[]" * each.array for each in reader.arguments]
    with prepared(session, sql, types, script.settings(reader)) as statement:
        return statement.generic()[0]
