"""The commands, on a table that has an entry with writers and another with many rows to an id."""

import dataclasses
import json
import logging
from contextlib import closing

import pytest

import leafprobe
from leafprobe.catalog import tree
from leafprobe.codegen import kinds
from leafprobe.commands import install
from tests.cli import run
from tests.support import Database, eventually

EVENTS = leafprobe.Table("app.events", "id", write=True)
RUNS = leafprobe.Table(
    "app.events", "run", "runs", unique=False, write=True, seal=True, seal_after="0s"
)
BOTH = leafprobe.Config([EVENTS, RUNS])
READ_ONLY = leafprobe.Config([dataclasses.replace(entry, write=False) for entry in BOTH.tables])
TOML = """
table = [
  { name = "app.events", id = "id", write = true },
  { name = "app.events", id = "run", prefix = "runs", unique = false, write = true, seal = true, seal_after = "0s" },
]
"""
ROWS = "SELECT xmin::text, xmax::text, * FROM app.events ORDER BY id"
VIEW = "SELECT prefix, reasons FROM leafprobe.status ORDER BY 1"


@pytest.fixture(scope="module")
def original(server):
    server.run("psql", "-X", server.dsn(), "-c", "CREATE DATABASE several OWNER owner")
    with closing(Database(server, "several")) as db:
        db("CREATE SCHEMA app")
        db(
            "CREATE TABLE app.events (id int, run int, day date, note text) PARTITION BY RANGE (day)"
        )
        db("CREATE INDEX ON app.events (id); CREATE INDEX ON app.events (run)")
        for n in range(1, 5):
            bounds = f"FROM ('2020-01-0{n}') TO ('2020-01-0{n + 1}')"
            db(f"CREATE TABLE app.day_{n} PARTITION OF app.events FOR VALUES {bounds}")
        db("""
            INSERT INTO app.events SELECT g, g / 3, '2020-01-01'::date + g / 100 FROM generate_series(0, 399) g;
            ANALYZE app.events
        """)
        leafprobe.publish(db.dsn, BOTH)
        leafprobe.seal(db.dsn, BOTH)
    return "several"


@pytest.fixture
def db(new_db, original):
    return new_db(f"TEMPLATE {original}")


@pytest.fixture
def command(db, tmp_path):
    (tmp_path / "c.toml").write_text(TOML)
    return lambda line: run(*line.split(), "--config", str(tmp_path / "c.toml"), "--dsn", db.dsn)


def names(db):
    return {function.proname for function in db.functions()}


@pytest.mark.parametrize(
    "line", ["status", "publish", "seal --dry-run", "unseal --dry-run", "plans"]
)
def test_text_and_json_tell_the_entries_apart(command, line):
    sealing, text = line.startswith("seal"), command(line).stdout
    assert ("app.events: " in text, "app.events [runs]: " in text) == (not sealing, True)
    results = next(iter(json.loads(command(f"{line} --json").stdout).values()))
    assert [result["prefix"] for result in results] == ["events", "runs"][sealing:]


def test_so_do_the_logs(db, caplog):
    caplog.set_level(logging.INFO, "leafprobe")
    db(
        "CREATE TABLE app.day_5 PARTITION OF app.events FOR VALUES FROM ('2020-01-05') TO ('2020-01-06')"
    )
    leafprobe.on_startup(db.dsn, BOTH)
    assert "app.events: published" in caplog.text
    assert "app.events [runs]: published" in caplog.text
    with leafprobe.Watcher(db.dsn, BOTH, indexes=False):
        eventually(lambda: "app.events [runs]: sealed 1 of" in caplog.text)


def test_the_tree_is_read_once(db, monkeypatch):
    reads, read = [], tree.read
    monkeypatch.setattr(tree, "read", lambda *given: reads.append(given) or read(*given))
    assert (len(leafprobe.check_plans(db.dsn, BOTH)), len(reads)) == (2, 1)


def test_bench_times_the_readers_and_touches_no_row(db):
    before = db(ROWS)
    one, many = leafprobe.bench(db.dsn, BOTH, seconds=0.05)
    assert db(ROWS) == before
    assert (one.label, one.timings[-1].name) == ("app.events", "app.events_detail")
    assert (many.label, many.timings[-1].name) == ("app.events [runs]", "app.runs_rows")
    assert all(timing.hit > 0 and timing.miss > 0 for timing in many.timings)
    assert "repeat" not in " ".join(many.verdict)
    assert all("writes were not timed" in result.verdict[-1] for result in (one, many))


