"""Runs examples/django as its README says."""

import os
import re
import subprocess
import sys
from pathlib import Path

EXAMPLE = Path(__file__).parents[2] / "examples/django"


def test_the_readme_holds(db):
    blocks = dict(re.findall(r"(?ms)^```(\w+)\n(.*?)^```", (EXAMPLE / "README.md").read_text()))
    environment = os.environ | {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PGHOST": str(db.server.directory),
        "PGPORT": db.server.settings["port"],
        "PGDATABASE": db.name,
        "PGUSER": "owner",
    }

    def run(script):
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=EXAMPLE,
            env=environment,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    assert run(blocks["sh"]).endswith(blocks["text"])
    assert run("python manage.py makemigrations --check --dry-run") == "No changes detected\n"
