"""A database as each release left it.

These tests use only the command line, `import leafprobe` and SQL, so they outlast any change within.
"""

import itertools
import subprocess
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

import leafprobe
from tests.support import Database, day, uuid4_sql

from . import observing
from .programs import Program

_numbers = itertools.count()


@pytest.fixture(scope="session", params=["0.1.0", "0.2.0"])
def version(request):
    return request.param


@pytest.fixture(scope="session")
def release(pytestconfig, version):
    script = pytestconfig.rootpath / "scripts/install-release"
    done = subprocess.run([script, version], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return Program(Path(done.stdout.strip()))


@pytest.fixture(scope="session")
def today():
    return Program(Path(leafprobe.__file__).parents[1])


@pytest.fixture(scope="session")
def original(server, release, version):
    """Built once. A copy has the same OIDs and row versions, so seals hold in it."""
    name = f"released_{version.replace('.', '_')}_{next(_numbers)}"
    server.run("psql", "-X", server.dsn(), "-c", f"CREATE DATABASE {name} OWNER owner")
    with closing(Database(server, name)) as db:
        db("CREATE SCHEMA app")
        db.history().pad()("DROP INDEX app.history_id_idx")
        db("INSERT INTO app.tasks VALUES ($1, 'running', 1)", observing.LIVE)
        db.add(day(-3, 1), id=observing.EARLY_STRAY)
        db.add(day(-2, 1), "b", id=observing.RANDOM)
        # From 0.2.0 on, so many strays go into a run.
        db(
            f"INSERT INTO app.history SELECT {uuid4_sql('n')}, 'b', $1 FROM generate_series(1, 200) n",
            day(-4),
        )
        own_objects = observing.objects(db)
        for command in "install", "index", "seal":
            release(db, command)
        db.add(day(-4, 1), id=observing.LATE_STRAY)
        readers = ", ".join(f"app.{name}" for name in observing.READERS)
        db(f"""
            GRANT USAGE ON SCHEMA app TO reader, other;
            GRANT SELECT ON app.history, app.tasks TO reader;
            REVOKE ALL ON FUNCTION {readers} FROM PUBLIC;
            GRANT EXECUTE ON FUNCTION {readers} TO reader;
            GRANT EXECUTE ON FUNCTION app.history_lookup TO other WITH GRANT OPTION;
            GRANT SELECT ON ALL TABLES IN SCHEMA app TO other
        """)
    return SimpleNamespace(name=name, own_objects=own_objects)


@pytest.fixture
def old(new_db, original):
    return new_db(f"TEMPLATE {original.name}")
