"""Who takes part. Each returns a task's id and fingerprint, or no row.

A name is a way of reading, and after a comma one of its forms. Only horsies and leafprobe also look
in the live table.
"""

from dataclasses import replace
from functools import cached_property

from benchmarks.peers import side_table, time_bound, twin
from benchmarks.racing import Contender, warm

LEAVES = 510
PLAIN = "SELECT task_id, command_fingerprint FROM app.{} WHERE task_id = $1"
OURS = "SELECT task_id, fingerprint FROM app.{}_lookup($1)"
HORSIES = "SELECT task_id, command_fingerprint FROM horsies_task_lookup_staged($1) WHERE found"
UNPARTITIONED = """
CREATE TABLE app.unpartitioned AS SELECT * FROM app.task_history ORDER BY ended_at;
CREATE INDEX ON app.unpartitioned (task_id);
CREATE INDEX ON app.unpartitioned (enqueued_at);
"""
# The server settles on a statement's plan at its sixth call.
SETTLED = 6


class Field:
    def __init__(self, table):
        self.table = table
        self.dsn = twin.copy(table)
        parents = table.parents(PLAIN.format("task_history"))
        self.main = {name: replace(parent, dsn=self.dsn) for name, parent in parents.items()} | {
            "horsies": Contender(self.dsn, HORSIES),
            "leafprobe": Contender(table.dsn, OURS.format("task")),
            "sealed leafprobe": replace(table.sealed, sql=OURS.format("sealed")),
        }
        twin.prewarm(table.dsn)
        twin.prewarm(self.dsn)

    @cached_property
    def everyone(self):
        twin.execute(self.dsn, side_table.CREATE + side_table.READERS + UNPARTITIONED)
        for name in "app.task_keys", "app.unpartitioned":
            twin.execute(self.dsn, f"VACUUM ANALYZE {name}")
            twin.prewarm(self.dsn, name)
        return (
            self.main
            | {name: Contender(self.dsn, sql) for name, sql in side_table.QUERIES.items()}
            | time_bound.contenders(self.dsn)
            | {"unpartitioned": Contender(self.dsn, PLAIN.format("unpartitioned"))}
        )

    def warm_for_hits(self, client, ids):
        """A function keeps a plan or more for each leaf, so it has to meet every leaf.

        A call at a time would take horsies minutes. All in one transaction would enlarge the
        process's lock table, which each later commit walks.
        """
        if is_function(client.contender):
            call = client.contender.sql.replace("$1", "wanted")
            sql = f"SELECT count(*) FROM unnest($1::uuid[]) AS wanted, LATERAL ({call}) AS r"
            every = sorted(self.table.one_per_leaf)
            for start in range(0, len(every), 9):
                client.connection.execute(sql, [every[start : start + 9] * SETTLED])
        warm(client, ids, seconds=0.5)

    def warm_for_misses(self, client, ids):
        """The oldest and newest between them take a function through all its statements."""
        if is_function(client.contender):
            warm(client, [min(ids), max(ids)] * SETTLED, seconds=120)
        warm(client, ids, seconds=0.3)


def is_function(contender):
    return "lookup" in contender.sql


def way(name):
    return name.partition(",")[0]


def best_forms(found):
    """For each way, the name of its form with the lowest figure."""
    ways = dict.fromkeys(map(way, found))
    return {w: min((name for name in found if way(name) == w), key=found.get) for w in ways}


def rows(client, id_):
    """horsies gives the fingerprint as bytes."""
    return [(i, f.decode() if isinstance(f, bytes) else f) for i, f in client.read(id_)]
