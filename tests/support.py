"""A database for one test, and the tables that many tests share."""

import hashlib
import threading
import time
import uuid
from collections import namedtuple
from concurrent.futures import Future
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from functools import cache

import psycopg

import leafprobe
from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import locate, read_facts
from leafprobe.database import Deadline, connect
from leafprobe.readers.prepare import prepare
from leafprobe.sampling.survey import ids_query
from leafprobe.sqltext import quoting
from leafprobe.sqltext.quoting import identifier
from leafprobe.sqltext.sqlfiles import query

TODAY = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
HISTORY = {
    "name": "app.history",
    "id": "id",
    "lookup": ["note"],
    "provenance": ["at"],
    "live": leafprobe.Live("app.tasks"),
}
_PADDING = range(600, 86400, 7200)
_LOCKED_LEAVES = """
    SELECT c.relname FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
    WHERE l.pid = pg_backend_pid() AND c.relispartition AND c.relkind = 'r'
"""
_SCANS = """
    SELECT c.relname, pg_stat_get_xact_numscans(c.oid) + (
        SELECT coalesce(sum(pg_stat_get_xact_numscans(indexrelid)), 0) FROM pg_index WHERE indrelid = c.oid
    ) FROM pg_class c WHERE c.relispartition AND c.relkind = 'r'
"""


def day(n, hours=0, seconds=0):
    """Midnight UTC, n days from today."""
    return TODAY + timedelta(days=n, hours=hours, seconds=seconds)


def uuid7(moment, serial=0):
    milliseconds = moment if isinstance(moment, int) else round(moment.timestamp() * 1000)
    return uuid.UUID(f"{milliseconds:012x}70008{serial:015x}")


def uuid4(seed):
    """It looks random, and is the same in every run."""
    return uuid.UUID(bytes=hashlib.sha256(str(seed).encode()).digest()[:16], version=4)


def uuid4_sql(seed):
    """The like in SQL, for an expression."""
    return f"overlay(md5(({seed})::text) PLACING '4' FROM 13)::uuid"


UNKNOWN = uuid4("no row has this id")


def config(**changes):
    return leafprobe.Config([leafprobe.Table(**HISTORY | changes)])


SEALED = config(seal=True, seal_after="0s")


def plain(name="app.t", id="id", **rest):
    return leafprobe.Config([leafprobe.Table(name, id, **rest)])


def eventually(check, seconds=90, pause=0.02):
    end = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(pause)
    return result


def in_thread(call, *arguments, **keywords):
    future = Future()

    def run():
        try:
            future.set_result(call(*arguments, **keywords))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def named_row(cursor):
    """psycopg's own refuses a column called class."""
    return _row_type(tuple(column.name for column in cursor.description or ()))._make


@cache
def _row_type(names):
    return namedtuple("Row", [name.replace("class", "class_") for name in names], rename=True)


class Client:
    def __init__(self, dsn):
        self.dsn = dsn
        self.connection = psycopg.connect(
            dsn,
            autocommit=True,
            cursor_factory=psycopg.RawCursor,
            row_factory=named_row,
            prepare_threshold=10**9,  # only when asked to; None would never prepare
        )

    def __call__(self, sql, *values, prepare=None):
        cursor = self.connection.execute(sql, values or None, prepare=prepare)
        return cursor.fetchall() if cursor.description else None

    def one(self, sql, *values):
        (row,) = self(sql, *values)
        return row

    def value(self, sql, *values):
        return self.one(sql, *values)[0]

    def column(self, sql, *values):
        return [row[0] for row in self(sql, *values)]

    def where(self, id_, *scope, prefix="app.history"):
        marks = ", ".join(f"${n + 1}" for n in range(1 + len(scope)))
        return self.one(f"SELECT * FROM {prefix}_provenance({marks})", id_, *scope)

    def locks(self, sql, *values):
        """The relation locks that a statement takes once its plans are cached."""
        self(sql, *values)
        with self.connection.transaction():
            self(sql, *values)
            return self.value(query("bench/locks"))

    def visited(self, sql, *values):
        """The leaves that a statement locks or scans once its plans are cached."""
        self(sql, *values)
        return self.visited_once(sql, *values)

    def visited_once(self, sql, *values):
        """A sweep gives its locks back, so those alone would not show it."""
        with self.connection.transaction():
            before = set(self(_SCANS))
            self(sql, *values)
            return {*self.column(_LOCKED_LEAVES), *(leaf for leaf, _ in set(self(_SCANS)) - before)}

    def pages(self, sql, *values):
        self(sql, *values)
        plan = self.value(f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) {sql}", *values)[0]["Plan"]
        return plan["Shared Hit Blocks"] + plan["Shared Read Blocks"]


