"""The names under which readers/publish.py still imports the connector and the session."""

from leafprobe.database.connector import Connector as Psycopg
from leafprobe.database.session import Session as BorrowedSession

__all__ = ["BorrowedSession", "Psycopg"]
