"""A statement and a rival that moves its row, on the table of tests/writable.py."""

import itertools
import threading
from contextlib import suppress

import psycopg

from tests.support import day, eventually, in_thread
from tests.writable import LEVELS

HOME = f"UPDATE app.t SET at = '{day(-5, 1)}' WHERE id = 51"


def move(to):
    return f"UPDATE app.t SET at = '{to}' WHERE id = 51"


class Race:
    def __init__(self, db):
        self.db, self.caller, self.rival = db, db.client(), db.client()
        self.pid = self.caller.value("SELECT pg_backend_pid()")

    def run(self, sql, first, level=LEVELS[0], after="SELECT"):
        """The ids that `sql` returns, or its error. The rival commits once it waits or has ended."""

        def call():
            try:
                with self.caller.connection.transaction(force_rollback=True):
                    self.caller(f"SET TRANSACTION ISOLATION LEVEL {level}")
                    return sorted(row.id for row in self.caller(sql)), self.caller(after)
            except psycopg.OperationalError as error:
                return error.sqlstate

        with self.rival.connection.transaction():
            self.rival(first)
            result = in_thread(call)
            waits = "SELECT pg_blocking_pids($1) <> '{}'"
            eventually(lambda: result.done() or self.db.value(waits, self.pid), pause=0.002)
        found = result.result(30)
        self.db(HOME)
        return found


def assert_never_absent(db, checks, pause):
    """While the row flips between two leaves, each check passes or asks for a retry."""
    done = threading.Event()

    def flip(client):
        for to in itertools.cycle([day(-9), day(-5, 1)]):
            if done.wait(pause):
                return
            client(move(to))

    flipper, answered = in_thread(flip, db.client()), 0
    try:
        for check in checks:
            with suppress(psycopg.errors.SerializationFailure):
                check()
                answered += 1
    finally:
        done.set()
    flipper.result(30)
    assert answered
