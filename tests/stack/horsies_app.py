"""A horsies application, for its own Python. As a program, it does one chore and prints JSON."""

import asyncio
import json
import os
import sys
from datetime import datetime, timedelta

from horsies import AppConfig, Horsies, PostgresConfig, RetentionConfig, TaskError, TaskResult
from horsies.core.history.commands import CreateDailyHistoryLeaf, LeafBounds, LeafRef
from horsies.core.history.partitions.catalog import daily_leaf_name
from horsies.core.history.partitions.manager import create_daily_leaf
from horsies.core.history.reads.publisher import StagedLoaderPublisher

app = Horsies(
    AppConfig(
        broker=PostgresConfig(database_url=os.environ["QUEUE_URL"]),
        retention=RetentionConfig(history_leaf_horizon_days=int(os.environ["QUEUE_DAYS_AHEAD"])),
    )
)


@app.task("halve")
def halve(*, n: int) -> TaskResult[int, TaskError]:
    if n % 2:
        return TaskResult(err=TaskError(error_code="ODD", message="no whole half"))
    return TaskResult(ok=n // 2)


def finish():
    """Tasks that complete or fail, in a class that expires and in the one that does not."""
    senders = halve, halve.with_options(retention_class_key=None)
    handles = [sender.send(n=n).unwrap() for sender in senders for n in range(4)]
    results = [handle.get(timeout_ms=30_000) for handle in handles]
    outcomes = [r.ok_value if r.is_ok() else r.err_value.error_code for r in results]
    assert outcomes == [0, "ODD", 1, "ODD"] * 2, outcomes
    return [handle.task_id for handle in handles]


def postpone():
    return [halve.schedule(3600, n=n).unwrap().task_id for n in range(2)]


def add_leaves(*days):
    """Leaves of days gone by, which a worker would have made then."""

    async def create():
        names = []
        async with app.get_broker().partition_maintenance.begin() as connection:
            for start in map(datetime.fromisoformat, days):
                name = daily_leaf_name("horsies_task_history_standard_30d", start)
                leaf = LeafRef(name, "standard_30d", LeafBounds(start, start + timedelta(days=1)))
                command = CreateDailyHistoryLeaf(leaf=leaf)
                made = await create_daily_leaf(connection, command, StagedLoaderPublisher())
                names.append(made.leaf_name)
        return names

    return asyncio.run(create())


if __name__ == "__main__":
    chore = {"finish": finish, "postpone": postpone, "add_leaves": add_leaves}[sys.argv[1]]
    print(json.dumps(chore(*sys.argv[2:])))
