import os
from datetime import datetime

from sqlalchemy import BigInteger, DateTime, Identity, func, make_url
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

DATABASE_URL = make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg")


class Base(DeclarativeBase):
    pass


class Event(Base):
    __tablename__ = "events"
    __table_args__ = ({"postgresql_partition_by": "RANGE (at)"},)

    # A primary key must hold the partition key, but the program knows an event by its id alone.
    id: Mapped[int] = mapped_column(BigInteger, Identity(), primary_key=True)
    at: Mapped[datetime] = mapped_column(
        DateTime(timezone=True), server_default=func.now(), primary_key=True
    )
    note: Mapped[str]

    __mapper_args__ = {"primary_key": [id]}  # noqa: RUF012
