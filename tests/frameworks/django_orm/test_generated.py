"""Seeded queries and changes give what they give on the plain twin."""

import subprocess
import sys
from pathlib import Path

from tests.frameworks.django_orm.project import point
from tests.frameworks.django_orm.twins import assert_generated_agree

# Django takes psycopg 3 if it can import it, and leafprobe needs it, so it is hidden for a moment.
ON_PSYCOPG2 = """
import sys
sys.modules["psycopg"] = None
import django.db.backends.postgresql.base as backend
del sys.modules["psycopg"]
assert backend.Database.__name__ == "psycopg2"

from tests.frameworks.django_orm import project, test_few_leaves, twins
project.point("default", sys.argv[1])
twins.assert_generated_agree(range(2000, 2030))
for operation in test_few_leaves.OPERATIONS.values():
    project.seal_again(sys.argv[1])
    test_few_leaves.assert_few(operation)
"""


def test_operations_agree(shared, log):
    assert_generated_agree(range(160))
    assert log.text.count("read through the reader") > 30
    assert log.text.count("with the condition") > 30


def test_with_server_side_binding(db, log):
    point("default", db.dsn, server_side_binding=True, prepare_threshold=0)
    assert_generated_agree(range(1000, 1040))
    assert "read through the reader" in log.text
    assert "with the condition" in log.text
    assert "sent again" not in log.text


def test_with_psycopg2(shared):
    command = [sys.executable, "-c", ON_PSYCOPG2, shared]
    done = subprocess.run(
        command, cwd=Path(__file__).parents[3], capture_output=True, text=True, timeout=280
    )
    assert (done.returncode, done.stderr) == (0, "")
