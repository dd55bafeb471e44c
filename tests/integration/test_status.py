"""`status` says why readers are stale, and a publication ends it."""

import pytest

import leafprobe
from tests.support import assert_agree, bounds, config, day, half_detach, plain

VIEW = "SELECT stale FROM leafprobe.status"
LOOKUP = "app.history_lookup(uuid)"


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (f"CREATE TABLE app.x PARTITION OF app.a {bounds(9)}", "a leaf added: app.x"),
        ("DROP TABLE app.a_0, app.b_0", "2 leaves gone: app.a_0, app.b_0"),
        (
            f"ALTER TABLE app.a DETACH PARTITION app.a_1; ALTER TABLE app.a ATTACH PARTITION app.a_1 {bounds(1, 2)}",
            "the partitions have changed: 14 leaves then, 14 now",
        ),
        ("ALTER TABLE app.history RENAME class TO kind", "the column class was renamed or dropped"),
        (
            "ALTER TABLE app.history ALTER note TYPE varchar",
            "the column note was text and is now character varying",
        ),
        ("ALTER TABLE app.tasks DROP note", "the live table's column note was renamed or dropped"),
        ("ALTER TABLE app.tasks ADD at timestamptz", "the live table has gained the column at"),
        ("ALTER TABLE app.tasks ENABLE ROW LEVEL SECURITY", "row-level security was switched on"),
        ("CREATE INDEX ON app.a_0 (at, id)", "a change of indexes calls for another form of probe"),
        (f"ALTER FUNCTION {LOOKUP} SECURITY DEFINER", f"{LOOKUP} was edited by hand"),
        (
            f"DO $$ BEGIN EXECUTE replace(pg_get_functiondef('{LOOKUP}'::regprocedure), 'LIVE', 'live'); END $$",
            f"{LOOKUP} was edited by hand",
        ),
        (f"COMMENT ON FUNCTION {LOOKUP} IS 'leafprobe {{mine}}'", f"{LOOKUP} has lost its stamp"),
        (f"DROP FUNCTION {LOOKUP}", "the function history_lookup is missing"),
        (
            "REVOKE ALL ON FUNCTION app.history_search_anew FROM PUBLIC",
            "PUBLIC may not execute the helper app.history_search_anew(uuid,integer)",
        ),
    ],
)
def test_a_reason_is_given(published, change, reason):
    leafprobe.install(published.dsn)
    published(change)
    status = published.status()
    assert (status.state, [r.text for r in status.reasons]) == ("stale", [reason])
    assert published.column(VIEW) == [True]
    assert published.publish().outcome == "published"
    assert published.status().state == "current"


@pytest.mark.parametrize(
    "change",
    [
        f"INSERT INTO app.history SELECT gen_random_uuid(), 'b', '{day(1)}' FROM generate_series(1, 9999)",
        "VACUUM FULL ANALYZE app.history",
        "ALTER TABLE app.history ADD extra int",
        "CREATE INDEX ON app.history (at)",
        "CREATE SCHEMA twin; CREATE TABLE twin.history (id int) PARTITION BY HASH (id); CREATE TABLE twin.a_0 ()",
    ],
)
def test_what_readers_do_not_depend_on(published, change):
    leafprobe.install(published.dsn)
    published(change)
    assert published.status().state == "current"
    assert published.column(VIEW) == [False]


def test_a_changed_config(published):
    (reason,) = published.status(config(skew="1s", lookup=[])).reasons
    assert reason.text == "the config has changed: skew, lookup"
    assert published.status(config(name='APP."history"', prefix="history")).state == "current"


def test_a_renamed_id_is_a_finding_and_not_a_config_error(published):
    published("ALTER TABLE app.history RENAME id TO task_id")
    status = published.status()
    assert (status.state, status.usable) == ("stale", False)
    assert status.reasons[0].text == "the column id was renamed or dropped"


def test_a_renamed_enum_label(db):
    db("""
        CREATE TYPE app.mood AS ENUM ('ok', 'sad');
        CREATE TABLE app.t (id int, mood app.mood) PARTITION BY LIST (mood);
        CREATE TABLE app.ok PARTITION OF app.t FOR VALUES IN ('ok');
        INSERT INTO app.t VALUES (1, 'ok');
    """)
    db.publish(plain())
    db("ALTER TYPE app.mood RENAME VALUE 'ok' TO 'fine'")
    assert db.status(plain()).reasons[0].text == "the enum label 'ok' was renamed"
    db.publish(plain())
    assert_agree(db, table="app.t")


def test_a_pending_detach(published):
    ids = published.column("SELECT id FROM app.a_m2")
    half_detach(published, "app.a_m2")
    assert published.status().reasons[0].text == "app.a_m2 has a detach pending"
    assert_agree(published, ids)
    assert published.publish().leaves == 13
    assert_agree(published, ids)
    status = published.status()
    assert status.state == "current"
    assert "FINALIZE" in status.warnings[0]
