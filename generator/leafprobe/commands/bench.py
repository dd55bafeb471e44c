"""`bench`: timing reads of a table's own ids, and saying what the timings mean."""

import itertools
import logging
import random
import time
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import median, median_low
from typing import Any, TypeVar

import psycopg
from psycopg.rows import tuple_row

from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, locate_all
from leafprobe.catalog.layout import TableLayout
from leafprobe.codegen import kinds
from leafprobe.config import ConfigSource, load
from leafprobe.database import Deadline, Row, Session, connect, transact
from leafprobe.database.deadline import positive
from leafprobe.explain.locks import LockBudget, near_hits
from leafprobe.probing.notes import needless
from leafprobe.readers.publish import inspect_readers
from leafprobe.readers.staleness import InstalledReaders, State
from leafprobe.sampling.ids import IdChooser, Wanted
from leafprobe.sampling.survey import Survey
from leafprobe.sqltext.names import Name, label, spell
from leafprobe.sqltext.sqlfiles import template

# A smaller gain is not worth a generated function.
_WORTH = 1.5
_FEW_LOCKS = 32
_QUICK = 500  # microseconds

OF_WRITERS = (
    "writes were not timed, as bench neither locks nor changes a row; each finds its rows as the "
    "reader does, and then plans and runs one statement"
)
log = logging.getLogger("leafprobe")

_IDS = 200
_SMALL_LEAF_PAGES = 10_000
_Key = TypeVar("_Key", bound=Hashable)
_TURN_SECONDS = 0.02

Contender = tuple[Callable[[Any], object], Sequence[Any]]  # a call, and the arguments to go round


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


def of_reader_alone(room: LockBudget, sealed: bool) -> list[str]:
    lines = [
        f"only the reader's hits were timed: {room}",
        "to time the parent and misses too, raise max_locks_per_transaction",
    ]
    if not sealed:
        lines.append("a miss visits every leaf; set seal = true and run leafprobe seal")
    return lines


def _compared(parent: float, reader: float) -> str:
    ratio = max(parent, reader) / min(parent, reader)
    if ratio < 1.1:
        return "as quick as"
    times = f"{ratio:.1f}" if ratio < 10 else f"{ratio:,.0f}"
    return f"{times} times {'faster' if reader < parent else 'slower'} than"


@dataclass(frozen=True)
class Benchmark:
    table: str
    leaves: int
    timings: tuple[Timing, ...]
    helps: bool | None  # None if that could not be told
    verdict: tuple[str, ...]
    warnings: tuple[str, ...] = ()
    prefix: str = ""

    @property
    def label(self) -> str:
        return label(self.table, self.prefix)


@dataclass(frozen=True)
class _Setup:
    layout: TableLayout
    reader: Name | None
    sealed: bool
    writes: bool
    ids: Mapping[str, Sequence[Wanted]]  # for "hit" and "miss"
    direct: bool
    room: LockBudget
    obstacle: str | None  # to timing anything
    warnings: tuple[str, ...]

    def result(
        self, timings: Sequence[Timing], helps: bool | None, lines: Sequence[str]
    ) -> Benchmark:
        table, leaves = str(self.layout.name), len(self.layout.root.leaves())
        said = (*lines, *([OF_WRITERS] if self.writes and timings else []))
        return Benchmark(
            table, leaves, tuple(timings), helps, said, self.warnings, self.layout.prefix
        )


class _RowGoneError(Exception):
    """An id has become a miss, for which the lock table has no room."""


@dataclass(frozen=True)
class _Contender:
    session: Session
    sql: bytes
    prepare: bool
    may_miss: bool

    @cached_property
    def cursor(self) -> psycopg.RawCursor[Row]:
        return psycopg.RawCursor(self.session.connection, row_factory=tuple_row)

    def read(self, values: Wanted) -> list[Row]:
        rows = self.cursor.execute(self.sql, values, prepare=self.prepare).fetchall()
        if not (rows or self.may_miss):
            raise _RowGoneError
        return rows

    def locks(self, values: Wanted) -> int:
        with self.session.connection.transaction():
            self.read(values)
            return int(self.session.row("bench/locks").locks)


def bench(
    dsn: str | None = None, config: ConfigSource = None, *, seconds: float = 5, timeout: float = 120
) -> list[Benchmark]:
    """Time `P_detail` or `P_rows` beside the parent. `seconds` and `timeout` are for each entry."""
    loaded = load(config)
    positive("duration", seconds)
    entries = transact(dsn, Deadline(timeout), lambda session: locate_all(session, loaded))
    results = []
    setups: dict[int, _Setup] = {}
    for entry in entries:
        deadline = Deadline(timeout)
        # One table at a time, so that its ids and the count of free locks are fresh.
        if entry.lock_key not in setups:
            alike = [other for other in entries if other.table == entry.table]
            setups |= transact(dsn, deadline, partial(_setups, entries=alike), one_snapshot=True)
        setup = setups[entry.lock_key]
        try:
            results.append(_run(dsn, deadline, setup, seconds))
        except _RowGoneError:
            results.append(_not_timed(setup, f"a sampled row has gone, and {setup.room}"))
    return results


