"""`init`."""

import json

import pytest

import leafprobe
from leafprobe.config import load
from tests.cli import run
from tests.support import V4, V7, bounds, day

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
        ("id uuid", "md5(n::text)::uuid", "id", "uuid, in no order", True),
        ("id inet", "'::'::inet + n", "id", "inet, in no order", True),
        ("t_id int, seq serial, PRIMARY KEY (t_id, at, seq)", "n % 480", "seq", "integer, rising", False),
    ],
)  # fmt: skip
def test_the_id_and_its_kind(db, columns, values, id_, kind, seal):
    table(db, columns, values)
    found, *further = leafprobe.propose(db.dsn)
    assert (found.id, found.id_kind[: len(kind)], found.seal) == (id_, kind, seal)
    assert [entry.id for entry in further] == (["t_id"] if id_ == "seq" else [])


def test_the_config_works_as_written(db):
    awkward = 'app."It\'s ""x""\n\\"'
    table(db, 'tenant int, "orderId" int, PRIMARY KEY (tenant, "orderId", at)', "n % 3, n", awkward)
    table(db, "device_id uuid", "md5((n % 4)::text)::uuid", "app.metrics", days=2)
    table(db, "id int", "n", "app.small", days=2)
    table(db, "note text", "n", "app.notes", days=2)
    db("CREATE TABLE app.old (id int); CREATE TABLE app.old1 () INHERITS (app.old)")
    db("CREATE TABLE app.by_id (id int) PARTITION BY HASH (id)")
    db.client("postgres")("CREATE TABLE app.secret (id int, k int) PARTITION BY LIST (k)")
    before = db.functions()
    result = run("init", "--dsn", db.dsn)
    assert db.functions() == before
    for name, reason in {
        "by_id": "the table is partitioned by the id",
        "metrics": "the values of every column that looks like an id repeat (device_id)",
        "notes": "no column looks like an id",
        "old": "it is partitioned by inheritance",
        "secret": "this role may not read it",
        "small": "with 2 leaves, there is little to skip",
    }.items():
        assert f"app.{name}: left out ({reason}" in result.stdout
    assert "\x1b" not in result.stdout
    entries = [(t.name, t.id, t.scope) for t in load().tables]
    assert entries == [(awkward, '"orderId"', ("tenant",))]
    assert run("publish", "--dsn", db.dsn).exit_code == 0
    assert run("verify", "--dsn", db.dsn).exit_code == 0


@pytest.mark.parametrize("kind", ["bigint GENERATED ALWAYS AS IDENTITY", "bigserial"])
def test_a_sequence_makes_an_id_without_an_index(db, kind):
    table(db, f"body text, msg_id {kind}", "n", days=2)
    (found,) = leafprobe.propose(db.dsn, table="app.t")
    assert (found.id, found.left_out) == ("msg_id", None)
    assert "no usable index on msg_id" in found.notes[-1]


def test_an_id_that_repeats_is_passed_over_unless_it_is_named(db):
    table(db, "id int, t_uuid uuid", f"n % 24, {V4}::uuid", days=2)
    (found,) = leafprobe.propose(db.dsn, table="app.t")
    assert (found.id, found.other_ids) == ("t_uuid", ())
    assert found.notes[0] == "id is not the id, as its values repeat"
    (found,) = leafprobe.propose(db.dsn, table="app.t", id="id")
    assert (found.id, found.left_out, found.unique, found.prefix) == ("id", None, False, "t_by_id")


@pytest.mark.parametrize(
    ("key", "scope"),
    [
        ("id, run_id", ()),
        ("run_id, id", ()),
        ("run_id, step", ()),
        ("org, id, run_id", ()),
        ("org, run_id, step", ("org",)),
    ],
)
def test_a_named_column_that_repeats_gets_no_scope_that_is_the_rows_identity(db, key, scope):
    columns = f"id int, run_id int, step int, org int, PRIMARY KEY ({key}, at)"
    table(db, columns, "n, n / 4, n % 4, n / 24", days=2)
    (found,) = leafprobe.propose(db.dsn, table="app.t", id="run_id")
    assert (found.unique, found.scope, found.left_out) == (False, scope, None)


