"""A fault in a template stops a publication, at the lint or else at the trial."""

import jinja2
import pytest

from leafprobe import LeafprobeError, LintError
from leafprobe.codegen import lint
from leafprobe.sqltext import sqlfiles


@pytest.fixture
def break_template(monkeypatch):
    def edit(name, old, new):
        environment = sqlfiles.environment
        source = sqlfiles.source(f"readers/{name}")
        assert old in source
        broken = jinja2.DictLoader({f"readers/{name}": source.replace(old, new)})
        loader = jinja2.ChoiceLoader([broken, environment.loader])
        monkeypatch.setattr(sqlfiles, "environment", environment.overlay(loader=loader))

    return edit


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("macros/pins.sql.j2", "IS NULL AND", "IS NULL AND AND"),
        ("macros/pins.sql.j2", "  AND ({{ condition", "  AND (({{ condition"),
        ("macros/searching.sql.j2", "FROM {{ layout.name", "FORM {{ layout.name"),
        ("macros/selects.sql.j2", "LIMIT 1", "LIMIT 1 1"),
        ("recheck/catalog.sql.j2", "IS NOT TRUE", "= NULL"),
        ("search/search.sql.j2", "IF v_probe OPERATOR", "IF v_probe , , OPERATOR"),
        ("install/function.sql.j2", "LANGUAGE {{", "LANGUAG {{"),
    ],
)
def test_broken_sql_is_refused_and_nothing_is_installed(db, break_template, name, old, new):
    db.history(days=[0])
    break_template(name, old, new)
    with pytest.raises(LintError):
        db.publish()
    assert db.functions() == []


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("macros/pins.sql.j2", "OR {{ k }} IS NULL", "OR h.nope IS NULL", "h.nope does not exist"),
        (
            "bodies/one_row.sql.j2",
            "BEGIN\n",
            "BEGIN\n  RETURN;\n",
            "returned 0 rows where the table has 1",
        ),
        (
            "recheck/catalog.sql.j2",
            "top.oid, c.ctid",
            "top.nope, c.ctid",
            "top.nope does not exist",
        ),
    ],
)
def test_the_trial_catches_what_the_lint_cannot(published, break_template, name, old, new, message):
    before = published.functions()
    break_template(name, old, new)
    with pytest.raises(LeafprobeError, match=message):
        published.publish(force=True)
    assert published.functions() == before


def test_a_fault_deep_in_a_large_body_is_found():
    good = "".join(f"RETURN QUERY SELECT {n} FROM \"t;\" WHERE k = 'a;{n}';\n" for n in range(2000))
    lint.check(f"DO $a$ BEGIN {good} END $a$;")
    with pytest.raises(LintError, match="SELEC 1"):
        lint.check(f"DO $a$ BEGIN {good} RETURN QUERY SELEC 1; END $a$;")
