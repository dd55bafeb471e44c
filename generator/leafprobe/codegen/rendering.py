"""From a probe plan to the SQL text that installs its readers."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, NamedTuple

from leafprobe.catalog import marks
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.facts import CatalogFacts
from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.seals import Seals, hashed
from leafprobe.codegen import kinds, stamps
from leafprobe.codegen.seal_tables import SealTables
from leafprobe.codegen.settings import Circumstances
from leafprobe.codegen.signatures import Function
from leafprobe.probing import keys
from leafprobe.probing.ids import Line
from leafprobe.probing.plan import Plan
from leafprobe.probing.probes import Probe
from leafprobe.sqltext.quoting import one_line
from leafprobe.sqltext.sqlfiles import macro, template

_READABLE = 64  # probes


class Fork(NamedTuple):
    """A line in the tree of IFs that finds a probe by its number."""

    depth: int
    line: str  # a keyword, or "probe"
    number: int = 0


@dataclass(frozen=True)
class ReaderScript:
    """A publication that is ready to be installed."""

    entry: LocatedEntry
    layout: TableLayout
    facts: CatalogFacts
    plan: Plan
    seals: Seals | None

    portable: ClassVar[bool] = False

    @cached_property
    def functions(self) -> dict[str, Function]:
        """All that is installed, by the name of its kind."""
        found = kinds.functions(self.entry.config, self.layout, sealed=bool(self.plan.skipping))
        return {function.kind.name: function for function in found}

    @property
    def readers(self) -> list[Function]:
        """Those that users call."""
        return [function for function in self.functions.values() if not function.kind.is_helper]

    @cached_property
    def pinned(self) -> dict[Probe, str]:
        """All functions share these, so they are rendered once."""
        pins = macro("readers/macros/pins", "of")
        return {probe: pins(probe) for probe in self.plan.probes + self.plan.slices}

    @cached_property
    def conditions(self) -> list[str]:
        """Each probe's pins, as a condition by itself."""
        return [one_line(self.pinned[p]).removeprefix(" AND ") or "TRUE" for p in self.plan.probes]

    @cached_property
    def numbering(self) -> int:
        """A call that began under one publication must not take probe numbers from the next."""
        return hashed(self.conditions)

    @cached_property
    def key_matches(self) -> list[tuple[keys.KeyMatch, ...]]:
        return keys.matches(self.layout)

    @cached_property
    def expressions(self) -> set[str]:
        keys = self.layout.root.all_keys()
        return {part.expression for key in keys for part in key.parts if part.expression}

    @cached_property
    def ordered_search(self) -> bool:
        """Whether probes need the slower form that only an index on the id can serve."""
        # The server prunes by the id only on an equality.
        keyed = any(
            key.obstacle and self.layout.id.name in key.columns
            for key in self.layout.root.all_keys()
        )
        rivalled = self.facts.rival_index or bool(self.layout.scope)
        return rivalled and not keyed and self.layout.unique

    def settings(self, function: Function) -> dict[str, str]:
        given = Circumstances(self.plan, self.facts.row_security, self.ordered_search)
        return function.kind.set_clauses(given)

    def leaf_list(self) -> str:
        return stamps.leaf_list(leaf.name for leaf in self.layout.root.leaves())

    def sql(self) -> str:
        functions = self.functions.values()
        digest = self.seals.digest if self.seals else ""
        names = [f.name.name for f in functions]
        stamp = stamps.Stamp(self.entry.config, self.facts, names, digest, portable=self.portable)
        return self.render(
            "readers/install/script",
            stamp=stamp,
            leaf_list=self.leaf_list(),
            all_names=kinds.all_names(self.layout.prefix),
            helper_names=[f.name.name for f in functions if f.kind.is_helper],
        )

    def part(self, function: Function, block: str) -> str:
        return function.part(block, **self._context)

    def render(self, name: str, **context: object) -> str:
        return template(name, **self._context, **context)

    @cached_property
    def _context(self) -> dict[str, object]:
        plan = self.plan
        numbers = {probe: n for n, probe in enumerate(plan.probes, 1)}
        width = max(1, *map(len, plan.routes))
        line = Line.for_seals(self.layout.id)
        return {
            "script": self,
            "functions": self.functions,
            "sealed": self.seals
            and plan.skipping
            and SealTables(self.seals, plan.skipping, numbers, line),
            "marks": marks,
            "layout": self.layout,
            "plan": plan,
            "ordered": self.ordered_search,
            "pinned": self.pinned,
            "attempts": kinds.ATTEMPTS,
            "route_rows": [(*map(numbers.get, r), *[0] * (width - len(r))) for r in plan.routes],
            "forks": list(_forks(0, len(plan.probes) + 1, 0)),
            "large": len(plan.probes) > _READABLE,
            "stretches": list(_forks(0, len(plan.page_cuts), 0)) if plan.page_cuts else [],
            "most_rows": kinds.MOST_ROWS,
            "mark": stamps.MARK,
            "most_ids": kinds.MOST_IDS,
        }


def _forks(start: int, stop: int, depth: int) -> Iterator[Fork]:
    """PL/pgSQL sets up each condition anew in every transaction, so a call must meet few."""
    if stop - start == 1:
        yield Fork(depth, "probe", start)
        return
    line = "IF"
    while stop - start > 1:
        middle = (start + stop) // 2
        yield Fork(depth, line, middle)
        yield from _forks(start, middle, depth + 1)
        line, start = "ELSIF", middle
    yield Fork(depth, "ELSE")
    yield Fork(depth + 1, "probe", start)
    yield Fork(depth, "END IF;")
