"""DDL that comes just before a sealer locks a leaf leaves no wrong trigger, and hides no row."""

import pytest

import leafprobe
from leafprobe.database import Session
from leafprobe.seals.ranges import Sampler
from tests.sealed import INSERT, assert_found
from tests.support import SEALED, assert_agree, bounds, day, leaf, plain

DROP = "DROP TABLE app.a_m3"
CREATE = f"CREATE TABLE app.a_m3 PARTITION OF app.a {bounds(-3)}"
RENAME = "ALTER TABLE app.history RENAME {} TO {}"
EXCHANGE = ";".join(RENAME.format(*x) for x in [("id", "x"), ("note", "id"), ("x", "note")])
NAMESAKE = "ALTER TABLE app.a_m3 RENAME TO moved; CREATE TABLE app.a_m3 (LIKE app.history)"
RIVAL = """
    CREATE FUNCTION app.theirs() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE TRIGGER leafprobe_history_seal AFTER INSERT ON app.a_m3 EXECUTE FUNCTION app.theirs()
"""
CALLED = "SELECT tgfoid::regproc::text FROM pg_trigger WHERE tgrelid = 'app.a_m3'::regclass"
NUMBERED = plain(unique=True, seal=True, seal_after="0s")
SWAP = ";".join(
    f"ALTER TABLE app.t RENAME {old} TO {new}"
    for old, new in [("id", "x"), ("other", "id"), ("x", "other")]
)
# Its other column is inside the leaf's range, so a seal on that one would not record it.
STRAY = f"INSERT INTO app.t VALUES (777777, 10100, '{day(-5, 1)}')"
DOMAIN = "CREATE DOMAIN app.code AS bigint; ALTER TABLE app.t ALTER id TYPE app.code"
CHANGED = "the id was changed during the run"


def numbered(db):
    db("CREATE TABLE app.t (id bigint, other bigint, at timestamptz) PARTITION BY RANGE (at)")
    db("CREATE INDEX ON app.t (id)")
    for n in range(-5, 2):
        ids = f"generate_series({(n + 15) * 1000}, {(n + 15) * 1000 + 500})"
        db(f"CREATE TABLE {leaf('t', n)} PARTITION OF app.t {bounds(n)}")
        db(f"INSERT INTO app.t SELECT g, g, '{day(n, 1)}' FROM {ids} AS g")
    db("ANALYZE app.t")


def run_before(db, monkeypatch, sql, owner, method, mention):
    """Run `sql` once, before the first call of the method whose argument mentions that."""
    original, waiting = getattr(owner, method), [sql]

    def disturbed(self, argument, *more):
        if waiting and mention in repr(argument):
            db(waiting.pop())
        return original(self, argument, *more)

    monkeypatch.setattr(owner, method, disturbed)


def seal_between(db, monkeypatch, before, after):
    """Seal, with these statements on either side of the first look at app.a_m3."""
    oid, row = db.value("SELECT 'app.a_m3'::regclass::oid"), Session.row
    disturbed = []

    def look(session, name, *values):
        if disturbed or name != "seals/arming" or values[0] != oid:
            return row(session, name, *values)
        disturbed.append(oid)
        db(before)
        found = row(session, name, *values)
        db(after)
        return found

    monkeypatch.setattr(Session, "row", look)
    (result,) = leafprobe.seal(db.dsn, SEALED)
    assert disturbed
    return {found.leaf: found.outcome for found in result.leaves}


@pytest.mark.parametrize(
    ("before", "after", "outcome", "triggers"),
    [
        pytest.param(DROP, CREATE, None, [], id="dropped before the look"),
        pytest.param("SELECT", f"{DROP}; {CREATE}", None, [], id="replaced after it"),
        pytest.param("SELECT", NAMESAKE, "failed", [], id="another table takes its name"),
        pytest.param(
            "SELECT", f"{DROP}; {CREATE}; {RIVAL}", "failed", ["app.theirs"], id="with a rival"
        ),
    ],
)
def test_a_table_that_takes_the_name_of_a_leaf_gets_no_trigger(
    db, monkeypatch, before, after, outcome, triggers
):
    assert seal_between(db.history(), monkeypatch, before, after).get("app.a_m3") == outcome
    db(INSERT)
    assert db.column(CALLED) == triggers
    assert_found(db)
    assert_agree(db)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        pytest.param(RENAME.format("id", "x"), RENAME.format("x", "id"), id="renamed"),
        pytest.param(EXCHANGE, EXCHANGE, id="exchanged with another column"),
    ],
)
def test_an_id_that_briefly_has_another_name_is_sealed_all_the_same(db, monkeypatch, before, after):
    assert seal_between(db.history(), monkeypatch, before, after)["app.a_m3"] == "sealed"
    db(INSERT)
    assert_found(db)
    assert_agree(db)


