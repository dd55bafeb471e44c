"""Writes by id while another transaction changes, moves or locks the rows."""

import itertools
from functools import partial

import pytest

import leafprobe
from tests.races import Race, assert_never_absent, move
from tests.support import bounds, day, in_thread
from tests.writable import BOTH, ENTRIES, LEVELS, LOG, statements

# This lets a function find the row, and holds up its statement.
GATE = "LOCK ONLY app.t IN EXCLUSIVE MODE"


def pairs():
    for ids, entry in ENTRIES:
        each = statements(ids, {"n": 1}, **entry)
        yield from each.values()
        call, plain = each["lock"]
        for wait in "nowait", "skip locked":
            yield f"{call[:-1]}, p_wait => '{wait}')", f"{plain} {wait}"


def test_a_row_that_moves_before_or_during_the_statement(writable):
    race, seen = Race(writable), set()
    rivals = [f"{GATE}; {move(day(-9))}", move(day(-9)), move(day(-5, 7))]
    for level, first, (call, plain) in itertools.product(LEVELS, rivals, pairs()):
        found = race.run(call, first, level)
        assert found == race.run(plain, first, level), (level, first, call)
        seen.add(found if isinstance(found, str) else 51 in found[0])
    assert seen == {True, False, "40001", "55P03"}


@pytest.mark.parametrize("seals", [True, False])
def test_a_row_that_moves_within_a_leaf_that_has_grown(writable, seals):
    """The leaf now spans two probes, so its row can leave one of them and raise no error."""
    if not seals:
        leafprobe.unseal(writable.dsn, BOTH)
    writable(f"""
        CREATE TABLE app.both AS SELECT * FROM app.t WHERE at >= '{day(-5)}' AND at < '{day(-3)}';
        DROP TABLE app.t_m5, app.t_m4; ALTER TABLE app.t ATTACH PARTITION app.both {bounds(-5, 2)}
    """)
    race = Race(writable)
    for call, plain in pairs():
        assert race.run(call, move(day(-4))) == race.run(plain, move(day(-4))), call


def test_a_soft_delete_trigger_fires_once_after_a_wait(writable):
    writable(f"""{LOG};
        CREATE FUNCTION app.keep() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN UPDATE app.t SET n = 2 WHERE id = OLD.id; RETURN NULL; END';
        CREATE TRIGGER keep BEFORE DELETE ON app.t FOR EACH ROW EXECUTE FUNCTION app.keep()
    """)
    race, first = Race(writable), "UPDATE app.t SET n = 1 WHERE id = 51"
    fired = "SELECT count(*) FROM app.log WHERE entry LIKE '% DELETE %'"
    for call, plain in pairs():
        assert race.run(call, first, after=fired) == race.run(plain, first, after=fired), call


def test_rows_that_a_trigger_moves_aside_are_not_deleted_there(writable):
    writable(f"""
        CREATE FUNCTION app.bin() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN
          IF OLD.at = '{day(1)}' OR pg_trigger_depth() > 1 THEN RETURN OLD; END IF;
          PERFORM * FROM app.t_update(OLD.id, jsonb_build_object('at', '{day(1)}'));
          RETURN NULL;
        END$$;
        CREATE TRIGGER bin BEFORE DELETE ON app.t FOR EACH ROW EXECUTE FUNCTION app.bin()
    """)
    race, first = Race(writable), f"{GATE}; INSERT INTO app.tasks VALUES (1)"
    left = "SELECT id, at FROM app.t ORDER BY id"
    for call, plain in pairs():
        assert race.run(call, first, after=left) == race.run(plain, first, after=left), call


def test_a_row_that_flips_between_leaves_is_never_absent(writable):
    def check(call):
        with writable.connection.transaction(force_rollback=True):
            assert 51 in [row.id for row in writable(call)], call

    checks = [partial(check, call) for call, plain in pairs() if plain.endswith(("UPDATE", "*"))]
    assert_never_absent(writable, checks * 30, pause=0.001)


@pytest.mark.parametrize("lock", ["t_lock(51)", "many_lock(5) WHERE id = 51"])
def test_racing_increments_are_all_kept(writable, lock):
    def count(client):
        for _ in range(20):
            with client.connection.transaction():
                n = client.value(f"SELECT n FROM app.{lock}")
                client("SELECT app.t_update(51, jsonb_build_object('n', $1::int))", n + 1)

    # As in the plain statement, several rows could be locked in any order, and deadlock.
    writable("DELETE FROM app.t WHERE run = 5 AND id <> 51")
    for worker in [in_thread(count, writable.client()) for _ in range(4)]:
        worker.result(60)
    assert writable.value("SELECT n FROM app.t WHERE id = 51") == 80
