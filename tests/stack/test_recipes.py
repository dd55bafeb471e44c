"""Runs each file in examples/recipes with its real client, but for those of the condition."""

import asyncio
import json
import os
import re
import runpy
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import quote

import psycopg
import pytest

import leafprobe
from leafprobe.demo.tour import HISTORY, load_history
from tests.support import Client, Database, assert_agree, day, eventually, plain, uuid7

ROOT = Path(__file__).parents[2]
RECIPES = ROOT / "examples/recipes"
CONFIG = RECIPES / "leafprobe.toml"
ABSENT = uuid7(day(-1))
PATIENCE = 60
LOCKED_LEAVES = """
    SELECT DISTINCT c.oid::regclass::text FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
    WHERE l.pid = $1 AND l.mode = $2 AND c.relispartition AND c.relkind = 'r'
"""


def load(db):
    load_history(db.dsn, days=4, rows=400)
    return db


@pytest.fixture(scope="module")
def sample(server):
    """Shared, so tests leave it as they found it."""
    with closing(Client(server.dsn()).connection) as admin:
        admin.execute("CREATE DATABASE recipes OWNER owner")
        with closing(Database(server, "recipes")) as db:
            load(db).publish(CONFIG)
            yield db
        admin.execute("DROP DATABASE recipes WITH (FORCE)")


def task(db, status="FAILED"):
    return db.one(
        "SELECT *, tableoid::regclass::text AS leaf FROM app.task_history WHERE status = $1 ORDER BY task_id LIMIT 1",
        status,
    )


def url(db):
    return f"postgresql://owner@/{db.name}?host={quote(str(db.server.directory))}&port=5432"


def environment(db, **more):
    programs = [str(Path(sys.executable).parent), str(db.server.programs), os.environ["PATH"]]
    ours = {"DATABASE_URL": url(db), "PATH": os.pathsep.join(programs)}
    return {k: v for k, v in os.environ.items() if not k.startswith("CELERY")} | ours | more


def libpq_variables(db):
    host = str(db.server.directory)
    return {"PGHOST": host, "PGPORT": "5432", "PGUSER": "owner", "PGDATABASE": db.name}


def attempt(db, *command, cwd=RECIPES, **variables):
    env = environment(db, **variables)
    return subprocess.run(
        command, cwd=cwd, env=env, capture_output=True, text=True, timeout=PATIENCE
    )


