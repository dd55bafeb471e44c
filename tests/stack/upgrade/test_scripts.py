"""Today's committed scripts, run on what the release has published and sealed."""

import leafprobe

from .observing import answers, grants, indexes, misses_skip, objects
from .programs import CONFIG


def test_portable_readers_replace_the_releases(old):
    before = answers(old.client("reader")), grants(old)
    old(leafprobe.render(old.dsn, CONFIG, portable=True))
    assert (answers(old.client("reader")), grants(old)) == before
    leafprobe.seal(old.dsn, CONFIG)
    assert (answers(old.client("reader")), grants(old)) == before
    assert misses_skip(old)


def test_the_removal_takes_its_functions_and_seals(old, original):
    built = indexes(old)
    old(leafprobe.render(config=CONFIG, remove=True))
    assert indexes(old) == built
    left = set(objects(old)) - {f"index app.{index.relname}" for index in built}
    assert {name for name in left if " leafprobe" not in name or " on app." in name} == set(
        original.own_objects
    )


def test_the_removal_that_the_last_release_rendered_takes_todays_seals(old, release, version):
    script = release(old, "render", "--remove").stdout if version != "0.1.0" else None
    leafprobe.seal(old.dsn, CONFIG)
    old(script or leafprobe.render(config=CONFIG, remove=True))
    assert not [name for name in objects(old) if "history_seal" in name]
