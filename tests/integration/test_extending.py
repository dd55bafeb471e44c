"""Adding a function and a command works as docs/contributing.md says."""

import json

from click.testing import CliRunner

import leafprobe
from tests import guide
from tests.support import config, day, uuid7


def test_a_new_function_is_published_verified_and_uninstalled(published, monkeypatch):
    db = published
    guide.add_its_kind(monkeypatch)
    assert "app.history_exists" in db.publish(force=True).readers
    assert "app.history_exists" in db.status().readers
    ids = db.add(day(-1, 5)), uuid7(day(-1, 6), 99), None
    assert [db.value("SELECT app.history_exists($1)", id) for id in ids] == [True, False, None]
    assert leafprobe.verify(db.dsn, config(), sample=10)[0].ok

    definition = db.value("SELECT pg_get_functiondef('app.history_exists'::regproc)")
    db(definition.replace("RETURN EXISTS", "RETURN NOT EXISTS"))
    (result,) = leafprobe.verify(db.dsn, config(), sample=10)
    assert {mismatch.reader for mismatch in result.mismatches} == {"app.history_exists"}

    leafprobe.uninstall(db.dsn, config())
    assert db.functions() == []


def test_a_new_command_gets_the_shared_flags_and_errors(published, monkeypatch):
    work, front = {}, {}
    for code, module in zip(guide.code_under("Adding a command"), (work, front), strict=True):
        exec(code, module)
    monkeypatch.setattr(leafprobe, "leaves", work["leaves"], raising=False)

    def run(table):
        flags = ["--dsn", published.dsn, "--table", table, "--id", "id", "--json"]
        return CliRunner().invoke(front["leaves"], flags)

    assert len(json.loads(run("app.history").stdout)["leaves"]) == 14
    assert run("app.typo").exit_code == 2
