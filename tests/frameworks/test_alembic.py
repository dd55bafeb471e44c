"""Alembic with `attach(context)`, through each driver."""

import asyncio
import io
from contextlib import nullcontext
from textwrap import indent

import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from psycopg.conninfo import conninfo_to_dict
from sqlalchemy.ext.asyncio import create_async_engine

import leafprobe
from leafprobe.contrib.alembic import attach
from leafprobe.contrib.sqlalchemy import attach as attach_engine
from tests.migrated import (
    BOTH,
    BY_ID,
    GRANTS,
    entries,
    ours,
    publications,
    sealed_leaves,
    table_sql,
)

pytestmark = pytest.mark.usefixtures("unlinted")

RETYPE = 'op.alter_column("t", "id", type_=sa.{}, schema="app")'
RENAME = 'op.alter_column("t", "{}", new_column_name="{}", schema="app")'


def url(db, driver):
    address = conninfo_to_dict(db.dsn)
    where = {key: address[key] for key in ("host", "port") if key in address}
    return sa.URL.create(f"postgresql+{driver}", address["user"], database=db.name, query=where)


def project(folder, db, driver, *revisions, config=None, **options):
    """Each revision is the code of its upgrade and of its downgrade."""

    def migrate(connection, context):
        context.configure(connection=connection, dialect_name="postgresql")
        attach(context)  # an env.py for several databases configures more than once
        context.configure(connection=connection, dialect_name="postgresql", **options)
        attach(context, config)
        with context.begin_transaction():
            context.run_migrations()

    async def migrate_async(context):
        async with create_async_engine(
            url(db, driver), poolclass=sa.NullPool
        ).connect() as connection:
            await connection.run_sync(migrate, context)

    def env(context):
        if context.is_offline_mode():
            migrate(None, context)
        elif "async" in driver:
            asyncio.run(migrate_async(context))
        else:
            with sa.create_engine(url(db, driver), poolclass=sa.NullPool).connect() as connection:
                migrate(connection, context)

    (folder / "versions").mkdir()
    (folder / "env.py").write_text(
        "from alembic import context\ncontext.config.attributes['env'](context)"
    )
    for n, (up, down) in enumerate(revisions, 1):
        (folder / f"versions/r{n}.py").write_text(
            f"import sqlalchemy as sa\nfrom alembic import op\nrevision = 'r{n}'\n"
            f"down_revision = {f'r{n - 1}' if n > 1 else None!r}\n"
            f"def upgrade():\n{indent(up, ' ')}\ndef downgrade():\n{indent(down, ' ')}\n"
        )
    alembic = Config(attributes={"env": env}, output_buffer=io.StringIO())
    alembic.set_main_option("script_location", str(folder))
    return alembic


def executing(statements):
    return "\n".join(f"op.execute({statement!r})" for statement in statements)


@pytest.mark.parametrize("driver", ["psycopg2", "asyncpg", "psycopg_async"])
def test_up_and_down(migrated, tmp_path, driver, caplog):
    grants = migrated(GRANTS)
    up = RETYPE.format("BigInteger") + "\n" + RENAME.format("at", "day")
    down = RENAME.format("day", "at") + "\n" + RETYPE.format("Integer")
    alembic = project(
        tmp_path, migrated, driver, (up, down), ("op.execute('SELECT 1 / 0')", "pass")
    )
    if driver == "psycopg2":
        functions = migrated.functions()
        with pytest.raises(sa.exc.DataError):
            command.upgrade(alembic, "head")
        assert migrated.functions() == functions
    command.upgrade(alembic, "r1")
    assert str(migrated.value("SELECT day FROM app.t_lookup(1::int8)")) == "2020-01-08"
    assert sealed_leaves(migrated) == [0, 2]
    assert "app.t: 2 leaves have lost the seal" in caplog.text
    if driver == "asyncpg":
        command.downgrade(alembic, "base")
        assert str(migrated.value("SELECT at FROM app.t_lookup(1)")) == "2020-01-08"
    assert migrated(GRANTS) == grants


@pytest.mark.parametrize("driver", ["psycopg2", "asyncpg"])
def test_each_commit_has_right_readers(migrated, tmp_path, driver):
    grants = migrated(GRANTS)
    block = f"""{RENAME.format("at", "day")}
with op.get_context().autocommit_block():
    op.execute("CREATE TABLE app.seen AS SELECT day FROM app.t_lookup(1)")
    op.execute("CREATE TABLE app.stamp AS SELECT obj_description('app.t_detail'::regproc) AS text")
    op.execute("CREATE INDEX CONCURRENTLY i ON app.old1 (day)")
    op.execute("DROP INDEX CONCURRENTLY app.i")
    op.drop_table("t", schema="app")"""
    revisions = (block, "pass"), (executing(table_sql("app.t", "app.new")), "pass")
    command.upgrade(
        project(tmp_path, migrated, driver, *revisions, transaction_per_migration=True), "head"
    )
    assert str(migrated.value("SELECT day FROM app.seen")) == "2020-01-08"
    assert "portable" not in migrated.value("TABLE app.stamp")
    assert migrated.value("SELECT note FROM app.t_detail(60)") == "app.new"
    assert migrated(GRANTS) == grants


