"""Imports point one way: down the map in docs/contributing.md."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import leafprobe

ROOT = Path(__file__).parents[2]
PACKAGE = ROOT / "generator/leafprobe"


def imported(path):
    """The parts of the package that a file imports."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("leafprobe"):
            yield from node.module.split(".")[1:2] or [alias.name for alias in node.names]


def test_imports_follow_the_map():
    section = (
        (ROOT / "docs/contributing.md").read_text().partition("## Map")[2].partition("\n## ")[0]
    )
    rows = re.findall(r"(?m)^\| (`.*?) \|", section)
    order = [name for row in rows for name in re.findall(r"`(\w+)/?`", row)]
    found = set()
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if own.startswith("__"):
            continue
        found.add(own)
        for name in set(imported(path)) & set(order):
            assert order.index(name) >= order.index(own), f"{path} imports {name}"
    assert found == set(order)


def test_probing_cannot_reach_a_database():
    for path in (PACKAGE / "probing").glob("*.py"):
        assert set(imported(path)) <= {"probing", "catalog", "sqltext"}, path


def test_no_module_shadows_a_public_name():
    assert not {path.stem for path in PACKAGE.iterdir()} & set(leafprobe.__all__)


def test_importing_leafprobe_imports_no_framework_and_no_parser():
    code = (
        "import sys, leafprobe.contrib.served; leafprobe.Index('t', 'i', 'n'); print(*sys.modules)"
    )
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "leafprobe" in modules
    assert not {"django", "sqlalchemy", "alembic", "postgast", "tomlkit"} & set(modules)
