"""The table in small parts, each of which a statement can read without touching the rest."""

from collections.abc import Iterator
from dataclasses import dataclass

from leafprobe.catalog.tree import Leaf
from leafprobe.probing.cover import Cover
from leafprobe.probing.probes import Probe
from leafprobe.sampling.survey import Survey
from leafprobe.sqltext.names import Name

_WIDEST = 64  # leaves


@dataclass(frozen=True, eq=False)
class Place:
    relation: Name  # the table, pinned by the probe, or one leaf
    probe: Probe
    pinned: bool
    leaves: tuple[Leaf, ...]
    rows: float
    pages: int
    indexed: bool

    def percent(self, pages: int) -> float:
        """For TABLESAMPLE to read about this many pages."""
        return 100 * min(1, pages / self.pages)


def of(survey: Survey) -> list[Place]:
    """Those with rows on this server, in key order."""
    return [place for place in _all(survey) if place.pages]


def _all(survey: Survey) -> Iterator[Place]:
    cover = Cover(survey.layout, survey.rows())
    unindexed = set(survey.indexes.lacking)
    probes = [probe for probe in cover.probes() if probe.leaves]
    listed = {leaf for probe in probes for leaf in probe.leaves}
    unpinned = cover.probe((), (leaf for leaf in survey.pages if leaf not in listed))
    # A loose pin lets in other leaves, which must not be ones to scan or on another server.
    confined = cover.exact or not (unindexed or any(leaf.foreign for leaf in survey.pages))

    def place(relation: Name, probe: Probe, pinned: bool, leaves: tuple[Leaf, ...]) -> Place:
        rows, pages = sum(cover.rows[leaf] for leaf in leaves), survey.pages_of(leaves)
        return Place(relation, probe, pinned, leaves, rows, pages, unindexed.isdisjoint(leaves))

    for probe in (*probes, unpinned):
        local = tuple(leaf for leaf in probe.leaves if not leaf.foreign)
        narrow = len(probe.leaves if probe.pins else survey.pages) <= _WIDEST
        # Through the table where possible: its grants and policies are the ones that readers meet.
        if confined and narrow and local == probe.leaves:
            yield place(survey.layout.name, probe, True, local)
        else:
            yield from (place(leaf.name, probe, False, (leaf,)) for leaf in local)
