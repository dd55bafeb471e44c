"""Ids of any type are found, and ordered ones with the first probe or two."""

import re
import string

import pytest

from tests.support import assert_agree, bounds, day, plain

DAYS = range(-40, 0)
HEX = "lpad(to_hex((extract(EPOCH FROM born) * 1000)::bigint), 12, '0')"
UUID7 = f"({HEX} || '7' || substr(md5(n::text), 1, 19))"
# By type, an expression over the serial number n and the time `born`.
ORDERED = {
    "sequence": ("bigint", "n"),
    "integer": ("int", "n - 4000"),
    "numeric": ("numeric", "n * 1e30"),
    "dense and huge": ("bigint", "(1::bigint << 62) + n"),
    "snowflake": (
        "bigint",
        "((extract(EPOCH FROM born) * 1000 - 1288834974657)::bigint << 22) + n % 4096",
    ),
    "ulid": (
        "char(26)",
        "app.digits(extract(EPOCH FROM born) * 1000, 32, 10) || upper(left(md5(n::text), 16))",
    ),
    "ksuid": (
        "text COLLATE app.human",
        "app.digits((extract(EPOCH FROM born) - 1.4e9) * 2::numeric ^ 128 + n, 62, 27)",
    ),
    "typeid": (
        "varchar(40)",
        "'user_' || lower(app.digits(extract(EPOCH FROM born) * 1000, 32, 10)) || n",
    ),
    "uuid7 as text": ("text", f"'run-' || {UUID7}::uuid"),
    "ulid as uuid": ("uuid", f"({HEX} || 'c' || substr(md5(n::text), 1, 19))::uuid"),
    "bytes": ("bytea", f"decode({UUID7}, 'hex')"),
}
DIGITS = f"""
    CREATE FUNCTION app.digits(n numeric, base int, size int) RETURNS text RETURN (
        SELECT string_agg(substr('{string.digits + string.ascii_uppercase + string.ascii_lowercase}',
            mod(div(n, base::numeric ^ i), base)::int + 1, 1), '' ORDER BY i DESC)
        FROM generate_series(0, size - 1) i)
"""


def build(db, type_, id_, key_type="timestamptz", key="born", per_day=100, days=DAYS, end=str):
    db.human_collation()
    db(f"{DIGITS}; CREATE TABLE app.t (id {type_}, k {key_type}) PARTITION BY RANGE (k)")
    db("CREATE INDEX ON app.t (id); SET TimeZone = 'UTC'")
    for n in range(days[0] - 1, 4):
        bound = f"FROM ('{end(day(n))}') TO ('{end(day(n + 1))}')"
        db(f"CREATE TABLE app.t{n - days[0] + 1} PARTITION OF app.t FOR VALUES {bound}")
    db(f"""
        INSERT INTO app.t SELECT {id_}, {key}
        FROM generate_series(0, {len(days) * per_day - 1}) n, LATERAL (
            SELECT '{day(days[0])}'::timestamptz + (n + 0.5) * interval '24 hours' / {per_day}
        ) AS task (born)
    """)


def share_within(db, probes, where="true"):
    return db.value(f"""
        SELECT avg((p.probes <= {probes} AND p.stage <> 'sweep')::int)
        FROM (SELECT id FROM app.t WHERE {where} ORDER BY md5(id::text) LIMIT 1000) AS t
        LEFT JOIN app.t_provenance(t.id) AS p ON true
    """)


@pytest.mark.parametrize("name", ORDERED)
def test_ordered_ids_are_routed_by_their_ranges(db, name):
    build(db, *ORDERED[name])
    assert db.publish(plain()).warnings == ()
    assert share_within(db, 1) > 0.85
    assert share_within(db, 2) > 0.99


@pytest.mark.parametrize("name", ["sequence", "snowflake", "ulid", "typeid", "ulid as uuid"])
def test_no_definition_holds_a_rows_id(db, name):
    build(db, *ORDERED[name], per_day=1 if name == "typeid" else 30)
    draft = db.script(plain())
    assert len(draft.plan.table.id_marks) > 30
    marks = {
        str(mark).replace("-", "")
        for mark in (*draft.plan.table.id_marks, draft.plan.table.horizon)
    }
    assert not marks & set(db.column("SELECT replace(id::text, '-', '') FROM app.t"))


