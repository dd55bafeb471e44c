"""Today's commands, on a database that the release has sealed."""

import json

import pytest

import leafprobe
from tests.support import assert_agree, config, day, eventually

from . import observing
from .observing import grants, hidden, in_use, indexes, misses_skip, objects, unreadable
from .programs import CONFIG


def test_what_the_release_made(old, release):
    """The other tests would prove little on a database that lacked any of this."""
    report = json.loads(release(old, "status", "--json").stdout)
    seals = report["tables"][0]["seals"]
    assert (seals["sealed"], seals["directories"], seals["broken"]) == (10, 5, 0)
    assert seals["strays"] >= 8  # six rows in directories, and two outside ranges
    assert len(indexes(old)) >= 2 * 14
    assert len(grants(old)) == 2 * 6 + 1
    assert misses_skip(old)
    assert [len(rows) for rows in observing.answers(old)] == [16, 16, 15, 16, 15, 30, 30]
    assert_agree(old, [observing.ABSENT])


def test_commands_that_only_look(old):
    before = observing.definitions(old), indexes(old), objects(old)
    with in_use(old):
        assert leafprobe.status(old.dsn, CONFIG)[0].usable
        assert leafprobe.index_status(old.dsn, CONFIG)[0].ok
        assert leafprobe.verify(old.dsn, CONFIG)[0].ok
        assert leafprobe.check_plans(old.dsn, CONFIG)[0].ok
        for command in "publish", "index", "seal", "unseal", "uninstall":
            getattr(leafprobe, command)(old.dsn, CONFIG, dry_run=True)
    assert (observing.definitions(old), indexes(old), objects(old)) == before
    assert misses_skip(old)


def install_and_index(db):
    leafprobe.install(db.dsn)
    assert not leafprobe.index(db.dsn, CONFIG, prune=True).actions


def watch(db):
    """The new leaf gives it work to do, whatever it makes of the old seals."""
    db.leaf("a", -6)

    def settled():
        (status,) = leafprobe.status(db.dsn, CONFIG)
        return status.state == "current" and status.seals.sealed + status.seals.reopened == 11

    with leafprobe.Watcher(db.dsn, CONFIG, interval=0.1):
        eventually(
            lambda: settled() and not db.value("SELECT to_regclass('app.history_strays')"), 60
        )
        eventually(lambda: leafprobe.index_status(db.dsn, CONFIG)[0].ok)


FIRST_STEPS = {
    "install and index": install_and_index,
    "publish": lambda db: leafprobe.publish(db.dsn, CONFIG, force=True),
    "on_startup": lambda db: leafprobe.on_startup(db.dsn, CONFIG),
    "render": lambda db: db(leafprobe.render(db.dsn, CONFIG)),
    "watch": watch,
    "seal": lambda db: leafprobe.seal(db.dsn, CONFIG),
    "unseal": lambda db: leafprobe.unseal(db.dsn, CONFIG),
}


@pytest.mark.parametrize("step", FIRST_STEPS)
def test_a_command_and_then_seal(old, step):
    built, granted = set(indexes(old)), grants(old)
    for command in FIRST_STEPS[step], FIRST_STEPS["seal"]:
        with in_use(old):
            command(old)
        assert built <= set(indexes(old))
        assert len(indexes(old)) == len(built) or step == "watch"
        assert grants(old) == granted
        # The watcher's test has added a leaf.
        assert set(unreadable(old, "other")) <= {"a_m6"}
    assert not [name for name in objects(old) if "strays" in name]
    # The application's writes have reopened two leaves.
    leafprobe.seal(old.dsn, CONFIG)
    assert misses_skip(old.client("reader"))
    (status,) = leafprobe.status(old.dsn, CONFIG)
    assert (status.state, status.seals.ok) == ("current", True)
    assert status.seals.sealed == status.seals.closed >= 10


def test_the_whole_upgrade(old, today):
    with in_use(old):
        for step in "install and index", "seal":
            FIRST_STEPS[step](old)
    leafprobe.seal(old.dsn, CONFIG)
    today(old, "status")
    assert old("SELECT table_name::text, stale FROM leafprobe.status") == [("app.history", False)]
    assert_agree(old, [observing.ABSENT])
    settled = observing.definitions(old)
    assert leafprobe.publish(old.dsn, CONFIG)[0].outcome == "current"
    assert not leafprobe.seal(old.dsn, CONFIG)[0].leaves
    assert observing.definitions(old) == settled


@pytest.mark.parametrize("step", ["install and index", "publish", "seal"])
def test_uninstall(old, original, step):
    FIRST_STEPS[step](old)
    rows = old("SELECT * FROM app.history ORDER BY id")
    leafprobe.uninstall(old.dsn, CONFIG, drop_indexes=True)
    assert objects(old) == original.own_objects
    assert old("SELECT * FROM app.history ORDER BY id") == rows
    old.add(day(-3, 2), id=observing.ABSENT)


def test_uninstall_of_both_generations_side_by_side(old, original, release, version):
    admin = old.client("postgres")
    release(admin, "install", "--event-trigger")
    assert len(old.seal(config(prefix="second", seal=True, seal_after="0s")).leaves) == 10
    # That has also made a store of 0.1.0 safe, so its readers sweep.
    assert (hidden(old), misses_skip(old)) == ([], version != "0.1.0")
    leafprobe.uninstall(admin.dsn, everything=True, drop_indexes=True)
    assert objects(old) == original.own_objects
