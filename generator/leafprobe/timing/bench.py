"""Choosing ids, and timing reads of them."""

import logging
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import median, median_low

import psycopg
from psycopg.rows import tuple_row

from leafprobe import kinds
from leafprobe.catalog import target as catalog_target
from leafprobe.catalog.site import Site, locate_all
from leafprobe.catalog.target import Target
from leafprobe.choosing import Chooser, Wanted
from leafprobe.config import ConfigSource, load
from leafprobe.database import Deadline, Row, Session, connect, transact
from leafprobe.database.deadline import positive
from leafprobe.names import Name, spell
from leafprobe.publishing import following
from leafprobe.sqlfiles import template
from leafprobe.staleness import Standing, State
from leafprobe.survey import Survey
from leafprobe.timing import race, verdict
from leafprobe.timing.room import Room, near_hits
from leafprobe.timing.verdict import Timing

log = logging.getLogger("leafprobe")

_IDS = 200
_SMALL_LEAF_PAGES = 10_000


@dataclass(frozen=True)
class Benchmark:
    table: str
    leaves: int
    timings: tuple[Timing, ...]
    helps: bool | None  # None if that could not be told
    verdict: tuple[str, ...]
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Course:
    target: Target
    reader: Name | None
    sealed: bool
    ids: Mapping[str, Sequence[Wanted]]  # for "hit" and "miss"
    direct: bool
    room: Room
    obstacle: str | None  # to timing anything
    warnings: tuple[str, ...]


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
    """Time `P_detail` beside the parent query. `seconds` and `timeout` are for each table."""
    loaded = load(config)
    positive("duration", seconds)
    results = []
    for site in transact(dsn, Deadline(timeout), lambda session: locate_all(session, loaded)):
        deadline = Deadline(timeout)
        course = transact(dsn, deadline, partial(_course, site=site), one_snapshot=True)
        try:
            results.append(_run(dsn, deadline, course, seconds))
        except _RowGoneError:
            results.append(_not_timed(course, f"a sampled row has gone, and {course.room}"))
    return results


def _course(session: Session, site: Site) -> _Course:
    standing = following.look(session, site, defer=True)
    site = standing.site
    survey = Survey.of(session, catalog_target.describe(session, site))
    chooser = Chooser(survey)
    hits = chooser.sampled(_IDS)
    warnings = list(survey.indexes.warnings)
    if standing.state is State.STALE:
        warnings.append("the readers are stale, which costs time; run leafprobe publish")
    if not (direct := session.direct()):
        warnings.append("behind a pooler nothing is prepared, which slows the parent most")
    reader = Name(site.table.name.schema, kinds.DETAIL.function_name(site.prefix))
    room = Room.of(survey)
    ids = {"hit": hits, "miss": chooser.neighbours(hits)}
    obstacle = _obstacle(survey, standing, room) if hits else "this role sees no rows with an id"
    if not (obstacle or room.fits):
        oid = next(f.oid for f in standing.functions if f.ours and f.name == reader.name)
        ids = {"hit": near_hits(survey, room, oid, hits)}
        if not ids["hit"]:
            obstacle = f"{room}; the reader might take as many for each of the sampled ids"
        elif far := len(hits) - len(ids["hit"]):
            warnings.append(
                f"{far} of {len(hits)} sampled ids were left out, as the reader's first probes "
                "do not find them; those hits are slower"
            )
    return _Course(
        target=survey.target,
        reader=reader if standing.usable else None,
        sealed=bool(standing.stamp and standing.stamp.seals),
        ids=ids,
        direct=direct,
        room=room,
        obstacle=obstacle,
        warnings=tuple(warnings),
    )


def _obstacle(survey: Survey, standing: Standing, room: Room) -> str | None:
    """A benchmark must not be the cause of an outage."""
    if survey.pages_of(survey.indexes.lacking) > _SMALL_LEAF_PAGES:
        return "each read would scan large leaves whole; run leafprobe index first"
    # A stale reader's remainder can cover any number of leaves.
    if not room.fits and standing.state is not State.CURRENT:
        return f"{room}; run leafprobe publish, and the reader can be timed alone"
    return None


def _not_timed(course: _Course, cause: str) -> Benchmark:
    table, leaves = str(course.target.name), len(course.target.root.leaves())
    return Benchmark(table, leaves, (), None, (f"not timed: {cause}",), course.warnings)


def _run(dsn: str | None, deadline: Deadline, course: _Course, seconds: float) -> Benchmark:
    if course.obstacle:
        return _not_timed(course, course.obstacle)
    target, fits = course.target, course.room.fits
    table, leaves = str(target.name), len(target.root.leaves())
    log.info("%s: timing for about %g s", table, seconds)
    # For each: the reader, whether to prepare, and the plan_cache_mode.
    ways: dict[str, tuple[Name | None, bool, str]] = {}
    if fits:
        ways["parent"] = (None, False, "auto")
    if fits and course.direct:
        ways["parent, prepared"] = (None, True, "auto")
        ways["parent, generic plan"] = (None, True, "force_generic_plan")
    if course.reader:
        ways[str(course.reader)] = (course.reader, course.direct, "auto")
    contenders = {}
    with ExitStack() as stack:
        for name, (reader, prepare, plan_cache_mode) in ways.items():
            session = stack.enter_context(connect(dsn, deadline))
            stack.enter_context(session.guarded())
            if course.direct:
                session.connection.prepare_threshold = 5
                session.rows("bench/settle", plan_cache_mode)
            sql = template("bench/read", target=target, f=reader)
            contenders[name] = _Contender(session, sql.encode(), prepare, may_miss=fits)
        some_hits = course.ids["hit"][:3] if fits else ()
        repeats = any(len(contenders["parent"].read(id_)) > 1 for id_ in some_hits)
        timings = _time(contenders, course.ids, seconds)
    if not fits:
        lines = verdict.of_reader_alone(course.room, course.sealed)
        return Benchmark(table, leaves, tuple(timings), None, tuple(lines), course.warnings)
    parents, ours = (timings[:-1], timings[-1]) if course.reader else (timings, None)
    helps, lines = verdict.judge(target, parents, ours, course.sealed)
    if repeats:
        cause = f"the values of {spell(target.id.name)} repeat, and a reader returns one row"
        helps, lines = False, [f"leafprobe will not help here: {cause}"]
    return Benchmark(table, leaves, tuple(timings), helps, tuple(lines), course.warnings)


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
        race.warm(call, arguments, seconds / 10)
    samples = race.race(entries, _rounds(seconds))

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
