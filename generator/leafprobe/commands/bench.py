"""`bench`: timing reads of a table's own ids, and saying what the timings mean."""

import itertools
import random
import re
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from statistics import median, median_low
from typing import Any, TypeVar

import psycopg
from psycopg.rows import tuple_row

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, locate_all
from leafprobe.catalog.layout import TableLayout
from leafprobe.codegen import kinds
from leafprobe.config import ConfigSource, load
from leafprobe.database import Deadline, Session, connect, transact
from leafprobe.database.deadline import require_positive
from leafprobe.errors import log
from leafprobe.probing.notes import why_needless
from leafprobe.readers.publish import inspect_readers
from leafprobe.readers.staleness import State
from leafprobe.sampling.ids import IdChooser, Wanted
from leafprobe.sampling.survey import LockBudget, Survey, parent_locks
from leafprobe.sqltext.names import Name, OfEntry, spell
from leafprobe.sqltext.sqlfiles import template

_K = TypeVar("_K", bound=Hashable)

_IDS = 200
_SMALL_LEAF_PAGES = 10_000
_TURN_SECONDS = 0.02
_WORTH = 1.5  # a smaller gain is not worth a generated function
_FEW_LOCKS = 32
_QUICK = 500  # microseconds
_OF_WRITERS = (
    "writes were not timed, as bench neither locks nor changes a row; each finds its rows as the "
    "reader does, and then plans and runs one statement"
)
_FIRST_PROBES = 4

# No name or value in a reader spans lines, so these ends of lines are never inside one.
_ROUTE = re.compile(r"^ *v_probe := (.*?);\n *v_next := (.*?);$", re.DOTALL | re.MULTILINE)
_PROBE = re.compile(
    r"^ *-- (?:probe|remainder) (\d+)([^\n]*)\n.*?INTO v_hit\s+(FROM .*?)(?: OFFSET [^;]*)?;$",
    re.DOTALL | re.MULTILINE,
)


@dataclass(frozen=True)
class Timing:
    """Medians. Times are in microseconds, and None is for what could not be measured."""

    name: str
    hit: float | None
    hit_locks: int | None
    miss: float | None
    miss_locks: int | None


@dataclass(frozen=True)
class Benchmark(OfEntry):
    table: str
    leaves: int
    timings: tuple[Timing, ...]
    helps: bool | None  # None if that could not be told
    verdict: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    prefix: str = ""


def bench(
    dsn: str | None = None, config: ConfigSource = None, *, seconds: float = 5, timeout: float = 120
) -> list[Benchmark]:
    """Time `P_detail` or `P_rows` beside the parent. `seconds` and `timeout` are for each entry."""
    loaded = load(config)
    require_positive("duration", seconds)
    entries = transact(dsn, Deadline(timeout), lambda session: locate_all(session, loaded))
    results = []
    for entry in entries:
        deadline = Deadline(timeout)
        # One entry at a time, so that its ids and the count of free locks are fresh.
        trial = transact(dsn, deadline, partial(_EntryBench, entry=entry), one_snapshot=True)
        results.append(trial.run(dsn, deadline, seconds))
    return results