def run(db, *command, **options):
    done = attempt(db, *command, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@contextmanager
def running(db, *command, **variables):
    env = environment(db, **variables)
    process = subprocess.Popen(command, cwd=RECIPES, env=env, start_new_session=True)
    try:
        yield process
    finally:
        # The whole group, or a pool's children would outlive the test.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait(PATIENCE)


def recipe(name):
    return runpy.run_path(str(RECIPES / name))


def locked(db, connection, mode):
    return db.column(LOCKED_LEAVES, connection.info.backend_pid, mode)


def test_the_page_links_to_every_file_and_quotes_them_as_they_are():
    page = (ROOT / "docs/recipes.md").read_text()
    link_and_block = r"\]\(\.\./examples/recipes/(\S+)\):\n\n```\w+\n(.*?)^```$"
    shown = re.findall(link_and_block, page, re.DOTALL | re.MULTILINE)
    files = {path.name: path.read_text() for path in RECIPES.glob("[!.]*") if path.is_file()}
    for name in "package.json", "package-lock.json":
        files.pop(name, None)
    assert set(re.findall(r"\]\(\.\./examples/recipes/(\S+?)\)", page)) == set(files)
    assert [name for name, quoted in shown if quoted not in files[name]] == []
    assert page.count("```") == 2 * len(shown)


def test_psql(sample):
    row = task(sample)
    options = ["-XAt", "--set", "ON_ERROR_STOP=1", "--set", f"id={row.task_id}"]
    output = run(sample, "psql", url(sample), *options, "--file", "detail.sql")
    detail, provenance = output.splitlines()
    assert detail == f"FAILED|{json.dumps(row.result)}"
    assert provenance.startswith(f"{row.leaf}|likely|")


def test_psycopg(sample):
    status = recipe("psycopg_sync.py")["status"]
    with psycopg.connect(url(sample)) as connection:
        assert status(connection, task(sample).task_id) == "FAILED"
        assert status(connection, ABSENT) is None


def test_psycopg_async(sample):
    statuses = recipe("psycopg_async.py")["statuses"]
    expected = dict(sample("SELECT task_id, status FROM app.task_history"))

    async def read(ids):
        async with await psycopg.AsyncConnection.connect(url(sample)) as connection:
            return await statuses(connection, ids)

    assert asyncio.run(asyncio.wait_for(read([ABSENT, *expected]), PATIENCE)) == expected
    assert asyncio.run(asyncio.wait_for(read([]), PATIENCE)) == {}


def test_sqlalchemy(sample, monkeypatch):
    from sqlalchemy.orm import Session

    monkeypatch.setenv("DATABASE_URL", url(sample))
    model, row = recipe("sqlalchemy_model.py"), task(sample)
    with Session(model["engine"]) as session:
        assert model["find"](session, ABSENT) is None
        found = model["find"](session, row.task_id)
        assert isinstance(found, model["Task"])
        assert (found.class_, found.ended_at, found.status) == (row.class_, row.ended_at, "FAILED")
        session.commit()

        connection = session.connection().connection.driver_connection
        session.refresh(found)
        assert locked(sample, connection, "AccessShareLock") == [row.leaf]
        found.status = "RETRIED"
        session.flush()
        assert locked(sample, connection, "RowExclusiveLock") == [row.leaf]
    model["engine"].dispose()


def test_django(sample):
    # In a process of its own, since Django's settings are global.
    script = """if True:
        import json, os, sys, uuid, django, django.conf
        database = {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}
        django.conf.settings.configure(DATABASES={"default": database})
        django.setup()
        from django_model import Task, find
        found, absent = (find(uuid.UUID(text)) for text in sys.argv[1:])
        assert found == Task.objects.get(pk=sys.argv[1]) and not found.get_deferred_fields()
        print(json.dumps([found.task_class, found.status, found.result, absent]))
    """
    row = task(sample)
    ids = str(row.task_id), str(ABSENT)
    output = run(sample, sys.executable, "-c", script, *ids, **libpq_variables(sample))
    assert json.loads(output) == [row.class_, "FAILED", row.result, None]


def test_node_postgres(sample):
    row = task(sample)
    (found,) = json.loads(run(sample, "node", "node_postgres.mjs", str(row.task_id), str(ABSENT)))
    assert sample.value("SELECT $1::timestamptz", found.pop("ended_at")) == row.ended_at
    assert found == {"task_id": str(row.task_id), "status": "FAILED", "result": row.result}


def get(address, path):
    with closing(HTTPConnection("recipes")) as http:
        http.sock = socket.socket(socket.AF_UNIX)
        http.sock.settimeout(PATIENCE)
        try:
            http.sock.connect(address)
        except (FileNotFoundError, ConnectionRefusedError):
            return None
        http.request("GET", path)
        response = http.getresponse()
        return response.status, json.load(response)


def uvicorn(db):
    # The server's directory is short enough for a socket's path.
    return "uvicorn", "fastapi_app:app", "--uds", str(db.server.directory / f"{db.name}.http")


def test_fastapi_publishes_before_it_serves(db):
    path = f"/tasks/{task(load(db)).task_id}"
    address = uvicorn(db)[-1]
    with running(db, *uvicorn(db)) as process:
        first = eventually(lambda: get(address, path) or process.poll(), PATIENCE)
        assert first == (200, {"status": "FAILED"})
        assert get(address, f"/tasks/{ABSENT}")[0] == 404
    assert db.status(CONFIG).state == "current"


def test_fastapi_does_not_start_without_readers(db, capfd):
    with running(db, *uvicorn(db)) as process:
        assert process.wait(PATIENCE) != 0
    assert re.search("ConfigError: .*app.task_history", capfd.readouterr().err)


WORKER = "celery", "--app", "celery_app", "worker", "--concurrency", "2", "--without-mingle"


@pytest.fixture
def broker(tmp_path):
    """The variables that give Celery a broker and a result store in a directory."""
    folders = dict.fromkeys(["data_folder_in", "data_folder_out"], str(tmp_path / "queue"))
    settings = {
        "broker_url": "filesystem://",
        "broker_transport_options": folders | {"control_folder": str(tmp_path / "control")},
        "result_backend": (tmp_path / "results").as_uri(),
    }
    for name in "queue", "results":
        (tmp_path / name).mkdir()
    (tmp_path / "celeryconfig.py").write_text(f"globals().update({settings!r})")
    inherited = os.environ.get("PYTHONPATH")
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(tmp_path), inherited]))}


def test_celery_publishes_before_it_takes_work(db, broker, tmp_path):
    arguments = json.dumps([str(task(load(db)).task_id)])
    # Queued first, so that it would fail if the worker took it before the readers exist.
    job = run(db, *WORKER[:3], "call", "celery_app.status", "--args", arguments, **broker).strip()
    stored = tmp_path / "results" / f"celery-task-meta-{job}"
    with running(db, *WORKER, **broker) as process:
        eventually(lambda: (stored.exists() and stored.read_text()) or process.poll(), PATIENCE)
    outcome = json.loads(stored.read_text())
    assert (outcome["status"], outcome["result"]) == ("SUCCESS", "FAILED")
    assert db.status(CONFIG).state == "current"


