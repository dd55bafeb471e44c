"""`stats`: each entry's sweeps, busiest leaves, seals and age, also in Prometheus's format.

All are gauges. The least of many counters is no counter: it falls whenever a leaf is made, and
Prometheus would take that for a reset. So rates are measured here, between two readings.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial
from typing import TypeVar

import psycopg

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, locate, locate_all
from leafprobe.codegen import kinds, stamps
from leafprobe.codegen.signatures import Asked
from leafprobe.commands.stats import traffic
from leafprobe.commands.stats.traffic import Counters, Meter, Traffic
from leafprobe.config import Config, ConfigSource, Table, load
from leafprobe.database import Deadline, Session, connect
from leafprobe.database.deadline import require_positive
from leafprobe.database.errors import explain_error
from leafprobe.errors import BusyError, ConfigError, LeafprobeError
from leafprobe.readers.staleness import InstalledReaders, State
from leafprobe.seals.inventory import SealStatus, read_seal_status
from leafprobe.sqltext.names import OfEntry, respell, some, spell

_T = TypeVar("_T")

_LOCK_TIMEOUT = "250ms"
_LONGEST_INTERVAL = 86400
_BY_ID = [kind for kind in kinds.PUBLIC if kind.asked in (Asked.BY_ID, Asked.TO_WRITE)]
# Where reads are spread evenly, other leaves lead each time, and each would become a series.
_STANDS_OUT = 0.05

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

# The metric, its value, its help, and any labels of its own
_Gauge = tuple[str, float | None, str, *tuple[tuple[str, str], ...]]


@dataclass(frozen=True)
class Stats(OfEntry):
    table: str
    prefix: str
    error: str | None = None  # why the entry could not be read; it then has no figures
    state: State | None = None
    leaves: int | None = None
    published_at: datetime | None = None
    age_seconds: float | None = None
    traffic: Traffic | None = None
    seals: SealStatus | None = None
    notes: tuple[str, ...] = ()  # what the figures leave out, and why


@dataclass(frozen=True)
class _Metered:
    entry: LocatedEntry
    meter: Meter
    reading: Counters


def stats(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    interval: float | None = None,
    timeout: float = 60,
) -> list[Stats]:
    """Each entry's figures: the totals, or those of the next `interval` seconds.

    This reads no leaf, and writes nothing. The interval comes on top of the timeout.
    """
    loaded = load(config)
    pause = 0 if interval is None else require_positive("interval", interval)
    if pause > _LONGEST_INTERVAL:
        raise ConfigError(
            f"the interval must be at most a day, not {pause:g} seconds",
            "leave it out to get the totals",
        )
    with connect(dsn, Deadline(require_positive("timeout", timeout) + pause)) as session:
        before: list[_Metered | LeafprobeError | None] = [None] * len(loaded.tables)
        if pause:
            before[:] = session.transact(lambda: _meter_all(Catalog(session), loaded))
            time.sleep(pause)
        return session.transact(lambda: _report_all(Catalog(session), loaded, before))


def _attempt(session: Session, work: Callable[[], _T]) -> _T | LeafprobeError:
    """So that one entry cannot cost the others' figures. The rollback gives the locks back."""
    try:
        with session.block(rollback=True):
            session.set(lock_timeout=_LOCK_TIMEOUT)
            return work()
    except (ConfigError, BusyError) as error:
        return error
    except psycopg.Error as error:
        if session.connection.closed:
            raise
        return explain_error(error)


def _meter_all(catalog: Catalog, config: Config) -> list[_Metered | LeafprobeError]:
    session = catalog.session
    found = [_attempt(session, partial(_meter, catalog, table)) for table in config.tables]
    # This refuses two entries with one prefix, whose metrics could not be told apart.
    locate_all(session, Config([one.entry.config for one in found if isinstance(one, _Metered)]))
    return found


def _meter(catalog: Catalog, table: Table) -> _Metered:
    session = catalog.session
    entry = locate(session, table)
    meter = Meter.of(catalog, entry)
    by_id = {kind.function_name(entry.prefix) for kind in _BY_ID}
    functions = [f.oid for f in stamps.read(session, entry) if f.ours and f.name in by_id]
    return _Metered(entry, meter, meter.read(session, functions))


def _report_all(
    catalog: Catalog, config: Config, before: list[_Metered | LeafprobeError | None]
) -> list[Stats]:
    session, found = catalog.session, _meter_all(catalog, config)
    entries = [one.entry for one in found if isinstance(one, _Metered)]
    results = []
    for table, now, then in zip(config.tables, found, before, strict=True):
        result: Stats | LeafprobeError
        if isinstance(now, LeafprobeError):
            result = now
        elif isinstance(then, LeafprobeError):
            result = then
        else:
            result = _attempt(session, partial(_report, catalog, now, then, entries))
        if isinstance(result, LeafprobeError):
            result = Stats(respell(table.name), table.bare_prefix, error=result.message)
        results.append(result)
    return results


