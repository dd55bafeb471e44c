"""Today's readers beside those of the last release, on one table and in one run."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.datasets import CONFIG
from benchmarks.racing import Contender

INSTALL = Path(__file__).parents[1] / "scripts/install-release"


def released(table, sealed):
    """In a copy of the database, as today's code would replace the release's seals."""
    name = f"released_{table.ids}_{sealed}".lower()
    admin = ["psql", "-X", table.server.dsn(), "-c"]
    table.server.run(*admin, f"CREATE DATABASE {name} TEMPLATE {table.ids}_{table.leaves}")
    dsn, config = table.server.dsn(name), table.server.directory / "released.toml"
    config.write_text(CONFIG.replace('"task"', '"old"') + f"seal = {str(sealed).lower()}")
    source = subprocess.check_output([INSTALL, "0.2.0"], text=True, timeout=120).strip()
    command = [sys.executable, "-m", "leafprobe", "seal" if sealed else "publish"]
    environment = os.environ | {"PYTHONPATH": source}
    subprocess.run(
        [*command, "--dsn", dsn, "--config", config], env=environment, check=True, timeout=600
    )
    return Contender(dsn, "SELECT * FROM app.old_lookup($1)")


@pytest.mark.parametrize(("ids", "sealed"), [("uuid7", False), ("uuid7", True), ("uuid4", True)])
def test_beside_the_release(dataset, medians, report, ids, sealed):
    table = dataset(ids, 510)
    contenders = {
        "release": released(table, sealed),
        "today": table.sealed if sealed else table.contenders()["leafprobe"],
    }
    calls = {"hit": table.hits, "miss": table.misses}
    title = f"{'sealed' if sealed else 'unsealed'} ({table})"
    entries = {f"{k}, {name}": (c, calls[k]) for k in calls for name, c in contenders.items()}
    found = medians(title, entries, 200)
    for kind in calls:
        ratio = found[f"{kind}, today"] / found[f"{kind}, release"]
        report.target(f"{title}: {kind}, today / release", ratio, most=1.1)
