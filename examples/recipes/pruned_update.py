from uuid import UUID

from psycopg import Connection
from psycopg.types.json import Jsonb


def set_status(connection: Connection, task_id: UUID, status: str) -> bool:
    changes = Jsonb({"status": status})
    updated = connection.execute("SELECT 1 FROM app.task_update(%s, %s)", [task_id, changes])
    return updated.rowcount > 0
