from uuid import UUID

from psycopg import ClientCursor, Connection


def set_status(connection: Connection, task_id: UUID, status: str) -> bool:
    key = connection.execute(
        "SELECT class, ended_at FROM app.task_lookup(%s) WHERE location = 'HISTORY'", [task_id]
    ).fetchone()
    if key is None:
        return False
    # This cursor sends the values as literals. A generic plan would lock every leaf.
    updated = ClientCursor(connection).execute(
        "UPDATE app.task_history SET status = %s "
        "WHERE task_id = %s AND class = %s AND ended_at = %s",
        [status, task_id, *key],
    )
    return updated.rowcount > 0
