"""The examples of docs/contributing.md, taken from that page."""

import re
from pathlib import Path

import jinja2

from leafprobe.codegen import kinds
from leafprobe.sqltext import sqlfiles

PAGE = Path(__file__).parents[1] / "docs/contributing.md"


def code_under(heading):
    section = PAGE.read_text().partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"(?ms)^```\w+\n(.*?)^```", section)


def add_its_kind(monkeypatch):
    """One definition and one template, and nothing else."""
    definition, section = code_under("Adding a function")
    defined = {}
    exec(definition, dict(vars(kinds)), defined)
    (kind,) = defined.values()
    monkeypatch.setattr(kinds, "PUBLIC", (*kinds.PUBLIC, kind))
    first_line, _, body = section.partition("\n")
    added = jinja2.DictLoader(
        {f"readers/bodies/{first_line.removeprefix('-- name: ')}.sql.j2": body}
    )
    loader = jinja2.ChoiceLoader([added, sqlfiles.environment.loader])
    monkeypatch.setattr(sqlfiles.environment, "loader", loader)
