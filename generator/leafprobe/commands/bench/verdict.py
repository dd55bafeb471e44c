"""What the timings mean."""

from collections.abc import Sequence
from dataclasses import dataclass

from leafprobe.catalog.layout import TableLayout
from leafprobe.commands.bench.room import Room
from leafprobe.sqltext.names import spell

# A smaller gain is not worth a generated function.
_WORTH = 1.5
FEW_LEAVES = 36
_FEW_LOCKS = 32
_QUICK = 500  # microseconds

OF_WRITERS = (
    "writes were not timed, as bench neither locks nor changes a row; each finds its rows as the "
    "reader does, and then plans and runs one statement"
)


@dataclass(frozen=True)
class Timing:
    """Medians. Times are in microseconds, and None is for what could not be measured."""

    name: str
    hit: float | None
    hit_locks: int | None
    miss: float | None
    miss_locks: int | None


def judge(
    layout: TableLayout, parents: Sequence[Timing], reader: Timing | None, sealed: bool
) -> tuple[bool | None, list[str]]:
    """Whether leafprobe helps, or None if that is not known yet, and what to tell the user."""
    hit = min((parent.hit for parent in parents if parent.hit), default=None)
    miss = min((parent.miss for parent in parents if parent.miss), default=None)
    obstacle = needless(layout)
    if not (reader and reader.hit and hit):
        if obstacle and (hit or 0) < _QUICK:
            return False, [f"leafprobe will not help here: {obstacle}"]
        return None, ["run leafprobe publish, and then bench again"]
    helps = hit / reader.hit >= _WORTH
    lines = [f"a hit is {_compared(hit, reader.hit)} the parent's best plan"]
    if miss and reader.miss:
        lines.append(f"a miss is {_compared(miss, reader.miss)} the parent's best plan")
    if not helps and (obstacle or sealed or hit < _QUICK):
        cause = obstacle or "the parent query is already about as quick"
        return False, [f"leafprobe will not help here: {cause}", *lines]
    if not helps:
        cause = (
            "the ids do not lead to their leaves"
            if layout.one_row
            else "any leaf may hold further rows of an id"
        )
        return False, [
            f"leafprobe does not help here yet: {cause}, so only seal = true can",
            *lines,
        ]
    if not sealed and (reader.hit_locks or 0) > _FEW_LOCKS:
        lines.append("hits still visit many leaves; set seal = true and run leafprobe seal")
    elif not sealed and miss and reader.miss and miss / reader.miss < _WORTH:
        lines.append("if many of your reads find nothing, set seal = true and run leafprobe seal")
    return True, ["leafprobe helps here", *lines]


def of_repeats(layout: TableLayout) -> list[str]:
    cause = f"the values of {spell(layout.id.name)} repeat, and this reader returns one row"
    return [
        f"leafprobe does not help here yet: {cause}",
        "for every row of an id, set unique = false and seal = true, and run leafprobe seal",
    ]


def of_reader_alone(room: Room, sealed: bool) -> list[str]:
    lines = [
        f"only the reader's hits were timed: {room}",
        "to time the parent and misses too, raise max_locks_per_transaction",
    ]
    if not sealed:
        lines.append("a miss visits every leaf; set seal = true and run leafprobe seal")
    return lines


def needless(layout: TableLayout) -> str | None:
    """Why the parent query should be quick enough as it is."""
    if layout.partitioned_by_id:
        return "the table is partitioned by the id, so PostgreSQL already reads one leaf"
    if (leaves := len(layout.root.leaves())) <= FEW_LEAVES:
        return f"with {leaves} {'leaf' if leaves == 1 else 'leaves'}, there is little to skip"
    return None


def _compared(parent: float, reader: float) -> str:
    ratio = max(parent, reader) / min(parent, reader)
    if ratio < 1.1:
        return "as quick as"
    times = f"{ratio:.1f}" if ratio < 10 else f"{ratio:,.0f}"
    return f"{times} times {'faster' if reader < parent else 'slower'} than"
