"""The figures in Prometheus's text format.

All are gauges. The least of many counters is no counter: it falls whenever a leaf is made, and
Prometheus would take that for a reset. So rates are measured here, between two readings.
"""

from collections.abc import Iterable, Iterator

from leafprobe.commands.stats.stats import Stats
from leafprobe.readers.staleness import State

# Where reads are spread evenly, other leaves lead each time, and each would become a series.
_STANDS_OUT = 0.05

_HELP = {
    "up": "Whether the entry could be read.",
    "readers": "1 for the state that the readers are in, and 0 for the others.",
    "leaves": "Leaves of the table.",
    "publication_age_seconds": "Time since the readers were published.",
    "sweeps_per_second": "Upper bound on the statements by id that visit every leaf.",
    "fruitless_scans_per_second": "Scans of the median leaf that find nothing.",
    "scans_per_second": "Scans by id in all leaves.",
    "calls_per_second": "Calls of the functions that take ids.",
    "busy_leaf_scans_ratio": "Share of the scans by id that go to one of the busiest leaves.",
    "closed_leaves": "Leaves that may be sealed.",
    "sealed_leaves": "Leaves whose seals hold.",
    "reopened_leaves": "Sealed leaves that a late write has reopened.",
    "overdue_leaves": "Leaves that closed an hour ago or more, and have no seal.",
    "broken_seals": "Seals that no longer hold.",
    "outdated_seals": "Seals in the format of an older leafprobe.",
    "strays": "Ids that the seals list one by one.",
    "seal_bytes": "Size of the seals' store.",
}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

_Sample = tuple[str, dict[str, str], float | None]


def prometheus_text(results: Iterable[Stats]) -> str:
    """What is not known has no sample. Rates need results that were taken with an interval."""
    lines: dict[str, list[str]] = {name: [] for name in _HELP}
    for result in results:
        for name, own, value in _samples(result):
            if value is not None:
                labels = {"table": result.table, "prefix": result.prefix, **own}
                spelt = ",".join(f'{k}="{v.translate(_ESCAPES)}"' for k, v in labels.items())
                lines[name].append(f"leafprobe_{name}{{{spelt}}} {round(value, 4)}\n")
    return "".join(
        f"# HELP leafprobe_{name} {_HELP[name]}\n# TYPE leafprobe_{name} gauge\n{''.join(own)}"
        for name, own in lines.items()
        if own
    )


def _samples(result: Stats) -> Iterator[_Sample]:
    yield "up", {}, int(result.error is None)
    for state in State if result.state else ():
        yield "readers", {"state": state.value}, int(state is result.state)
    yield "leaves", {}, result.leaves
    yield "publication_age_seconds", {}, result.age_seconds
    if (traffic := result.traffic) and traffic.seconds:
        for name, count in [
            ("sweeps", traffic.sweeps),
            ("fruitless_scans", traffic.fruitless),
            ("scans", traffic.scans),
            ("calls", traffic.calls),
        ]:
            yield f"{name}_per_second", {}, None if count is None else count / traffic.seconds
        for busy in traffic.busiest:
            if busy.share >= _STANDS_OUT:
                yield "busy_leaf_scans_ratio", {"leaf": busy.leaf}, busy.share
    if seals := result.seals:
        yield "closed_leaves", {}, seals.closed
        yield "sealed_leaves", {}, seals.sealed
        yield "reopened_leaves", {}, seals.reopened
        yield "overdue_leaves", {}, seals.overdue
        yield "broken_seals", {}, seals.broken
        yield "outdated_seals", {}, seals.outdated
        yield "strays", {}, seals.strays
        yield "seal_bytes", {}, seals.bytes
