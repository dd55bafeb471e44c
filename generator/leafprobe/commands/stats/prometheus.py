"""The figures in Prometheus's text format.

All are gauges. The least of many counters is no counter: it falls whenever a leaf is made, and
Prometheus would take that for a reset. So rates are measured here, between two readings.
"""

from collections.abc import Iterable, Iterator

from leafprobe.commands.stats.stats import Stats
from leafprobe.readers.staleness import State

# Where reads are spread evenly, other leaves lead each time, and each would become a series.
_STANDS_OUT = 0.05

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

# The metric, its value, its help, and any labels of its own
_Sample = tuple[str, float | None, str, *tuple[tuple[str, str], ...]]


def prometheus_text(results: Iterable[Stats]) -> str:
    """What is not known has no sample. Rates need results that were taken with an interval."""
    metrics: dict[str, list[str]] = {}
    for result in results:
        for short, value, help_, *own in _samples(result):
            if value is not None:
                name = f"leafprobe_{short}"
                labels = [("table", result.table), ("prefix", result.prefix), *own]
                spelt = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in labels)
                lines = metrics.setdefault(name, [f"# HELP {name} {help_}", f"# TYPE {name} gauge"])
                lines.append(f"{name}{{{spelt}}} {round(value, 4)}")
    return "".join(f"{line}\n" for lines in metrics.values() for line in lines)


def _samples(result: Stats) -> Iterator[_Sample]:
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
