"""Imports point one way: down the map in docs/contributing.md."""

import ast
import re
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "generator/leafprobe"


def test_imports_follow_the_map():
    rows = re.findall(
        r"(?m)^\| (`.*?) \|", (ROOT / "docs/contributing.md").read_text().partition("## Map")[2]
    )
    order = [name for row in rows for name in re.findall(r"`(\w+)/?`", row)]
    found = set()
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if own.startswith("__"):
            continue
        found.add(own)
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("leafprobe"):
                names = node.module.split(".")[1:2] or [alias.name for alias in node.names]
                for name in set(names) & set(order):
                    assert order.index(name) >= order.index(own), f"{path} imports {name}"
    assert found == set(order)
