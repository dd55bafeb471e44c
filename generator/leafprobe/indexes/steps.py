"""What has to be built and dropped, leaf by leaf."""

import enum
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import Relation, existing
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.codegen import stamps
from leafprobe.config import Config
from leafprobe.database import Session
from leafprobe.indexes.wants import Want, definition_tag, index_name, tag_in, take_inventories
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


def _is_ours(index: LeafIndex) -> bool:
    return tag_in(index.name.name) is not None


def cover(want: Want, indexes: Sequence[LeafIndex]) -> LeafIndex | None:
    """The index that meets the want: the one that was built for it, else rather not one of ours."""
    tag = definition_tag(want.name)
    meeting = filter(want.met_by, indexes)
    return min(meeting, key=lambda i: (tag_in(i.name.name) != tag, _is_ours(i)), default=None)


def surplus(wants: Collection[Want], indexes: Sequence[LeafIndex]) -> dict[LeafIndex, Drop]:
    """Those of ours that no want needs."""
    needed = {cover(want, indexes) for want in wants}
    tags = {definition_tag(want.name) for want in wants}

    def why(index: LeafIndex) -> Drop:
        if not index.valid:
            return Drop.INVALID
        return Drop.REPLACED if tag_in(index.name.name) in tags else Drop.UNDECLARED

    return {i: why(i) for i in indexes if _is_ours(i) and i not in needed and not i.attached}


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
    ours = _all_of_ours(session)
    # A leaf may be named itself, and also be reached through its parent.
    wanted: dict[Relation, list[Want]] = {}
    present: dict[Relation, list[LeafIndex]] = {}
    warnings: list[str] = []
    for table, inventory in take_inventories(Catalog(session, whole_indexes=True), config).items():
        warnings += (f"{table.name}: {text}" for text in inventory.warnings)
        present |= inventory.leaves
        for leaf in inventory.leaves:
            wanted.setdefault(leaf, []).extend(inventory.wants.values())
    taken = frozenset(ours)
    jobs = [
        Job(leaf, own, drop, taken, steps)
        for leaf, own in wanted.items()
        if (steps := leaf_steps(leaf.name, own, present[leaf], drop, taken))
    ]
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
    return jobs + (removal_jobs(elsewhere) if everywhere else []), warnings


def removal_jobs(indexes: Mapping[Name, Relation]) -> list[Job]:
    """Jobs that leave these indexes' leaves with none of ours."""
    jobs: dict[Relation, Job] = {}
    for name, leaf in indexes.items():
        job = jobs.setdefault(leaf, Job(leaf, (), Drop.UNDECLARED, frozenset(), []))
        job.steps.append(IndexStep(leaf.name, name, None, "undeclared"))
    return list(jobs.values())


def unneeded_indexes(session: Session, config: Config | None) -> dict[Name, Relation]:
    """For `uninstall`: ours on the config's tables, but for those that other readers still read."""

    def leaves(tables: Iterable[str]) -> set[int]:
        found = existing(session, tables)
        return {row.oid for table in found for row in session.rows("indexes/leaves", table.oid)}

    ours = _all_of_ours(session)
    if config is None:
        return ours
    named = [*(table.name for table in config.tables), *(index.table for index in config.indexes)]
    in_use = {f.stamp.config.name for f in stamps.read_all(session) if f.stamp}
    unread = leaves(named) - leaves(in_use)
    return {name: leaf for name, leaf in ours.items() if leaf.oid in unread}


def _all_of_ours(session: Session) -> dict[Name, Relation]:
    """Every index of ours in the database, with its leaf."""
    rows = session.rows("indexes/named_like_ours")
    return {
        Name(row.nspname, row.relname): Relation(row.leaf, Name(row.nspname, row.leaf_name))
        for row in rows
        if tag_in(row.relname)
    }