def _report(
    catalog: Catalog, now: _Metered, then: _Metered | None, entries: list[LocatedEntry]
) -> Stats:
    entry = now.entry

    def with_seals() -> tuple[InstalledReaders, SealStatus | None]:
        installed = InstalledReaders.read(catalog.session, entry)
        return installed, read_seal_status(catalog, installed)

    measured = traffic.measure(now.meter, now.reading, then.reading if then else None)
    notes = list(_traffic_notes(now, measured, entries))
    found = _attempt(catalog.session, with_seals)
    if isinstance(found, LeafprobeError):
        unsealed = replace(entry, config=replace(entry.config, seal=False))
        installed = replace(InstalledReaders.read(catalog.session, unsealed), entry=entry)
        seals, state = None, installed.state
        if state is State.STALE and all(reason.code == "seals" for reason in installed.reasons()):
            state = State.CURRENT
        note = f"the seals are left out, also of whether the readers are current: {found.message}"
        if not isinstance(found, BusyError):
            note += f"; seeing them takes USAGE on the schema {spell(entry.table.name.schema)}"
        notes.append(note)
    else:
        (installed, seals), state = found, found[0].state
    published = next((f.published_at for f in installed.functions if f.published_at), None)
    age = max(0, (now.reading.taken_at - published).total_seconds()) if published else None
    return Stats(
        table=str(entry.table.name),
        prefix=entry.prefix,
        state=state,
        leaves=installed.facts.leaves,
        published_at=published,
        age_seconds=age,
        traffic=measured,
        seals=seals,
        notes=tuple(notes),
    )


def _traffic_notes(
    now: _Metered, measured: Traffic | None, entries: list[LocatedEntry]
) -> Iterator[str]:
    entry, reading, leaves = now.entry, now.reading, now.meter.layout.root.leaves()
    if not reading.counts_scans:
        yield "the server counts no scans, as track_counts is off"
    elif measured is None:
        yield "the server's counters were reset between the two readings"
    if reading.standby:
        yield "this is a standby, which counts only its own reads"
    if foreign := [leaf.name for leaf in leaves if leaf.foreign]:
        yield f"foreign leaves are not counted: {some(foreign)}"
    if lacking := [leaf.name for leaf in leaves if leaf.oid in now.meter.lacking]:
        yield f"any scan counts in {some(lacking)}, for want of an index on {entry.config.id}"
    if sharing := [
        spell(other.prefix)
        for other in entries
        if other is not entry and (other.table, other.config.id) == (entry.table, entry.config.id)
    ]:
        yield f"the scans include those of {some(sharing)}, which reads by the same column"


def prometheus_text(results: Iterable[Stats]) -> str:
    """What is not known has no sample. Rates need results that were taken with an interval."""
    metrics: dict[str, list[str]] = {}
    for result in results:
        for short, value, help_, *own in _gauges(result):
            if value is not None:
                name = f"leafprobe_{short}"
                labels = [("table", result.table), ("prefix", result.prefix), *own]
                spelt = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in labels)
                lines = metrics.setdefault(name, [f"# HELP {name} {help_}", f"# TYPE {name} gauge"])
                lines.append(f"{name}{{{spelt}}} {round(value, 4)}")
    return "".join(f"{line}\n" for lines in metrics.values() for line in lines)


def _gauges(result: Stats) -> Iterator[_Gauge]:
    yield "up", int(result.error is None), "Whether the entry could be read."
    for state in State if result.state else ():
        help_ = "1 for the state that the readers are in, and 0 for the others."
        yield "readers", int(state is result.state), help_, ("state", state.value)
    yield "leaves", result.leaves, "Leaves of the table."
    yield "publication_age_seconds", result.age_seconds, "Time since the readers were published."
    if (traffic := result.traffic) and traffic.seconds:
        for name, count, help_ in [
            ("sweeps", traffic.sweeps, "Upper bound on statements by id that visit every leaf."),
            ("fruitless_scans", traffic.fruitless, "Scans of the median leaf that find nothing."),
            ("scans", traffic.scans, "Scans by id in all leaves."),
            ("calls", traffic.calls, "Calls of the functions that take ids."),
        ]:
            yield f"{name}_per_second", None if count is None else count / traffic.seconds, help_
        for busy in traffic.busiest:
            if busy.share >= _STANDS_OUT:
                help_ = "Share of the scans by id that go to one of the busiest leaves."
                yield "busy_leaf_scans_ratio", busy.share, help_, ("leaf", busy.leaf)
    if seals := result.seals:
        yield "closed_leaves", seals.closed, "Leaves that may be sealed."
        yield "sealed_leaves", seals.sealed, "Leaves whose seals hold."
        yield "reopened_leaves", seals.reopened, "Sealed leaves that a late write has reopened."
        yield "overdue_leaves", seals.overdue, "Leaves with no seal that closed over an hour ago."
        yield "broken_seals", seals.broken, "Seals that no longer hold."
        yield "outdated_seals", seals.outdated, "Seals in the format of an older leafprobe."
        yield "strays", seals.strays, "Ids that the seals list one by one."
        yield "seal_bytes", seals.bytes, "Size of the seals' store."
