"""A plain statement and leafprobe's form of it, timed side by side."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import psycopg
from psycopg.rows import dict_row

from leafprobe.commands.bench import race
from leafprobe.errors import LeafprobeError

Client = psycopg.Connection[dict[str, Any]]

_ROUNDS = 15
_GENERIC = "-c plan_cache_mode=force_generic_plan"


@dataclass(frozen=True)
class Timed:
    sql: str
    microseconds: float


@dataclass(frozen=True)
class Comparison:
    what: str
    plain: Timed
    leafprobe: Timed
    rows: list[dict[str, str]]  # what both return for the first id


def connect(dsn: str, options: str = "") -> Client:
    return psycopg.connect(
        dsn,
        autocommit=True,
        cursor_factory=psycopg.RawCursor,
        row_factory=dict_row,
        prepare_threshold=0,
        options=options,
    )


def rows_of(client: Client, sql: str, id_: object) -> list[dict[str, str]]:
    rows = client.execute(sql.encode(), [id_])
    return [{name: str(value) for name, value in row.items()} for row in rows]


def compare(dsn: str, what: str, plain: str, ours: str, ids: Sequence[object]) -> Comparison:
    """The plain statement is prepared, and gets the quicker of the server's and a generic plan."""
    ways = {"plain": (plain, ""), "generic": (plain, _GENERIC), "ours": (ours, "")}
    with ExitStack() as stack:
        calls = {
            way: partial(rows_of, stack.enter_context(connect(dsn, options)), sql)
            for way, (sql, options) in ways.items()
        }
        expected, rows = (sorted(calls[way](ids[0]), key=str) for way in ("plain", "ours"))
        if rows != expected:
            raise LeafprobeError(f"{ours} returned {rows}, and the plain statement {expected}")
        for call in calls.values():
            race.warm(call, ids, seconds=1)
        samples = race.race({way: (call, ids) for way, call in calls.items()}, range(_ROUNDS))
    took = {way: round(median(seconds) * 1e6, 1) for way, seconds in samples.items()}
    best = min(took["plain"], took["generic"])
    return Comparison(what, Timed(plain, best), Timed(ours, took["ours"]), rows)
