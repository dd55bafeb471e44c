"""Make the events table, with a leaf for each day and an event for each of the last 60."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade():
    events = op.create_table(
        "events",
        sa.Column("id", sa.BigInteger, sa.Identity(), primary_key=True),
        sa.Column("at", sa.DateTime(timezone=True), server_default=sa.func.now(), primary_key=True),
        sa.Column("note", sa.String, nullable=False),
        postgresql_partition_by="RANGE (at)",
    )
    today = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
    days = [today + timedelta(days=n) for n in range(-60, 30)]
    for day in days:
        op.execute(
            f"CREATE TABLE events_{day:%Y_%m_%d} PARTITION OF events "
            f"FOR VALUES FROM ('{day}') TO ('{day + timedelta(days=1)}')"
        )
    op.execute("CREATE TABLE events_later PARTITION OF events DEFAULT")
    op.bulk_insert(events, [{"at": day, "note": f"{day:%A}"} for day in days[:60]])


def downgrade():
    op.drop_table("events")
