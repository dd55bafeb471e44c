from alembic import context
from models import DATABASE_URL, Base
from sqlalchemy import NullPool, create_engine

from leafprobe.contrib.alembic import attach


def include_name(name, type_, parents):
    """The leaves have no models, and autogenerate should not offer to drop them."""
    return not (type_ == "table" and name.startswith("events_"))


with create_engine(DATABASE_URL, poolclass=NullPool).connect() as connection:
    context.configure(connection, target_metadata=Base.metadata, include_name=include_name)
    attach(context, "leafprobe.toml")
    with context.begin_transaction():
        context.run_migrations()
