"""From the release's `leafprobe` schema, or its extension, to today's."""

import leafprobe
from leafprobe.demo.server import Server
from tests.cli import run
from tests.integration.test_status_view import SEALS, reported
from tests.server import conda_programs
from tests.support import config, sole_database

from .programs import CONFIG

REASONS = "SELECT reasons FROM leafprobe.status"


def test_install_upgrades_the_schema_under_a_users_view(old, version):
    old("CREATE VIEW app.monitor AS TABLE leafprobe.status")
    before = old.one("TABLE app.monitor")[:6]
    assert old.value("SELECT leafprobe.version()") == int(version[2])
    assert leafprobe.install(old.dsn) == leafprobe.Installation(3, False, False, changed=True)
    assert (old.value("SELECT leafprobe.version()"), old.one("TABLE app.monitor")[:6]) == (
        3,
        before,
    )
    assert not leafprobe.install(old.dsn).changed
    # These are still the release's functions.
    old("REVOKE ALL ON FUNCTION app.history_detail_recheck FROM PUBLIC")
    assert old.value(REASONS) == ["grant"]
    assert "grant" in [reason.code for reason in old.status(CONFIG).reasons]


def test_the_releases_readers_have_no_age_and_its_seals_show_in_the_view(old, version):
    leafprobe.install(old.dsn)
    assert leafprobe.stats(old.dsn, CONFIG)[0].age_seconds is None or version != "0.1.0"
    assert old.value("SELECT published_at FROM leafprobe.status") is None or version != "0.1.0"
    assert old.one(SEALS) == reported(old.dsn, CONFIG)
    old.publish(CONFIG)
    assert leafprobe.stats(old.dsn, CONFIG)[0].age_seconds is not None
    assert old.one(SEALS) == reported(old.dsn, CONFIG)


def test_the_releases_seals_are_outdated_until_they_are_made_anew(old, today):
    def counts():
        seals = old.status(CONFIG).seals
        found = seals.sealed, seals.broken, seals.outdated
        view = "SELECT sealed_leaves, broken_seals, outdated_seals FROM leafprobe.status"
        assert old.one(view) == found
        return (*found, seals.ok)

    leafprobe.install(old.dsn)
    old("ALTER TABLE app.a_m3 DISABLE TRIGGER USER")
    assert counts() == (0, 0, 10, False)
    assert "10 in an older format" in today(old, "stats").stdout
    old.publish(CONFIG)
    assert counts() == (0, 0, 10, False)
    assert "10 seals are in the format of an older" in today(old, "status", exits=3).stdout
    metrics = leafprobe.prometheus_text(leafprobe.stats(old.dsn, CONFIG))
    assert 'leafprobe_outdated_seals{table="app.history",prefix="history"} 10' in metrics
    old.seal(CONFIG)
    assert counts() == (10, 0, 0, True)


def test_alter_extension_update(release, version):
    with Server(conda_programs(18)) as server, sole_database(server) as db:
        files = server.directory / "share/extension"
        release(db, "install", "--extension-files", str(files))
        for directory in files, files.parent:
            directory.chmod(0o755)
        path = f"extension_control_path = '{files.parent}'"
        db.client("postgres")(f"ALTER DATABASE postgres SET {path}")
        owner = db.client()
        owner("CREATE EXTENSION leafprobe")
        owner("CREATE VIEW app.monitor AS TABLE leafprobe.status")
        db.history(days=[0]).publish(config(write=True))
        owner("REVOKE ALL ON FUNCTION app.history_delete FROM PUBLIC")
        assert owner.value(REASONS) == ["grant"] * (version == "0.1.0")
        assert "ALTER EXTENSION leafprobe UPDATE" in run("install", "--dsn", db.dsn).stdout
        run("install", "--extension-files", str(files))
        owner("ALTER EXTENSION leafprobe UPDATE")
        assert (owner.value("SELECT leafprobe.version()"), owner.value(REASONS)) == (3, [])
        assert owner.one("TABLE app.monitor")[:6] == owner.one("TABLE leafprobe.status")[:6]
        assert leafprobe.install(db.dsn) == leafprobe.Installation(3, True, False, changed=False)
