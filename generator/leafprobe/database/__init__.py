"""Connections that keep a deadline, leave nothing behind, and fail with clear errors."""

from leafprobe.database.connector import Connector
from leafprobe.database.deadline import LONG_TIMEOUT, Deadline
from leafprobe.database.session import Session, connect, transact

__all__ = ["LONG_TIMEOUT", "Connector", "Deadline", "Session", "connect", "transact"]
