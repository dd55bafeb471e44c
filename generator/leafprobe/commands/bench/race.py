"""Timing calls side by side, so that the machine's moods fall on all of them alike."""

import itertools
import random
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, TypeVar

_Key = TypeVar("_Key", bound=Hashable)
_TURN_SECONDS = 0.02

Entry = tuple[Callable[[Any], object], Sequence[Any]]  # a call, and the arguments to go round


def race(entries: Mapping[_Key, Entry], rounds: Iterable[object]) -> dict[_Key, list[float]]:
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
