"""What has to be built and dropped on a leaf. Nothing here touches a database."""

import enum
from collections.abc import Container, Sequence
from dataclasses import dataclass
from itertools import count

from leafprobe.catalog.indexes import LeafIndex
from leafprobe.indexes import naming
from leafprobe.indexes.wants import Want
from leafprobe.sqltext.names import Name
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
    return naming.tag_in(index.name.name) is not None


def cover(want: Want, indexes: Sequence[LeafIndex]) -> LeafIndex | None:
    """The index that meets the want: the one that was built for it, else rather not one of ours."""
    tag = naming.tag(want.name)
    meeting = filter(want.met_by, indexes)
    return min(meeting, key=lambda i: (naming.tag_in(i.name.name) != tag, is_ours(i)), default=None)


def surplus(wants: Sequence[Want], indexes: Sequence[LeafIndex]) -> dict[LeafIndex, Drop]:
    """Those of ours that no want needs."""
    needed = {cover(want, indexes) for want in wants}
    tags = {naming.tag(want.name) for want in wants}

    def why(index: LeafIndex) -> Drop:
        if not index.valid:
            return Drop.INVALID
        return Drop.REPLACED if naming.tag_in(index.name.name) in tags else Drop.UNDECLARED

    return {i: why(i) for i in indexes if is_ours(i) and i not in needed and not i.attached}


def steps(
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
                Name(leaf.schema, naming.name(leaf.name, want.name, want.definition, n))
                for n in count()
            )
            name = next(
                name for name in names if name not in kept and (name in here or name not in taken)
            )
            builds.setdefault(want.definition, IndexStep(leaf, name, want.definition, "missing"))
    return [*first, *builds.values(), *(step for step in drops if step not in first)]
