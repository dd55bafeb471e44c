"""The contenders of a race, each on a connection of its own."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import psycopg

from leafprobe.commands import bench
from leafprobe.sqltext.sqlfiles import query

CORES = os.sched_getaffinity(0)  # before any client has pinned this process to one

# The process reports its own peak, as ru_maxrss would include that of the process that forked it.
_NEW_PROCESS = """
import sys, leafprobe
dsn, config = sys.argv[1:]
{}
print(open("/proc/self/status").read())
"""


@dataclass(frozen=True)
class Contender:
    dsn: str
    sql: str
    settings: str = ""
    prepare: bool = True
    parameters: Callable = lambda argument: [argument]
    opening: str = ""  # run once on the connection, before any call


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
        if contender.opening:
            self.connection.execute(contender.opening)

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
    """Seconds per call by name, for `entries` of name: (client, arguments)."""
    calls = {name: (client.read, arguments) for name, (client, arguments) in entries.items()}
    return bench.race(calls, range(rounds))


def in_new_process(code, dsn, config):
    """Seconds and peak megabytes, imports and lint included. `code` may use `dsn` and `config`."""
    os.sched_setaffinity(0, CORES)
    command = [sys.executable, "-c", _NEW_PROCESS.format(code), dsn, config]
    start = time.perf_counter()
    status = subprocess.check_output(command, text=True, timeout=3000)
    return time.perf_counter() - start, int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


def warm(client, arguments, seconds=5):
    bench.warm(client.read, arguments, seconds)