def _setups(session: Session, entries: Sequence[LocatedEntry]) -> dict[int, _Setup]:
    readers = {entry.lock_key: inspect_readers(session, entry, defer=True) for entry in entries}
    catalog = Catalog(session)
    return {key: _setup(catalog, installed) for key, installed in readers.items()}


def _setup(catalog: Catalog, installed: InstalledReaders) -> _Setup:
    session, entry = catalog.session, installed.entry
    survey = Survey.of(catalog, catalog_layout.describe(catalog, entry))
    chooser = IdChooser(survey)
    hits = chooser.sampled(_IDS)
    warnings = list(survey.indexes.warnings)
    if installed.state is State.STALE:
        warnings.append("the readers are stale, which costs time; run leafprobe publish")
    if not (direct := session.direct()):
        warnings.append("behind a pooler nothing is prepared, which slows the parent most")
    kind = kinds.DETAIL if entry.config.one_row else kinds.ROWS
    reader = Name(entry.table.name.schema, kind.function_name(entry.prefix))
    room = LockBudget.of(survey)
    ids = {"hit": hits, "miss": chooser.neighbours(hits)}
    obstacle = _obstacle(survey, installed, room) if hits else "this role sees no rows with an id"
    if not (obstacle or room.fits):
        oids = [f.oid for f in installed.functions if f.ours]
        ids = {"hit": near_hits(survey, room, oids, hits)}
        if not ids["hit"]:
            obstacle = f"{room}; the reader might take as many for each of the sampled ids"
        elif far := len(hits) - len(ids["hit"]):
            warnings.append(
                f"{far} of {len(hits)} sampled ids were left out, as the reader's first probes "
                "do not find them; those hits are slower"
            )
    return _Setup(
        layout=survey.layout,
        reader=reader if installed.usable else None,
        sealed=bool(installed.stamp and installed.stamp.seals),
        writes=entry.config.write,
        ids=ids,
        direct=direct,
        room=room,
        obstacle=obstacle,
        warnings=tuple(warnings),
    )


def _obstacle(survey: Survey, installed: InstalledReaders, room: LockBudget) -> str | None:
    """A benchmark must not be the cause of an outage."""
    if survey.pages_of(survey.indexes.lacking) > _SMALL_LEAF_PAGES:
        return "each read would scan large leaves whole; run leafprobe index first"
    if not room.fits and not survey.layout.one_row:
        return f"{room}; a reader of many rows takes as many whenever seals do not spare it"
    # A stale reader's remainder can cover any number of leaves.
    if not room.fits and installed.state is not State.CURRENT:
        return f"{room}; run leafprobe publish, and the reader can be timed alone"
    return None


def _not_timed(setup: _Setup, cause: str) -> Benchmark:
    return setup.result((), None, [f"not timed: {cause}"])


def _run(dsn: str | None, deadline: Deadline, setup: _Setup, seconds: float) -> Benchmark:
    if setup.obstacle:
        return _not_timed(setup, setup.obstacle)
    layout, fits = setup.layout, setup.room.fits
    log.info("%s: timing for about %g s", label(str(layout.name), layout.prefix), seconds)
    # For each: the reader, whether to prepare, and the plan_cache_mode.
    ways: dict[str, tuple[Name | None, bool, str]] = {}
    if fits:
        ways["parent"] = (None, False, "auto")
    if fits and setup.direct:
        ways["parent, prepared"] = (None, True, "auto")
        ways["parent, generic plan"] = (None, True, "force_generic_plan")
    if setup.reader:
        ways[str(setup.reader)] = (setup.reader, setup.direct, "auto")
    contenders = {}
    with ExitStack() as stack:
        for name, (reader, prepare, plan_cache_mode) in ways.items():
            session = stack.enter_context(connect(dsn, deadline))
            stack.enter_context(session.guarded())
            if setup.direct:
                session.connection.prepare_threshold = 5
                session.rows("bench/settle", plan_cache_mode)
            sql = template("bench/read", layout=layout, f=reader)
            contenders[name] = _Contender(session, sql.encode(), prepare, may_miss=fits)
        some_hits = setup.ids["hit"][:3] if fits and layout.one_row else ()
        repeats = any(len(contenders["parent"].read(id_)) > 1 for id_ in some_hits)
        timings = _time(contenders, setup.ids, seconds)
    if not fits:
        return setup.result(timings, None, of_reader_alone(setup.room, setup.sealed))
    parents, ours = (timings[:-1], timings[-1]) if setup.reader else (timings, None)
    helps, lines = judge(layout, parents, ours, setup.sealed)
    if repeats:
        helps, lines = False, of_repeats(layout)
    return setup.result(timings, helps, lines)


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


def race(entries: Mapping[_Key, Contender], rounds: Iterable[object]) -> dict[_Key, list[float]]:
    """Seconds for each call. In a round each entry, in a shuffled order, has 20 ms or one call."""
    turns = [(key, call, itertools.cycle(given)) for key, (call, given) in entries.items()]
    samples: dict[_Key, list[float]] = {key: [] for key in entries}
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
