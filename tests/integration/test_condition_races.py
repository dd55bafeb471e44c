"""A plan that lacks a row's leaf raises 40001, and never gives a short answer."""

import itertools
from functools import partial

import psycopg
import pytest

import leafprobe
from tests.conditions import PAUSE, SHAPES, between_plan_and_run, outcome, pair, shapes
from tests.races import HOME, Race, assert_never_absent, move
from tests.support import bounds, day
from tests.writable import BOTH, LEVELS

# It has one plan for good, and does not show that it names a constant.
# The condition prunes nothing in a plan that can be kept. This has it misread each statement.
MISREAD = """
    CREATE OR REPLACE FUNCTION app.t_match_planning(p_ids int[]) RETURNS bool
    IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN TRUE; END'
"""


def paused(shape, value="51", **entry):
    return pair(shape.replace("{match}", "{match} AND app.pause()"), value, **entry)[0]


@pytest.mark.parametrize("many", [False, True], ids=["one id", "an array"])
@pytest.mark.parametrize("leaves", ["", "seq scans", "one leaf"])
def test_no_shape_skips_the_guard(writable, many, leaves):
    writable(PAUSE)
    caller, among = writable.client(), shapes(writable)
    del among["alone"]
    if leaves == "seq scans":
        writable("DELETE FROM app.t WHERE id < 51 OR id IN (52, 53)")
        caller("SET enable_indexscan = off; SET enable_bitmapscan = off")
    if leaves == "one leaf":
        writable(
            "ALTER TABLE app.t_0 ADD CHECK (id < 50); ALTER TABLE app.t_m1 ADD CHECK (id < 50)"
        )
    for name, shape in among.items():
        sql = paused(shape, "'{51}'" if many else "51", many=many)
        result = between_plan_and_run(writable, caller, sql, move(day(-9)))
        assert isinstance(result.exception(30), psycopg.errors.SerializationFailure), name
        writable(HOME)


@pytest.mark.parametrize(
    "shape",
    [
        "SELECT 1 FROM app.t e WHERE {id} AND at < '{old}' AND {match}",
        "SELECT 1 FROM app.t e WHERE {id} AND e.\"at\" /* old */ < '{old}' AND {match}",
        "SELECT 1 FROM app.t e WHERE {id} AND '{old}' > (AT) AND {match} ORDER BY at",
        "SELECT 1 FROM app.t e WHERE {id} AND 'set ' = (SELECT 'set ') AND at < '{old}' AND {match}",
        "SELECT 1 FROM app.t e WHERE {id} AND E'\\'' <> '' AND at < '{old}' AND {match} AND 'a' > ''",
        "SELECT 1 FROM (SELECT at AS x FROM app.t e WHERE {id} AND {match}) s WHERE x < '{old}'",
        "SELECT 1 FROM app.t e JOIN (VALUES ('{at}'::timestamptz)) v (at) USING (at) WHERE {id} AND {match}",
        "SELECT 1 FROM app.t e WHERE {id} AND {match} AND $$ set $$ <> '' AND at < '{old}'",
        "SELECT 1 FROM app.t e WHERE {id} AND {match} /* a /* b */ by age */ AND at < '{old}'",
        'SELECT 1 FROM app.t e WHERE {id} AND {match} -- by age\n AND "at" < \'{old}\' -- done\n AND "id" > 0',
        "UPDATE app.t e SET at = at WHERE {id} AND at < '{old}' AND {match} RETURNING 1",
    ],
)
def test_a_statement_whose_own_test_of_the_key_would_leave_it_no_leaf(writable, shape):
    writable(PAUSE)
    shape = shape.replace("{old}", str(day(-7))).replace("{at}", str(day(-9)))
    result = between_plan_and_run(writable, writable.client(), paused(shape), move(day(-9)))
    assert result.result(30) == [(1,)]


def test_a_policy_that_would_leave_it_no_leaf(writable):
    writable(f"""
        {PAUSE}; ALTER TABLE app.t ENABLE ROW LEVEL SECURITY; GRANT SELECT ON app.t TO reader;
        CREATE POLICY old ON app.t USING (at < '{day(-7)}')
    """)
    sql = paused(SHAPES["count"])
    result = between_plan_and_run(writable, writable.client("reader"), sql, move(day(-9)))
    assert result.result(30) == [(1,)]


