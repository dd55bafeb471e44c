from uuid import UUID

from psycopg import Connection


def status(connection: Connection, task_id: UUID) -> str | None:
    row = connection.execute("SELECT status FROM app.task_detail(%s)", [task_id]).fetchone()
    return row[0] if row else None
