"""Making, merging and dropping runs. A run never changes, and its stamp says what it holds."""

import math
import secrets
from collections.abc import Sequence

from leafprobe.catalog.seals import Ends, Run, Seal, filled_runs, listed_runs, needed_runs
from leafprobe.catalog.store import RUN, TAG_LENGTH
from leafprobe.errors import BusyError
from leafprobe.probing.ids import Line
from leafprobe.seals.sealer import Sealer, leaf_changed
from leafprobe.seals.store import BRIEFLY, restamp
from leafprobe.sqltext.sqlfiles import template

AT_REST = 4
WHILE_SEALING = 12
_SLOTS = 32767
# Runs with this many strays in all are merged in about a second.
_CHEAP = 1_000_000


def pack(sealer: Sealer, leaves: list[int]) -> list[tuple[Seal, int]]:
    """Complete those that still need it, in one new run. Returns the strays of each.

    Writers that came before the triggers have ended, so a snapshot from now has all their rows.
    """
    session = sealer.session
    sealer.hold_store()
    parts, seals = sealer.read_parts(), sealer.unbroken(leaves)
    done = {seal for run in needed_runs(session, parts, seals) for seal in run.seals}
    if not (due := [seal for seal in seals if seal.number not in done]):
        return []
    # The snapshot that reads the leaves has to be younger than their locks.
    session.execute(template("seals/lock_leaves", seals=due))
    if not session.value("seals/readable", [str(s.leaf) for s in due], [s.oid for s in due]):
        raise leaf_changed()
    sealer.check_ground()
    sources = [(seal, _whole_ends(sealer, seal.ends)) for seal in due]
    strays = _build(sealer, [seal.number for seal in due], leaves=sources, merged=())
    return [(seal, strays[seal.number]) for seal in due]


def merge(sealer: Sealer, most: int) -> bool:
    """Take a step towards `most` runs. False if there is none to take."""
    if not (old := _to_merge(_needed(sealer), most)):
        return False
    strays = {seal: count for run in old for seal, count in run.strays_by_seal.items()}
    slots = {seal: slot for slot, seal in enumerate(strays, 1)}
    merged = [(run, [slots.get(seal) for seal in run.seals]) for run in old]
    if _build(sealer, list(strays), leaves=(), merged=merged) != strays:
        raise BusyError("a run was emptied while it was being merged")
    return True


def disown_empty(sealer: Sealer) -> bool:
    """Take the list from each run that has lost its rows, so that its seals are filled anew."""
    session = sealer.session
    sealer.hold_store()
    runs = filled_runs(session, sealer.read_parts())
    empty = [run for run in runs if not session.execute(template("seals/packed", name=run.name))]
    for run in empty:
        restamp(session, sealer.entry, RUN, run.name)
    return bool(empty)


def drop_unused(sealer: Sealer) -> int:
    """Call it once the readers are published without them. Returns how many strays they had."""
    session, needed = sealer.session, _needed(sealer)
    used = {name for run in needed for name in (run.name, run.gate)}
    views = [p for p in sealer.parts.ours if p.kind in ("VIEW", RUN) and not p.is_outdated]
    unused = [part for part in views if part.name not in used]
    if not unused or session.rows("seals/dumping"):
        return 0
    session.set(lock_timeout=BRIEFLY)
    for part in unused:
        session.execute(template("seals/drop", part=part))
    live = {seal for run in needed for seal in run.seals}
    gone = (run for run in listed_runs(sealer.parts) if run.name not in used)
    pairs = {pair for run in gone for pair in run.strays_by_seal.items()}
    return sum(count for seal, count in pairs if seal not in live)


def shut_out_outsiders(sealer: Sealer) -> None:
    session, parts = sealer.session, sealer.parts
    runs = {part.oid: part.name for part in parts.ours if part.kind == RUN}
    for size in session.rows("seals/sizes", list(runs), sealer.entry.table.oid, parts.column):
        if size.outsiders:
            session.execute(template("seals/revoke", name=runs[size.oid], grantees=size.outsiders))


def _needed(sealer: Sealer) -> list[Run]:
    """Another sealer may have changed the runs since the last transaction."""
    sealer.hold_store()
    return needed_runs(sealer.session, sealer.read_parts(), sealer.unbroken())


def _whole_ends(sealer: Sealer, ends: Ends | None) -> list[int]:
    """The same ends as integers, with which the server can use an integer id's index."""
    if not ends or Line.of(sealer.sampler.survey.layout.id) is not Line.NUMBER:
        return []
    return [math.ceil(Line.NUMBER.point(end)) for end in ends]


def _build(sealer: Sealer, seals: Sequence[int | None], **source: object) -> dict[int | None, int]:
    """Returns the strays of each seal."""
    session, entry, parts = sealer.session, sealer.entry, sealer.parts
    store, tag = parts.store, secrets.token_hex(TAG_LENGTH // 2)
    maker = session.row("seals/maker", parts.oid(store.fuse))
    given = {"table": entry.table.oid, "column": parts.column, "stamp": store.stamp(entry)}
    session.set(work_mem="32MB", cursor_tuple_fraction="1")
    session.execute(sealer.render("seals/pack", tag=tag, maker=maker, **given, **source))
    (made,) = session.execute(template("seals/packed", name=store.run(tag)))
    counts = dict(zip(made.slots, made.counts, strict=True))
    strays = {seal: counts.get(slot, 0) for slot, seal in enumerate(seals, 1)}
    restamp(session, entry, RUN, store.run(tag), **Run.stamp(tag, maker.turn, made.buckets, strays))
    return strays


def _to_merge(runs: Sequence[Run], most: int) -> list[Run]:
    """Those to make into one next, if any."""
    smallest = sorted(runs, key=lambda run: run.strays)
    cheap = most == AT_REST and len(runs) > 1 and smallest[0].strays + smallest[1].strays <= _CHEAP
    if len(runs) <= most and not cheap:
        # Waiting until most of a run is dead keeps the WAL below the size of what has gone.
        return [run for run in runs if 2 * run.strays < sum(run.counts)][:1]
    chosen: list[Run] = []
    for run in smallest:
        # A large run is left alone until the small ones together come near it.
        taken = sum(other.strays for other in chosen)
        if len(chosen) > 1 and run.strays > max(taken, _CHEAP - taken):
            break
        if len({seal for other in (*chosen, run) for seal in other.seals}) <= _SLOTS:
            chosen.append(run)
    return chosen if len(chosen) > 1 else []