def test_a_test_of_another_key_leaves_a_leaf_in_a_branch_that_takes_no_new_rows(db):
    db(f"""
        {PAUSE}; CREATE TABLE app.t (id int, kind text, at timestamptz) PARTITION BY LIST (kind);
        CREATE INDEX ON app.t (id)
    """)
    for kind, last in ("new", 1), ("retired", -6):
        db(
            f"CREATE TABLE app.{kind} PARTITION OF app.t FOR VALUES IN ('{kind}') PARTITION BY RANGE (at)"
        )
        for n in range(-10, last):
            db(f"CREATE TABLE app.{kind}_{-n} PARTITION OF app.{kind} {bounds(n)}")
    assert leafprobe.seal(db.dsn, leafprobe.Config(BOTH.tables[:1]))[0].ok
    sql = paused("SELECT 1 FROM app.t e WHERE {id} AND kind = 'retired' AND {match}")
    insert = f"INSERT INTO app.t VALUES (51, 'retired', '{day(-10)}')"
    result = between_plan_and_run(db, db.client(), sql, insert)
    assert isinstance(result.exception(30), psycopg.errors.SerializationFailure)


@pytest.mark.parametrize("entry", [{}, {"id": "run", "prefix": "app.many"}], ids=["id", "run"])
def test_a_new_row_in_the_current_leaf_is_taken(writable, entry):
    writable(PAUSE)
    sql = paused(SHAPES["update"], "777", **entry)
    insert = "INSERT INTO app.t VALUES (777, 777, now())"
    for count in 1, 2:
        assert (
            len(between_plan_and_run(writable, writable.client(), sql, insert).result(30)) == count
        )


@pytest.mark.parametrize("change", ["publish", "unseal", "attach", "rewrite"])
def test_a_change_that_moves_no_row_fails_no_statement(writable, change):
    writable(f"{PAUSE}; CREATE TABLE app.old (LIKE app.t)")

    def publish():
        writable(f"ALTER TABLE app.t ATTACH PARTITION app.old {bounds(-20)}")
        leafprobe.publish(writable.dsn, BOTH)

    changes = {
        "publish": publish,
        "unseal": lambda: leafprobe.publish(
            writable.dsn, leafprobe.Config([leafprobe.Table("app.t", "id")])
        ),
        "attach": f"ALTER TABLE app.t ATTACH PARTITION app.old {bounds(-20)}",
        "rewrite": "ALTER TABLE app.t_m9 SET UNLOGGED",
    }
    result = between_plan_and_run(
        writable, writable.client(), paused(SHAPES["update"]), changes[change]
    )
    assert len(result.result(30)) == 1


def test_a_row_that_moves_into_a_leaf_that_is_then_rewritten(writable):
    writable(PAUSE)
    change = f"{move(day(-9))}; ALTER TABLE app.t_m9 SET UNLOGGED"
    result = between_plan_and_run(writable, writable.client(), paused(SHAPES["select"]), change)
    assert isinstance(result.exception(30), psycopg.errors.SerializationFailure)


@pytest.mark.parametrize("mover", ["a rival", "the same transaction"])
def test_a_kept_plan_fails_once(writable, mover):
    writable(MISREAD)
    caller = writable.client()
    for n, shape in enumerate(shapes(writable).values()):
        ours, plain = pair(shape, "51")
        caller(f"PREPARE kept{n} AS {ours}")
        with caller.connection.transaction(force_rollback=True):
            assert outcome(caller, f"EXECUTE kept{n}") == outcome(caller, plain)
            (writable if mover == "a rival" else caller)(move(day(-9)))
            with pytest.raises(psycopg.errors.SerializationFailure, match="outside the partitions"):
                outcome(caller, f"EXECUTE kept{n}")
            assert outcome(caller, f"EXECUTE kept{n}") == outcome(caller, plain)
        writable(HOME)


