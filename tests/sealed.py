"""A late row for the fixture `sealed`, and ways to look for it."""

from tests.changes import CALLS
from tests.support import bounds, day, uuid7

ABSENT = uuid7(day(-30))
STRAY = uuid7(day(-40))
AT = day(-3, 1)
INSERT = f"INSERT INTO app.history VALUES ('{STRAY}', 'a', '{AT}')"
OPEN = {"a_0", "a_1", "b_0", "b_1"}
MISS = "SELECT * FROM app.history_lookup($1)"
LOADED = f"CREATE TABLE app.x (LIKE app.history); INSERT INTO app.x VALUES ('{STRAY}', 'a', '{AT}')"
SWAP = f"""
    ALTER TABLE app.a DETACH PARTITION app.a_m3;
    ALTER TABLE app.a ATTACH PARTITION app.x {bounds(-3)}"""


def assert_found(client, id_=STRAY):
    assert client("SELECT 1 FROM app.history WHERE id = $1", id_)
    assert [len(client(f"SELECT * FROM {call}", id_)) for call in CALLS] == [1] * len(CALLS)


def old_snapshot(db):
    reader = db.client()
    reader("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    return reader
