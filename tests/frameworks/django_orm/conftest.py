import logging
from contextlib import closing

import pytest
from django.db import connections

from leafprobe.codegen import lint
from tests.frameworks.django_orm import project
from tests.support import Database

# It takes seconds over these tables' shapes of statement, and has tests of its own.
_NO_LINT = lint, "problem", lambda shape: None


@pytest.fixture(autouse=True)
def _no_lint(monkeypatch):
    monkeypatch.setattr(*_NO_LINT)


@pytest.fixture(scope="session")
def django_template(server):
    server.run("psql", "-X", server.dsn(), "-c", "CREATE DATABASE django OWNER owner")
    with closing(Database(server, "django")) as db, pytest.MonkeyPatch.context() as patch:
        patch.setattr(*_NO_LINT)
        project.build(db)
    return "django"


@pytest.fixture(scope="session")
def _kept(server, django_template):
    create = f"CREATE DATABASE django_kept OWNER owner TEMPLATE {django_template}"
    server.run("psql", "-X", server.dsn(), "-c", create)
    return server.dsn("django_kept", "owner")


@pytest.fixture
def shared(_kept, log):
    """For a test that commits nothing, and in which no rewritten statement may fail."""
    if connections["default"].settings_dict["NAME"] != "django_kept":
        project.point("default", _kept)
    yield _kept
    said = [record.getMessage() for record in log.get_records("call")]
    assert [line for line in said if "sent again" in line] == []


@pytest.fixture
def db(new_db, django_template):
    """The test's own copy, to which the default alias leads."""
    made = new_db(f"TEMPLATE {django_template}")
    project.point("default", made.dsn)
    yield made
    connections.close_all()


@pytest.fixture
def log(caplog):
    caplog.set_level(logging.DEBUG, "leafprobe.contrib")
    return caplog