@pytest.mark.parametrize("kept", ["by the driver", "by PREPARE", "by a function"])
@pytest.mark.parametrize(
    "value", ["777", "abs(777)", "/* id */ 777", "CAST('777' AS int)", "ARRAY[777]", "'{777}'"]
)
def test_a_kept_plan_with_a_literal_id_whose_leaves_the_statement_rules_out(writable, kept, value):
    is_old = f"SELECT $1.at < '{day(-3)}'"  # the text of a statement does not show this
    writable(f"CREATE FUNCTION app.is_old(app.t) RETURNS bool LANGUAGE sql AS $${is_old}$$")
    shape = "SELECT count(*) FROM app.t e WHERE {id} AND app.is_old(e) AND {match}"
    sql, _ = pair(shape, value, many=value[-2:] in ("7]", "}'"))
    writable(f"PREPARE kept AS {sql}")
    writable(
        f"CREATE FUNCTION app.kept() RETURNS int LANGUAGE plpgsql AS $$BEGIN RETURN ({sql}); END$$"
    )
    sql = {"by PREPARE": "EXECUTE kept", "by a function": "SELECT app.kept()"}.get(kept, sql)
    for count in range(2):
        assert writable(sql, prepare=kept == "by the driver")[0][0] == count
        writable("INSERT INTO app.t VALUES (777, 0, $1)", day(-9))


def test_a_kept_plan_under_a_policy_that_goes_by_a_setting(writable):
    writable("""
        ALTER TABLE app.t ENABLE ROW LEVEL SECURITY; GRANT SELECT ON app.t TO reader;
        CREATE POLICY own ON app.t USING (run = current_setting('app.run')::int)
    """)
    reader = writable.client("reader")
    writable(MISREAD)
    reader(f"PREPARE kept AS {pair(SHAPES['select'], '51')[0]}")
    with pytest.raises(psycopg.errors.SerializationFailure):
        reader("SET app.run = 1; EXECUTE kept; SET app.run = 5; EXECUTE kept")


def test_waiting_for_a_row_ends_as_it_does_without_the_condition(writable):
    race, seen = Race(writable), set()
    statements = [
        "UPDATE app.t e SET n = n + 1 WHERE {id} AND n = 0 AND {match} RETURNING id",
        "SELECT id FROM app.t e WHERE {id} AND {match} FOR UPDATE",
        "SELECT id FROM app.t e WHERE {id} AND {match} FOR SHARE NOWAIT",
        "SELECT id FROM app.t e WHERE {id} AND {match} FOR UPDATE SKIP LOCKED",
    ]
    rivals = [move(day(-9)), move(day(-5, 7)), f"LOCK app.t; {move(day(-9))}", "LOCK app.t_m5"]
    for level, first, shape in itertools.product(LEVELS, rivals, statements):
        ours, plain = pair(shape, "51")
        found = race.run(ours, first, level)
        assert found == race.run(plain, first, level), (level, first, ours)
        seen.add(found if isinstance(found, str) else 51 in found[0])
    assert seen == {True, False, "40001", "55P03"}


def test_a_row_that_leaves_the_planned_part_of_a_leaf_that_has_grown(writable):
    writable(f"""
        CREATE TABLE app.both AS SELECT * FROM app.t WHERE at >= '{day(-9)}' AND at < '{day(-4)}';
        DROP TABLE {", ".join(f"app.t_m{n}" for n in range(5, 10))};
        ALTER TABLE app.t ATTACH PARTITION app.both {bounds(-9, 5)}
    """)
    leafprobe.publish(writable.dsn, leafprobe.Config([leafprobe.Table("app.t", "id", unique=True)]))
    writable(f"""
        ALTER TABLE app.t DETACH PARTITION app.both; DROP TABLE app.t_m10, app.t_m11;
        ALTER TABLE app.t ATTACH PARTITION app.both {bounds(-11, 7)}
    """)
    sql, _ = pair("UPDATE app.t e SET n = 1 WHERE {id} AND {match} RETURNING id", "51")
    assert Race(writable).run(sql, move(day(-11))) == "40001"


def test_a_row_that_flips_between_leaves_is_never_absent(writable):
    def check(name):
        assert writable(pair(SHAPES[name], "$1::int")[0], 51)[0][0].startswith("(51,")

    checks = [partial(check, name) for name in ("select", "update", "left join", "or")]
    assert_never_absent(writable, checks * 60, pause=0.003)
