from uuid import UUID

from psycopg import Connection
from psycopg.errors import SerializationFailure

BY_ID = "app.task_match(t, %(id)s)"
BY_IDS = "app.task_match_many(t, %(ids)s)"


def retrying(connection: Connection, work, attempts: int = 5):
    while True:
        try:
            with connection.transaction():
                return work()
        except SerializationFailure:  # SQLSTATE 40001
            attempts -= 1
            if attempts == 0:
                raise


def set_status(connection: Connection, task_id: UUID, status: str) -> int:
    sql = f"UPDATE app.task_history t SET status = %(status)s WHERE {BY_ID}"
    values = {"id": task_id, "status": status}
    return retrying(connection, lambda: connection.execute(sql, values).rowcount)


def set_statuses(connection: Connection, task_ids: list[UUID], status: str) -> int:
    sql = f"UPDATE app.task_history t SET status = %(status)s WHERE {BY_IDS}"
    values = {"ids": task_ids, "status": status}
    return retrying(connection, lambda: connection.execute(sql, values).rowcount)
