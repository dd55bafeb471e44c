"""From a plan and its rules to findings."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from leafprobe.catalog import indexes as catalog_indexes
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.database import Session
from leafprobe.explain.conditions import label, pins_one_row, rejects_rows, usable_prefix
from leafprobe.explain.nodes import PlanNode
from leafprobe.sampling.survey import ROWS_PER_PAGE
from leafprobe.sqltext.names import Name, some

_LARGE_ROWS = 10_000
_SMALL_ROWS = 1000


@dataclass(frozen=True)
class Finding:
    rule: str  # seeks, ordered, max_leaves, scan or leaves
    scan: str
    problem: str
    mend: str
    plan: str
    alike: int = 1  # the scans that it stands for


def merged(findings: Iterable[Finding]) -> tuple[Finding, ...]:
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


class Judge:
    """Knows the relations and indexes of some plans."""

    def __init__(self, session: Session, plans: Iterable[PlanNode]) -> None:
        names = {name for plan in plans for name in plan.relations()}
        given = [name.schema for name in names], [name.name for name in names], ROWS_PER_PAGE
        rows = session.read(_Scanned, "plans/relations", *given)
        self.relations = {Name(row.nspname, row.relname): row for row in rows}
        self.indexes = catalog_indexes.read(session, (row.oid for row in rows), in_full=True)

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
        what = f"the index on {self._root(scan)} {_listed(map(label, index.shape.keys))}"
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