def test_a_trigger_made_after_the_look_is_kept(db, monkeypatch):
    assert seal_between(db.history(), monkeypatch, "SELECT", RIVAL)["app.a_m3"] == "failed"
    assert db.column(CALLED) == ["app.theirs"]


def test_a_trigger_that_takes_the_place_of_a_broken_seal_is_kept(db, monkeypatch):
    db.history().seal()
    db("ALTER TABLE app.a_m3 DISABLE TRIGGER leafprobe_history_seal")
    theirs = f"DROP TRIGGER leafprobe_history_seal ON app.a_m3; {RIVAL}"
    assert seal_between(db, monkeypatch, "SELECT", theirs)["app.a_m3"] == "failed"
    assert "app.theirs" in db.column(CALLED)


@pytest.mark.parametrize(
    "detach",
    [
        pytest.param("ALTER TABLE app.a DETACH PARTITION app.a_m3", id="the leaf"),
        pytest.param("ALTER TABLE app.history DETACH PARTITION app.a", id="its branch"),
    ],
)
def test_a_leaf_that_is_detached_during_the_run_is_passed_over(db, monkeypatch, detach):
    run_before(db.history(), monkeypatch, detach, Sampler, "choose", "a_m3")
    result = db.seal()
    assert result.ok
    assert "app.a_m3" not in [found.leaf for found in result.leaves]
    assert db.column(CALLED) == []


def test_an_id_that_is_retyped_during_the_run_gets_no_trigger_for_its_old_type(db, monkeypatch):
    numbered(db)
    run_before(db, monkeypatch, "ALTER TABLE app.t ALTER id TYPE text", Sampler, "choose", "t_m")
    with pytest.raises(leafprobe.LeafprobeError, match=CHANGED):
        db.seal(NUMBERED)
    assert db.seal(NUMBERED).ok
    db(f"INSERT INTO app.t VALUES ('abc', 1, '{day(-5, 1)}')")
    assert db.column("SELECT other FROM app.t_detail('abc')") == [1]


@pytest.mark.parametrize(("base", "stray"), [("text", "abc"), ("numeric", "10100.7")])
def test_a_new_type_with_the_name_of_the_old_one_stops_the_run(db, monkeypatch, base, stray):
    numbered(db)
    db(DOMAIN)
    retype = f"""
        ALTER DOMAIN app.code RENAME TO former;
        CREATE DOMAIN app.code AS {base};
        ALTER TABLE app.t ALTER id TYPE app.code USING id::{base}
    """
    run_before(db, monkeypatch, retype, Sampler, "choose", "t_m")
    with pytest.raises(leafprobe.LeafprobeError, match=CHANGED):
        db.seal(NUMBERED)
    assert db.seal(NUMBERED).ok
    db(f"INSERT INTO app.t VALUES ('{stray}', 1, '{day(-4, 1)}')")
    assert db.column(f"SELECT other FROM app.t_detail_many('{{{stray}}}')") == [1]


@pytest.mark.parametrize("change", ["RENAME TO other", "SET SCHEMA public"])
def test_a_type_that_only_gets_a_new_name_does_not_stop_the_run(db, monkeypatch, change):
    numbered(db)
    db(DOMAIN)
    run_before(db, monkeypatch, f"ALTER DOMAIN app.code {change}", Sampler, "choose", "t_m")
    outcomes = {found.leaf: found.outcome for found in db.seal(NUMBERED).leaves}
    assert outcomes["app.t_m5"] == "sealed"
    db(STRAY)
    assert db.column("SELECT other FROM app.t_detail(777777)") == [10100]


def test_a_column_that_takes_the_name_of_the_id_gets_no_trigger(db, monkeypatch):
    numbered(db)
    run_before(db, monkeypatch, SWAP, Sampler, "choose", "t_m5")
    with pytest.raises(leafprobe.LeafprobeError, match=CHANGED):
        db.seal(NUMBERED)
    db(SWAP)
    assert db.seal(NUMBERED).ok
    db(STRAY)
    assert db.column("SELECT other FROM app.t_detail(777777)") == [10100]


def test_strays_are_not_taken_from_a_column_with_the_name_of_the_id(db, monkeypatch):
    numbered(db)
    db(STRAY)
    fill = f"INSERT INTO app.t SELECT g, g, '{day(-5, 1)}' FROM generate_series"
    db(f"{fill}(10000, 10500) AS g, generate_series(1, 20); {fill}(1, 200) AS g; ANALYZE")
    run_before(db, monkeypatch, SWAP, Session, "execute", "LOCK TABLE ONLY")
    with pytest.raises(leafprobe.LeafprobeError, match=CHANGED):
        db.seal(NUMBERED)
    db(SWAP)
    assert db.seal(NUMBERED).ok
    assert db.column("SELECT other FROM app.t_detail(777777)") == [10100]
