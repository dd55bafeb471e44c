"""Each bad plan is found, and its mend passes, on production-shaped data."""

import json

import pytest

import leafprobe
from leafprobe import Config, ConfigError, Query, assert_plan
from leafprobe.demo.server import Server
from tests.cli import run
from tests.conditions import many_days
from tests.support import config, day, plain, sole_database

DATA = """
    CREATE TABLE app.message (id bigint PRIMARY KEY, topic varchar(20), published bool, time float8, body text);
    INSERT INTO app.message SELECT n, CASE WHEN n % 10 < 9 THEN 'busy' || n % 3 ELSE 'rare' || n % 97 END,
        n % 500 <> 0, 1.7e9 + n, repeat('x', 40) FROM generate_series(1, 200000) n;
    CREATE TABLE app.runs (id bigint PRIMARY KEY, name text, status text, completed_at int, failed_at int, updated_at int);
    INSERT INTO app.runs SELECT n, 'task' || n % 5, (ARRAY['COMPLETED', 'FAILED', 'RUNNING'])[1 + n % 3], n, n, n
        FROM generate_series(1, 200000) n;
    CREATE INDEX ON app.runs (name, COALESCE(completed_at, failed_at, updated_at) DESC)
        WHERE status IN ('COMPLETED', 'FAILED');
    CREATE INDEX by_time ON app.message (topic, published, time, id);
    -- With these, ANALYZE reads every row, so no plan rests on a sample.
    ALTER TABLE app.message ALTER id SET STATISTICS 1000;
    ALTER TABLE app.runs ALTER id SET STATISTICS 1000;
    ANALYZE;
"""
TOPIC = "SELECT * FROM app.message WHERE topic = $1 AND published"
LATEST = (
    "SELECT * FROM app.runs WHERE name = $1 AND status IN ({}) ORDER BY COALESCE({}) DESC LIMIT 1"
)
FINISHED, ENDED = "'COMPLETED', 'FAILED'", "completed_at, failed_at, updated_at"


@pytest.fixture(scope="module")
def loaded():
    with Server(autovacuum="off") as server, sole_database(server) as db:
        db(DATA)
        yield db


@pytest.fixture
def by_id(loaded):
    loaded("CREATE INDEX by_id ON app.message (topic, published, id)")
    yield loaded
    loaded("DROP INDEX app.by_id")


def judge(db, sql, analyze=False, **rules):
    return leafprobe.check_plans(
        db.dsn, Config(queries=[Query("q", sql, **rules)]), analyze=analyze
    )[0]


def test_a_condition_inside_the_index_is_not_a_seek(loaded):
    (finding,) = judge(
        loaded, f"{TOPIC} AND id > $2", seeks=[["topic", "published", "id"]]
    ).findings
    assert finding.problem.startswith("walks all of (topic, published) in the index on app.message")
    assert finding.mend.startswith("add an index that starts with (topic, published, id)")
    assert "by_time" in finding.scan
    assert "id > $2" in finding.plan


def test_the_right_index_mends_it(by_id):
    assert judge(by_id, f"{TOPIC} AND id > $2", seeks=[["topic", "published", "id"]]).ok


def test_an_or_walks_the_primary_key(loaded):
    rules = {"seeks": [["id"]], "ordered": True}
    bad = "SELECT * FROM app.message WHERE id > $1 OR id = ANY($2) ORDER BY id LIMIT 100"
    for finding in *judge(loaded, bad, **rules).findings, *judge(loaded, bad).findings:
        assert finding.problem.startswith("walks the whole of the index on app.message (id)")
        assert "UNION ALL" in finding.mend
    assert not judge(loaded, bad).ok
    assert not judge(loaded, bad, **rules).ok
    good = """(SELECT * FROM app.message WHERE id > $1 ORDER BY id LIMIT 100)
        UNION ALL SELECT * FROM app.message WHERE id = ANY($2) ORDER BY id LIMIT 100"""
    assert judge(loaded, good, **rules).ok


