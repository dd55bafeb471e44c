"""The release, run after today's code, as in a rolling deploy.

Whatever today's code has rewritten, the release must leave alone. Where today's code found nothing
to rewrite, the database is still the release's own.
"""

import json

import pytest

import leafprobe
from tests.support import eventually

from .observing import definitions, grants, in_use, indexes, misses_skip, objects, row_counts
from .programs import CONFIG

HOOK = "import leafprobe; print(leafprobe.on_startup()[0].outcome)"


def upgrade(db, command):
    """Whether that rewrote anything."""
    before = definitions(db)
    command(db.dsn, CONFIG)
    return definitions(db) != before


@pytest.mark.parametrize("command", [leafprobe.publish, leafprobe.seal])
def test_its_commands(old, release, command):
    newer = upgrade(old, command)
    outcome = "newer" if newer else "current"
    before = definitions(old), indexes(old), grants(old), objects(old)
    with in_use(old):
        assert (
            json.loads(release(old, "publish", "--json").stdout)["tables"][0]["outcome"] == outcome
        )
        assert release.python(old, "-c", HOOK).stdout.strip() == outcome
        release(old, "index", "--prune")
        release(old, "seal", exits=int(newer))
    counts = row_counts(old)
    for removal in ["unseal"], ["uninstall", "--drop-indexes"], ["uninstall", "--all"]:
        # It is free to remove what is still its own.
        done = release(old, *removal, *([] if newer else ["--dry-run"]), exits=int(newer))
        assert ("newer leafprobe" in done.stderr) == newer
    assert (definitions(old), indexes(old), grants(old), objects(old)) == before
    assert row_counts(old) == counts
    assert misses_skip(old)


def test_its_watcher(old, release, tmp_path):
    newer = upgrade(old, leafprobe.seal)
    before, built, log = definitions(old), set(indexes(old)), tmp_path / "log"
    old.leaf("a", -6)
    # One line is from the thread that publishes, and one from the thread that seals.
    lines = ["left alone, as a newer", "seals: "] if newer else ["published", "sealed 1 of"]
    with in_use(old), release.watching(old, log):
        eventually(lambda: all(line in log.read_text() for line in lines), 60)
    assert definitions(old) == before or not newer
    assert built <= set(indexes(old))
    assert misses_skip(old)
