"""Run by tests/frameworks/test_django_migrate.py, with the names of the steps to take."""

import io
import sys
import tempfile
from contextlib import closing
from unittest import mock

import django
import pytest
from django.conf import settings
from django.core import checks
from django.core.management import CommandError, call_command
from django.db import DataError, connection, connections, migrations, transaction
from django.db.migrations.executor import MigrationExecutor
from django.db.migrations.state import ProjectState
from django.test.utils import override_settings, setup_databases, teardown_databases
from psycopg.conninfo import make_conninfo

import leafprobe
from leafprobe.codegen import lint
from tests.migrated import GRANTS, ours, publications, sealed_leaves, table_sql
from tests.support import Client

ONLY_T = leafprobe.Config(settings.LEAFPROBE_CONFIG.tables[:1])


def outside(name=None, user=None):
    """Another connection, which sees only what is committed."""
    own = connection.settings_dict
    address = {"host": own["HOST"], "port": own["PORT"], "user": user or own["USER"]}
    return Client(make_conninfo(dbname=name or own["NAME"], **address))


def manage(*arguments, **options):
    call_command(*arguments, stdout=(out := io.StringIO()), **options)
    return out.getvalue()


def tool(*arguments):
    with override_settings(LEAFPROBE_CONFIG=ONLY_T):
        return manage("leafprobe", *arguments)


def found():
    return [message.id for message in checks.run_checks(databases=["default", "lite"])]


def apply(*operations, atomic=True):
    migration = migrations.Migration("extra", "shop")
    migration.operations = operations
    with connection.schema_editor(atomic=atomic) as editor:
        migration.apply(ProjectState(), editor)


def forwards_and_backwards():
    db = outside()
    assert found() == []
    manage("migrate", "shop", "0001")
    assert db.value("SELECT note FROM t_detail(60)") == "old"
    tool("seal")
    db("REVOKE ALL ON FUNCTION t_detail FROM PUBLIC; GRANT ALL ON FUNCTION t_detail TO reader")
    grants = db(GRANTS)

    assert "leafprobe" not in manage("sqlmigrate", "shop", "0002")
    manage("migrate", fake=True)
    manage("migrate", "shop", "0001", fake=True)
    apply(migrations.RunSQL("ALTER TABLE t ADD more int"))
    with pytest.raises(DataError):
        apply(migrations.RunSQL(["ALTER TABLE t ALTER id TYPE bigint", "SELECT 1 / 0"]))
    assert sealed_leaves(db, ONLY_T) == [2]
    apply(
        migrations.RunSQL(["ALTER TABLE t RENAME at TO a", "ALTER TABLE t RENAME a TO at"]),
        atomic=False,
    )
    assert sealed_leaves(db, ONLY_T) == [2]

    manage("migrate")
    assert str(db.value("SELECT day FROM t_lookup(1::int8)")) == "2020-01-08"
    assert sealed_leaves(db, ONLY_T) == [0]
    manage("migrate", "shop", "0001")
    assert str(db.value("SELECT at FROM t_lookup(1)")) == "2020-01-08"
    assert db(GRANTS) == grants
    manage("migrate", "shop", "zero")
    assert ours(db) == []


def not_atomic():
    db, seen = outside(), []
    manage("migrate", "shop", "0001")
    tool("seal")
    db("REVOKE ALL ON FUNCTION t_detail FROM PUBLIC")
    grants = db(GRANTS)
    look = migrations.RunPython(lambda *_: seen.append(db.value("SELECT note FROM t_detail(60)")))
    with override_settings(LEAFPROBE_CONFIG=None):
        apply(
            migrations.RunSQL("ALTER TABLE t ALTER id TYPE bigint"),
            look,
            migrations.RunSQL(
                ["CREATE INDEX CONCURRENTLY i ON old1 (at)", "DROP INDEX CONCURRENTLY i"]
            ),
            migrations.RunPython(lambda _, e: e.execute("ALTER TABLE t RENAME TO u"), atomic=True),
            look,
            migrations.RunSQL([*table_sql("t", "new"), "DROP TABLE u CASCADE"]),
            look,
            atomic=False,
        )
    assert seen == ["old", "old", "new"]
    assert db(GRANTS) == grants
    assert sealed_leaves(db, ONLY_T) == [0]
    apply(migrations.RunSQL("DROP TABLE new1"), look, atomic=False)
    assert sealed_leaves(db, ONLY_T) == [0]
    manage("migrate", "shop", "zero")