class _EntryBench:
    """It is set up in one transaction, and then runs on a connection for each way to read."""

    def __init__(self, session: Session, entry: LocatedEntry) -> None:
        self._installed = installed = inspect_readers(session, entry, defer=True)
        survey = Survey.of(Catalog(session), installed.entry)
        self._layout = survey.layout
        chooser = IdChooser(survey)
        hits = chooser.sampled(_IDS)
        self._ids: dict[str, Sequence[Wanted]] = {"hit": hits, "miss": chooser.neighbours(hits)}
        self._warnings = list(survey.indexes.warnings)
        if installed.state is State.STALE:
            self._warnings.append("the readers are stale, which costs time; run leafprobe publish")
        self._direct = session.direct()
        if not self._direct:
            self._warnings.append(
                "behind a pooler nothing is prepared, which slows the parent most"
            )
        locks = parent_locks(self._layout.root, survey.indexes.count)
        self._room = LockBudget.of(session, locks)
        self._obstacle = self._make_safe(survey) if hits else "this role sees no rows with an id"

    def _make_safe(self, survey: Survey) -> str | None:
        """A benchmark must not cause an outage. Leaves ids out, or says why none can be read."""
        room, hits = self._room, self._ids["hit"]
        if survey.pages_of(survey.indexes.lacking) > _SMALL_LEAF_PAGES:
            return "each read would scan large leaves whole; run leafprobe index first"
        if room.fits:
            return None
        if not self._layout.one_row:
            return f"{room}; a reader of many rows takes as many whenever seals do not spare it"
        # A stale reader's remainder can cover any number of leaves.
        if self._installed.state is not State.CURRENT:
            return f"{room}; run leafprobe publish, and the reader can be timed alone"
        oids = [function.oid for function in self._installed.functions if function.ours]
        if not (near := _near_hits(survey, room, oids, hits)):
            return f"{room}; the reader might take as many for each of the sampled ids"
        if far := len(hits) - len(near):
            self._warnings.append(
                f"{far} of {len(hits)} sampled ids were left out, as the reader's first probes "
                "do not find them; those hits are slower"
            )
        self._ids = {"hit": near}
        return None

    def run(self, dsn: str | None, deadline: Deadline, seconds: float) -> Benchmark:
        layout, fits = self._layout, self._room.fits
        if self._obstacle:
            return self._result((), None, [f"not timed: {self._obstacle}"])
        log.info("%s: timing for about %g s", self._installed.entry.config.label, seconds)
        try:
            with ExitStack() as stack:
                contenders = {}
                for name, reader, prepare, plan_cache_mode in self._ways():
                    session = stack.enter_context(connect(dsn, deadline))
                    stack.enter_context(session.guarded())
                    if self._direct:
                        session.connection.prepare_threshold = 5
                        session.rows("bench/settle", plan_cache_mode)
                    sql = template("bench/read", layout=layout, f=reader)
                    contenders[name] = _Contender(session, sql, prepare, may_miss=fits)
                some_hits = self._ids["hit"][:3] if fits and layout.one_row else ()
                repeats = any(len(contenders["parent"].read(id_)) > 1 for id_ in some_hits)
                timings = _time(contenders, self._ids, seconds)
        except _RowGoneError:
            return self._result((), None, [f"not timed: a sampled row has gone, and {self._room}"])
        return self._result(timings, *self._verdict(timings, repeats))

    def _ways(self) -> Iterator[tuple[str, Name | None, bool, str]]:
        """Each with its name, the reader if it has one, whether to prepare, and plan_cache_mode."""
        if self._room.fits:
            yield "parent", None, False, "auto"
        if self._room.fits and self._direct:
            yield "parent, prepared", None, True, "auto"
            yield "parent, generic plan", None, True, "force_generic_plan"
        if self._installed.usable:
            kind = kinds.DETAIL if self._layout.one_row else kinds.ROWS
            reader = kind.name_for(self._installed.entry)
            yield str(reader), reader, self._direct, "auto"

    def _verdict(self, timings: Sequence[Timing], repeats: bool) -> tuple[bool | None, list[str]]:
        sealed = bool(self._installed.stamp and self._installed.stamp.seals)
        if not self._room.fits:
            lines = [
                f"only the reader's hits were timed: {self._room}",
                "to time the parent and misses too, raise max_locks_per_transaction",
            ]
            if not sealed:
                lines.append("a miss visits every leaf; set seal = true and run leafprobe seal")
            return None, lines
        if repeats:
            return False, [
                f"leafprobe does not help here yet: the values of {spell(self._layout.id.name)} "
                "repeat, and this reader returns one row",
                "for every row of an id, set unique = false and seal = true, "
                "and run leafprobe seal",
            ]
        parents, ours = (timings[:-1], timings[-1]) if self._installed.usable else (timings, None)
        return judge(self._layout, parents, ours, sealed)

    def _result(self, timings: Sequence[Timing], helps: bool | None, lines: list[str]) -> Benchmark:
        table, leaves = str(self._layout.name), len(self._layout.root.leaves())
        if timings and self._installed.entry.config.write:
            lines.append(_OF_WRITERS)
        found = tuple(timings), helps, tuple(lines), tuple(self._warnings)
        return Benchmark(table, leaves, *found, self._layout.prefix)


def _near_hits(
    survey: Survey, room: LockBudget, functions: Sequence[int], hits: Sequence[Wanted]
) -> list[Wanted]:
    """Those that the search in these functions finds in its first probes, and so with no sweep.

    Calling it to find out would be too late, and a new draft may route otherwise than it does.
    So its own route and probes are run, one at a time.
    """
    session = survey.session
    sources = [session.value("bench/source", oid) for oid in functions]
    if not (routing := next(filter(None, map(_ROUTE.search, sources)), None)):
        return []
    route = template("bench/rehearse", layout=survey.layout, route=routing[1], probes=routing[2])
    probes = {
        int(n): (names.count('"."'), sql) for n, names, sql in _PROBE.findall("\n".join(sources))
    }
    # Half, as a probe may also touch neighbours, and some leaves have more indexes than others.
    most_leaves = len(survey.pages) * room.free / room.needed / 2

    def is_near(wanted: Wanted) -> bool:
        visited = 0
        with session.scratch(enable_partition_pruning="on"):
            for row in session.execute(route, *wanted)[:_FIRST_PROBES]:
                if row.probe not in probes:
                    return False
                leaves, sql = probes[row.probe]
                if (visited := visited + leaves) > most_leaves:
                    return False
                probe = template("bench/rehearse", layout=survey.layout, probe=f"SELECT {sql}")
                if session.execute(probe, *wanted)[0].found:
                    return True
        return False

    return list(filter(is_near, hits))


