"""The probe plan: all that the templates need to know, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.seals import Seal
from leafprobe.catalog.tree import Leaf
from leafprobe.probing import notes, strategy
from leafprobe.probing.cover import Cover
from leafprobe.probing.ids import Line, Sighting
from leafprobe.probing.lanes import group
from leafprobe.probing.probes import Probe
from leafprobe.probing.regions import Regions
from leafprobe.probing.routes import Router, RouteTable, Scopes
from leafprobe.probing.seals import Skipping
from leafprobe.probing.slices import page_cuts, sweep_slices
from leafprobe.probing.spans import Route
from leafprobe.probing.strategy import Strategy

Sightings = Mapping[Probe, Sighting]

# A generic plan locks every leaf that it might scan. Once the arguments leave only one in this
# many, planning afresh is cheaper.
_NARROW = 16


@dataclass(frozen=True)
class Plan:
    strategy: Strategy
    probes: tuple[Probe, ...]  # numbered from 1
    table: RouteTable
    slices: tuple[Probe, ...]  # of the sweep
    swept: tuple[Leaf, ...]  # the leaves that no probe lists
    skipping: Skipping | None
    regions: Regions | None  # None if the condition can spare a statement no leaves
    page_cuts: tuple[str, ...]
    exact: bool  # whether pins can confine each probe to its own leaves
    narrow_probes: bool
    narrow_sweep: bool
    notes: tuple[str, ...]
    unordered: bool  # whether the leaves' ids were seen to follow no order

    @property
    def routes(self) -> list[Route]:
        return list(self.table.routes.values())


# It knows nothing of the tree, so every call goes straight to the sweep.
NO_PROBES = Plan(
    strategy=Strategy.RECENCY,
    probes=(),
    table=RouteTable(
        routes={0: ()}, line=None, id_marks=(), horizon=None, clock_marks=(), scope=None, bases={}
    ),
    slices=(),
    swept=(),
    skipping=None,
    regions=None,
    page_cuts=(),
    exact=False,
    narrow_probes=False,
    narrow_sweep=False,
    notes=(),
    unordered=False,
)


@dataclass(frozen=True)
class Outline:
    """The probes, before anything is known of their ids."""

    cover: Cover
    finest: list[Probe]  # before any were merged
    probes: list[Probe]
    seals: Mapping[int, Seal]

    @classmethod
    def of(
        cls, layout: TableLayout, rows: Mapping[Leaf, float], seals: Mapping[int, Seal]
    ) -> "Outline":
        cover = Cover(layout, rows, bool(seals))
        finest = cover.probes()
        probes = sorted(group(cover, finest), key=lambda probe: probe.remainder)
        return cls(cover, finest, probes, seals)

    def to_sample(self) -> list[Probe]:
        """The probes whose id ranges decide how to route."""
        layout = self.cover.layout
        # Where an id has many rows, no hit ends the search, and so there is nothing to route.
        return strategy.sample(self.probes) if layout.one_row and Line.of(layout.id) else []

    def to_measure(self, sampled: Sightings) -> list[Probe]:
        """The further probes whose id ranges that way of routing needs."""
        if strategy.choose(self.cover.layout, self.probes, _ranges(sampled)) is not Strategy.RANGES:
            return []
        return [probe for probe in self.probes if probe.rows and probe not in sampled]


def make(outline: Outline, sampled: Sightings, measured: Sightings, now: float) -> Plan:
    cover, finest, probes, seals = outline.cover, outline.finest, outline.probes, outline.seals
    layout, seen, sightings = cover.layout, _ranges(sampled), {**sampled, **measured}
    line = Line.of(layout.id)
    chosen = strategy.choose(layout, probes, seen)
    offset = strategy.zone_offset(seen) if chosen is Strategy.BIRTH else 0
    scopes = Scopes.of(layout, probes)
    skipping = Skipping.of(cover, probes, seals)
    routers = [
        Router(layout, chosen, list(own), sightings, offset, skipping is not None)
        for own in scopes.values
    ]
    table = RouteTable.of(scopes, routers, line, now)
    used = {probe for route in table.routes.values() for probe in route}
    if skipping:
        used |= {*skipping.sealed, *skipping.open}
        probes = list(dict.fromkeys([*probes, *skipping.open]))
    listed = {leaf for probe in used for leaf in probe.leaves}
    leaves = layout.root.leaves()
    narrow_sweep = _narrow(cover, leaves)
    numbered = tuple(probe for probe in probes if probe in used)
    slices = () if narrow_sweep else tuple(sweep_slices(finest, len(leaves)))
    finds_leaves = (skipping or layout.unique) and not cover.finds_one_leaf
    return Plan(
        strategy=chosen,
        probes=numbered,
        table=table,
        slices=slices,
        regions=Regions.of(layout, finest, numbered + slices, seals, now) if finds_leaves else None,
        swept=tuple(leaf for leaf in leaves if leaf not in listed),
        skipping=skipping,
        page_cuts=page_cuts(layout.order, finest, len(leaves)) if layout.order else (),
        exact=cover.exact,
        narrow_probes=_narrow(cover, max((p.leaves for p in probes), key=len, default=())),
        narrow_sweep=narrow_sweep,
        notes=(
            *(() if skipping else notes.on_ids(layout, chosen, seen, len(probes))),
            *notes.on_pruning(cover),
        ),
        unordered=chosen in (Strategy.BIRTH, Strategy.RECENCY)
        and len(seen) > 1
        and not strategy.ordered(seen),
    )


def _ranges(sightings: Sightings) -> strategy.Ranges:
    return {probe: sighting.ids for probe, sighting in sightings.items()}


def _narrow(cover: Cover, leaves: Sequence[Leaf]) -> bool:
    return len(leaves) > _NARROW * cover.reach(cover.layout.root, frozenset(leaves))
