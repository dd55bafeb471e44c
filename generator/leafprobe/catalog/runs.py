"""Runs: the strays of many leaves, packed into buckets.

The function that reads the runs lists them in a comment, so that the two cannot disagree.
"""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import NamedTuple

from leafprobe.sqltext.names import Name

_MARK = "-- runs "


class Run(NamedTuple):
    name: Name
    tag: str  # the end of its name
    oid: int
    buckets: int
    seals: tuple[int | None, ...]  # by slot, and None where the seal has gone
    counts: tuple[int, ...]  # of each slot's strays

    @property
    def strays(self) -> int:
        return sum(n for seal, n in zip(self.seals, self.counts, strict=True) if seal is not None)


def listing(runs: Sequence[Run]) -> str:
    return _MARK + json.dumps([run[1:] for run in runs], separators=(",", ":"))


def edition(runs: Sequence[Run]) -> int | None:
    """A number for just these runs. It is negative, unlike any seal's number or turn."""
    digest = hashlib.sha256(listing(runs).encode()).digest()
    return -1 - int.from_bytes(digest[:7]) if runs else None


def parse(body: str, name: Callable[[str], Name]) -> tuple[Run, ...]:
    """None from a body that has been tampered with, which then does not fit."""
    line = body.partition("\n")[2].partition("\n")[0]
    try:
        return tuple(
            Run(
                name(tag),
                tag,
                int(oid),
                int(buckets),
                tuple(None if seal is None else int(seal) for seal in seals),
                tuple(int(count) for count, _ in zip(counts, seals, strict=True)),
            )
            for tag, oid, buckets, seals, counts in json.loads(line.removeprefix(_MARK))
        )
    except (ValueError, TypeError, RecursionError):
        return ()
