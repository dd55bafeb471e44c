"""The status view says of the seals what `leafprobe status` does."""

import pytest

import leafprobe
from tests.support import SEALED, bounds, day, plain, uuid7

SEALS = "SELECT sealed_leaves, broken_seals, strays, seal_bytes FROM leafprobe.status"


def reported(dsn, what=SEALED):
    seals = leafprobe.status(dsn, what)[0].seals
    return seals.sealed, seals.broken, seals.strays, seals.bytes


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        (f"INSERT INTO app.history VALUES ('{uuid7(day(-90))}', 'a', '{day(-2)}')", (10, 0)),
        (
            "ALTER TABLE app.a_m2 DISABLE TRIGGER USER; ALTER TABLE app.a_m2 ENABLE ALWAYS TRIGGER leafprobe_history_seal",
            (9, 1),
        ),
        (
            f"ALTER TABLE app.a DETACH PARTITION app.a_m2; ALTER TABLE app.a ATTACH PARTITION app.a_m2 {bounds(-2)}",
            (9, 1),
        ),
        ("DROP TABLE app.b_m3", (9, 0)),
        ("TRUNCATE app.history_strays", (0, 0)),
        ("ALTER TABLE app.history_strays DISABLE TRIGGER keep_strays", (0, 10)),
        ("DROP FUNCTION app.history_strays_done", (0, 10)),
    ],
)
def test_it_agrees_with_status(sealed, change, counts):
    leafprobe.install(sealed.dsn)
    sealed(f"GRANT USAGE ON SCHEMA app TO reader; {change}")
    for client in sealed, sealed.client("reader"), sealed.client("postgres"):
        assert client.one(SEALS) == reported(client.dsn)
        assert client.one(SEALS)[:2] == counts


def test_runs_and_ranges_with_quotes(db, unlinted):
    db('CREATE TABLE app.t (id text COLLATE "C", at date) PARTITION BY RANGE (at)')
    for n, start in enumerate(["a'", 'b"', "c'\"", "d\\000", None]):
        db(f"CREATE TABLE app.t{n} PARTITION OF app.t {bounds(n - 9)}")
        ids = "coalesce($1 || 100000 + 37 * n, md5(n::text))"
        db(
            f"INSERT INTO app.t SELECT {ids}, $2::date FROM generate_series(1, 300) n",
            start,
            day(n - 9).date(),
        )
    db("ANALYZE app.t")
    db.seal(what := plain(prefix='"Odd é"', seal=True))
    leafprobe.install(db.dsn)
    assert db.status(what).seals.directories == 1
    assert db.value("SELECT count(*) FROM pg_matviews") == 1
    assert db.one(SEALS) == reported(db.dsn, what)
    assert db.one(SEALS)[:3] == (5, 0, 300)


def test_any_role_gets_an_answer_even_while_the_store_is_locked(sealed):
    leafprobe.install(sealed.dsn)
    monitor = sealed.client("other")
    assert monitor.one(SEALS)[:2] == (10, 0)
    assert monitor.one(SEALS).seal_bytes == reported(sealed.dsn)[3]
    sealed("BEGIN; LOCK app.history, app.history_strays")
    monitor("SET statement_timeout = '20s'")
    row = monitor.one(SEALS)
    assert (row.sealed_leaves, row.seal_bytes) == (10, None)


def test_the_store_of_another_role_is_not_called(sealed):
    admin = sealed.client("postgres")
    leafprobe.install(admin.dsn)
    admin("SET track_functions = pl")
    calls = "SELECT pg_stat_get_xact_function_calls('app.history_strays_done'::regproc)"
    admin(f"ALTER DATABASE {sealed.name} OWNER TO other; BEGIN")
    assert (admin.one(SEALS).sealed_leaves, admin.value(calls)) == (10, None)
    admin(f"ALTER DATABASE {sealed.name} OWNER TO owner")
    assert (admin.one(SEALS).sealed_leaves, admin.value(calls)) == (10, 1)


DONE = """
    DO $do$ BEGIN EXECUTE format(
      'CREATE OR REPLACE FUNCTION app.history_strays_done(p_turn int8) RETURNS TABLE (seal int8, turn int8)
       SECURITY {} LANGUAGE plpgsql AS %L',
      split_part(ltrim(prosrc, chr(10)), chr(10), 1) || chr(10) || 'BEGIN {}; END'
    ) FROM pg_proc WHERE proname = 'history_strays_done'; END $do$
"""


@pytest.mark.parametrize(
    "change",
    [
        DONE.format("INVOKER", "PERFORM app.tell()"),
        DONE.format("DEFINER", "RAISE raise_exception"),
        "CREATE INDEX ON app.history_strays ((hash + app.tell()))",
        "CREATE INDEX ON app.history_strays (hash) WHERE hash > app.tell()",
        "CREATE STATISTICS app.s ON (hash + app.tell()) FROM app.history_strays",
        "CREATE TABLE app.child (CHECK (hash > app.tell())) INHERITS (app.history_strays)",
        """ALTER TABLE app.history_strays ENABLE ROW LEVEL SECURITY;
        CREATE POLICY p ON app.history_strays AS RESTRICTIVE USING (app.tell() = 1)""",
        """CREATE FUNCTION app.deep() RETURNS int RETURN 1;
        DO $$ BEGIN EXECUTE format(
          'COMMENT ON FUNCTION app.deep IS %L', 'leafprobe {"a":' || repeat('[', 200000) || '}'
        ); EXECUTE format(
          'COMMENT ON TABLE app.a_m2 IS %L', 'leafprobe seals {"a":' || repeat('[', 200000) || '}'
        ); END $$""",
    ],
    ids=["invoker", "raises", "index", "predicate", "statistics", "child", "policy", "comment"],
)
def test_a_changed_store_neither_breaks_the_view_nor_gets_the_pollers_rights(sealed, change):
    leafprobe.install(sealed.dsn)
    sealed("""
        GRANT USAGE ON SCHEMA app TO reader; GRANT SELECT ON app.history_strays TO reader;
        CREATE FUNCTION app.tell() RETURNS int IMMUTABLE LANGUAGE plpgsql
        AS $$ BEGIN RAISE NOTICE 'run as %', current_user; RETURN 1; END $$
    """)
    sealed(change)
    told = []
    for poller in sealed.client("postgres"), sealed.client("reader"):
        poller.connection.add_notice_handler(lambda notice: told.append(notice.message_primary))
        assert poller.one(SEALS).strays is not None
    assert set(told) <= {"run as owner"}
