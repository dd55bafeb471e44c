"""`plans`, and the same check as an assertion: from plans and their rules to findings."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import psycopg

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import locate_all
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.codegen.script import ReaderScript
from leafprobe.config import Config, ConfigSource, Query, load
from leafprobe.database import Deadline, Session, transact
from leafprobe.database.errors import is_mistake
from leafprobe.errors import ConfigError
from leafprobe.explain import match
from leafprobe.explain.conditions import key_label, pins_one_row, rejects_rows, usable_prefix
from leafprobe.explain.plan import PlanNode, prepared
from leafprobe.probing.probes import Probe
from leafprobe.readers.prepare import prepare
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.sampling.survey import ROWS_PER_PAGE
from leafprobe.sqltext.names import Name, label, parse_identifier, some
from leafprobe.sqltext.quoting import identifier

_LARGE_ROWS = 10_000
_SMALL_ROWS = 1000
_OF_PROBES = "probes of "


@dataclass(frozen=True)
class Finding:
    rule: str  # seeks, ordered, max_leaves, scan or leaves
    scan: str
    problem: str
    mend: str
    plan: str
    alike: int = 1  # the scans that it stands for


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
    judge = _Judge(session, [plan])
    doubts = tuple(filter(None, [*judge.doubts(plan), not_run]))
    findings = _merged(_findings(judge, query, plan, leaves))
    return Verdict(query.name, findings, doubts, custom, generic)


def _findings(judge: "_Judge", query: Query, plan: PlanNode, leaves: int) -> Iterator[Finding]:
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
    judge = _Judge(session, [*by_id, *live])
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
    return Verdict(name, _merged(findings), tuple(doubts), prefix=layout.prefix, notes=notes)


def _plan(session: Session, script: ReaderScript, probe: Probe | None) -> PlanNode:
    reader = script.readers[0]  # every function that takes an id goes through the same probes
    sql = script.render("plans/probe", f=reader, probe=probe)
    types = [identifier(each.type) + "[]" * each.array for each in reader.arguments]
    with prepared(session, sql, types, script.settings(reader)) as statement:
        return statement.generic()[0]


def _merged(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Hundreds of like leaves make one finding."""
    groups = defaultdict(list)
    for finding in findings:
        groups[finding.rule, finding.problem, finding.mend].append(finding)
    return tuple(replace(own[0], alike=len({f.scan for f in own})) for own in groups.values())


class _Scanned(NamedTuple):
    """What the planner knows of a relation."""

    oid: int
    nspname: str
    relname: str
    root: str
    is_leaf: bool
    estimated_rows: float
    is_unanalysed: bool
    columns: list[str]


