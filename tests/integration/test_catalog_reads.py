"""A command reads a table's tree, its columns and its leaves' indexes once."""

from collections import Counter

import pytest
from click.testing import CliRunner

import leafprobe
from leafprobe.cli import main
from leafprobe.database import Session
from leafprobe.sqltext.sqlfiles import query
from tests.support import HISTORY

CONFIG = """
[[table]]
name = "app.history"
id = "id"
lookup = ["note"]
provenance = ["at"]
live = { name = "app.tasks" }
seal = true
seal_after = "0s"
"""


@pytest.fixture
def reads(db, monkeypatch):
    """How often each statement has been sent for each relation."""
    names = {query(f"catalog/{name}"): name for name in ("tree", "columns", "indexes")}
    counts, execute = Counter(), Session.execute

    def counting(session, statement, *values):
        if name := names.get(statement):
            counts.update((name, oid) for oid in (values[0] if name == "indexes" else values[:1]))
        return execute(session, statement, *values)

    monkeypatch.setattr(Session, "execute", counting)
    return counts


def assert_each_once(db, reads):
    table, live = db.one("SELECT 'app.history'::regclass::oid, 'app.tasks'::regclass::oid")
    leaves = db.column("SELECT relid::oid FROM pg_partition_tree('app.history') WHERE isleaf")
    needed = {("tree", table), ("columns", table), ("columns", live)}
    assert needed | {("indexes", oid) for oid in leaves} <= set(reads)
    assert {read: count for read, count in reads.items() if count > 1} == {}


@pytest.mark.parametrize("stale", [False, True])
def test_status_of_a_sealed_table(sealed, reads, tmp_path, stale):
    if stale:
        sealed.leaf("a", 5)
    (path := tmp_path / "leafprobe.toml").write_text(CONFIG)
    arguments = ["status", "--config", str(path), "--dsn", sealed.dsn]
    result = CliRunner().invoke(main, arguments, catch_exceptions=False)
    assert result.stdout.startswith(f"app.history: {'stale' if stale else 'current'}")
    assert "sealed" in result.stdout
    assert_each_once(sealed, reads)


def test_publishing_two_stale_entries_on_one_table(published, reads):
    both = leafprobe.Config([leafprobe.Table(**HISTORY, prefix=p) for p in (None, "second")])
    leafprobe.publish(published.dsn, both)
    published.leaf("a", 5)
    reads.clear()
    results = leafprobe.publish(published.dsn, both)
    assert [result.reasons for result in results] == [("a leaf added: app.a_5",)] * 2
    assert_each_once(published, reads)
