"""SQLAlchemy's statements by id, sent to a few leaves: call `attach(engine)`."""

from leafprobe.contrib.sqlalchemy.engine import attach
from leafprobe.contrib.sqlalchemy.visits import assert_few_leaves

__all__ = ["assert_few_leaves", "attach"]
