"""Django's `migrate`, in a process of its own. The steps are in migrate_site/scenario.py."""

import json
import os
import subprocess
import sys
from pathlib import Path

import django
import pytest
from psycopg.conninfo import conninfo_to_dict

SITE = Path(__file__).parent / "migrate_site"
# Django takes psycopg 3 if it can import it. leafprobe needs that one too, so it comes back after.
WITH_PSYCOPG2 = """
import sys
sys.modules["psycopg"] = None
import django.db.backends.postgresql.base
del sys.modules["psycopg"]
"""


def run(db, *steps, first="", module="scenario"):
    address = conninfo_to_dict(db.dsn)
    shop = {"NAME": db.name, "PASSWORD": "hush", "PORT": address.get("port", "")}
    shop |= {"HOST": address["host"], "USER": address["user"]}
    paths = [str(SITE), str(SITE.parents[2]), os.environ.get("PYTHONPATH", "")]
    env = {"SHOP": json.dumps(shop), "DJANGO_SETTINGS_MODULE": "settings"}
    script = f"{first}\nimport runpy\nrunpy.run_module({module!r}, run_name='__main__')"
    done = subprocess.run(
        [sys.executable, "-c", script, *steps],
        env=os.environ | env | {"PYTHONPATH": os.pathsep.join(paths)},
        capture_output=True,
        text=True,
        timeout=280,
    )
    assert done.returncode == 0, done.stderr
    assert "hush" not in done.stdout + done.stderr
    return done


def test_with_psycopg(db):
    admin = db.client("postgres")
    admin("ALTER ROLE owner CREATEDB")
    try:
        done = run(db, "forwards_and_backwards", "command_and_checks", "test_databases")
    finally:
        admin("ALTER ROLE owner NOCREATEDB")
    assert done.stdout.split()[-1] == "psycopg"
    assert "public.t: 2 leaves have lost the seal" in done.stderr


def test_quick_readers_follow_the_commit(db):
    assert "stale until leafprobe publish: no luck" in run(db, "after_the_commit").stderr


@pytest.mark.skipif(django.VERSION >= (6,), reason="django-postgres-extra 3.0 needs Django 5")
def test_pgpartition(db):
    run(db, module="pgpartition")


def test_a_model_of_another_package(db):
    run(db, module="celery_results")


def test_with_psycopg2_and_no_transaction(db):
    assert (
        run(db, "not_atomic", "second_alias", first=WITH_PSYCOPG2).stdout.split()[-1] == "psycopg2"
    )
