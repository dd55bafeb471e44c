"""The work that a config calls for, leaf by leaf."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from leafprobe.catalog.entries import Relation
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.catalog.reading import Catalog
from leafprobe.config import Config
from leafprobe.database import Session
from leafprobe.indexes import planning, wants
from leafprobe.indexes.inventory import Inventory, all_of_ours
from leafprobe.indexes.planning import Drop, IndexStep
from leafprobe.indexes.wants import Want
from leafprobe.sqltext.names import Name, some


@dataclass(frozen=True)
class Job:
    leaf: Relation
    wants: Sequence[Want]
    drop: Drop
    taken: frozenset[Name]
    steps: list[IndexStep]  # as foreseen; they are planned again once the leaf is claimed


def plan(
    session: Session, config: Config, drop: Drop, everywhere: bool = False
) -> tuple[list[Job], list[str]]:
    """The jobs, and warnings."""
    ours = all_of_ours(session)
    catalog = Catalog(session, whole_indexes=True)
    inventories = [Inventory.read(catalog, own) for own in wants.read(catalog, config)]
    # A leaf may be named itself, and also be reached through its parent.
    wanted: dict[Relation, list[Want]] = {}
    present: dict[Relation, list[LeafIndex]] = {}
    for inventory in inventories:
        present |= inventory.leaves
        for leaf in inventory.leaves:
            wanted.setdefault(leaf, []).extend(inventory.wants.indexes)
    taken = frozenset(ours)
    jobs = [
        Job(leaf, own, drop, taken, steps)
        for leaf, own in wanted.items()
        if (steps := planning.steps(leaf.name, own, present[leaf], drop, taken))
    ]
    warnings = [f"{i.wants.table.name}: {text}" for i in inventories for text in i.warnings]
    undeclared = [
        index.name
        for leaf, own in wanted.items()
        for index, why in planning.surplus(own, present[leaf]).items()
        if why is Drop.UNDECLARED
    ]
    elsewhere = {name: leaf for name, leaf in ours.items() if leaf not in wanted}
    if undeclared and drop is Drop.REPLACED:
        warnings.append(f"no longer declared, and kept without --prune: {some(undeclared)}")
    if elsewhere and drop is Drop.UNDECLARED and not everywhere:
        warnings.append(f"on tables outside the config, and kept without --all: {some(elsewhere)}")
    return jobs + (removals(elsewhere.items()) if everywhere else []), warnings


def removals(indexes: Iterable[tuple[Name, Relation]]) -> list[Job]:
    """Jobs that leave these indexes' leaves with none of ours."""
    jobs: dict[Relation, Job] = {}
    for name, leaf in indexes:
        job = jobs.setdefault(leaf, Job(leaf, (), Drop.UNDECLARED, frozenset(), []))
        job.steps.append(IndexStep(leaf.name, name, None, "undeclared"))
    return list(jobs.values())
