"""SQLAlchemy's statements by id, sent to a few leaves: call `attach(engine)`."""

from leafprobe.contrib.sqlalchemy.sending import attach
from leafprobe.contrib.sqlalchemy.testing import assert_few_leaves

__all__ = ["assert_few_leaves", "attach"]