def test_a_parents_id_gets_an_entry_of_its_own(db, tmp_path):
    columns = "id int, run_id int, kind_id int, batch_id int, twin_id int, size int"
    for name, days in ("app.t", DAYS), ("app.small", 2):
        table(db, columns, "n, n / 4, n % 5, n / 4, n, n / 4", name, days)
        for column in "id", "run_id", "kind_id", "twin_id", "size":
            db(f"CREATE INDEX ON {name} ({column})")
    result = run("init", "--dsn", db.dsn)
    assert "app.t: by id (" in result.stdout
    assert "app.t [run_t]: by run_id (integer, with several rows" in result.stdout
    entries = [(t.name, t.id, t.prefix, t.unique, t.seal, t.write) for t in load().tables]
    assert entries == [
        ("app.t", "id", None, None, True, False),
        ("app.t", "run_id", "run_t", False, True, False),
    ]
    assert run("publish", "--dsn", db.dsn).exit_code == 0
    assert db.value("SELECT count(*) FROM app.run_t_rows(7)") == 4
    headlines = run("verify", "--dsn", db.dsn).stdout
    assert ("app.t: agrees" in headlines, "app.t [run_t]: agrees" in headlines) == (True, True)

    again = json.loads(run("init", "--json", "--dry-run", "--dsn", db.dsn).stdout)
    assert [(t["prefix"], t["unique"]) for t in again["tables"][1:]] == [(None, True), ("run_t", False)]  # fmt: skip
    switched_on = again["config"].replace("# write", "write")
    (tmp_path / "leafprobe.toml").write_text(switched_on)
    assert (load().tables[1].seal, load().tables[1].write) == (True, True)
    (wide,) = leafprobe.propose(db.dsn, table="app.t", id="kind_id")
    assert (wide.unique, "all over the table" in wide.notes[0]) == (False, True)


def test_a_further_entrys_prefix_collides_with_nothing(db):
    table(db, "id int, run_id int, run_uuid uuid", "n, n / 4, md5((n / 4)::text)::uuid", days=2)
    db("""
        CREATE INDEX ON app.t (run_id); CREATE INDEX ON app.t (run_uuid);
        CREATE TABLE app.run_t (id int) PARTITION BY LIST (id);
        CREATE FUNCTION app.run_t_2_rows() RETURNS int RETURN 1;
        CREATE TABLE app.run_t_3_seal_fuse ()
    """)
    found = leafprobe.propose(db.dsn, table="app.t")
    assert [entry.prefix for entry in found] == [None, "run_t_4", "run_t_5"]


def test_every_likely_column_is_tried(db):
    table(db, "a uuid, b uuid, c uuid, d uuid, e uuid", "md5('')::uuid, " * 4 + f"{V4}::uuid", days=2)  # fmt: skip
    db(";".join(f"CREATE INDEX ON app.t ({column})" for column in "abcde"))
    (found,) = leafprobe.propose(db.dsn, table="app.t")
    assert (found.id, found.left_out) == ("e", None)


@pytest.mark.parametrize("filled", [0, 3])
def test_a_column_that_is_mostly_null_gives_way_to_a_filled_one(db, filled):
    table(db, "id int, ref uuid", f"CASE WHEN n < {filled} THEN n END, {V4}::uuid", days=2)
    db("CREATE INDEX ON app.t (ref)")
    (found,) = leafprobe.propose(db.dsn, table="app.t")
    assert (found.id, found.notes[0]) == ("ref", "id is not the id, as it is NULL in most rows")


def test_an_id_with_a_few_repeats_is_kept_with_a_note(db):
    table(db, "id int", "greatest(n, 1)", days=2)
    (found,) = leafprobe.propose(db.dsn, table="app.t")
    assert (found.id, found.notes[0][:19]) == ("id", "ids repeat: 2 of 48")


def test_the_rest_of_a_unique_index_becomes_the_scope_of_an_id_that_repeats(db):
    table(db, "id int, org int, PRIMARY KEY (id, org, at)", "n / 3, n % 3", days=2)
    (found,) = leafprobe.propose(db.dsn, table="app.t")
    assert (found.id, found.scope, found.left_out) == ("id", ("org",), None)


@pytest.mark.parametrize("by_time_too", [False, True])
def test_ids_that_recur_in_each_list_need_its_key(db, by_time_too):
    db("CREATE TABLE app.t (id int, shop int NOT NULL, at date) PARTITION BY LIST (shop)")
    for n in range(3):
        below = "PARTITION BY RANGE (at)" if by_time_too else ""
        db(f"CREATE TABLE app.s{n} PARTITION OF app.t FOR VALUES IN ({n}) {below}")
        if by_time_too:
            db(f"CREATE TABLE app.s{n}_0 PARTITION OF app.s{n} DEFAULT")
    db("INSERT INTO app.t SELECT n / 3, n % 3, now() FROM generate_series(0, 8999) n")
    (found,) = leafprobe.propose(db.dsn, table="app.t")
    assert (found.id, found.scope) == ("id", ("shop",))
    assert found.left_out is None if by_time_too else "takes shop too" in found.left_out


@pytest.mark.parametrize("command", ["init", "init --table app.t", "publish --table app.t --id id"])
def test_inheritance_is_named_as_the_cause(db, command):
    db("CREATE TABLE app.t (id int); CREATE TABLE app.t1 () INHERITS (app.t)")
    result = run(*command.split(), "--dsn", db.dsn)
    assert result.exit_code == 2
    assert "app.t is partitioned by inheritance, which is not supported" in result.stderr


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