def test_a_replay_whose_part_takes_the_other_index(by_id):
    rules = {"seeks": [["topic", "id"], ["topic", "time"]]}
    newer = f"({TOPIC} AND time > $3 ORDER BY time, id LIMIT 100)"
    (finding,) = judge(
        by_id, f"({TOPIC} AND id > $2 ORDER BY time, id LIMIT 100) UNION ALL {newer}", **rules
    ).findings
    assert finding.problem.startswith("walks all of (topic, published)")
    assert judge(
        by_id, f"({TOPIC} AND id > $2 ORDER BY time + 0, id LIMIT 100) UNION ALL {newer}", **rules
    ).ok


@pytest.mark.parametrize(
    ("statuses", "order", "ok"),
    [
        (FINISHED, "completed_at, updated_at", False),
        (f"{FINISHED}, 'RUNNING'", ENDED, False),
        (FINISHED, ENDED, True),
    ],
)
def test_a_query_has_to_match_its_index(loaded, statuses, order, ok):
    verdict = judge(loaded, LATEST.format(statuses, order), seeks=[["name"]], ordered=True)
    assert (verdict.ok, "ordered" in [f.rule for f in verdict.findings]) == (ok, not ok)


@pytest.mark.parametrize(
    ("where", "seeks", "ok"),
    [
        ("topic = ANY($1) AND published AND time = $2", ["topic", "time"], True),
        (
            "topic = $1 AND published AND (time, id) > ($2, $3) ORDER BY time, id LIMIT 9",
            ["time", "id"],
            True,
        ),
        (
            "topic = $1 AND published AND time BETWEEN $2 AND $3 AND id + 0 > $4",
            ["time", "id"],
            False,
        ),
        ("topic IS NULL AND NOT published AND $1 < time", ["published", "time"], True),
        ("topic = 'a) AND (time = 1' AND published", ["time"], False),
        ("id = $1", ["nope"], False),
    ],
)
def test_the_usable_prefix(loaded, where, seeks, ok):
    assert (
        judge(loaded, f'SELECT * FROM app.message AS "m. x" WHERE {where}', seeks=[seeks]).ok == ok
    )


def test_with_no_rule_whole_scans_are_flagged(loaded):
    (finding,) = judge(loaded, "SELECT * FROM app.message WHERE body = $1;").findings
    assert (finding.rule, finding.problem) == ("scan", "reads all of app.message")
    assert judge(loaded, "SELECT * FROM app.message ORDER BY id LIMIT $1").ok


def test_nothing_is_run_or_written(loaded):
    assert judge(loaded, "SELECT 1 / (id - id) FROM app.message WHERE id = $1", values=[5]).ok
    verdict = judge(loaded, "DELETE FROM app.message WHERE id = $1", analyze=True, values=[5])
    assert verdict.warnings == ("not run, as it writes",)
    with pytest.raises(ConfigError):
        judge(loaded, "SELECT 1; COMMIT; DELETE FROM app.message")
    assert loaded.value("SELECT count(*) FROM app.message") == 200_000


@pytest.mark.parametrize(
    ("sql", "values", "message"),
    [
        ("SELECT nope FROM app.message", None, 'column "nope" does not exist'),
        ("DROP TABLE app.message", None, "syntax error"),
        ("SELECT $1::int", [1, 2], "takes 1 values, and 2 are given"),
    ],
)
def test_a_bad_query_is_named(loaded, sql, values, message):
    with pytest.raises(ConfigError, match=f'the query "q": .*{message}'):
        judge(loaded, sql, analyze=True, values=values)


def test_the_assertion(loaded):
    assert_plan(loaded.dsn, "SELECT * FROM app.message WHERE id = $1", seeks=[["id"]])
    with pytest.raises(AssertionError, match=r"Seq Scan on app\.message"):
        assert_plan(loaded.dsn, "SELECT * FROM app.message WHERE body = $1")