class _Judge:
    """Knows the relations and indexes of some plans."""

    def __init__(self, session: Session, plans: Iterable[PlanNode]) -> None:
        names = {name for plan in plans for name in plan.relations()}
        given = [name.schema for name in names], [name.name for name in names], ROWS_PER_PAGE
        rows = session.read(_Scanned, "plans/relations", *given)
        self.relations = {Name(row.nspname, row.relname): row for row in rows}
        self.indexes = Catalog(session, whole_indexes=True).indexes(row.oid for row in rows)

    def seeks(self, plan: PlanNode, choices: Sequence[Sequence[str]]) -> Iterator[Finding]:
        """Only the scans of tables that have such columns are judged."""
        shown, judged = plan.text(), False
        for scan in self._local(plan):
            table = self.relations[scan.relation]
            fitting = [columns for columns in choices if set(columns) <= set(table.columns)]
            judged = judged or bool(fitting)
            prefix = self._prefix(scan)
            met = any(set(columns) <= set(prefix) for columns in fitting)
            if fitting and not met and not self._too_small_for(scan, fitting):
                nearest = max(fitting, key=lambda columns: len(set(columns) & set(prefix)))
                wanted = " or ".join(map(_listed, fitting))
                problem = f"{self._how(scan)}, and should start at {wanted}"
                yield Finding("seeks", scan.title(), problem, self._mend(scan, nearest), shown)
        if not judged and self._local(plan):
            problem = f"no table in the plan has the columns {' or '.join(map(_listed, choices))}"
            yield Finding("seeks", plan.title(), problem, "correct `seeks`", shown)

    def ordered(self, plan: PlanNode) -> Iterator[Finding]:
        for node in plan.walk():
            unbounded = list(self._unbounded(plan, node)) if node.kind == "Sort" else []
            if unbounded:
                tables = {self._root(scan) for scan in unbounded}
                yield Finding(
                    "ordered",
                    f"Sort on {', '.join(node.fields['Sort Key'])}",
                    f"sorts every matching row of {some(tables)} before it returns one",
                    "give an index the ORDER BY's exact expressions and directions, after the "
                    "columns that are tested for equality; if it is partial, WHERE has to imply "
                    "its predicate",
                    plan.text(),
                )

    def whole_scans(self, plan: PlanNode) -> Iterator[Finding]:
        walks, shown = [scan for scan in self._local(plan) if self._walks(scan)], plan.text()
        sizes = self._sizes(walks)
        for scan in walks:
            if sizes[self._root(scan)] >= _LARGE_ROWS:
                yield Finding("scan", scan.title(), self._how(scan), self._mend(scan, ()), shown)

    def doubts(self, plan: PlanNode) -> Iterator[str]:
        """Why the plan may not be the one that production gets."""
        scans = self._local(plan)
        if fresh := {s.relation for s in scans if self.relations[s.relation].is_unanalysed}:
            yield f"no statistics for {some(fresh)}; run ANALYZE"
        if small := [root for root, rows in self._sizes(scans).items() if rows < _SMALL_ROWS]:
            yield f"too few rows in {some(small)} for the plan to mean much; load realistic data"

    def _local(self, plan: PlanNode) -> list[PlanNode]:
        return [
            s for s in plan.scans() if s.kind != "Foreign Scan" and s.relation in self.relations
        ]

    def _root(self, scan: PlanNode) -> str:
        table = self.relations.get(scan.relation)
        return str(table.root if table else scan.relation)

    def _sizes(self, scans: Iterable[PlanNode]) -> dict[str, float]:
        sizes: dict[str, float] = defaultdict(float)
        for name in {scan.relation for scan in scans}:
            sizes[self.relations[name].root] += self.relations[name].estimated_rows
        return sizes

    def _index(self, scan: PlanNode) -> LeafIndex | None:
        name = scan.fields.get("Index Name")
        return next((index for index in self._indexes(scan) if index.name.name == name), None)

    def _indexes(self, scan: PlanNode) -> list[LeafIndex]:
        table = self.relations.get(scan.relation)
        return self.indexes.get(table.oid, []) if table else []

    def _prefix(self, scan: PlanNode) -> list[str]:
        index = self._index(scan)
        return usable_prefix(index, *_condition(scan)) if index else []

    def _walks(self, scan: PlanNode) -> bool:
        index = self._index(scan)
        if self._prefix(scan) or not (index or scan.kind == "Seq Scan"):
            return False
        if "Filter" in (scan.heap or scan).fields or rejects_rows(_condition(scan)[0]):
            return True
        # Reading the first few rows, or just what a partial index holds, is no fault.
        return not (scan.stops_early() or (index and index.shape.predicate is not None))

    def _too_small_for(self, scan: PlanNode, choices: Iterable[Sequence[str]]) -> bool:
        """A leaf that is still empty is rightly read without the index that it has."""
        table = self.relations[scan.relation]
        small = table.is_leaf and scan.kind == "Seq Scan" and table.estimated_rows < _SMALL_ROWS
        return small and any(self._has_index(scan, columns) for columns in choices)

    def _has_index(self, scan: PlanNode, columns: Sequence[str]) -> bool:
        starts = (index.shape.keys[: len(columns)] for index in self._indexes(scan) if index.valid)
        return any({key.column for key in keys} == set(columns) for keys in starts)

    def _unbounded(self, plan: PlanNode, node: PlanNode) -> Iterator[PlanNode]:
        """The scans below a node whose rows no LIMIT and no unique key holds in check."""
        if node.kind == "Limit":
            return
        if node.kind == "CTE Scan":
            name = f"CTE {node.fields['CTE Name']}"
            source = next((n for n in plan.walk() if n.fields.get("Subplan Name") == name), None)
            yield from self._unbounded(plan, source) if source else ()
        elif node.is_scan:
            index = self._index(node)
            if not (index and pins_one_row(index, *_condition(node))):
                yield node
        for child in node.children:
            if not child.is_subplan:
                yield from self._unbounded(plan, child)

    def _how(self, scan: PlanNode) -> str:
        index, prefix = self._index(scan), self._prefix(scan)
        if index is None:
            return f"reads all of {self._root(scan)}"
        what = f"the index on {self._root(scan)} {_listed(map(key_label, index.shape.keys))}"
        return (
            f"walks all of {_listed(prefix)} in {what}" if prefix else f"walks the whole of {what}"
        )

    def _mend(self, scan: PlanNode, columns: Sequence[str]) -> str:
        if " OR " in (scan.heap or scan).fields.get("Filter", ""):
            return (
                "split the OR into parts joined by UNION ALL, each with its own ORDER BY and LIMIT"
            )
        if not columns:
            return "index the columns that it filters on, those tested for equality first"
        if scan.parent and scan.parent.kind == "BitmapAnd":
            return f"make one index of those that are intersected, with {_listed(columns)} first"
        if self._has_index(scan, columns):
            return (
                f"an index on {_listed(columns)} exists, and the planner passes it over: compare "
                "those columns as they are, imply its predicate if it has one, and keep the query "
                "off other indexes, as `time + 0` does"
            )
        return f"add an index that starts with {_listed(columns)}, the range column last"


def _condition(scan: PlanNode) -> tuple[str, str]:
    return scan.fields.get("Index Cond", ""), (scan.heap or scan).fields["Alias"]


def _listed(columns: Iterable[str]) -> str:
    return f"({', '.join(columns)})"
