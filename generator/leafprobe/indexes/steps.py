"""What has to be built and dropped, leaf by leaf."""

import enum
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import Relation
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.config import Config
from leafprobe.database import Session
from leafprobe.indexes import wants
from leafprobe.indexes.wants import Want, WantedIndexes, definition_tag, index_name, tag_in
from leafprobe.sqltext.names import Name, some
from leafprobe.sqltext.sqlfiles import template


class Drop(enum.IntEnum):
    """Which of our own indexes may go. Each level takes in those before it."""

    INVALID = 1
    REPLACED = 2
    UNDECLARED = 3


@dataclass(frozen=True)
class IndexStep:
    leaf: Name
    index: Name
    definition: str | None  # None for a drop
    reason: str

    @property
    def sql(self) -> str:
        return template("indexes/create" if self.definition else "indexes/drop", **vars(self))


def is_ours(index: LeafIndex) -> bool:
    return tag_in(index.name.name) is not None


def cover(want: Want, indexes: Sequence[LeafIndex]) -> LeafIndex | None:
    """The index that meets the want: the one that was built for it, else rather not one of ours."""
    tag = definition_tag(want.name)
    meeting = filter(want.met_by, indexes)
    return min(meeting, key=lambda i: (tag_in(i.name.name) != tag, is_ours(i)), default=None)


def surplus(wants: Sequence[Want], indexes: Sequence[LeafIndex]) -> dict[LeafIndex, Drop]:
    """Those of ours that no want needs."""
    needed = {cover(want, indexes) for want in wants}
    tags = {definition_tag(want.name) for want in wants}

    def why(index: LeafIndex) -> Drop:
        if not index.valid:
            return Drop.INVALID
        return Drop.REPLACED if tag_in(index.name.name) in tags else Drop.UNDECLARED

    return {i: why(i) for i in indexes if is_ours(i) and i not in needed and not i.attached}


def leaf_steps(
    leaf: Name,
    wants: Sequence[Want],
    indexes: Sequence[LeafIndex],
    drop: Drop,
    taken: Container[Name],
) -> list[IndexStep]:
    """Leftovers go first, and what is replaced goes last."""
    going = {index: why for index, why in surplus(wants, indexes).items() if why <= drop}
    drops = [IndexStep(leaf, index.name, None, why.name.lower()) for index, why in going.items()]
    first = [step for step in drops if step.reason == "invalid"]
    kept = {index.name for index in indexes} - {step.index for step in first}
    here = {index.name for index in indexes}
    builds: dict[str, IndexStep] = {}
    for want in wants:
        if cover(want, indexes) is None:
            names = (
                Name(leaf.schema, index_name(leaf.name, want.name, want.definition, n))
                for n in count()
            )
            name = next(
                name for name in names if name not in kept and (name in here or name not in taken)
            )
            builds.setdefault(want.definition, IndexStep(leaf, name, want.definition, "missing"))
    return [*first, *builds.values(), *(step for step in drops if step not in first)]


@dataclass(frozen=True)
class Inventory:
    wants: WantedIndexes
    leaves: dict[Relation, list[LeafIndex]]  # the newest first
    foreign: tuple[Name, ...]

    @classmethod
    def read(cls, catalog: Catalog, wants: WantedIndexes) -> "Inventory":
        rows = catalog.session.rows("indexes/leaves", wants.table.oid)
        found = [
            (Relation(row.oid, Name(row.nspname, row.relname)), row.is_foreign) for row in rows
        ]
        local = [leaf for leaf, foreign in found if not foreign]
        indexes = catalog.indexes(leaf.oid for leaf in local)
        leaves = {leaf: indexes[leaf.oid] for leaf in local}
        return cls(wants, leaves, tuple(leaf.name for leaf, foreign in found if foreign))

    @property
    def indexes(self) -> list[LeafIndex]:
        return [index for indexes in self.leaves.values() for index in indexes]

    @property
    def warnings(self) -> list[str]:
        found = list(self.wants.warnings)
        if self.foreign:
            found.append(
                f"foreign leaves are skipped; index them on their servers: {some(self.foreign)}"
            )
        if broken := [i.name for i in self.indexes if not i.valid and not is_ours(i)]:
            found.append(f"invalid, not made by leafprobe, and left alone: {some(broken)}")
        return found


def all_of_ours(session: Session) -> dict[Name, Relation]:
    """Every index of ours in the database, with its leaf."""
    rows = session.rows("indexes/named_like_ours")
    return {
        Name(row.nspname, row.relname): Relation(row.leaf, Name(row.nspname, row.leaf_name))
        for row in rows
        if tag_in(row.relname)
    }


@dataclass(frozen=True)
class Job:
    leaf: Relation
    wants: Sequence[Want]
    drop: Drop
    taken: frozenset[Name]
    steps: list[IndexStep]  # as foreseen; they are planned again once the leaf is claimed


def plan_jobs(
    session: Session, config: Config, drop: Drop, everywhere: bool = False
) -> tuple[list[Job], list[str]]:
    """The jobs, and warnings."""
    ours = all_of_ours(session)
    catalog = Catalog(session, whole_indexes=True)
    inventories = [Inventory.read(catalog, own) for own in wants.read_wants(catalog, config)]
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
        if (steps := leaf_steps(leaf.name, own, present[leaf], drop, taken))
    ]
    warnings = [f"{i.wants.table.name}: {text}" for i in inventories for text in i.warnings]
    undeclared = [
        index.name
        for leaf, own in wanted.items()
        for index, why in surplus(own, present[leaf]).items()
        if why is Drop.UNDECLARED
    ]
    elsewhere = {name: leaf for name, leaf in ours.items() if leaf not in wanted}
    if undeclared and drop is Drop.REPLACED:
        warnings.append(f"no longer declared, and kept without --prune: {some(undeclared)}")
    if elsewhere and drop is Drop.UNDECLARED and not everywhere:
        warnings.append(f"on tables outside the config, and kept without --all: {some(elsewhere)}")
    return jobs + (removal_jobs(elsewhere.items()) if everywhere else []), warnings


def removal_jobs(indexes: Iterable[tuple[Name, Relation]]) -> list[Job]:
    """Jobs that leave these indexes' leaves with none of ours."""
    jobs: dict[Relation, Job] = {}
    for name, leaf in indexes:
        job = jobs.setdefault(leaf, Job(leaf, (), Drop.UNDECLARED, frozenset(), []))
        job.steps.append(IndexStep(leaf.name, name, None, "undeclared"))
    return list(jobs.values())
