"""Throughput and latency under pgbench, once its connections have warmed up."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from statistics import quantiles

import psycopg

from benchmarks.peers import twin
from benchmarks.racing import CORES

SECONDS = 3
PATIENCE = 180

# pgbench cannot hold a list of ids, so every transaction first fetches its parameters by number.
# The warm-up goes round the first rows, which have an id from each leaf.
SCRIPT = r"""
\set calls :calls + 1
\set n CASE WHEN :calls <= {warm_up} THEN :calls % {leaves} ELSE random({leaves}, {last}) END
SELECT p1, p2, p3 FROM public.draws WHERE n = :n \gset
{sql};
"""


@contextmanager
def draws(contender, ids):
    """The contender's parameters for each id, in rows of the same width for everyone."""
    with psycopg.connect(contender.dsn, autocommit=True) as connection:
        connection.execute(
            "CREATE TABLE public.draws (n int PRIMARY KEY, p1 uuid, p2 timestamptz, p3 timestamptz)"
        )
        with connection.cursor().copy("COPY public.draws FROM STDIN") as copy:
            for n, id_ in enumerate(ids):
                copy.write_row([n, *contender.parameters(id_), "2000-01-01", "2000-01-01"][:4])
        connection.execute("VACUUM ANALYZE public.draws")
    try:
        yield
    finally:
        twin.execute(contender.dsn, "DROP TABLE public.draws")


def run(table, contender, clients, warm_up, directory):
    """Transactions a second and p99 in microseconds, after `warm_up` calls by each client."""
    leaves = len(table.one_per_leaf)
    script = directory / "script.sql"
    sql = contender.sql.replace("$", ":p")
    script.write_text(
        SCRIPT.format(warm_up=warm_up, leaves=leaves, last=leaves + len(table.hits) - 1, sql=sql)
    )
    command = [table.server.programs / "pgbench", "--no-vacuum", "--protocol=prepared"]
    command += [f"--client={clients}", f"--jobs={min(clients, len(CORES))}", "--define=calls=0"]
    command += [f"--time={PATIENCE}", "--random-seed=1", f"--file={script}"]
    command += ["--log", f"--log-prefix={directory / 'log'}", contender.dsn]
    env = table.server.launch()["env"] | {"PGOPTIONS": contender.settings}
    os.sched_setaffinity(0, CORES)
    with (
        (directory / "output").open("w+") as output,
        subprocess.Popen(command, env=env, stdout=output, stderr=output) as process,
    ):
        try:
            while process.poll() is None and not _is_warm(directory, clients, warm_up):
                time.sleep(0.2)
            start = time.time()
            time.sleep(SECONDS)
            assert process.poll() is None, (directory / "output").read_text()
            # The signal by which it ends a timed run. Any other would lose the end of the log.
            process.send_signal(signal.SIGALRM)
            assert process.wait(60) == 0, (directory / "output").read_text()
        finally:
            process.kill()
    latencies = [
        int(latency)
        for _, _, latency, _, seconds, microseconds in _lines(directory)
        if start <= int(seconds) + int(microseconds) / 1e6 < start + SECONDS
    ]
    return len(latencies) / SECONDS, quantiles(latencies, n=100)[-1]


def _is_warm(directory, clients, warm_up):
    """A line starts with its client's number and that client's count of transactions."""
    log = b"".join(path.read_bytes() for path in directory.glob("log.*"))
    return all(f"\n{client} {warm_up + 1} ".encode() in log for client in range(clients))


def _lines(directory):
    for path in directory.glob("log.*"):
        yield from map(str.split, path.read_text().splitlines())
