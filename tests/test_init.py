"""`init`."""

import json

import pytest

import leafprobe
from leafprobe.config import load
from tests.support import bounds, day
from tests.test_cli import run
from tests.test_seals import V4, V7

DAYS = 40


@pytest.fixture(autouse=True)
def _empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def table(db, columns, values, name="app.t", days=DAYS):
    db(f"CREATE TABLE {name} (at timestamptz, {columns}) PARTITION BY RANGE (at)")
    start = db.value("SELECT count(*) FROM pg_inherits")
    for n in range(days):
        db(f"CREATE TABLE app.leaf{start + n} PARTITION OF {name} {bounds(n - days)}")
    db(f"""
        INSERT INTO {name} SELECT at, {values} FROM generate_series(0, {days * 24 - 1}) n,
            LATERAL (SELECT '{day(-days)}'::timestamptz + n * interval '1h' AS at) t;
        ANALYZE {name}
    """)


@pytest.mark.parametrize(
    ("columns", "values", "id_", "kind", "seal"),
    [
        ("user_id uuid, id uuid", f"{V4}::uuid, {V7}::uuid", "id", "UUIDv7", False),
        ("n int, ref uuid, UNIQUE (ref, at)", f"n, {V4}::uuid", "ref", "UUIDv4", True),
        ("id uuid", f"CASE WHEN n < 500 THEN {V4} ELSE {V7} END::uuid", "id", "UUIDv4 and UUIDv7", True),
        ("id int, no bigint, PRIMARY KEY (at, no)", "n % 5, n", "no", "bigint, rising", False),
        ("t_id int, org_id uuid, PRIMARY KEY (t_id, org_id, at)", "n, md5((n % 5)::text)::uuid", "t_id", "integer, rising", False),
        ("site_id int, sensor_id int, PRIMARY KEY (site_id, sensor_id, at)", "n % 2, n % 5", None, "", False),
        ("id int", "CASE WHEN n < 0 THEN n END", "id", "integer, with no rows", False),
        ("id text", "md5(n::text)", "id", "text, in no order", True),
    ],
)  # fmt: skip
def test_the_id_and_its_kind(db, columns, values, id_, kind, seal):
    table(db, columns, values)
    (found,) = leafprobe.propose(db.dsn)
    assert (found.id, found.id_kind[: len(kind)], found.seal) == (id_, kind, seal)


def test_the_config_works_as_written(db):
    awkward = 'app."It\'s ""x""\n\\"'
    table(db, 'tenant int, "orderId" int, PRIMARY KEY (tenant, "orderId", at)', "n % 3, n", awkward)
    table(db, "device_id uuid", "md5((n % 4)::text)::uuid", "app.metrics", days=2)
    table(db, "id int", "n", "app.small", days=2)
    db("CREATE TABLE app.by_id (id int) PARTITION BY HASH (id)")
    db.client("postgres")("CREATE TABLE app.secret (id int, k int) PARTITION BY LIST (k)")
    before = db.functions()
    result = run("init", "--dsn", db.dsn)
    assert db.functions() == before
    for words in "partitioned by the id", "no column looks like", "may not read", "little to skip":
        assert words in result.stdout
    assert "\x1b" not in result.stdout
    entries = [(t.name, t.id, t.scope) for t in load().tables]
    assert entries == [(awkward, '"orderId"', ("tenant",)), ("app.small", "id", ())]
    assert run("publish", "--dsn", db.dsn).exit_code == 0
    assert run("verify", "--dsn", db.dsn).exit_code == 0


def test_a_plain_index_makes_no_scope(db):
    table(db, "account int, id int", "n % 3, n", days=2)
    db("CREATE INDEX ON app.t (account, id)")
    (found,) = leafprobe.propose(db.dsn)
    assert (found.id, found.scope, "leafprobe index" in found.notes[-1]) == ("id", (), True)


def test_a_table_whose_rows_cannot_be_read_is_judged_by_the_catalog(db):
    table(db, "id int", "n", days=2)
    db("""
        ALTER TABLE app.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY p ON app.t USING (id = current_setting('app.tenant')::int)
    """)
    (found,) = leafprobe.propose(db.dsn)
    assert (found.id, "app.tenant" in found.notes[0]) == ("id", True)


def test_a_table_and_an_id_can_be_named(db, tmp_path):
    table(db, "id int, code text", "n, 'c' || n", days=2)
    options = ["--dsn", db.dsn, "--table", "app.t", "--id", "code", "--dry-run"]
    assert 'id = "code"' in run("init", *options).stdout
    assert json.loads(run("init", "--json", *options).stdout)["tables"][0]["other_ids"] == ["id"]
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("there", "options", "message"),
    [
        ("leafprobe.toml", [], "already there"),
        ("pyproject.toml", [], "would hide"),
        ("pyproject.toml", ["--config", "pyproject.toml", "--force"], "does not write into"),
        ("x", ["--config", "no/such.toml"], "cannot write"),
        ("x", ["--id", "id"], "goes with --table"),
        ("x", ["--table", "app.nope"], "there is no table"),
    ],
)
def test_nothing_is_lost(db, tmp_path, there, options, message):
    (tmp_path / there).write_text("[[tool.leafprobe.table]]")
    result = run("init", "--dsn", db.history(days=[]).dsn, *options)
    assert (result.exit_code, message in result.stderr) == (2, True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["[[tool.leafprobe.table]]"]


def test_a_database_with_no_partitioned_table(db):
    assert "has no partitioned table" in run("init", "--dsn", db.dsn).stderr