class Database(Client):
    """Connected as `owner`, a role that owns the database and has no other power."""

    def __init__(self, server, name):
        super().__init__(server.dsn(name, "owner"))
        self.server, self.name = server, name
        self.clients = [self]

    def client(self, user="owner"):
        self.clients.append(Client(self.server.dsn(self.name, user)))
        return self.clients[-1]

    def close(self):
        for client in self.clients:
            client.connection.close()

    def publish(self, what=None, **options):
        return leafprobe.publish(self.dsn, what or config(), **options)[0]

    def seal(self, what=SEALED, **options):
        return leafprobe.seal(self.dsn, what, **options)[0]

    def status(self, what=None):
        return leafprobe.status(self.dsn, what or config())[0]

    def script(self, what=None):
        with connect(self.dsn, Deadline(120)) as session, session.transaction():
            entry = locate(session, (what or config()).tables[0])
            return prepare(Catalog(session), entry, read_facts(session, entry)).script

    def human_collation(self):
        """app.human sorts a before B, where the server has ICU. Some builds of 14 have not."""
        icu = self("SELECT 1 FROM pg_collation WHERE collname = 'und-x-icu'")
        self("CREATE COLLATION app.human FROM " + ('"und-x-icu"' if icu else "ucs_basic"))

    def functions(self):
        """Changes whenever a function in the schema app is written to."""
        return self(
            "SELECT proname, xmin::text, obj_description(oid, 'pg_proc') FROM pg_proc "
            "WHERE pronamespace = 'app'::regnamespace ORDER BY 1"
        )

    def wait_until_blocked(self, count=1):
        eventually(lambda: self.value("SELECT count(*) FROM pg_locks WHERE NOT granted") >= count)

    def history(self, days=range(-5, 2), classes=("a", "b")):
        """LIST (class), then daily RANGE (at). Class a gets a row an hour, b one a day."""
        self("""
            CREATE TABLE app.tasks (id uuid PRIMARY KEY, note text, tries int);
            CREATE TABLE app.history (id uuid, class text, at timestamptz, note text)
                PARTITION BY LIST (class);
            CREATE INDEX ON app.history (id);
        """)
        for name in classes:
            self.branch(name, days)
        for n in days:
            if n <= 0 and {"a", "b"} <= set(classes):
                for hour in range(24):
                    self.add(day(n, hour, 30), note="x" * 500)
                self.add(day(n, 12, 45), "b")
        self("ANALYZE app.history")
        return self

    def pad(self, days=range(-5, 0)):
        """Enough further rows in class a that its leaves get ranges, and not directories."""
        rows = [(uuid7(day(n, seconds=s), 7), day(n, seconds=s)) for n in days for s in _PADDING]
        self(
            "INSERT INTO app.history SELECT id, 'a', at FROM unnest($1::uuid[], $2::timestamptz[]) u (id, at)",
            *map(list, zip(*rows, strict=True)),
        )
        return self

    def branch(self, name, days=()):
        self(
            f"CREATE TABLE app.{name} PARTITION OF app.history FOR VALUES IN ('{name}') "
            "PARTITION BY RANGE (at)"
        )
        for n in days:
            self.leaf(name, n)

    def leaf(self, branch, n):
        self(f"CREATE TABLE {leaf(branch, n)} PARTITION OF app.{branch} {bounds(n)}")

    def add(self, at, class_="a", id=None, note="note"):
        id = id or uuid7(at)
        self("INSERT INTO app.history VALUES ($1, $2, $3, $4)", id, class_, at, note)
        return id


