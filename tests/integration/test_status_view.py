"""The status view says of the seals what `leafprobe status` does."""

import pytest

import leafprobe
from tests.admin_scripts import COSTLY, each
from tests.support import SEALED, bounds, day, plain, uuid7

SEALS = (
    "SELECT sealed_leaves, broken_seals, strays, seal_bytes, reopened_leaves FROM leafprobe.status"
)


def reported(dsn, what=SEALED):
    seals = leafprobe.status(dsn, what)[0].seals
    return seals.sealed, seals.broken, seals.strays, seals.bytes, seals.reopened


@pytest.mark.parametrize(
    ("change", "counts"),
    [
        (f"INSERT INTO app.history VALUES ('{uuid7(day(-90))}', 'a', '{day(-2)}')", (9, 0)),
        (
            "ALTER TABLE app.a_m2 DISABLE TRIGGER USER; ALTER TABLE app.a_m2 ENABLE ALWAYS TRIGGER leafprobe_history_seal",
            (9, 1),
        ),
        (
            f"ALTER TABLE app.a DETACH PARTITION app.a_m2; ALTER TABLE app.a ATTACH PARTITION app.a_m2 {bounds(-2)}",
            (9, 1),
        ),
        ("DROP TABLE app.b_m3", (9, 0)),
        (each("m", "REFRESH MATERIALIZED VIEW %s WITH NO DATA"), (0, 0)),
        (COSTLY["setval"][0], (0, 0)),
        (COSTLY["one word reset"][0], (0, 0)),
        (COSTLY["restarted"][0], (0, 10)),
        (COSTLY["rights revoked"][0], (0, 10)),
        (COSTLY["function edited"][0], (0, 10)),
        (COSTLY["the summary dropped"][0], (0, 10)),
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
    sealed("BEGIN; LOCK app.history; " + each("m", "REFRESH MATERIALIZED VIEW %s"))
    monitor("SET statement_timeout = '20s'")
    row = monitor.one(SEALS)
    assert (row.sealed_leaves, row.seal_bytes) == (10, None)


@pytest.mark.parametrize(
    "comment",
    [
        "'leafprobe {\"a\":' || repeat('[', 200000) || '}'",
        "'leafprobe seals {\"a\":' || repeat('[', 200000) || '}'",
        """'leafprobe seals {"format": 3, "table": "", "prefix": "history", "seals": [["x"]], "run": 5}'""",
    ],
)
def test_a_forged_comment_breaks_neither_the_view_nor_status(sealed, comment):
    leafprobe.install(sealed.dsn)
    (run,) = sealed.column("SELECT matviewname FROM pg_matviews")
    sealed(f"""
        CREATE FUNCTION app.deep() RETURNS int RETURN 1;
        DO $$ BEGIN EXECUTE format(
            'COMMENT ON FUNCTION app.deep IS %1$L; COMMENT ON MATERIALIZED VIEW app.{run} IS %1$L', {comment}
        ); END $$
    """)
    assert not sealed.one(SEALS).sealed_leaves
    assert reported(sealed.dsn)[0] == 0