@pytest.mark.parametrize("per_day", [100, 5000], ids=["sampled", "from the index"])
def test_late_and_wild_ids_do_not_spoil_the_order(db, per_day):
    late = (
        "CASE WHEN n % 100 = 7 THEN born - (born - '{}') * (n * 7919 % 1009 / 1009.0) ELSE born END"
    )
    build(db, "bigint", "n", key=late.format(day(DAYS[0])), per_day=per_day)
    db("INSERT INTO app.t VALUES (9e18, $1), (-9e18, $2), (8e18, $3)", day(-20), day(-9), day(2))
    db.publish(plain())
    assert share_within(db, 2) > 0.97
    db("INSERT INTO app.t VALUES (1e7, now())")
    assert db.where(10**7, prefix="app.t").probes == 1


def test_a_leaf_full_of_late_ids_does_not_spoil_the_order(db):
    build(db, "bigint", "n", key=f"CASE WHEN n % 20 = 7 THEN '{day(-40)}' ELSE born END")
    db.publish(plain())
    assert share_within(db, 2, "id % 20 <> 7") > 0.95


@pytest.mark.parametrize(
    ("key_type", "key", "end"),
    [
        ("timestamptz", "{}", str),
        ("bigint", "extract(EPOCH FROM {}) * 1000", lambda moment: int(moment.timestamp() * 1000)),
        ("text", "to_char({}, 'YYYY-MM-DD')", lambda moment: moment.date()),
    ],
)
def test_newer_ids_go_to_the_open_leaves_and_leave_the_readers_current(db, key_type, key, end):
    build(db, "bigint", "n", key_type, key.format("born"), end=end)
    db.publish(plain())
    db(f"INSERT INTO app.t SELECT n, {key.format('now()')} FROM generate_series(5000, 9000) n")
    assert share_within(db, 2, "id >= 5000") == 1
    assert db.publish(plain()).outcome == "current"


@pytest.mark.parametrize(
    ("key_type", "key", "end"),
    [
        ("timestamp", "born AT TIME ZONE 'UTC'", str),
        ("timestamp", "born AT TIME ZONE 'Etc/GMT+8'", str),
        ("timestamp", "born AT TIME ZONE 'Asia/Tokyo'", str),
        ("date", "born AT TIME ZONE 'Etc/GMT+5'", str),
        ("bigint", "extract(EPOCH FROM born)", lambda moment: int(moment.timestamp())),
        ("int", "to_char(born, 'YYYYMMDD')::int", lambda moment: moment.strftime("%Y%m%d")),
        ("text", "to_char(born, 'YYYY-MM-DD')", lambda moment: moment.date()),
    ],
)
def test_uuid7_under_other_keys(db, key_type, key, end):
    build(db, "uuid", f"{UUID7}::uuid", key_type, key, end=end)
    db.publish(plain())
    assert share_within(db, 1) > 0.85
    assert share_within(db, 3) == 1


def test_uuid7_born_long_before_their_key(db):
    build(db, "uuid", f"{UUID7.replace('born', 'born - make_interval(1)')}::uuid")
    db.publish(plain())
    assert share_within(db, 2) > 0.99


@pytest.mark.parametrize(
    ("type_", "id_"),
    [
        ("uuid", "overlay(md5(n::text) PLACING '4' FROM 13)::uuid"),
        ("text", "md5(n::text)"),
        ("bigint", "hashint8(n)"),
    ],
)
def test_random_ids_go_to_the_current_leaf_and_the_publication_says_so(db, type_, id_):
    build(db, type_, id_, days=range(-40, 2))
    (warning,) = db.publish(plain()).warnings
    assert warning.startswith("the ids show no order")
    today = "k::date = current_date"
    assert share_within(db, 1, today) == share_within(db, 2, f"{today} - 1") == 1
    assert db.value("SELECT max(probes) FROM (TABLE app.t LIMIT 9) t, app.t_provenance(id)") <= 12


