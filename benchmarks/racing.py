"""Timing contenders side by side, so that the machine's moods fall on all of them alike."""

import itertools
import os
import random
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psycopg

from leafprobe.sqlfiles import query

TURN_SECONDS = 0.02
CORES = os.sched_getaffinity(0)  # before any client has pinned this process to one


@dataclass(frozen=True)
class Contender:
    dsn: str
    sql: str
    settings: str = ""
    prepare: bool = True
    parameters: Callable = lambda argument: [argument]


class Client:
    """A contender's own connection, with client and server on one core."""

    def __init__(self, contender):
        self.contender = contender
        self.connection = psycopg.connect(
            contender.dsn,
            autocommit=True,
            cursor_factory=psycopg.RawCursor,
            options=contender.settings,
        )
        self.cursor = self.connection.cursor()
        self.pid = self.connection.info.backend_pid
        core = {max(os.sched_getaffinity(0))}
        os.sched_setaffinity(0, core)
        os.sched_setaffinity(self.pid, core)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def read(self, argument):
        contender = self.contender
        values = contender.parameters(argument)
        return self.cursor.execute(contender.sql, values, prepare=contender.prepare).fetchall()

    def time(self, argument):
        start = time.perf_counter()
        self.read(argument)
        return time.perf_counter() - start

    def locks(self, argument):
        with self.connection.transaction():
            self.read(argument)
            return self.connection.execute(query("bench/locks")).fetchone()[0]

    def megabytes(self):
        """The server process's private memory, which is what each further connection costs."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith("RssAnon")) / 1024


def race(entries, rounds):
    """Seconds per call by name, for `entries` of name: (client, arguments).

    In each round every client, in a shuffled order, calls for 20 ms, and at least once.
    """
    turns = [(name, client, itertools.cycle(ids)) for name, (client, ids) in entries.items()]
    samples = {name: [] for name in entries}
    shuffler = random.Random(0)
    for _ in range(rounds):
        shuffler.shuffle(turns)
        for name, client, arguments in turns:
            end = time.perf_counter() + TURN_SECONDS
            while time.perf_counter() < end:
                samples[name].append(client.time(next(arguments)))
    return samples


def warm(client, arguments, seconds=5):
    """Read them all, or for a slow contender enough that the server has settled on a plan."""
    end = time.perf_counter() + seconds
    for count, argument in enumerate(arguments):
        client.read(argument)
        if count >= 6 and time.perf_counter() > end:
            return