@contextmanager
def sole_database(server, create=True):
    """On a server that the test started for itself."""
    if create:
        server.run("psql", "-X", server.dsn(), "-c", "CREATE ROLE owner LOGIN")
        server.run("psql", "-X", server.dsn(), "-c", "ALTER DATABASE postgres OWNER TO owner")
        server.run("psql", "-X", server.dsn(user="owner"), "-c", "CREATE SCHEMA app")
    with closing(Database(server, "postgres")) as db:
        yield db


def half_detach(db, name):
    """Leaves this leaf of app.a with a detach pending."""
    holder, detacher = db.client(), db.client()
    with holder.connection.transaction():
        holder("LOCK ONLY app.a IN ACCESS SHARE MODE")
        call = in_thread(detacher, f"ALTER TABLE app.a DETACH PARTITION {name} CONCURRENTLY")
        db.wait_until_blocked()
        detacher.connection.cancel_safe()
        assert isinstance(call.exception(30), psycopg.errors.QueryCanceled)


def leaf(branch, n):
    return f"app.{branch}_{'m' if n < 0 else ''}{abs(n)}"


def bounds(n, length=1):
    return f"FOR VALUES FROM ('{day(n)}') TO ('{day(n + length)}')"


def assert_agree(client, ids=(), table="app.history", prefix=None, id="id"):
    """Every reader of the table agrees with the parent on all its ids, and on these."""
    prefix = prefix or table
    present = client.column(f"SELECT {id}::text FROM {table} WHERE {id} IS NOT NULL")
    others = [None if other is None else str(other) for other in ids]
    has_record = client.value("SELECT to_regproc($1) IS NOT NULL", f"{prefix}_record")
    for value in [*present, *others]:
        rows = client(f"SELECT t::text, tableoid::regclass FROM {table} t WHERE {id} = $1", value)
        found = client.column(f"SELECT d::text FROM {prefix}_detail($1) d", value)
        leaves = client.column(f"SELECT leaf FROM {prefix}_provenance($1, false)", value)
        looked_up = client(f"SELECT 1 FROM {prefix}_lookup($1) WHERE location = 'HISTORY'", value)
        assert len(found) == len(leaves) == len(looked_up) == min(1, len(rows)), value
        assert set(found) <= {row[0] for row in rows}
        assert set(leaves) <= {row[1] for row in rows}
        if has_record:
            sql = f"SELECT history::text FROM {prefix}_record($1) WHERE location = 'HISTORY'"
            records = client.column(sql, value)
            assert len(records) == len(found), value
            assert set(records) <= {row[0] for row in rows}
    asked = quoting.array([*present, *others])
    many = client(f"SELECT {id}::text, d::text FROM {prefix}_detail_many({asked}) d")
    assert sorted(row[0] for row in many) == sorted(set(present))
    assert {row[1] for row in many} <= set(client.column(f"SELECT t::text FROM {table} t"))


def assert_pins_hold(db, what):
    """The sweep would hide a wrong pin, so check that each takes in all its leaves' rows."""
    script = db.script(what)
    for probe in script.plan.probes:
        pinned = ids_query(script.layout, probe)
        source = pinned[pinned.index("\nFROM") : pinned.rindex("LIMIT")]
        oids = [leaf.oid for leaf in probe.leaves]
        pinned_rows = db.value(f"SELECT count(*) {source} AND h.tableoid = ANY($1::oid[])", oids)
        has_id = f"{identifier(script.layout.id.name)} IS NOT NULL"
        counts = (f"SELECT count(*) FROM {identifier(x.name)} WHERE {has_id}" for x in probe.leaves)
        assert pinned_rows == sum(map(db.value, counts)), pinned


# Ids as hex digits, from a row's number n and its time `at`.
V7 = "overlay(md5(n::text) PLACING lpad(to_hex((extract(epoch FROM at) * 1000)::int8), 12, '0') || '7' FROM 1)"
V4 = "overlay(md5(n::text) PLACING '4' FROM 13)"