@pytest.mark.parametrize(
    ("driver", "apart", "fails", "installed"),
    [
        ("psycopg", False, False, ["portable", "quick"]),
        ("psycopg2", False, True, []),
        ("asyncpg", True, False, ["portable", "quick", "quick"]),
        ("psycopg", True, True, ["portable", "quick", "quick"]),
    ],
)
def test_quick_readers_follow_the_commit(migrated, tmp_path, driver, apart, fails, installed):
    seen = publications(migrated.client("postgres"))
    steps = [
        "ALTER TABLE app.t RENAME at TO day",
        "DROP TABLE app.old1",
        "CREATE TABLE app.rest PARTITION OF app.t DEFAULT",
        f"SELECT 1 / {int(not fails)}",
    ]
    revisions = [(executing([step]), "pass") for step in steps]
    alembic = project(tmp_path, migrated, driver, *revisions, transaction_per_migration=apart)
    with pytest.raises(sa.exc.DataError) if fails else nullcontext():
        command.upgrade(alembic, "head")
    assert seen() == installed
    assert sealed_leaves(migrated) == ([1, 1] if installed else [2, 2])


def test_in_the_callers_transaction_the_readers_are_quick_at_once(migrated, tmp_path):
    def env(context):
        with sa.create_engine(
            url(migrated, "psycopg"), poolclass=sa.NullPool
        ).begin() as connection:
            context.configure(connection=connection)
            attach(context)
            with context.begin_transaction():
                context.run_migrations()

    seen = publications(migrated.client("postgres"))
    alembic = project(tmp_path, migrated, "psycopg", (RENAME.format("at", "day"), "pass"))
    alembic.attributes["env"] = env
    command.upgrade(alembic, "head")
    assert seen() == ["blocking"]
    assert sealed_leaves(migrated) == [2, 2]


def test_a_new_enum_label_is_as_usable_as_without_us(migrated, tmp_path):
    steps = ["CREATE TYPE app.e AS ENUM ('a')", "ALTER TYPE app.e ADD VALUE 'b'"]
    if migrated.connection.info.server_version >= 170000:
        steps.append("SELECT 'b'::app.e")
    command.upgrade(project(tmp_path, migrated, "psycopg", (executing(steps), "pass")), "head")
    assert migrated.value("SELECT enum_range(NULL::app.e)::text") == "{a,b}"


def test_a_config_publishes_a_new_table_but_not_offline(db, tmp_path):
    revision = executing(table_sql("app.t", "app.new")), 'op.drop_table("t", schema="app")'
    config = entries(BY_ID, BY_ID | {"name": "app.to_come"})
    alembic = project(
        tmp_path, db, "psycopg", revision, config=config, transaction_per_migration=True
    )
    command.upgrade(alembic, "head", sql=True)
    assert "CREATE TABLE app.t" in alembic.output_buffer.getvalue()
    assert "leafprobe" not in alembic.output_buffer.getvalue()
    command.upgrade(alembic, "head")
    assert db.value("SELECT note FROM app.t_detail(60)") == "app.new"
    command.downgrade(alembic, "base")
    assert ours(db) == []


def test_autogenerate_overlooks_what_is_ours(migrated):
    migrated("CREATE TABLE app.plain (x int); CREATE INDEX theirs ON app.plain (x)")
    leafprobe.publish(migrated.dsn, entries({"name": "app.plain", "id": "x", "unique": "enforced"}))
    index = leafprobe.Index("app.plain", "falling", "x DESC NULLS LAST")
    assert leafprobe.index(migrated.dsn, leafprobe.Config(BOTH.tables, [index])).actions
    metadata = sa.MetaData()
    sa.Table("plain", metadata, sa.Column("x", sa.Integer), schema="app")
    options = {
        "include_schemas": True,
        "include_object": lambda _, name, *rest: name != "old1",
        "include_name": lambda name, *rest: name not in ("old2", "t"),
    }
    with sa.create_engine(url(migrated, "psycopg"), poolclass=sa.NullPool).connect() as connection:
        context = MigrationContext.configure(connection, opts=options)
        assert len({change[1].name for change in compare_metadata(context, metadata)}) > 1
        attach(context)
        offered = {change[1].name for change in compare_metadata(context, metadata)}
    assert offered == {"theirs"}


def test_a_plain_table_gets_readers_and_an_attached_engine_leaves_it_alone(db, tmp_path):
    create = "CREATE TABLE app.t (id int, at date, note text)", "INSERT INTO app.t VALUES (1)"
    revisions = (executing(create), "pass"), (RETYPE.format("BigInteger"), "pass")
    config = leafprobe.Config([leafprobe.Table("app.t", "id", seal=True, write=True)])
    alembic = project(tmp_path, db, "psycopg", *revisions, config=config)
    for revision, type_ in ("r1", "integer"), ("r2", "bigint"):
        command.upgrade(alembic, revision)
        assert db.value("SELECT pg_typeof(id)::text FROM app.t_lookup(1)") == type_
        assert db.status(config).state is leafprobe.State.CURRENT
    attach_engine(engine := sa.create_engine(url(db, "psycopg"), poolclass=sa.NullPool))
    t = sa.Table("t", sa.MetaData(), schema="app", autoload_with=engine)
    with engine.begin() as connection:
        assert connection.execute(t.update().where(t.c.id == 1).values(note="n")).rowcount == 1
        assert connection.scalar(sa.select(t.c.note).where(t.c.id == 1)) == "n"
