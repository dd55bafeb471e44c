"""Every way to partition a table is answered rightly, and pruned as far as PostgreSQL can."""

import pytest

from tests.support import assert_agree, assert_pins_hold, day, plain, uuid7

# A column type, a key, and four of its values in order.
KEYS = {
    "timestamptz": (
        "timestamptz",
        "k",
        ["-infinity", "0044-03-15 BC", "2026-01-01 00:00:00.5", "20000-01-01"],
    ),
    "timestamp": ("timestamp", "k", ["2026-01-01", "2026-01-02", "2026-01-03", "infinity"]),
    "date": ("date", "k", ["2026-01-01", "2026-02-01", "2026-03-01", "2026-04-01"]),
    "epoch": ("bigint", "k", [1_700_000_000_000 + n * 86_400_000 for n in range(4)]),
    "negative": ("smallint", "k", [-30, -2, 0, 100]),
    "float": ("float8", "k", ["-Infinity", 0.1 + 0.2, 1e300, "NaN"]),
    "varchar": ("varchar(9)", "k", ["", "$body$", "a''b\\", "é\n\u2028"]),
    "char": ("char(3)", "k", ["a", "b", "bb", "c"]),
    "bytea": ("bytea", "k", ["\\x00", "\\x01", "\\x5c", "\\xff"]),
    "interval": ("interval", "k", ["-1 day -2 hours", "-1 day +2 hours", "1 hour", "1 mon"]),
    "enum": ("app.size", "k", ["s", "m", "l", "MAXVALUE"]),
    "domain": ("app.positive", "k", [1, 2, 10, 20]),
    "inet": ("cidr", "k", ["10.0.0.0/8", "11.0.0.0/8", "12.0.0.0/8", "13.0.0.0/8"]),
    "range": ("daterange", "k", ["empty", *(f"[2026-01-0{n},)" for n in (1, 2, 3))]),
    "collation": ("text COLLATE app.human", 'k COLLATE "C"', ["A", "B", "a", "b"]),
    "column collation": ("text COLLATE app.human", "k", ["a", "b", "é", "ü"]),
    "operator class": ("text COLLATE app.human", "k text_pattern_ops", ["A", "B", "a", "b"]),
    "expression": ("text", "(k || E'\\\\, )')", ["a", "b", "c", "d"]),
}
LOOSE = {
    "money": ("money", "k", [1, 2, 3, 4]),
    "array": ("int[]", "k", ["{1}", "{1,2}", "{2}", "{3}"]),
    "row": ("app.pair", "k", ["(1,1)", "(1,2)", "(2,1)", "(3,1)"]),
    "domain over enum": ("app.fit", "k", ["s", "m", "l", "MAXVALUE"]),
}
TYPES = """
    CREATE TYPE app.size AS ENUM ('s', 'm', 'l', 'MAXVALUE'); CREATE DOMAIN app.fit AS app.size;
    CREATE DOMAIN app.positive AS int CHECK (VALUE > 0); CREATE TYPE app.pair AS (a int, b int);
"""


def build(db, strategy, type_, key, values):
    db.human_collation()
    db(f"{TYPES} CREATE TABLE app.t (id int, k {type_}) PARTITION BY {strategy} ({key})")
    db("CREATE INDEX ON app.t (id)")
    ends = [f"'{value}'" for value in values]
    for n, (low, high) in enumerate(zip(ends, [*ends[1:], "MAXVALUE"], strict=True)):
        bound = f"FROM ({low}) TO ({high})" if strategy == "RANGE" else f"IN ({low})"
        db(f"CREATE TABLE app.t{n} PARTITION OF app.t FOR VALUES {bound}")
        db(f"INSERT INTO app.t SELECT {n} * 100 + i, {low} FROM generate_series(1, 3) i")
    return db.publish(plain())


@pytest.mark.parametrize(
    ("name", "strategy"),
    [(n, s) for n in KEYS for s in ("RANGE", "LIST") if (n, s) != ("expression", "LIST")],
)
def test_a_probe_touches_only_its_leaf(db, name, strategy):
    assert build(db, strategy, *KEYS[name]).warnings == ()
    caller = db.client()
    caller("""
        SET TimeZone = 'Asia/Kathmandu'; SET DateStyle = 'SQL, DMY'; SET IntervalStyle = sql_standard;
        SET standard_conforming_strings = off
    """)
    for id_ in 2, 102, 202, 302:
        assert caller.locks("SELECT id FROM app.t_lookup($1)", id_) == 3
    assert_agree(db, [0], table="app.t")


@pytest.mark.parametrize("name", LOOSE)
def test_keys_that_cannot_be_pinned_are_reported(db, name):
    assert "pruning on (k) is loose" in build(db, "RANGE", *LOOSE[name]).warnings[-1]
    assert_agree(db, [0], table="app.t")


def days_of(db, parent, template="FROM ('{0}') TO ('{1}')", days=range(-9, 1), sub=""):
    for n in days:
        name = f"{parent}_{-n}"
        bound = template.format(day(n), day(n + 1))
        db(f"CREATE TABLE {name} PARTITION OF {parent} FOR VALUES {bound} {sub}")
        yield name


def hashed(db, parent, sub=""):
    for n in range(3):
        db(
            f"CREATE TABLE {parent}_h{n} PARTITION OF {parent} FOR VALUES WITH (MODULUS 3, REMAINDER {n}) {sub}"
        )
        yield f"{parent}_h{n}"