def after_the_commit():
    db = outside()
    manage("migrate", "shop", "0001")
    tool("seal")
    seen = publications(outside(user="postgres"))

    def leaf(year):
        bounds = f"FROM ('{year}-01-01') TO ('{year + 1}-01-01')"
        return migrations.RunSQL(f"CREATE TABLE y{year} PARTITION OF t FOR VALUES {bounds}")

    def migrate(*operations):
        """A run with a migration for each."""

        def each(executor, *_, state, **__):
            for operation in operations:
                apply(operation)
            return state

        with mock.patch.object(MigrationExecutor, "migrate", each):
            manage("migrate")

    with transaction.atomic():
        apply(migrations.RunSQL("DROP TABLE old1"))
        transaction.set_rollback(True)
    assert (seen(), sealed_leaves(db, ONLY_T)) == ([], [2])

    with transaction.atomic():
        apply(migrations.RunSQL("DROP TABLE old1"))
        apply(leaf(2022))
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
            )
            assert cursor.fetchall() == []
    assert (seen(), sealed_leaves(db, ONLY_T)) == (["quick"], [1])

    migrate(leaf(2023), leaf(2024), leaf(2025))
    assert (seen()[1:], sealed_leaves(db, ONLY_T)) == (["quick"], [1])

    with pytest.raises(DataError):
        migrate(leaf(2026), migrations.RunSQL("SELECT 1 / 0"))
    assert (seen()[2:], sealed_leaves(db, ONLY_T)) == (["quick"], [1])

    during = []
    look = migrations.RunPython(lambda *_: during.extend(seen()[3:]))
    migrate(migrations.RunSQL("ALTER TABLE t RENAME at TO day"), look)
    assert during == seen()[3:] == ["portable", "quick"]

    transaction.set_autocommit(False)
    apply(migrations.RunSQL("ALTER TABLE t RENAME day TO at"))
    transaction.commit()
    transaction.set_autocommit(True)
    assert (seen()[5:], sealed_leaves(db, ONLY_T)) == (["blocking"], [1])

    with mock.patch("leafprobe.readers.trial.run", side_effect=RuntimeError("no luck")):
        apply(leaf(2027))
    assert (seen()[6:], db.value("SELECT note FROM t_detail(60)")) == ([], "old")

    with connection.schema_editor():
        transaction.on_commit(lambda: apply(migrations.RunSQL("ALTER TABLE t RENAME id TO n")))
    assert db.value("SELECT note FROM t_detail(60)") == "old"


def second_alias():
    db = outside()
    manage("migrate", "shop", "0001", database="second")
    tool("seal", "--database", "second")
    connections["second"].close()
    del connections["second"]  # as in a new process or thread
    with connections["second"].schema_editor() as editor:
        editor.execute("ALTER TABLE t ALTER id TYPE bigint")
    assert db.value("SELECT note FROM app.t_detail(60::int8)") == "old"
    manage("migrate", "shop", "zero", database="second")
    connections["second"].close()
    assert ours(db) == []


def command_and_checks():
    db = outside()
    manage("migrate", "shop", "0001", database="lite")
    manage("migrate", "shop", "0001")
    assert '"outcome": "current"' in tool("publish", "--json")
    with tempfile.NamedTemporaryFile("w") as file:
        print("SELECT * FROM t WHERE id = $1", file=file, flush=True)
        assert '"total": 1' in tool("advise", "--file", file.name, "--json")
    db("DROP TABLE old1")
    assert found() == ["leafprobe.W003"]
    with pytest.raises(CommandError) as raised:
        tool("status", "--database", "default")
    assert raised.value.returncode == 3
    with pytest.raises(CommandError, match="not PostgreSQL"):
        tool("--database", "lite", "status")
    dsn = "postgresql://owner:hush@/shop"
    for mistake in [f"--dsn={dsn}", "status"], ["status", "--dsn", dsn], ["status", dsn], [dsn]:
        with pytest.raises(CommandError) as raised:
            tool(*mistake)
        assert "hush" not in str(raised.value)
    assert "t_detail" in tool("uninstall", "--all", "--at-once")
    assert found() == ["leafprobe.W002"]
    with override_settings(LEAFPROBE_CONFIG="missing.toml"):
        assert "leafprobe.E001" in found()
    with override_settings(INSTALLED_APPS=["shop"]):
        assert "leafprobe.W001" in found()


def test_databases():
    options = {
        "verbosity": 0,
        "interactive": False,
        "aliases": ["default"],
        "serialized_aliases": [],
    }
    real = connection.settings_dict["NAME"]
    kept = setup_databases(keepdb=True, **options)
    tool("seal")
    manage("flush", interactive=False)
    teardown_databases(kept, 0, keepdb=True)
    made = setup_databases(keepdb=True, parallel=2, **options)
    with closing(outside(f"test_{real}_2").connection) as clone:
        clone.execute("INSERT INTO t VALUES (7000, 0, '2020-03-03', 'late')")
        assert clone.execute("SELECT note FROM t_detail(7000)").fetchall() == [("late",)]
    teardown_databases(made, 0, parallel=2)


if __name__ == "__main__":
    django.setup()
    lint.problem = lambda shape: None  # as the fixture `unlinted` does
    for step in sys.argv[1:]:
        globals()[step]()
    print(connection.Database.__name__)
