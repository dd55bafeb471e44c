"""A config that is meant for production, on a development database with a plain table."""

import json
import logging

import pytest

import leafprobe
from leafprobe import Outcome, State
from leafprobe.config import load
from leafprobe.errors import ConfigError
from tests import conditions, writable
from tests.cli import run
from tests.support import assert_agree, bounds, day, eventually, leaf, plain

TOML = """
[[table]]
name = "app.t"
id = "id"
write = true
seal = true
seal_after = "0s"
lookup = ["at"]
list = { order_by = "at" }
live = { name = "app.tasks" }

[[table]]
name = "app.t"
id = "run"
prefix = "many"
unique = false
write = true
seal = true
seal_after = "0s"

[[table]]
name = "app.t"
id = "id"
prefix = "scoped"
scope = ["run"]
unique = true
write = true

[[index]]
table = "app.t"
name = "notes"
on = "note"

[[query]]
name = "by id"
sql = "SELECT * FROM app.t e WHERE id = $1 AND app.t_match(e, $1)"
max_leaves = 4
values = [11]
"""
TABLE = "app.t (id int, run int, at timestamptz, n int DEFAULT 0, note text)"
ROWS = f"""
    INSERT INTO app.t SELECT 10 * n + i, n - i / 2, '{day(0, 1)}'::timestamptz - n * interval '24h'
    FROM generate_series(0, 4) n, generate_series(0, 3) i
"""
PLAIN = f"CREATE TABLE {TABLE}; {ROWS}"
PARTITIONED = f"CREATE TABLE {TABLE} PARTITION BY RANGE (at);" + "".join(
    [*(f"CREATE TABLE {leaf('t', n)} PARTITION OF app.t {bounds(n)};" for n in range(-4, 2)), ROWS]
)
SAID = "(a plain table, so the functions run plain statements)"


@pytest.fixture
def production(db, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "leafprobe.toml").write_text(TOML)
    db(f"CREATE TABLE app.tasks (id int PRIMARY KEY); INSERT INTO app.tasks VALUES (77); {PLAIN}")
    return load(None)


def command(db, *arguments):
    result = run(*arguments, "--dsn", db.dsn)
    assert result.exit_code == 0, result.output
    return result.stdout


def assert_right(db):
    assert_agree(db, [None, -1], "app.t")
    writable.assert_rows_agree(db, [1, 2, -9])
    writable.assert_writes_agree(db, [11, -1, None], {"n": 3})
    writable.assert_writes_agree(db, [1, -9], {"n": 3}, id="run", prefix="app.many")
    writable.assert_writes_agree(db, [11, 12], {"n": 3}, prefix="app.scoped", scope={"run": 1})
    shapes = conditions.shapes(db, conditions.SHAPES | conditions.UNPRUNED).values()
    conditions.assert_conditions_agree(db, [11, -1, None, [11, 11, 20, None], []], shapes)
    assert db.value("SELECT location FROM app.t_lookup(77)") == "LIVE"
    assert db.column("SELECT app.t_claim(i) FROM unnest('{11, 77, 99}'::int[]) i") == [0, 0, 1]
    assert db("SELECT * FROM app.t_list(7)") == db(
        "SELECT * FROM app.t ORDER BY at DESC, id DESC LIMIT 7"
    )


def states(db, config):
    return {found.state for found in leafprobe.status(db.dsn, config)}


def signatures(db, publications):
    names = [name for one in publications for name in one.readers]
    sql = "SELECT pg_get_function_arguments(f), pg_get_function_result(f) FROM unnest($1::regproc[]) f"
    return names, db(sql, names)


def test_the_functions_are_those_of_production(db, new_db, production):
    other = new_db()
    other(f"CREATE TABLE app.tasks (id int PRIMARY KEY); {PARTITIONED}")
    ours, theirs = (leafprobe.publish(each.dsn, production) for each in (db, other))
    assert [one.plain for one in ours + theirs] == [True] * 3 + [False] * 3
    assert signatures(db, ours[:1]) == signatures(other, theirs[:1])
    assert [one.readers for one in ours] == [one.readers for one in theirs]
    assert_right(db)


def test_every_command_succeeds(db, production):
    command(db, "install")
    command(db, "index")
    published = run("publish", "--dsn", db.dsn)
    assert (published.stdout.splitlines()[0], published.stderr) == (f"app.t: published {SAID}", "")
    before = db.functions()
    assert command(db, "publish").startswith(f"app.t: current {SAID}\n")
    for arguments in ["seal", "--dry-run"], ["seal"]:
        assert "a plain table, which has no leaves to skip" in command(db, *arguments)
    assert "has no seals" in command(db, "unseal")
    assert db.functions() == before
    status = command(db, "status")
    assert status.startswith(f"app.t: current {SAID}\n")
    assert "seal" not in status
    assert json.loads(command(db, "status", "--json"))["tables"][0]["plain"]
    assert db(
        "SELECT DISTINCT stale, leaves, sealed_leaves > 0 FROM leafprobe.status WHERE prefix = 't'"
    ) == [(False, 1, False)]
    assert "agrees with the parent (ids: 20 sampled" in command(db, "verify", "--sample", "500")
    assert "fine" in command(db, "plans")
    assert "not counted" in command(db, "stats")
    assert "leafprobe_" in command(db, "stats", "--prometheus", "--interval", "0.01")
    assert "little to skip" in command(db, "bench", "--seconds", "0.1")
    command(db, "uninstall", "--drop-indexes")
    assert db.functions() == []
    assert db("SELECT 1 FROM pg_index WHERE indrelid = 'app.t'::regclass") == []


