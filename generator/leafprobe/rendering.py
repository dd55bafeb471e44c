"""From a probe plan to the SQL text that installs its readers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from leafprobe import signatures, stamps
from leafprobe.catalog.facts import Facts
from leafprobe.catalog.seals import Seals
from leafprobe.catalog.site import Site
from leafprobe.catalog.target import Target
from leafprobe.probing.ids import Line
from leafprobe.probing.plan import Plan
from leafprobe.seal_tables import SealTables
from leafprobe.signatures import Function
from leafprobe.sqlfiles import macro, template

_READABLE = 64  # probes
_ON_THE_CATALOG = {
    "search_path": "pg_catalog, pg_temp",
    "plan_cache_mode": "force_generic_plan",
    "enable_seqscan": "off",
    "enable_bitmapscan": "off",
    "jit": "off",
}


class Fork(NamedTuple):
    """A line in the tree of IFs that finds a probe by its number."""

    depth: int
    kind: str  # a keyword, or "probe"
    number: int = 0


@dataclass(frozen=True)
class Draft:
    """A publication that is ready to be installed."""

    site: Site
    target: Target
    facts: Facts
    plan: Plan
    seals: Seals | None

    @cached_property
    def readers(self) -> list[Function]:
        return signatures.readers(self.target)

    @cached_property
    def seal_helpers(self) -> dict[str, Function]:
        return signatures.seal_helpers(self.target) if self.plan.skipping else {}

    @cached_property
    def expressions(self) -> set[str]:
        keys = self.target.root.all_keys()
        return {part.expression for key in keys for part in key.parts if part.expression}

    @cached_property
    def ordered_search(self) -> bool:
        """Whether probes need the slower form that only an index on the id can serve."""
        # The server prunes by the id only on an equality.
        keyed = any(
            key.obstacle and self.target.id.name in key.columns
            for key in self.target.root.all_keys()
        )
        return (self.facts.rival_index or bool(self.target.scope)) and not keyed

    def settings(self, reader: Function) -> dict[str, str]:
        """The reader's SET clauses. Its helpers run under them too."""
        if not reader.recheck:
            return _ON_THE_CATALOG if reader.kind in ("seal_tree", "seal_doubts") else {}
        narrow = self.plan.narrow_sweep if reader.kind == "list" else self.plan.narrow_probes
        settings = {
            "plan_cache_mode": "force_custom_plan" if narrow else "force_generic_plan",
            "enable_partition_pruning": "on",
            "jit": "off",
        }
        # A policy's own functions would cache their plans under these, and stay slow thereafter.
        if not self.facts.row_security:
            settings |= {"enable_seqscan": "off", "enable_bitmapscan": "off"}
            if reader.kind == "list" or (self.ordered_search and reader.kind != "detail_many"):
                settings["enable_sort"] = "off"
        return settings

    def sql(self) -> str:
        helpers = [f for reader in self.readers for f in (reader.recheck, reader.snapshot) if f]
        functions = [*self.seal_helpers.values(), *helpers, *self.readers]
        digest = self.seals.digest if self.seals else ""
        stamp = stamps.Stamp(self.site.config, self.facts, [f.name.name for f in functions], digest)
        return self.render(
            "readers/install",
            functions=functions,
            stamp=stamp,
            all_names=signatures.all_names(self.target.prefix),
            helper_names=[f.name.name for f in functions if not f.recheck],
        )

    def render(self, name: str, **context: object) -> str:
        return template(name, **self._context, **context)

    @cached_property
    def _context(self) -> dict[str, object]:
        plan = self.plan
        numbers = {probe: n for n, probe in enumerate(plan.probes, 1)}
        width = max(1, *map(len, plan.routes))
        pins = macro("readers/pins", "pins")
        line = Line.for_seals(self.target.id)
        return {
            "draft": self,
            "sealed": self.seals
            and plan.skipping
            and SealTables(self.seals, plan.skipping, numbers, line),
            "target": self.target,
            "plan": plan,
            "ordered": self.ordered_search,
            # All readers share these, so they are rendered once.
            "pinned": {probe: pins(probe) for probe in plan.probes + plan.slices},
            "routes": [(*map(numbers.get, r), *[0] * (width - len(r))) for r in plan.routes],
            "forks": list(_forks(0, len(plan.probes) + 1, 0)),
            "large": len(plan.probes) > _READABLE,
            "stretches": list(_forks(0, len(plan.page_cuts), 0)) if plan.page_cuts else [],
            "most_rows": signatures.MOST_ROWS,
            "mark": stamps.MARK,
            "most_ids": signatures.MOST_IDS,
        }


def _forks(start: int, stop: int, depth: int) -> Iterator[Fork]:
    """PL/pgSQL sets up each condition anew in every transaction, so a call must meet few."""
    if stop - start == 1:
        yield Fork(depth, "probe", start)
        return
    kind = "IF"
    while stop - start > 1:
        middle = (start + stop) // 2
        yield Fork(depth, kind, middle)
        yield from _forks(start, middle, depth + 1)
        kind, start = "ELSIF", middle
    yield Fork(depth, "ELSE")
    yield Fork(depth + 1, "probe", start)
    yield Fork(depth, "END IF;")
