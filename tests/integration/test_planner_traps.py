"""On a leaf without statistics, a hit reads a handful of pages whatever indexes it has."""

import pytest

from tests.support import bounds, config, day, uuid4_sql, uuid7

INDEXES = [
    "",
    "(at)",
    "(class)",
    "(at, id)",
    "(class, id)",
    "(class, at)",
    "(class, at, id)",
    "(class, at) INCLUDE (id, note)",
    "(note) WHERE at IS NOT NULL",
    "(note) WHERE class = 'a'",
    "USING brin (at)",
]
FILL = f"""
    INSERT INTO app.history
    SELECT ('{uuid7(day(0, 1)).hex[:24]}' || lpad(to_hex(n), 8, '0'))::uuid, 'a',
        '{day(0)}'::timestamptz + n * interval '1 second', 'note'
    FROM generate_series(1, 20000) n
"""
CALLS = ["lookup($1)", "provenance($1)", "detail($1)", "detail_many(ARRAY[$1])"]


def assert_few_pages(db, state):
    id_ = uuid7(day(0, 1), serial=15000)
    if state != "fresh":
        db("VACUUM ANALYZE")
    if state == "cached while empty":
        for call in CALLS:
            db(f"SELECT * FROM app.history_{call}", id_)
    db(FILL)
    db(f"INSERT INTO app.tasks SELECT {uuid4_sql('n')}, 'x' FROM generate_series(1, 10000) n")
    assert db.where(id_).stage == "likely"
    for call in CALLS:
        assert db.pages(f"SELECT * FROM app.history_{call}", id_) <= 12, call


@pytest.mark.parametrize("state", ["fresh", "vacuumed while empty", "cached while empty"])
@pytest.mark.parametrize("index", INDEXES)
def test_other_indexes(db, index, state):
    db.history(days=[0], classes="a")
    if index:
        # The planner breaks a tie by the order of creation, so there is one on each side.
        db(f"DROP INDEX app.history_id_idx; CREATE INDEX ON app.history {index}")
        db(f"CREATE INDEX ON app.history (id); CREATE INDEX ON app.history {index}")
    db.publish()
    assert_few_pages(db, state)


@pytest.mark.parametrize(
    "bound",
    [
        f"FOR VALUES FROM ('{day(0)}') TO (MAXVALUE)",
        f"FOR VALUES FROM (MINVALUE) TO ('{day(1)}')",
        bounds(0),
    ],
)
def test_open_ended_leaves(db, bound):
    db.history(days=[], classes="a")
    db(f"CREATE TABLE app.only PARTITION OF app.a {bound}; CREATE INDEX ON app.history (at)")
    db.publish()
    assert_few_pages(db, "fresh")


def test_an_index_on_the_scope_alone(db):
    db.history(days=[0], classes="a")
    db("DROP INDEX app.history_id_idx")
    db("CREATE INDEX ON app.history (note, id); CREATE INDEX ON app.history (note, at)")
    assert db.publish(config(scope=["note"])).warnings == ()
    db("VACUUM ANALYZE")
    id_ = uuid7(day(0, 1), serial=15000)
    db("SELECT * FROM app.history_detail($1, 'note')", id_)
    db(FILL)
    assert db.pages("SELECT * FROM app.history_detail($1, 'note')", id_) <= 12
