"""The kind of function that docs/contributing.md adds, taken from that page."""

import re
from pathlib import Path

import jinja2

from leafprobe.codegen import kinds
from leafprobe.sqltext import sqlfiles

PAGE = Path(__file__).parents[1] / "docs/contributing.md"


def add_its_kind(monkeypatch):
    """One definition and one template, and nothing else."""
    code = dict(re.findall(r"(?ms)^```(python|jinja)\n(.*?)^```", PAGE.read_text()))
    defined = {}
    exec(code["python"], dict(vars(kinds)), defined)
    (kind,) = defined.values()
    monkeypatch.setattr(kinds, "PUBLIC", (*kinds.PUBLIC, kind))
    added = jinja2.DictLoader({f"readers/{kind.template}.sql.j2": code["jinja"]})
    loader = jinja2.ChoiceLoader([added, sqlfiles.environment.loader])
    monkeypatch.setattr(sqlfiles.environment, "loader", loader)
