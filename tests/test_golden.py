"""Small readers are committed, so that a change to a template shows in review.

To accept one, raise stamps.REVISION and run with UPDATE_GOLDEN=1.
"""

import os
from pathlib import Path

import pytest

import leafprobe
from tests.support import plain

GOLDEN = Path(__file__).parent / "golden"
CASES = {
    "uuid7": (
        "uuid",
        "'019b7b3e-0000-7000-8000-000000000000'",
        {"live": leafprobe.Live("app.live")},
    ),
    "scoped_bigint": ("bigint", "1234", {"scope": ["tenant"]}),
}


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
    sql = leafprobe.render(db.dsn, plain(**options))
    if os.environ.get("UPDATE_GOLDEN"):
        (GOLDEN / f"{name}.sql").write_text(sql)
    assert sql == (GOLDEN / f"{name}.sql").read_text()
