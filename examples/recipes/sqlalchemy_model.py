import os
from datetime import datetime
from uuid import UUID

from sqlalchemy import DateTime, create_engine, func, make_url, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, aliased, mapped_column

engine = create_engine(make_url(os.environ["DATABASE_URL"]).set(drivername="postgresql+psycopg"))


class Base(DeclarativeBase):
    pass


class Task(Base):
    __tablename__ = "task_history"
    __table_args__ = ({"schema": "app"},)

    task_id: Mapped[UUID] = mapped_column(primary_key=True)
    class_: Mapped[str] = mapped_column("class", primary_key=True)
    ended_at: Mapped[datetime] = mapped_column(DateTime(timezone=True), primary_key=True)
    status: Mapped[str]


def find(session: Session, task_id: UUID) -> Task | None:
    rows = func.app.task_detail(task_id).table_valued(*Task.__table__.columns)
    return session.scalar(select(aliased(Task, rows, adapt_on_names=True)))
