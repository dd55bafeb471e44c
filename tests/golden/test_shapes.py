"""The shapes of statement that a usual publication has are linted ahead, by `make lint`.

To record them anew after a change to a template, run with UPDATE_GOLDEN=1.
"""

import os
from dataclasses import replace

import leafprobe
from leafprobe.codegen import lint
from tests.support import config, day

ENTRIES = [
    config(write=True, list=leafprobe.Listing("at")).tables[0],
    leafprobe.Table("app.history", "id", "bare", write=True),
    leafprobe.Table("app.history", "n", "numbered", write=True),
    leafprobe.Table("app.history", "n", "scoped", scope=["note"], write=True),
    leafprobe.Table("app.history", "id", "enforced", unique="enforced"),
    leafprobe.Table("app.history", "n", "many", unique=False, write=True),
]


def test_the_usual_shapes_are_recorded(db, monkeypatch):
    db.history(range(-3, 1), classes="abc").pad(range(-3, 0))
    db("ALTER TABLE app.history ADD n int8")
    db("UPDATE app.history SET n = extract(EPOCH FROM at - $1)", day(-9))
    db(f"CREATE TABLE app.older PARTITION OF app.a FOR VALUES FROM (MINVALUE) TO ('{day(-3)}')")
    seen = set()
    monkeypatch.setattr(lint, "problem", seen.add)
    monkeypatch.setattr(lint, "recorded", frozenset)
    leafprobe.publish(db.dsn, leafprobe.Config(ENTRIES))
    leafprobe.render(db.dsn, leafprobe.Config(ENTRIES), portable=True)
    leafprobe.seal(
        db.dsn, leafprobe.Config([replace(e, seal=True, seal_after="0s") for e in ENTRIES])
    )
    if os.environ.get("UPDATE_GOLDEN"):
        lint.RECORD.write_text("".join(f"{shape}\n" for shape in sorted(seen)))
    assert seen <= set(lint.RECORD.read_text().splitlines())


def test_a_larger_sealed_tree_has_no_shapes_of_its_own(db, monkeypatch):
    """One that grew with the tree would be linted in each publication, which takes seconds."""
    seen = set()
    monkeypatch.setattr(lint, "problem", seen.add)
    db.history(range(-7, 1), classes="abc").seal()
    assert seen == set()
