"""A release, run after today's code, as in a rolling deploy."""

import json

import leafprobe
from tests.support import eventually

from .observing import definitions, grants, hidden, in_use, indexes, misses_skip, objects
from .programs import CONFIG

HOOK = "import leafprobe; print(leafprobe.on_startup()[0].outcome)"


def test_its_commands_leave_todays_work_alone(old, release):
    leafprobe.seal(old.dsn, CONFIG)
    before = definitions(old), indexes(old), grants(old), objects(old)
    assert json.loads(release(old, "publish", "--json").stdout)["tables"][0]["outcome"] == "newer"
    assert release.python(old, "-c", HOOK).stdout.strip() == "newer"
    release(old, "index", "--prune")
    for refused in ["seal"], ["unseal"], ["uninstall", "--drop-indexes"], ["uninstall", "--all"]:
        assert "newer leafprobe" in release(old, *refused, exits=1).stderr
    assert (definitions(old), indexes(old), grants(old), objects(old)) == before
    assert misses_skip(old)
    # Its own schema is still installed.
    assert old.value("SELECT count(*) FROM (TABLE leafprobe.status OFFSET 0) AS all_columns") == 1


def test_its_sealer_between_a_publication_and_todays_sealer(old, release, version):
    """Of 0.2.0, the store is still its own."""
    with in_use(old):
        leafprobe.publish(old.dsn, CONFIG)
        release(old, "seal", exits=int(version == "0.1.0"))
        assert not old.status(CONFIG).unsafe
        assert leafprobe.seal(old.dsn, CONFIG)[0].ok


def test_its_watcher(old, release, tmp_path):
    leafprobe.seal(old.dsn, CONFIG)
    before, built, log = definitions(old), set(indexes(old)), tmp_path / "log"
    old.leaf("a", -6)
    # One line is from the thread that publishes, and one from the thread that seals.
    lines = ["left alone, as a newer", "seals: "]
    with in_use(old), release.watching(old, log):
        eventually(lambda: all(line in log.read_text() for line in lines), 60)
    assert definitions(old) == before
    assert built <= set(indexes(old))
    assert hidden(old) == []