def table(db, key):
    db(f"CREATE TABLE app.t (id uuid, k int, at timestamptz) PARTITION BY {key}")
    db("CREATE INDEX ON app.t (id)")


def fill(db, keys=range(3), days=range(-9, 1)):
    rows = [(uuid7(day(n, 1), k), k, day(n, 1)) for n in days for k in keys]
    for row in rows:
        db("INSERT INTO app.t VALUES ($1, $2, $3)", *row)
    result = db.publish(plain())
    assert_agree(db, [uuid7(1)], table="app.t")
    assert_pins_hold(db, plain())
    return result, [db.where(row[0], prefix="app.t") for row in rows]


def test_hash_over_range(db):
    table(db, "HASH (k)")
    for branch in hashed(db, "app.t", "PARTITION BY RANGE (at)"):
        list(days_of(db, branch))
    result, found = fill(db)
    assert {row.probes for row in found} == {1}
    assert "no condition selects one HASH partition" in result.warnings[0]


def test_range_over_a_hash_of_the_id(db):
    table(db, "RANGE (at)")
    for branch in days_of(db, "app.t", sub="PARTITION BY HASH (id)"):
        list(hashed(db, branch))
    db("CREATE INDEX ON app.t (at, id)")
    result, found = fill(db)
    assert ({row.probes for row in found}, result.warnings) == ({1}, ())
    assert db.pages("SELECT * FROM app.t_lookup($1)", uuid7(day(-4, 1))) <= 2


def test_a_multi_column_key(db):
    table(db, "RANGE (k, at)")
    for k in range(3):
        for n in range(-9, 1):
            bound = f"FROM ({k}, '{day(n)}') TO ({k}, '{day(n + 1)}')"
            db(f"CREATE TABLE app.t_{k}_{-n} PARTITION OF app.t FOR VALUES {bound}")
    result, found = fill(db)
    assert {row.probes for row in found} == {1, 2, 3}
    assert "may be loose" in result.warnings[0]


def test_weeks_over_days_with_uneven_depth(db):
    table(db, "RANGE (at)")
    db(f"CREATE TABLE app.old PARTITION OF app.t FOR VALUES FROM (MINVALUE) TO ('{day(-6)}')")
    db(
        f"CREATE TABLE app.week PARTITION OF app.t FOR VALUES FROM ('{day(-6)}') TO ('{day(1)}') PARTITION BY RANGE (at)"
    )
    list(days_of(db, "app.week", days=range(-6, 1)))
    assert {row.probes for row in fill(db)[1]} == {1}


def test_many_branches_share_a_probe_for_each_day(db):
    table(db, "LIST (k)")
    for k in range(20):
        db(f"CREATE TABLE app.t{k} PARTITION OF app.t FOR VALUES IN ({k}) PARTITION BY RANGE (at)")
        list(days_of(db, f"app.t{k}", days=range(-2, 1)))
    assert {row.probes for row in fill(db, range(20), range(-2, 1))[1]} == {1}


def test_a_boolean_key(db):
    db("""
        CREATE TABLE app.t (id int, done bool) PARTITION BY LIST (done);
        CREATE TABLE app.yes PARTITION OF app.t FOR VALUES IN (true);
        CREATE TABLE app.no PARTITION OF app.t FOR VALUES IN (false);
        CREATE TABLE app.unknown PARTITION OF app.t DEFAULT;
        INSERT INTO app.t VALUES (1, true), (2, false), (3, NULL);
    """)
    db.publish(plain())
    assert_agree(db, table="app.t")
    assert "sweep" not in {db.where(n, prefix="app.t").stage for n in (1, 2, 3)}


def test_lookup_returns_each_column_of_an_expression_once(db):
    db("CREATE TABLE app.t (b int, id int, a int, c int) PARTITION BY RANGE ((a + b), id)")
    db("CREATE TABLE app.rest PARTITION OF app.t DEFAULT; INSERT INTO app.t VALUES (1, 2, 3, 4)")
    db.publish(plain(lookup=["c", "a", "id"]))
    row = db.one("SELECT * FROM app.t_lookup(2)")
    assert row._asdict() == {"location": "HISTORY", "id": 2, "b": 1, "a": 3, "c": 4}


def test_a_table_partitioned_by_a_range_of_the_id(db):
    db("CREATE TABLE app.t (id bigint PRIMARY KEY) PARTITION BY RANGE (id)")
    for n in range(40):
        db(
            f"CREATE TABLE app.t{n} PARTITION OF app.t FOR VALUES FROM ({n * 10}) TO ({n * 10 + 10})"
        )
    db.publish(plain())
    db(
        "CREATE TABLE app.later PARTITION OF app.t DEFAULT; INSERT INTO app.t SELECT generate_series(0, 402)"
    )
    assert db.column("SELECT DISTINCT probes FROM app.t, app.t_provenance(id)") == [1]
    assert db.locks("SELECT * FROM app.t_lookup($1)", -1) < 40


def test_a_table_partitioned_by_a_hash_of_the_id(db):
    db("CREATE TABLE app.t (id bigint PRIMARY KEY) PARTITION BY HASH (id)")
    for n in range(40):
        db(f"CREATE TABLE app.t{n} PARTITION OF app.t FOR VALUES WITH (MODULUS 40, REMAINDER {n})")
    db("INSERT INTO app.t SELECT generate_series(1, 20)")
    assert db.publish(plain()).warnings == ()
    assert_agree(db, [0], table="app.t")
    assert db.locks("SELECT * FROM app.t_lookup($1)", 7) <= 4
    assert db.value("SHOW plan_cache_mode") == "auto"