def test_an_empty_table(db, production):
    db("TRUNCATE app.t")
    for name in "seal", "publish", "index", "status", "verify", "plans", "stats":
        command(db, name)
    db(ROWS)
    assert states(db, production) == {State.CURRENT}
    assert_right(db)


def test_ids_that_repeat_are_refused_as_in_production(db, production):
    with pytest.raises(ConfigError, match="ids repeat"):
        db.publish(plain(id="run"))


@pytest.mark.parametrize("portable", [False, True])
@pytest.mark.parametrize(
    ("source", "target"),
    [(PLAIN, PLAIN), (PLAIN, PARTITIONED), (PARTITIONED, PLAIN)],
    ids=["plain", "to production", "from production"],
)
def test_a_rendered_script(db, production, source, target, portable, unlinted):
    db(f"DROP TABLE app.t; {source}")
    script = leafprobe.render(db.dsn, production, portable=portable)
    db(f"DROP TABLE app.t; {target}")
    db(script)
    assert_right(db)
    assert states(db, production) == {
        State.STALE if portable or source != target else State.CURRENT
    }
    leafprobe.publish(db.dsn, production)
    assert states(db, production) == {State.CURRENT}
    db(leafprobe.render(db.dsn, production, remove=True))
    assert db.functions() == []


def test_the_hook(db, production, caplog):
    leafprobe.index(db.dsn, production)
    caplog.clear()
    with caplog.at_level(logging.INFO, "leafprobe"):
        for outcome in Outcome.PUBLISHED, Outcome.CURRENT:
            assert {one.outcome for one in leafprobe.on_startup(db.dsn, production)} == {outcome}
    assert [(r.levelname, "a plain table" in r.message) for r in caplog.records] == [
        ("INFO", True)
    ] * 3


def test_a_watcher_seals_once_the_table_is_partitioned(db, production, caplog):
    leafprobe.index(db.dsn, production)
    with leafprobe.Watcher(db.dsn, production, interval=0.1):
        eventually(lambda: states(db, production) == {State.CURRENT})
        assert not [r.message for r in caplog.records if r.levelno >= logging.WARNING]
        db(f"ALTER TABLE app.t RENAME TO old; {PARTITIONED}")
        eventually(
            lambda: db.status(production).seals.sealed and states(db, production) == {State.CURRENT}
        )
    assert_right(db)


@pytest.mark.parametrize("away", ["ALTER TABLE app.t RENAME TO old", "DROP TABLE app.t CASCADE"])
@pytest.mark.parametrize(
    ("old", "new"), [(PLAIN, PARTITIONED), (PARTITIONED, PLAIN)], ids=["partitioned", "made plain"]
)
def test_the_table_is_replaced(db, production, old, new, away, unlinted):
    db(f"DROP TABLE app.t; {old}")
    leafprobe.publish(db.dsn, production)
    command(db, "seal")
    db(f"{away}; {new}")
    assert states(db, production) == {State.STALE}
    assert {one.plain for one in leafprobe.publish(db.dsn, production)} == {new == PLAIN}
    assert states(db, production) == {State.CURRENT}
    assert_right(db)
    for name in "seal", "index", "publish", "status", "verify":
        command(db, name)


@pytest.mark.parametrize("configured", [False, True])
def test_migrations(db, production, configured, unlinted):
    leafprobe.publish(db.dsn, production)
    for sql, is_plain in [
        (
            "ALTER TABLE app.t ALTER id TYPE bigint; ALTER TABLE app.tasks ALTER id TYPE bigint",
            True,
        ),
        (f"ALTER TABLE app.tasks ALTER id TYPE int; DROP TABLE app.t; {PARTITIONED}", False),
        (f"DROP TABLE app.t; {PLAIN}", True),
    ]:
        with leafprobe.migrating(db.connection, production if configured else None) as done:
            db(sql)
        assert {one.plain for one in done.publications} == {is_plain}
        assert states(db, production) == {State.CURRENT}
        assert_right(db)


def test_a_plain_table_becomes_a_leaf_of_its_successor(db, production, unlinted):
    leafprobe.publish(db.dsn, production)
    with leafprobe.migrating(db.connection):
        db("ALTER TABLE app.t RENAME TO old")
        db(f"CREATE TABLE {TABLE} PARTITION BY RANGE (at)")
        db(f"ALTER TABLE app.t ATTACH PARTITION app.old {bounds(-9, 10)}")
    assert states(db, production) == {State.CURRENT}
    assert_right(db)


@pytest.mark.parametrize(
    ("sql", "entry", "message"),
    [
        ("CREATE VIEW app.v AS TABLE app.t", {"name": "app.v"}, "app.v is not a table"),
        (
            "CREATE MATERIALIZED VIEW app.v AS TABLE app.t",
            {"name": "app.v"},
            "app.v is not a table",
        ),
        ("CREATE TABLE app.child () INHERITS (app.t)", {}, "partitioned by inheritance"),
        (f"DROP TABLE app.t; {PARTITIONED}", {"name": "app.t_0"}, "app.t_0 is a partition"),
        ("SELECT", {"live": leafprobe.Live("app.t")}, "cannot be its own live table"),
    ],
    ids=["view", "materialized", "inheritance", "leaf", "live"],
)
def test_what_stays_refused(db, production, sql, entry, message):
    db(sql)
    with pytest.raises(ConfigError, match=message):
        db.publish(plain(**entry))


def test_a_foreign_table_stays_refused(db):
    db.client("postgres")("""
        CREATE FOREIGN DATA WRAPPER none; CREATE SERVER nowhere FOREIGN DATA WRAPPER none;
        CREATE FOREIGN TABLE app.t (id int) SERVER nowhere
    """)
    with pytest.raises(ConfigError, match="is not a table"):
        db.publish(plain())