def test_the_command(loaded, tmp_path):
    path = tmp_path / "queries.toml"
    path.write_text(f"""
        [[query]]
        name = "replay"
        sql = "{TOPIC} AND id = ANY($2) OR body = 'y'"
        seeks = [["topic", "id"]]
        values = ["busy1", [1, 2]]
    """)
    options = ["--config", str(path), "--dsn", loaded.dsn]
    result = run("plans", "--analyze", *options)
    assert result.exit_code == 3
    assert all(
        text in result.stdout for text in ("mend:", "custom plan", "generic plan", "Buffers")
    )
    assert (
        json.loads(run("plans", "--json", *options).stdout)["plans"][0]["findings"][0]["rule"]
        == "seeks"
    )


def test_leaves_that_parameters_prune_are_still_judged_and_make_one_finding(db):
    db.history()
    sql = "SELECT * FROM app.history WHERE class = $1 AND at = $2 AND note = $3"
    verdict = judge(db, sql, seeks=[["note"]], max_leaves=1)
    assert [(f.rule, f.alike) for f in verdict.findings] == [("seeks", 14), ("max_leaves", 1)]
    assert "reads 14 leaves" in verdict.findings[1].problem
    assert "too few rows in app.history" in verdict.warnings[0]
    assert judge(db, sql, max_leaves=1, values=["a", day(0), "x"]).ok
    db.leaf("a", 9)
    db.add(day(9))
    assert judge(db, sql).warnings[0] == "no statistics for app.a_9; run ANALYZE"


@pytest.mark.parametrize("extra", ["SELECT", "CREATE INDEX ON app.history (at, id)"])
def test_our_probes(db, extra):
    db.history()(extra)
    (verdict,) = leafprobe.check_plans(db.dsn, config())
    assert (verdict.ok, verdict.warnings) == (True, ())
    db("DROP INDEX app.history_id_idx; ALTER TABLE app.tasks DROP CONSTRAINT tasks_pkey")
    (verdict,) = leafprobe.check_plans(db.dsn, config())
    assert sum(finding.alike for finding in verdict.findings) == 15
    assert len(verdict.findings) <= 3


def notes(db, **options):
    (verdict,) = leafprobe.check_plans(db.dsn, plain(seal_after="0s", **options))
    assert verdict.ok
    return "\n".join(verdict.notes)


@pytest.mark.parametrize("options", [{"seal": True}, {"unique": True}], ids=str)
def test_a_condition_that_prunes_but_not_for_every_role(db, options):
    many_days(db, **options)
    assert notes(db, **options) == "app.t_match is planned for 3 of 61 leaves, for a sampled id"
    db("GRANT SELECT (id) ON app.t TO reader")
    db.client("postgres")(f"""
        ALTER DATABASE "{db.name}" SET plan_cache_mode = force_generic_plan;
        ALTER ROLE postgres IN DATABASE "{db.name}" SET plan_cache_mode = auto;
        ALTER ROLE reader IN DATABASE "{db.name}" SET default_transaction_isolation = serializable
    """)
    said = notes(db, **options)
    assert "prunes nothing for owner, reader: plan_cache_mode" in said
    assert ("for reader: transactions are SERIALIZABLE" in said) == ("seal" in options)
    assert "for reader: SELECT is granted only on columns" in said


def test_a_condition_that_prunes_nothing_is_only_a_note(db):
    many_days(db)
    result = run("plans", "--table", "app.t", "--id", "id", "--dsn", db.dsn)
    assert result.exit_code == 0
    assert "app.t_match prunes nothing: the entry has no seals in force" in result.stdout
    db(leafprobe.render(db.dsn, plain(unique=True), portable=True))
    assert "portable" in notes(db, unique=True)
    db.seal(plain(seal=True, seal_after="0s"))
    db("INSERT INTO app.t SELECT g, at FROM app.t, generate_series(0, 59) g; ANALYZE app.t")
    assert "prunes little or nothing" in notes(db, seal=True)
    leafprobe.uninstall(db.dsn, plain())
    db("CREATE FUNCTION app.t_match(text) RETURNS int LANGUAGE sql AS 'SELECT 7'")
    db.publish(plain(unique=True))
    assert notes(db, unique=True) == ""


