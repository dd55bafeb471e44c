"""What a user can see of the database. Nothing here knows how seals are stored."""

import itertools
import threading
import uuid
from contextlib import contextmanager

from tests.support import day, in_thread, uuid7

LIVE = uuid7(day(0), 1)
# Far outside their leaf's range. One is written before the leaf is sealed, and one after.
EARLY_STRAY, LATE_STRAY = uuid7(day(-400), 1), uuid7(day(-300), 1)
RANDOM = uuid.UUID("5f0c1d7e-93a4-4b6e-8d21-7c3e9a40b1f5")
ABSENT = uuid.UUID("c47a02e9-1b5d-4f38-a6c0-2e8d71f3b954")
IDS = [
    *(uuid7(day(n, 12, seconds)) for n in range(-5, 1) for seconds in (30, 45)),
    *(LIVE, EARLY_STRAY, LATE_STRAY, RANDOM, ABSENT, uuid7(day(-3, 12), 1), None),
]
CLOSED = {f"{branch}_m{n}" for branch in "ab" for n in range(1, 6)}
READERS = [
    f"history_{kind}"
    for kind in ("lookup", "provenance", "detail", "detail_many", "record", "list")
]

_EACH = "FROM unnest($1::uuid[]) u (wanted), app.history_{}(wanted) r ORDER BY wanted"
_QUESTIONS = [
    (f"SELECT wanted, location, id, class, at, note {_EACH.format('lookup')}", IDS),
    (f"SELECT wanted, location, leaf, born_at, at {_EACH.format('provenance')}", IDS),
    (f"SELECT wanted, r::text {_EACH.format('detail')}", IDS),
    (f"SELECT wanted, location, live::text, history::text {_EACH.format('record')}", IDS),
    ("SELECT * FROM app.history_detail_many($1::uuid[]) ORDER BY id", IDS),
    ("SELECT * FROM app.history_list(30)",),
    ("SELECT * FROM app.history_list(30, $1, $2)", day(-2), uuid7(day(-2))),
]
_serials = itertools.count(1)


def answers(client):
    return [client(*question) for question in _QUESTIONS]


def hidden(client):
    """The ids that the parent has, and a reader does not find."""
    return client.column("""
        SELECT id FROM app.history h WHERE NOT EXISTS (SELECT FROM app.history_lookup(h.id))
        UNION ALL
        (SELECT id FROM app.history
         EXCEPT SELECT id FROM app.history_detail_many(ARRAY(SELECT id FROM app.history)))
    """)


def misses_skip(client):
    return not CLOSED & client.visited("SELECT * FROM app.history_lookup($1)", ABSENT)


@contextmanager
def in_use(db):
    """An application reads and writes strays throughout, and no answer may change."""
    reader, writer, stop = db.client("reader"), db.client(), threading.Event()
    expected, written = answers(reader), []

    def turn():
        # The oldest leaves, a range and a directory, lie beyond the pages that are compared.
        for branch in "ab":
            written.append(uuid7(day(-200), next(_serials)))
            writer("INSERT INTO app.history VALUES ($1, $2, $3)", written[-1], branch, day(-5))
        assert answers(reader) == expected
        found = reader.column("SELECT id FROM app.history_detail_many($1::uuid[])", written)
        assert sorted(found) == written

    def work():
        while not stop.wait(0.05):
            turn()

    turn()
    working = in_thread(work)
    try:
        yield
    finally:
        stop.set()
        working.result(60)
    turn()
    assert answers(db.client("reader")) == expected
    assert hidden(reader) == []


def indexes(db):
    """A rebuilt index has another OID or another file."""
    return db("""
        SELECT c.relname, c.oid, c.relfilenode, i.indisvalid
        FROM pg_index i JOIN pg_class c ON c.oid = i.indexrelid
        WHERE i.indrelid IN (SELECT relid FROM pg_partition_tree('app.history')) ORDER BY 1
    """)


def grants(db):
    return db(
        """
        SELECT proname, proowner::regrole, a.grantee::regrole, a.is_grantable
        FROM pg_proc, aclexplode(proacl) a WHERE proname = ANY($1) ORDER BY 1, 3
        """,
        READERS,
    )


def unreadable(db, role):
    """The relations at which this role's pg_dump would stop."""
    return db.column(
        "SELECT relname FROM pg_class WHERE relnamespace = 'app'::regnamespace "
        "AND relkind IN ('r', 'S') AND NOT has_table_privilege($1, oid, 'SELECT')",
        role,
    )


def definitions(db):
    """Changes whenever a function or a trigger is made, written to or dropped."""
    return db("""
        SELECT oid::regprocedure::text, xmin::text, obj_description(oid, 'pg_proc') FROM pg_proc
        WHERE pronamespace IN ('app'::regnamespace, to_regnamespace('leafprobe'))
        UNION ALL SELECT tgrelid::regclass || ' ' || tgname, xmin::text, NULL FROM pg_trigger
        ORDER BY 1
    """)


def row_counts(db):
    return db("""
        SELECT relname, query_to_xml(format('SELECT count(*) FROM %s', oid::regclass), false, true, '')
        FROM pg_class WHERE relnamespace = 'app'::regnamespace AND relkind = 'r' ORDER BY 1
    """)


def objects(db):
    """All that was made after initdb."""
    return db.column("""
        SELECT DISTINCT o.type || ' ' || o.identity
        FROM (
            SELECT classid, objid FROM pg_depend
            UNION SELECT tableoid, oid FROM pg_namespace
        ) d, pg_identify_object(classid, objid, 0) o
        WHERE objid >= 16384 AND o.schema IS DISTINCT FROM 'pg_toast' AND o.identity !~ '^pg_'
        ORDER BY 1
    """)