@pytest.mark.parametrize(
    ("type_", "values", "absent"),
    [
        ("smallint", [1, -32768], 2),
        ("float8", [0.1, "NaN"], 0.3),
        ("numeric", ["1.0", "NaN", "1e400"], "-Infinity"),
        ("date", ["2026-01-01", "infinity"], "2026-01-02"),
        ("inet", ["::1", "10.0.0.1/8"], "::2"),
        ("jsonb", ['{"a": 1}', "null"], "[]"),
        ("regclass", ["pg_class", "pg_proc"], "pg_type"),
        ("oidvector", ["1 2", "3"], "4"),
        ("bit(3)", ["101", "000"], "111"),
        ('"char"', ["a", "b"], "c"),
        ("int4range", ["[1,2)", "empty"], "[2,3)"),
        ("app.size", ["s", "m"], "l"),
        ("app.fit", ["s", "m"], "l"),
        ("app.positive", [1, 2], -1),
        ("app.pair", ["(1,2)", "(1,)"], "(2,2)"),
        ("int[]", ["{1}", "{}"], "{2}"),
        ("public.citext", ["Abc", "d"], "e"),
    ],
)
def test_any_type_with_a_btree_order(db, type_, values, absent):
    db(f"""
        CREATE TYPE app.size AS ENUM ('s', 'm', 'l'); CREATE DOMAIN app.fit AS app.size;
        CREATE DOMAIN app.positive AS int CHECK (VALUE > 0); CREATE TYPE app.pair AS (a int, b int);
        CREATE EXTENSION citext;
        CREATE TABLE app.t (id {type_}, at timestamptz) PARTITION BY RANGE (at);
        CREATE INDEX ON app.t (id);
    """)
    for n, value in enumerate(values):
        db(f"CREATE TABLE app.t{n} PARTITION OF app.t {bounds(-n)}")
        db("INSERT INTO app.t VALUES ($1, $2)", str(value), day(-n))
    db.publish(plain())
    given = [str(value).swapcase() if value == "Abc" else str(value) for value in values]
    for value, rows in [*((value, 1) for value in given), (str(absent), 0)]:
        for kind in "lookup", "provenance", "detail":
            assert len(db(f"SELECT 1 FROM app.t_{kind}($1)", value)) == rows
    if type_ not in ("int[]", "oidvector"):
        quoted = (re.sub(r'(["\\])', r"\\\1", str(v)) for v in [*given, *values, absent])
        batch = "{" + ",".join(f'"{value}"' for value in quoted) + "}"
        assert len(db("SELECT 1 FROM app.t_detail_many($1)", batch)) == len(values)


def test_the_callers_collation_does_not_lose_the_index(db):
    build(db, "text", "lpad(n::text, 9, '0')", per_day=3000, days=range(-2, 0))
    db.publish(plain())
    assert db.pages("""SELECT * FROM app.t_detail('000000700' COLLATE "POSIX")""") <= 6


def test_a_table_published_while_empty(db):
    build(db, "bigint", "n", per_day=1, days=range(-1, 0))
    db("TRUNCATE app.t")
    db.publish(plain())
    db("INSERT INTO app.t VALUES (1, now())")
    assert db.where(1, prefix="app.t").probes == 1
    assert_agree(db, table="app.t")


def test_a_large_empty_table_asks_for_a_publication_after_its_backfill(db):
    build(db, "bigint", "n", per_day=1)
    db("TRUNCATE app.t")
    assert "after a backfill" in db.publish(plain()).warnings[0]


def test_newer_ids_walk_on_through_the_empty_leaves_where_the_key_is_no_time(db):
    build(db, "bigint", "n", "int", "born::date - current_date", end=lambda at: (at - day(0)).days)
    db.publish(plain())
    db("INSERT INTO app.t VALUES (9000, 3)")
    assert db.where(9000, prefix="app.t")[2:4] == ("likely", 5)


def test_a_leafs_only_id_is_not_given_away(db):
    build(db, "bigint", "7340034 + n * 13", per_day=1)
    assert {mark % 10 for mark in db.script(plain()).plan.table.id_marks} == {0.5, 9.5}


def test_sequences_for_each_scope_are_reported(db):
    build(db, "bigint", "n / 10 * (1 + n % 10)")
    db("ALTER TABLE app.t ADD tenant int DEFAULT 1")
    assert "overlap widely" in db.publish(plain(scope=["tenant"], unique=True)).warnings[0]
