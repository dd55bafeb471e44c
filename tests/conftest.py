import itertools
import random
from contextlib import closing
from functools import cache

import pytest
from hypothesis import HealthCheck, settings

from leafprobe.codegen import lint
from leafprobe.sampling import sample
from tests.midnight import Midnight
from tests.migrated import build_migrated
from tests.server import KEPT, kept, started
from tests.support import Client, Database
from tests.writable import ENFORCED, build_writable

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
    max_examples=40,
)
settings.register_profile("thorough", settings.get_profile("quick"), max_examples=1000)
settings.load_profile("quick")

_numbers = itertools.count()
_TEMPLATES = {
    "published": lambda db: db.history().publish(),
    # The leaves of class a have ranges, and those of b directories. Two days are open.
    "sealed": lambda db: db.history().pad().seal(),
    # The table of tests/writable.py, sealed, with functions that write by either of its ids.
    "writable": build_writable,
    # The same table, with an id that is kept unique.
    "enforced": lambda db: build_writable(db, ENFORCED),
    # The table of tests/migrated.py, with two sealed entries and grants of its own.
    "migrated": build_migrated,
}


@pytest.hookimpl(wrapper=True)
def pytest_cmdline_main(config):
    config.pluginmanager.register(midnight := Midnight())
    status = yield
    return status if hasattr(config, "workerinput") else midnight.settle(config, status)


def pytest_addoption(parser):
    parser.addoption("--unlinted", action="store_true", help="skip the lint of generated SQL")


@pytest.fixture(autouse=True)
def _lint_as_asked(request):
    if request.config.getoption("unlinted") and request.path.name != "test_lint.py":
        request.getfixturevalue("unlinted")


@pytest.fixture(autouse=True)
def _no_outside_database(monkeypatch):
    """Whatever the shell has set, no test may reach a server that it did not start."""
    for name in "LEAFPROBE_DSN", "DATABASE_URL", "PGSERVICE", "PGHOSTADDR", "PGOPTIONS":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("PGHOST", "/nonexistent")


@pytest.fixture(autouse=True)
def _no_wait_for_orms(monkeypatch):
    monkeypatch.setattr("leafprobe.commands.install._MARGIN", 0)


@pytest.fixture(autouse=True)
def _same_draws():
    """`verify` draws the leaves that it samples."""
    random.seed(0)


@pytest.fixture(scope="session", autouse=True)
def _time_for_spot_checks():
    """A busy machine would cut them short, and so change what a command warns of or refuses."""
    start = sample.Budget.__init__

    def patiently(budget, session, limits, *rest, **named):
        usual = limits in (sample.PUBLICATION, sample.PROPOSAL)
        start(budget, session, limits._replace(seconds=60) if usual else limits, *rest, **named)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sample.Budget, "__init__", patiently)
        yield


@pytest.fixture(scope="session")
def server():
    with kept() if KEPT else started() as running:
        yield running


@pytest.fixture
def new_db(server):
    admin = Client(server.dsn())
    made = []

    def make(options=""):
        name = f"test_{next(_numbers)}"
        admin(f"CREATE DATABASE {name} OWNER owner {options}")
        made.append(Database(server, name))
        made[-1]("CREATE SCHEMA IF NOT EXISTS app")
        return made[-1]

    yield make
    for database in made:
        database.close()
        if not KEPT:
            admin(f"DROP DATABASE {database.name} WITH (FORCE)")
    admin.connection.close()


@pytest.fixture(scope="session")
def template(server):
    """Builds each of these once. A copy has the same OIDs and row versions, so seals hold in it."""

    @cache
    def build(name):
        server.run("psql", "-X", server.dsn(), "-c", f"CREATE DATABASE {name} OWNER owner")
        with closing(Database(server, name)) as db:
            db("CREATE SCHEMA app")
            _TEMPLATES[name](db)
        return name

    return lambda wanted: next((build(name) for name in _TEMPLATES if name in wanted), "template1")


@pytest.fixture
def db(new_db, template, request):
    return new_db(f"TEMPLATE {template(request.fixturenames)}")


def _copy(name):
    """A fixture that gives `db`, which is then a copy of the template of this name."""
    return pytest.fixture(lambda db: db, name=name)


published, sealed, writable, enforced, migrated = map(_copy, _TEMPLATES)


@pytest.fixture
def unlinted(monkeypatch):
    """For tests that are not about the SQL, and would spend most of their time on its lint."""
    monkeypatch.setattr(lint, "problem", lambda shape: None)
