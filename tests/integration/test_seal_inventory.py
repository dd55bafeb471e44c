"""Quiet leaves of any layout are sealed, and each other leaf has a reason."""

import itertools
import time

import pytest

import leafprobe
from tests.cli import run
from tests.sealed import INSERT, assert_found
from tests.support import SEALED, assert_agree, config, day, eventually, plain, uuid4

MISS = "SELECT * FROM app.t_lookup($1)"
AT_ONCE = plain(seal=True, seal_after="0s")


def table(db, key, bounds, rows="SELECT n, n / 100 FROM generate_series(0, 399) n", type_="int"):
    db(f"CREATE TABLE app.t (id int, k {type_}) PARTITION BY {key}; CREATE INDEX ON app.t (id)")
    for n, bound in enumerate(bounds):
        db(f"CREATE TABLE app.t{n} PARTITION OF app.t {bound}")
    write(db, f"INSERT INTO app.t {rows}")


def listed(db):
    table(db, "LIST (k)", [*(f"FOR VALUES IN ({n})" for n in range(5)), "DEFAULT"])


def write(db, sql):
    """A backend's counts are sure to show only once it has gone."""
    total = "SELECT sum(n_tup_ins) FROM pg_stat_user_tables"
    before, client = db.value(total), db.client()
    client(sql)
    client.connection.close()
    eventually(lambda: db.value(total) > before)


def why(report):
    return {group.code: group.count for group in report.open}


def test_list_values_that_only_rise(db):
    listed(db)
    result = db.seal(AT_ONCE)
    assert [leaf.kind for leaf in result.leaves] == ["range"] * 4
    assert why(result) == why(db.status(AT_ONCE).seals) == {"empty": 1, "default": 1}
    assert not {"t1", "t2"} & db.visited(MISS, 10**6)
    db("CREATE TABLE app.t9 PARTITION OF app.t FOR VALUES IN (9)")
    db("INSERT INTO app.t VALUES (500, 3), (501, 4), (502, 9), (503, 77), (504, NULL)")
    assert_agree(db, table="app.t")


def test_a_range_of_names(db):
    bounds = [f"FOR VALUES FROM ('{low}') TO ('{high}')" for low, high in ("ab", "bc", "cd", "de")]
    table(
        db,
        "RANGE (k)",
        bounds,
        "SELECT n, chr(97 + n / 100) FROM generate_series(0, 399) n",
        "text",
    )
    assert len(db.seal(AT_ONCE).leaves) == 4
    assert not {"t1", "t2"} & db.visited(MISS, 10**6)


@pytest.mark.parametrize(
    ("key", "bound", "reasons"),
    [
        ("HASH (k)", "FOR VALUES WITH (MODULUS 4, REMAINDER {0})", {"unpinned": 4}),
        ("HASH (id)", "FOR VALUES WITH (MODULUS 4, REMAINDER {0})", {"needless": 4}),
        ("RANGE (k)", "FOR VALUES FROM ({0}) TO ({0} + 1)", {"newest": 1}),
    ],
)
def test_each_open_leaf_has_a_reason(db, key, bound, reasons):
    table(db, key, map(bound.format, range(4)))
    for result in db.seal(AT_ONCE, dry_run=True), db.seal(AT_ONCE):
        assert why(result) == reasons
        assert len(result.leaves) == 4 - sum(reasons.values())


def test_a_leaf_has_to_be_seen_to_be_quiet(db):
    listed(db)
    soon = plain(seal=True, seal_after="1s")
    assert why(db.seal(soon))["busy"] == 4
    assert db("SELECT 1 FROM pg_trigger") == []
    assert db.status(soon).seals.ok
    write(db, "INSERT INTO app.t VALUES (400, 3)")
    time.sleep(1)
    result = db.seal(soon)
    assert ([leaf.leaf for leaf in result.leaves], why(result)["busy"]) == (
        ["app.t0", "app.t1", "app.t2"],
        1,
    )
    time.sleep(1)
    assert [leaf.leaf for leaf in db.seal(soon).leaves] == ["app.t3"]


def test_an_analyze_that_nothing_followed_is_proof_of_quiet(db):
    listed(db)
    db("ANALYZE app.t")
    time.sleep(1)
    assert len(db.seal(plain(seal=True, seal_after="1s")).leaves) == 4


def test_the_commands_say_why_and_what_would_help(db):
    listed(db)
    for command in "seal", "status":
        shown = run(command, "--dsn", db.dsn, "--table", "app.t", "--id", "id").stdout
        assert "4 open (app.t0, app.t1, app.t2 and 1 more): not yet seen to be quiet" in shown
        assert "lower seal_after" in shown


def test_a_reopened_leaf_waits_for_seal_after(sealed):
    sealed(INSERT)
    result = sealed.seal(config(seal=True))
    assert (result.leaves, why(result)) == ((), {"current": 4, "reopened": 1})
    metrics = leafprobe.prometheus_text(leafprobe.stats(sealed.dsn, SEALED))
    assert 'leafprobe_reopened_leaves{table="app.history",prefix="history"} 1' in metrics


def test_the_watcher_seals_a_reopened_leaf_once_it_is_quiet(sealed):
    soon = config(seal=True, seal_after="1s")
    with leafprobe.Watcher(sealed.dsn, soon, interval=0.05):
        eventually(lambda: sealed.status(soon).state == "current")
        sealed(INSERT)
        eventually(lambda: sealed.status(soon).seals.sealed == 10, 50, 0.2)
    assert_found(sealed)


def test_the_watcher_leaves_a_leaf_that_keeps_reopening(sealed):
    ids = map(uuid4, itertools.count())

    def reopen(branch="b"):
        sealed.add(day(-3), branch, next(ids))

    def reopened():
        return sealed.status(SEALED).seals.reopened

    with leafprobe.Watcher(sealed.dsn, SEALED, interval=0.05):
        for _ in range(2):
            reopen()
            eventually(lambda: reopened() == 0, 60, 0.1)
        reopen()
        # Once this other leaf is sealed again, the watcher has had a look at both.
        reopen("a")
        eventually(lambda: reopened() == 1, 60, 0.1)
    assert why(sealed.status(SEALED).seals) == {"current": 4, "restless": 1}
    assert [leaf.leaf for leaf in sealed.seal().leaves] == ["app.b_m3"]
