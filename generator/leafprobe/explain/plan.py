"""Getting a statement's true generic plan without running it, and reading that as a tree."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise, takewhile
from typing import Any

from leafprobe.database import Session
from leafprobe.errors import ConfigError
from leafprobe.sqltext.names import Name
from leafprobe.sqltext.sqlfiles import template

# One name for all: pg_stat_statements records each EXPLAIN, and evicts others for it.
NAME = f"leafprobe_{secrets.token_hex(8)}"
_GENERIC_PLAN_OPTION = 16
_DETAILS = ("Sort Key", "Presorted Key", "Index Cond", "Filter")
_MOST_LINES = 40
# These hand on a row as soon as they have it.
_STREAMING = {"Append", "Merge Append", "Result", "Subquery Scan", "Incremental Sort", "LockRows"}


@dataclass(frozen=True, eq=False)
class PlanNode:
    fields: dict[str, Any]
    parent: "PlanNode | None" = None

    @property
    def kind(self) -> str:
        return str(self.fields["Node Type"])

    @property
    def role(self) -> str:
        """What it is to the node above it."""
        return str(self.fields.get("Parent Relationship", ""))

    @property
    def is_subplan(self) -> bool:
        return self.role in ("InitPlan", "SubPlan")

    @property
    def children(self) -> list["PlanNode"]:
        return [PlanNode(fields, self) for fields in self.fields.get("Plans", [])]

    def walk(self) -> Iterator["PlanNode"]:
        yield self
        for child in self.children:
            yield from child.walk()

    def ancestors(self) -> Iterator["PlanNode"]:
        if self.parent:
            yield self.parent
            yield from self.parent.ancestors()

    def ascent(self) -> Iterator[tuple["PlanNode", "PlanNode"]]:
        """Each step up to the top of the plan: a node, and the one above it."""
        return pairwise([self, *self.ancestors()])

    def ascent_in_query(self) -> Iterator[tuple["PlanNode", "PlanNode"]]:
        """The steps that its rows take, which end where a subquery does."""
        return takewhile(lambda step: not step[0].is_subplan, self.ascent())

    @property
    def heap(self) -> "PlanNode | None":
        """The node that names the relation: a bitmap index scan leaves that to one above it."""
        owners = [self, *self.ancestors()] if self.kind == "Bitmap Index Scan" else [self]
        return next((node for node in owners if "Relation Name" in node.fields), None)

    @property
    def relation(self) -> Name:
        fields = (self.heap or self).fields
        return Name(fields.get("Schema", ""), fields.get("Relation Name", ""))

    @property
    def is_scan(self) -> bool:
        """Whether it is one of the ways in which the plan reads a relation."""
        return self.kind.endswith("Scan") and self.kind != "Bitmap Heap Scan" and bool(self.heap)

    def scans(self) -> list["PlanNode"]:
        return [node for node in self.walk() if node.is_scan]

    def relations(self) -> set[Name]:
        return {scan.relation for scan in self.scans()}

    def stops_early(self) -> bool:
        """Whether a LIMIT or an EXISTS above it needs only its first rows."""
        role, above = self.role, self.parent
        if self.is_subplan:
            # Only EXISTS asks for no columns.
            return bool(self.fields["Plan Width"] == 0)
        if above is None or {"Filter", "Join Filter"} & above.fields.keys():
            return False
        streams = above.kind in _STREAMING or (above.kind, role) == ("Nested Loop", "Outer")
        return above.kind == "Limit" or (streams and above.stops_early())

    @property
    def removed(self) -> int:
        """How many subplans were pruned as the plan started."""
        return sum(node.fields.get("Subplans Removed", 0) for node in self.walk())

    def title(self) -> str:
        backward = " Backward" if self.fields.get("Scan Direction") == "Backward" else ""
        using = f" using {self.fields['Index Name']}" if "Index Name" in self.fields else ""
        return f"{self.kind}{backward}{using}{f' on {self.relation}' if self.heap else ''}"

    def text(self) -> str:
        lines = list(self._lines(0))
        return "\n".join(lines[:_MOST_LINES] + ["..."] * (len(lines) > _MOST_LINES))

    def _lines(self, depth: int) -> Iterator[str]:
        margin = "   " * depth
        yield f"{margin}{'-> ' if depth else ''}{self.title()}"
        for key in _DETAILS:
            if value := self.fields.get(key):
                shown = ", ".join(value) if isinstance(value, list) else value
                yield f"{margin}     {key}: {shown}"
        runs = groupby(
            self.children, key=lambda c: c.kind if "Append" in self.kind and c.heap else c
        )
        for _, run in runs:
            alike = list(run)
            for child in alike if len(alike) < 4 else alike[:1]:
                yield from child._lines(depth + 1)
            if len(alike) >= 4:
                yield f"{margin}      and {len(alike) - 1:,} more of that kind"


@dataclass(frozen=True)
class Prepared:
    session: Session

    @cached_property
    def parameters(self) -> int:
        return int(self.session.value("plans/parameters", NAME))

    def generic(self, values: Sequence[object] | None = None) -> tuple[PlanNode, int]:
        """The plan, and how many leaves it holds: it locks them all, whatever it prunes later."""
        # The plan does not depend on the values, but a domain may refuse a NULL.
        given = [None] * self.parameters if values is None else values
        if len(given) != self.parameters:
            raise ConfigError(f"it takes {self.parameters} values, and {len(given)} are given")
        is_direct = self.session.connection.info.server_version // 10_000 >= _GENERIC_PLAN_OPTION
        plan = self.plan(given, ", GENERIC_PLAN" if is_direct else "")
        if is_direct or not plan.removed:
            return plan, len(plan.relations())
        # Here EXPLAIN leaves out what the values have pruned, so see those scans in another plan.
        self.session.rows("plans/discard")
        with self.session.block(rollback=True):
            self.session.set(enable_partition_pruning="off")
            unpruned = self.plan(given)
        self.session.rows("plans/discard")
        return unpruned, len(plan.relations()) + plan.removed

    def analyse(self, values: Sequence[object], mode: str) -> str:
        """This runs the statement: once to fill the caches, and once to be shown."""
        with self.session.block(rollback=True):
            self.session.set(plan_cache_mode=mode)
            for _ in range(2):
                rows = self._explain("ANALYZE, BUFFERS, COSTS OFF", values)
        return "\n".join(map(str, rows))

    def plan(self, values: Sequence[object], option: str = "") -> PlanNode:
        """The generic plan, less the scans that it prunes as it starts with these values."""
        (document,) = self._explain(f"VERBOSE, FORMAT JSON{option}", values)
        return PlanNode(document[0]["Plan"])

    def _explain(self, options: str, values: Sequence[object]) -> list[Any]:
        values = [json.dumps(value) if isinstance(value, dict) else value for value in values]
        rows = self.session.run("plans/explain", name=NAME, options=options, values=values)
        return [row[0] for row in rows]


@contextmanager
def prepared(
    session: Session, sql: str, types: Sequence[str] = (), settings: Mapping[str, str] | None = None
) -> Iterator[Prepared]:
    """The block runs under the user's search_path and `settings`, and gives its locks back."""
    generic = {**(settings or {}), "plan_cache_mode": "force_generic_plan"}
    with ExitStack() as afterwards, session.scratch(**generic):
        session.execute_one(template("plans/prepare", name=NAME, types=types, sql=sql))
        afterwards.callback(_deallocate, session)
        yield Prepared(session)


def _deallocate(session: Session) -> None:
    """No rollback removes a prepared statement, and a pooler would pass it on."""
    if not session.connection.closed:
        session.connection.execute(template("plans/deallocate", name=NAME).encode())