def test_celery_does_not_start_without_readers(db, broker, capfd):
    with running(db, *WORKER, **broker) as process:
        assert process.wait(PATIENCE) != 0
    assert re.search("leafprobe: .*app.task_history", capfd.readouterr().err)


def add_awkward_leaf(db):
    """Its bound holds all that SQLAlchemy or a driver might take for a parameter."""
    bound = "5% :off %(x)s %s \\:y"
    db(f"CREATE TABLE app.awkward PARTITION OF app.task_history FOR VALUES IN ('{bound}')")
    db(
        "INSERT INTO app.task_history VALUES ($1, $2, '', 'AWKWARD', '', now(), now())",
        uuid7(day(0)),
        bound,
    )
    return db


def test_alembic(new_db, tmp_path):
    source, online, offline = load(new_db()), add_awkward_leaf(load(new_db())), new_db()
    load_history(offline.dsn, days=2, rows=100)
    before = online.column("SELECT proname FROM pg_proc ORDER BY 1")

    def alembic(db, *arguments):
        return run(db, "alembic", *arguments, cwd=tmp_path, **libpq_variables(db))

    def bodies(db):
        return db(
            "SELECT proname, prosrc FROM pg_proc WHERE pronamespace = 'app'::regnamespace ORDER BY 1"
        )

    alembic(source, "init", "migrations")
    ini, versions = tmp_path / "alembic.ini", tmp_path / "migrations/versions"
    ini.write_text(
        re.sub("(?m)^(sqlalchemy.url =).*", r"\1 postgresql+psycopg://", ini.read_text())
    )
    shutil.copy(RECIPES / "alembic_migration.py", versions)
    rendered = leafprobe.render(source.dsn, CONFIG, portable=True)
    (versions / "task_readers.sql").write_text(rendered)
    (versions / "task_readers_remove.sql").write_text(leafprobe.render(config=CONFIG, remove=True))
    source(rendered)

    def by_script(*arguments):
        (tmp_path / "script.sql").write_text(alembic(offline, *arguments, "--sql"))
        run(offline, "psql", url(offline), "-Xv", "ON_ERROR_STOP=1", "-f", tmp_path / "script.sql")

    alembic(online, "upgrade", "head")
    by_script("upgrade", "head")
    for db in online, offline:
        assert bodies(db) == bodies(source)
        assert [reason.code for reason in db.status(CONFIG).reasons] == ["portable"]
    assert online.value("SELECT status FROM app.task_detail($1)", uuid7(day(0))) == "AWKWARD"
    assert_agree(offline, [ABSENT], "app.task_history", "app.task", "task_id")

    online.seal(leafprobe.Config([replace(HISTORY.tables[0], seal=True, seal_after="0s")]))
    assert online("SELECT tgname FROM pg_trigger")
    alembic(online, "downgrade", "base")
    by_script("downgrade", "head:base")
    for db in online, offline:
        assert db.column("SELECT proname FROM pg_proc ORDER BY 1") == before


def test_partman(db, tmp_path):
    admin = db.client("postgres")
    admin("""
        CREATE SCHEMA partman AUTHORIZATION owner;
        CREATE EXTENSION pg_partman SCHEMA partman;
        GRANT ALL ON ALL TABLES IN SCHEMA partman TO owner;
    """)
    db("CREATE TABLE app.t (id uuid NOT NULL, at timestamptz NOT NULL) PARTITION BY RANGE (at)")
    db("CREATE INDEX ON app.t (id)")
    old = db.value("SELECT extversion < '5' FROM pg_extension WHERE extname = 'pg_partman'")
    period = "'native', 'daily'" if old else "'1 day'"
    db(f"SELECT partman.create_parent('app.t', 'at', {period}, p_premake => 1)")
    db("INSERT INTO app.t VALUES ($1, now())", uuid7(day(0)))
    leaves = db.publish(plain()).leaves
    db("UPDATE partman.part_config SET premake = 6")
    (tmp_path / "leafprobe.toml").write_text('[[table]]\nname = "app.t"\nid = "id"\n')

    run(db, RECIPES / "partman.sh", cwd=tmp_path)
    status = db.status(plain())
    assert (status.state, status.leaves > leaves) == ("current", True)
    db("INSERT INTO app.t VALUES ($1, $2)", uuid7(day(4, 12)), day(4, 12))
    found = db.where(uuid7(day(4, 12)), prefix="app.t")
    assert (found.stage, found.probes) == ("likely", 1)
