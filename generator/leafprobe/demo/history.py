"""The sample: a task history in three classes of daily leaves, beside a table of live tasks."""

import psycopg

from leafprobe.config import Config, Live, Table
from leafprobe.sqltext.sqlfiles import template

CONFIG = Config(
    [
        Table(
            name="app.task_history",
            id="task_id",
            prefix="task",
            lookup=["fingerprint"],
            provenance=["status", "ended_at"],
            live=Live("app.tasks", "id"),
        )
    ]
)


def load(dsn: str, days: int, rows: int, ids: str = "uuid7") -> None:
    """`ids` is uuid7, uuid4 or bigint."""
    with psycopg.connect(dsn, autocommit=True) as connection:
        connection.execute(template("demo/history", days=days, rows=rows, ids=ids).encode())
        connection.execute("VACUUM ANALYZE")
