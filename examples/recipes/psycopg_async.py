from uuid import UUID

from psycopg import AsyncConnection


async def statuses(connection: AsyncConnection, task_ids: list[UUID]) -> dict[UUID, str]:
    cursor = await connection.execute(
        "SELECT task_id, status FROM app.task_detail_many(%s)", [task_ids]
    )
    return dict(await cursor.fetchall())