@pytest.mark.parametrize("key", ["k", "id", None])
def test_the_condition_under_hash_and_on_a_plain_table(db, key):
    db(f"CREATE TABLE app.t (id int, k int) {f'PARTITION BY HASH ({key})' if key else ''}")
    for n in range(2 if key else 0):
        db(f"CREATE TABLE app.t{n} PARTITION OF app.t FOR VALUES WITH (MODULUS 2, REMAINDER {n})")
    db("CREATE INDEX ON app.t (id)")
    db.publish(plain(unique=True))
    said = notes(db, unique=True)
    assert "as under HASH" in said if key == "k" else not said


def test_loose_probes_are_a_warning(db):
    db("""
        CREATE TABLE app.t (id int, a int, b int) PARTITION BY RANGE (a, b); CREATE INDEX ON app.t (id);
        CREATE TABLE app.t1 PARTITION OF app.t FOR VALUES FROM (1, 5) TO (3, 5);
        CREATE TABLE app.rest PARTITION OF app.t DEFAULT;
    """)
    (verdict,) = leafprobe.check_plans(db.dsn, plain())
    assert (verdict.ok, "also read other leaves" in verdict.warnings[0]) == (True, True)


@pytest.mark.parametrize(
    ("sql", "rules", "ok"),
    [
        ("SELECT max(id) FROM app.message", {}, True),
        ("SELECT EXISTS (SELECT FROM app.message)", {}, True),
        (
            "SELECT * FROM app.message m JOIN app.runs r ON r.id = m.time::bigint ORDER BY m.id LIMIT 9",
            {},
            True,
        ),
        (
            "SELECT * FROM (TABLE app.message ORDER BY id OFFSET 0) m WHERE body = $1 LIMIT 1",
            {},
            False,
        ),
        (
            f"WITH c AS MATERIALIZED ({TOPIC}) TABLE c ORDER BY body LIMIT 5",
            {"ordered": True},
            False,
        ),
        (
            f"WITH c AS MATERIALIZED ({TOPIC} LIMIT 9) TABLE c ORDER BY body",
            {"ordered": True},
            True,
        ),
        (
            "SELECT $2::jsonb FROM app.message WHERE id = ANY($1)",
            {"values": [[1, None], {"k": 1}]},
            True,
        ),
    ],
)
def test_what_stops_early_and_what_does_not(loaded, sql, rules, ok):
    assert judge(loaded, sql, analyze=True, **rules).ok == ok


def test_an_empty_leaf_and_a_cast_do_not_fail_a_good_query(db):
    db("""
        CREATE DOMAIN app.sure AS int NOT NULL;
        CREATE TABLE app.t (id int, k int, email text) PARTITION BY LIST (k);
        CREATE TABLE app.full PARTITION OF app.t FOR VALUES IN (1); CREATE TABLE app.empty PARTITION OF app.t DEFAULT;
        CREATE INDEX ON app.t (id); CREATE INDEX ON app.t ((email::varchar(8)));
        INSERT INTO app.t SELECT n, 1, md5(n::text) FROM generate_series(1, 20000) n; ANALYZE app.t
    """)
    assert judge(db, "SELECT * FROM app.t WHERE id = $1", seeks=[["id"]]).ok
    assert judge(db, "SELECT * FROM app.t WHERE id = $1::app.sure", values=[1]).ok
    assert judge(db, "SELECT * FROM app.t WHERE email::varchar(8) = $1").ok