@pytest.mark.parametrize("seal", [True, False])
def test_plans_judges_the_search_for_many_rows(db, seal):
    config = leafprobe.Config([EVENTS, dataclasses.replace(RUNS, seal=seal)])
    assert [verdict.ok for verdict in leafprobe.check_plans(db.dsn, config)] == [True, True]
    db("DROP INDEX app.events_run_idx")
    one, many = leafprobe.check_plans(db.dsn, config)
    (finding,) = many.findings
    assert (one.ok, finding.alike, "should start at (run)" in finding.problem) == (True, 4, True)
    assert ("Limit" in finding.plan, "Append" in finding.plan) == (False, not seal)


def test_uninstall_removes_every_function_and_render_brings_them_back(db):
    sql = leafprobe.render(db.dsn, BOTH)
    (note,) = leafprobe.uninstall(db.dsn, leafprobe.Config([EVENTS])).notes
    assert "still readers for app.events [runs];" in note
    assert {name.partition("_")[0] for name in names(db)} == {"runs"}
    leafprobe.uninstall(db.dsn, BOTH)
    assert names(db) == set()
    db(sql)
    assert sorted(db.column("SELECT id FROM app.runs_rows(33)")) == [99, 100, 101]
    assert len(db("SELECT * FROM app.runs_rows_many('{1,2}')")) == 6
    assert db.value("""SELECT note FROM app.events_update(7, '{"note": "x"}')""") == "x"
    assert db.value("SELECT note FROM app.events_lock(7)") == "x"
    assert len(db("SELECT * FROM app.runs_delete(2)")) == 3
    assert db.column("SELECT id FROM app.events_delete_many('{7,9}')") == [9]
    assert db.one("SELECT app.events_claim(7) AS a, app.events_claim(10) AS b") == (True, False)


def test_without_write_the_writers_go_and_their_names_are_free(db):
    before = names(db)
    leafprobe.publish(db.dsn, READ_ONLY)
    writers = ["lock", "update", "delete", "delete_many"]
    assert before - names(db) >= {f"{p}_{name}" for p in ("events", "runs") for name in writers}
    leafprobe.publish(db.dsn, READ_ONLY, force=True)  # some helpers stay for one publication
    assert {name for name in names(db) if name.startswith("events_")} == {
        function.name.name for function in db.script(READ_ONLY).functions.values()
    }
    assert not {"events_claim", "events_write_find", "events_write_check"} & names(db)

    db("CREATE FUNCTION app.events_update(p_id int, p_changes jsonb) RETURNS int RETURN 42")
    assert db.status(READ_ONLY).state == "current"
    leafprobe.publish(db.dsn, READ_ONLY, force=True)
    with pytest.raises(leafprobe.LeafprobeError, match="events_update"):
        leafprobe.publish(db.dsn, BOTH)
    leafprobe.uninstall(db.dsn, BOTH)
    assert names(db) == {"events_update"}
    assert db.value("SELECT app.events_update(1, '{}')") == 42


def test_the_hook_keeps_the_writers_of_a_wider_config(db):
    before = names(db)
    db("CREATE TABLE app.rest PARTITION OF app.events DEFAULT")
    assert [p.outcome for p in leafprobe.on_startup(db.dsn, READ_ONLY)] == ["published"] * 2
    assert names(db) >= before
    assert [status.state for status in leafprobe.status(db.dsn, BOTH)] == ["current"] * 2


def test_the_view_tells_helpers_from_writers_as_status_does(db):
    leafprobe.install(db.dsn)
    statuses = leafprobe.status(db.dsn, BOTH)
    db(f"REVOKE ALL ON FUNCTION {', '.join(r for s in statuses for r in s.readers)} FROM PUBLIC")
    assert db(VIEW) == [("events", []), ("runs", [])]
    assert [status.state for status in leafprobe.status(db.dsn, BOTH)] == ["current"] * 2
    for helper in "events_write_find", "runs_search_anew", "runs_seal_planned":
        with db.connection.transaction(force_rollback=True):
            db(f"REVOKE ALL ON FUNCTION app.{helper} FROM PUBLIC")
            assert dict(db(VIEW))[helper.partition("_")[0]] == ["grant"], helper


def test_a_new_kind_of_helper_takes_a_new_version_of_the_view():
    assert (install.VERSION, len(kinds.helper_names(""))) == (3, 94)