def judge(
    layout: TableLayout, parents: Sequence[Timing], reader: Timing | None, sealed: bool
) -> tuple[bool | None, list[str]]:
    """Whether leafprobe helps, or None if that is not known yet, and what to tell the user."""
    hit = min((parent.hit for parent in parents if parent.hit), default=None)
    miss = min((parent.miss for parent in parents if parent.miss), default=None)
    obstacle = why_needless(layout)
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
        verdict = f"leafprobe does not help here yet: {cause}, so only seal = true can"
        return False, [verdict, *lines]
    if not sealed and (reader.hit_locks or 0) > _FEW_LOCKS:
        lines.append("hits still visit many leaves; set seal = true and run leafprobe seal")
    elif not sealed and miss and reader.miss and miss / reader.miss < _WORTH:
        lines.append("if many of your reads find nothing, set seal = true and run leafprobe seal")
    return True, ["leafprobe helps here", *lines]


def _compared(parent: float, reader: float) -> str:
    ratio = max(parent, reader) / min(parent, reader)
    if ratio < 1.1:
        return "as quick as"
    times = f"{ratio:.1f}" if ratio < 10 else f"{ratio:,.0f}"
    return f"{times} times {'faster' if reader < parent else 'slower'} than"


class _RowGoneError(Exception):
    """An id has become a miss, for which the lock table has no room."""


class _Contender:
    def __init__(self, session: Session, sql: str, prepare: bool, *, may_miss: bool) -> None:
        self.session, self.may_miss = session, may_miss
        cursor = psycopg.RawCursor(session.connection, row_factory=tuple_row)
        self._execute = partial(cursor.execute, sql.encode(), prepare=prepare)

    def read(self, values: Wanted) -> Sequence[object]:
        rows = self._execute(values).fetchall()
        if not (rows or self.may_miss):
            raise _RowGoneError
        return rows

    def locks(self, values: Wanted) -> int:
        with self.session.block():
            self.read(values)
            return int(self.session.value("bench/locks"))


def _time(
    contenders: Mapping[str, _Contender], ids: Mapping[str, Sequence[Wanted]], seconds: float
) -> list[Timing]:
    *_, last = contenders.values()
    # For some types no absent id can be made up.
    kinds = [kind for kind in ids if kind == "hit" or not last.read(ids[kind][0])]
    entries = {
        (name, kind): (c.read, ids[kind]) for name, c in contenders.items() for kind in kinds
    }
    for call, arguments in entries.values():
        warm(call, arguments, seconds / 10)
    samples = race(entries, _rounds(seconds))

    def figures(name: str, kind: str) -> tuple[float, int] | tuple[None, None]:
        if kind not in kinds:
            return None, None
        locks = median_low(map(contenders[name].locks, ids[kind][:3]))
        return round(median(samples[name, kind]) * 1e6, 1), locks

    return [Timing(name, *figures(name, "hit"), *figures(name, "miss")) for name in contenders]


def _rounds(seconds: float) -> Iterator[None]:
    end = time.monotonic() + seconds
    yield
    while time.monotonic() < end:
        yield


def race(
    entries: Mapping[_K, tuple[Callable[[Any], object], Sequence[Any]]], rounds: Iterable[object]
) -> dict[_K, list[float]]:
    """Seconds for each call. An entry is a call, and the arguments to go round.

    In a round each entry, in a shuffled order, has 20 ms or one call.
    """
    turns = [(key, call, itertools.cycle(given)) for key, (call, given) in entries.items()]
    samples: dict[_K, list[float]] = {key: [] for key in entries}
    shuffler = random.Random(0)
    for _ in rounds:
        shuffler.shuffle(turns)
        for key, call, arguments in turns:
            end = time.perf_counter() + _TURN_SECONDS
            while (start := time.perf_counter()) < end:
                call(next(arguments))
                samples[key].append(time.perf_counter() - start)
    return samples


def warm(call: Callable[[Any], object], arguments: Sequence[Any], seconds: float) -> None:
    """Use them all or, for a slow call, enough that the server has settled on a plan."""
    end = time.perf_counter() + seconds
    for count, argument in enumerate(arguments):
        call(argument)
        if count >= 6 and time.perf_counter() > end:
            return
