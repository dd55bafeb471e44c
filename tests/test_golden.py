"""Small readers are committed, so that a change to a template shows in review.

To accept one, raise stamps.REVISION and run with UPDATE_GOLDEN=1.
"""

import os
import re
from pathlib import Path

import pytest

import leafprobe
from tests.support import bounds, plain

GOLDEN = Path(__file__).parent / "golden"
CASES = {
    "uuid7": (
        "uuid",
        "'019b7b3e-0000-7000-8000-000000000000'",
        {"live": leafprobe.Live("app.live")},
    ),
    "scoped_bigint": ("bigint", "1234", {"scope": ["tenant"]}),
}


def assert_golden(name, sql):
    if os.environ.get("UPDATE_GOLDEN"):
        (GOLDEN / f"{name}.sql").write_text(sql)
    assert sql == (GOLDEN / f"{name}.sql").read_text()


@pytest.mark.parametrize("name", CASES)
def test_rendered_sql(db, name):
    type_, id_, options = CASES[name]
    db(f"""
        SET TimeZone = 'UTC';
        CREATE TABLE app.live (id {type_} PRIMARY KEY);
        CREATE TABLE app.t (id {type_}, tenant int, at timestamptz) PARTITION BY RANGE (at);
        CREATE TABLE app.jan_1 PARTITION OF app.t FOR VALUES FROM ('2026-01-01') TO ('2026-01-02');
        CREATE TABLE app.jan_2 PARTITION OF app.t FOR VALUES FROM ('2026-01-02') TO ('2026-01-03');
        INSERT INTO app.t VALUES ({id_}, 1, '2026-01-01 21:00');
    """)
    if type_ == "bigint":
        db("INSERT INTO app.t VALUES (5678, 1, '2026-01-02')")
    assert_golden(name, leafprobe.render(db.dsn, plain(**options)))


def test_the_store(db):
    """Seals that a release has made hold only while these bodies stay the same."""
    db(f"""
        CREATE TABLE app.t (id uuid, at timestamptz) PARTITION BY RANGE (at);
        CREATE TABLE app.old PARTITION OF app.t {bounds(-3)}
    """)
    db.seal(plain(seal=True))
    definitions = db.column(
        "SELECT pg_get_functiondef(oid) FROM pg_proc WHERE proname ~ '^t_strays' ORDER BY proname"
    )
    assert_golden("store", re.sub(r"'\d+'::oid", "'OID'::oid", "\n".join(definitions)))


def test_the_manual_shows_a_real_reader():
    """But for the schema and quotes that the manual says it leaves out."""
    page = (GOLDEN.parents[1] / "docs/how-it-works.md").read_text()
    shown = page.partition("## A reader")[2].partition("```sql\n")[2].partition("```")[0]
    real = re.sub(r"OPERATOR\(pg_catalog\.(\S+)\)", r"\1", (GOLDEN / "uuid7.sql").read_text())
    real = re.sub(r'"([a-z]\w*)"', r"\1", real).replace("pg_catalog.", "")
    pattern = ".*?".join(map(re.escape, "".join(shown.split()).split("...")))
    assert len(shown) > 1000
    assert re.search(pattern, "".join(real.split()))
