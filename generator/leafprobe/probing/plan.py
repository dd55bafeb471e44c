"""The probe plan: all that the templates need to know, as plain data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.seals import Seal
from leafprobe.catalog.tree import Leaf
from leafprobe.probing import notes, strategy
from leafprobe.probing.cover import Cover
from leafprobe.probing.ids import Line, Sighting
from leafprobe.probing.lanes import fewer_probes
from leafprobe.probing.probes import Probe
from leafprobe.probing.regions import Regions
from leafprobe.probing.routes import Router, RouteTable
from leafprobe.probing.seals import Skipping
from leafprobe.probing.slices import page_cuts, sweep_slices
from leafprobe.probing.spans import Route
from leafprobe.probing.strategy import Strategy

_Sightings = Mapping[Probe, Sighting]

# A generic plan locks every leaf that it might scan. Once the arguments leave only one in this
# many, planning afresh is cheaper.
_NARROW = 16


@dataclass(frozen=True)
class Plan:
    strategy: Strategy
    table: RouteTable
    probes: tuple[Probe, ...] = ()  # numbered from 1
    slices: tuple[Probe, ...] = ()  # of the sweep
    swept: tuple[Leaf, ...] = ()  # the leaves that no probe lists
    skipping: Skipping | None = None
    regions: Regions | None = None  # None if the condition can spare a statement no leaves
    page_cuts: tuple[str, ...] = ()
    exact: bool = False  # whether pins can confine each probe to its own leaves
    narrow_probes: bool = False
    narrow_sweep: bool = False
    notes: tuple[str, ...] = ()
    unordered: bool = False  # whether the leaves' ids were seen to follow no order

    @property
    def routes(self) -> list[Route]:
        return list(self.table.routes.values())


# It knows nothing of the tree, so every call goes straight to the sweep.
NO_PROBES = Plan(Strategy.RECENCY, RouteTable({0: ()}))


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
        probes = sorted(fewer_probes(cover, finest), key=lambda probe: probe.remainder)
        return cls(cover, finest, probes, seals)

    def to_sample(self) -> list[Probe]:
        """The probes whose id ranges decide how to route."""
        layout = self.cover.layout
        # Where an id has many rows, no hit ends the search, and so there is nothing to route.
        return strategy.sample(self.probes) if layout.one_row and Line.of(layout.id) else []

    def to_measure(self, sampled: _Sightings) -> list[Probe]:
        """The further probes whose id ranges that way of routing needs."""
        if strategy.choose(self.cover.layout, self.probes, _ranges(sampled)) is not Strategy.RANGES:
            return []
        return [probe for probe in self.probes if probe.rows and probe not in sampled]


def make(outline: Outline, sampled: _Sightings, measured: _Sightings, now: float) -> Plan:
    cover, finest, probes, seals = outline.cover, outline.finest, outline.probes, outline.seals
    layout, seen, sightings = cover.layout, _ranges(sampled), {**sampled, **measured}
    chosen = strategy.choose(layout, probes, seen)
    offset = strategy.zone_offset(seen) if chosen is Strategy.BIRTH else 0
    skipping = Skipping.of(cover, probes, seals)
    table = RouteTable.of(Router(layout, chosen, probes, sightings, offset, bool(skipping)), now)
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


def _ranges(sightings: _Sightings) -> strategy.Ranges:
    return {probe: sighting.ids for probe, sighting in sightings.items()}


def _narrow(cover: Cover, leaves: Sequence[Leaf]) -> bool:
    return len(leaves) > _NARROW * cover.reach(cover.layout.root, frozenset(leaves))
