"""A kind of function is one definition and one template, and nothing else knows it by name."""

import ast
import re
from pathlib import Path

import pytest
from jinja2 import nodes

import leafprobe
from leafprobe.catalog.entries import CatalogFacts, LocatedEntry, Relation
from leafprobe.codegen import kinds
from leafprobe.codegen.script import ReaderScript
from leafprobe.sqltext import sqlfiles
from tests import guide
from tests.unit import trees

NAMES = {name.removeprefix("t_") for name in kinds.all_names("t")}
CONSTANTS = {name for name, value in vars(kinds).items() if isinstance(value, kinds.Kind)}


def script(scope):
    root = trees.branch("at", trees.days(2))
    layout = trees.layout(root, scope=scope)
    config = leafprobe.Table("app.t", "id", scope=scope)
    entry = LocatedEntry(config, Relation(1, layout.name), None, "t")
    facts = CatalogFacts(2, [], "", {}, {}, [], False, False)
    return ReaderScript(entry, layout, facts, trees.planned(root, scope=scope), None)


def created(sql):
    pattern = r'(?s)CREATE OR REPLACE FUNCTION "app"\."(\w+)"(.*?\$body\$;)'
    return {name: " ".join(text.split()) for name, text in re.findall(pattern, sql)}


@pytest.mark.parametrize(
    ("scope", "declared", "passed"),
    [([], "", ""), (["kind"], ', "p_kind" pg_catalog.text', ", $2::pg_catalog.text")],
)
def test_a_definition_and_a_template_make_a_new_kind(monkeypatch, scope, declared, passed):
    before = created(script(scope).sql())
    guide.add_its_kind(monkeypatch)
    extended = script(scope)
    after = created(extended.sql())
    new = after.pop("t_exists")
    assert after == before
    assert new.startswith(f'( "p_id" pg_catalog.int8{declared} ) RETURNS pg_catalog.bool')
    assert f'FROM "app"."t_detail"($1{passed})' in new
    assert "t_exists" in kinds.all_names("t")
    call = f'WHERE "app"."t_exists"($1::pg_catalog.int8{passed})'
    assert call in extended.part(extended.functions["exists"], "trial")


def names_a_kind(value):
    return isinstance(value, str) and value.removeprefix("_") in NAMES


def comparisons_in_python(source):
    """The lines that test for a kind, by its name or by its constant."""
    for node in ast.walk(ast.parse(source)):
        method = getattr(getattr(node, "func", None), "attr", None)
        if isinstance(node, ast.Compare | ast.MatchValue) or method in ("startswith", "endswith"):
            for part in ast.walk(node):
                constant = getattr(part, "attr", None) or getattr(part, "id", None)
                if constant in CONSTANTS or names_a_kind(getattr(part, "value", None)):
                    yield node.lineno


def comparisons_in_a_template(source):
    """A template has no other use for a kind's name in a string, or for `kind.name`."""
    for node in sqlfiles.environment.parse(source).find_all((nodes.Const, nodes.Getattr)):
        if isinstance(node, nodes.Const):
            if names_a_kind(node.value):
                yield node.lineno
        elif node.attr == "name" and getattr(node.node, "attr", None) == "kind":
            yield node.lineno


@pytest.mark.parametrize(
    ("find", "root", "pattern"),
    [
        (comparisons_in_python, Path(leafprobe.__file__).parent, "*.py"),
        (comparisons_in_a_template, sqlfiles.ROOT, "*.j2"),
    ],
)
def test_nothing_compares_a_kinds_name(find, root, pattern):
    found = {str(path): list(find(path.read_text())) for path in root.rglob(pattern)}
    assert len(found) > 25
    assert {path: lines for path, lines in found.items() if lines} == {}


@pytest.mark.parametrize(
    ("find", "source"),
    [
        (comparisons_in_python, "f.kind.name == 'lookup'"),
        (comparisons_in_python, "name in ('list', 'other')"),
        (comparisons_in_python, "f.kind is kinds.DETAIL"),
        (comparisons_in_python, "name.endswith('_detail_many')"),
        (comparisons_in_python, "match name:\n case 'record': pass"),
        (comparisons_in_a_template, "{% if name in ['provenance'] %}{% endif %}"),
        (comparisons_in_a_template, "{{ 1 if f.kind.name == other }}"),
    ],
)
def test_such_a_comparison_would_be_found(find, source):
    assert list(find(source))
