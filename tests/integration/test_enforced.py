"""With unique = "enforced", a second row of an id is refused, whoever writes it and however."""

import itertools
import random

import psycopg
import pytest
from psycopg.errors import SerializationFailure, UniqueViolation

import leafprobe
from tests.support import bounds, day, in_thread, plain
from tests.writable import ENFORCED, LEVELS, REPEATS, assert_refused, insert

REFUSED = {
    "a sealed id": insert(51),
    "an open id": insert(1, -9),
    "into the same leaf": insert(51, -5),
    "straight into a leaf": insert(51, -2, "app.t_m2"),
    "two rows": f"{insert(777)}, (777, '{day(-9)}')",
    "two rows in sealed leaves": f"{insert(777, -3)}, (777, '{day(-9)}')",
    "an update": "UPDATE app.t SET id = 51 WHERE id = 91",
    "an update of a leaf": "UPDATE app.t_m9 SET id = 777",
    "an update that moves the row": f"UPDATE app.t SET id = 51, at = '{day(0)}' WHERE id = 91",
    "a CTE": f"WITH a AS ({insert(777, -4, 'app.t_m4')}) {insert(777)}",
    "a new leaf": f"CREATE TABLE app.new PARTITION OF app.t {bounds(5)}; {insert(51, 5)}",
    "a row in a new leaf": f"CREATE TABLE app.new PARTITION OF app.t {bounds(5)}; {insert(777, 5)}; {insert(777)}",
    "a trigger that sets the id": """
        CREATE FUNCTION app.f() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.id := 51; RETURN NEW; END';
        CREATE TRIGGER "~~~~" BEFORE UPDATE ON app.t FOR EACH ROW EXECUTE FUNCTION app.f();
        UPDATE app.t SET n = 1 WHERE id = 91
    """,
    "as a replica": f"SET LOCAL session_replication_role = replica; {insert(51)}",
}
ALLOWED = {
    "a new id": insert(777),
    "a late row": insert(777, -9),
    "no ids": f"{insert('NULL')}, (NULL, '{day(0)}')",
    "a move": f"UPDATE app.t SET at = '{day(-2)}' WHERE id IN (51, 91)",
    "a new id for a row": "UPDATE app.t SET id = id + 1",
    "delete and insert": f"DELETE FROM app.t WHERE id = 51; {insert(51)}",
    "both in a statement": f"WITH gone AS (DELETE FROM app.t WHERE id = 51 RETURNING id) INSERT INTO app.t (id, at) SELECT id, '{day(0)}' FROM gone",
    "again after a savepoint": f"SAVEPOINT s; {insert(777)}; ROLLBACK TO s; {insert(777, -1)}",
    "from the live table": f"INSERT INTO app.tasks VALUES (777); {insert(777)}; DELETE FROM app.tasks",
    "a row that is not inserted": f"CREATE UNIQUE INDEX ON app.t (id, at); {insert(777)}; {insert(777)} ON CONFLICT DO NOTHING",
}


@pytest.mark.parametrize("level", LEVELS)
def test_what_is_refused_and_what_is_not(enforced, level):
    admin = enforced.client("postgres")
    for name, sql in (REFUSED | ALLOWED).items():
        admin(f"BEGIN ISOLATION LEVEL {level}")
        try:
            admin(sql)
            assert name in ALLOWED
            assert admin(REPEATS) == []
        except UniqueViolation:
            assert name in REFUSED
        admin("ROLLBACK")


def test_the_error_is_that_of_an_index(enforced):
    diag = assert_refused(enforced, insert(51))
    assert diag.message_primary == 'duplicate key value violates unique constraint "t_unique_check"'
    assert diag.message_detail == "Key (id)=(51) already exists."
    assert (diag.schema_name, diag.table_name, diag.constraint_name) == (
        "app",
        "t",
        "t_unique_check",
    )


def test_copy_and_merge(enforced):
    with (
        pytest.raises(UniqueViolation),
        enforced.connection.cursor().copy("COPY app.t (id, at) FROM STDIN") as copy,
    ):
        copy.write("".join(f"{n}\t{day(0)}\n" for n in (777, 778, 777)))
    if enforced.connection.info.server_version >= 150000:
        merge = "MERGE INTO app.t USING (SELECT) s ON FALSE WHEN NOT MATCHED THEN INSERT (id, at) VALUES (51, now())"
        assert_refused(enforced, merge)


def test_a_large_statement_takes_few_locks_and_no_subtransaction(enforced):
    with enforced.connection.transaction():
        first = enforced.value("SELECT txid_current()")
        enforced(
            "INSERT INTO app.t (id, at) SELECT n, $1 FROM generate_series(1000, 9000) n", day(0)
        )
        assert enforced.value("SELECT count(*) FROM pg_locks WHERE pid = pg_backend_pid()") < 80
    assert enforced.value("SELECT txid_current()") < first + 10
    assert enforced.column("SELECT DISTINCT held FROM app.t_unique_check") == [None]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("end", ["COMMIT", "ROLLBACK"])
@pytest.mark.parametrize("rival", ["inserts", "deletes"])
def test_a_writer_waits_for_its_rival(enforced, level, end, rival):
    first, second, id_ = enforced.client(), enforced.client(), 777 if rival == "inserts" else 51
    first(
        "BEGIN; " + (insert(id_, -7) if rival == "inserts" else "DELETE FROM app.t WHERE id = 51")
    )
    second(f"BEGIN ISOLATION LEVEL {level}; {insert(778)}")
    waiting = in_thread(second, insert(id_))
    enforced.wait_until_blocked()
    first(end)
    taken = (rival == "inserts") == (end == "COMMIT")
    expected = UniqueViolation if taken else type(None)
    if end == "COMMIT" and level != "READ COMMITTED":
        expected = SerializationFailure
    assert type(waiting.exception(30)) is expected


@pytest.mark.parametrize(
    "between",
    [
        "SELECT",
        "VACUUM",
        "VACUUM FULL app.t_unique_check",
        "REINDEX TABLE app.t_unique_check",
        "TRUNCATE app.t_unique_check",
    ],
)
def test_a_snapshot_that_hides_the_rivals_row(enforced, between):
    old, running = enforced.client(), enforced.client()
    running(f"BEGIN; {insert(778)}")
    enforced("SELECT txid_current()")
    old("SET enable_indexscan = off; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    running("COMMIT")
    for sql in insert(777, -7), between:
        enforced(sql)
    for id_ in 777, 778:
        old("SAVEPOINT s")
        with pytest.raises(SerializationFailure):
            old(insert(id_))
        old("ROLLBACK TO s")
    if between.split()[0] != "TRUNCATE" and "FULL" not in between:
        old(insert(779))


def test_an_open_transaction_sees_a_leaf_that_is_attached_meanwhile(enforced):
    running = enforced.client()
    running("BEGIN; " + "; ".join(insert(n) for n in range(700, 710)))
    enforced(
        f"CREATE TABLE app.x (LIKE app.t); ALTER TABLE app.t ATTACH PARTITION app.x {bounds(5)}"
    )
    enforced(insert(777, 5))
    assert_refused(running, insert(777))


def test_a_snapshot_from_before_it_was_turned_on(writable):
    old = writable.client()
    old("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    writable(insert(777))
    writable.publish(ENFORCED)
    with pytest.raises(SerializationFailure):
        old(insert(777))


def test_racing_writers_at_every_level(enforced):
    def write(client, level, seed):
        pick = random.Random(seed)
        for id_ in range(1000, 1060):
            while True:
                try:
                    client(
                        f"BEGIN ISOLATION LEVEL {level}; {insert(id_, -pick.randrange(4))}; COMMIT"
                    )
                    break
                except (UniqueViolation, SerializationFailure) as error:
                    client("ROLLBACK")
                    if isinstance(error, UniqueViolation):
                        break

    writers = [
        in_thread(write, enforced.client(), *each) for each in zip(LEVELS * 2, itertools.count())
    ]
    for writer in writers:
        writer.result(120)
    assert enforced.column("SELECT id FROM app.t WHERE id >= 1000 ORDER BY id") == [
        *range(1000, 1060)
    ]


@pytest.mark.parametrize("hiding", ["INSERT alone", "a policy"])
def test_a_writer_who_cannot_see_the_other_row(enforced, hiding):
    enforced("GRANT INSERT ON app.t TO reader")
    if hiding == "a policy":
        enforced("""
            GRANT SELECT ON app.t TO reader; ALTER TABLE app.t ENABLE ROW LEVEL SECURITY;
            CREATE POLICY own ON app.t USING (run IS NULL)
        """)
    writer = enforced.client("reader")
    diag = assert_refused(writer, insert(51))
    assert "51" not in f"{diag.message_primary} {diag.message_detail}"
    writer(insert(777))


def test_a_stranger_can_neither_ask_nor_hold_an_id(enforced):
    stranger = enforced.client("other")
    stranger("""
        CREATE TEMP TABLE mine (id int);
        CREATE TRIGGER ask AFTER INSERT ON mine FOR EACH ROW EXECUTE FUNCTION app.t_unique_check();
        INSERT INTO mine VALUES (51), (51)
    """)
    assert tuple(stranger.one("SELECT app.t_unique_lend(7), app.t_unique_hold(7)")) == (
        False,
        False,
    )
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        stranger("SELECT app.t_unique_ids('{app.t_0}')")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        stranger("TABLE app.t_unique_salt")
    stranger(
        "SET enable_seqscan = off; SET enable_bitmapscan = off; BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1"
    )
    enforced(insert(777))
    probe = (
        "EXPLAIN (ANALYZE, FORMAT JSON) SELECT witness FROM app.t_unique_check WHERE witness = {}"
    )
    key = stranger.value("SELECT hash_record_extended(ROW(777), 'app.t'::regclass::oid::int8)")
    assert stranger.value(probe.format(f"'{key}'"))[0]["Plan"]["Heap Fetches"] == 0
    assert enforced.status(ENFORCED).unchecked == 0


@pytest.mark.parametrize(
    ("type_", "same", "other"),
    [
        ("numeric", "1.00", "2"),
        ("app.whole", "1", "2"),
        ("varchar(5)", "1", "2"),
        ("int[]", None, None),
    ],
)
def test_a_scope_and_other_types(db, unlinted, type_, same, other):
    one, same, other = ("1", same, other) if same else ("{1}", "{1}", "{1,2}")
    db(f"""
        CREATE DOMAIN app.whole AS int;
        CREATE TABLE app.t ("I%d" {type_}, "te'nant" text, k int) PARTITION BY HASH (k);
        CREATE TABLE app.a PARTITION OF app.t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
        CREATE TABLE app.b PARTITION OF app.t FOR VALUES WITH (MODULUS 2, REMAINDER 1)
    """)
    published = db.publish(plain(id='"I%d"', scope=['"te\'nant"'], unique="enforced"))
    assert any("each insert visits every leaf" in warning for warning in published.warnings)
    db(f"INSERT INTO app.t VALUES ('{one}', 'a', 1), ('{same}', 'b', 2), ('{other}', 'a', 3)")
    db(f"INSERT INTO app.t VALUES ('{one}', NULL, 1), ('{one}', NULL, 1)")
    diag = assert_refused(db, f"INSERT INTO app.t VALUES ('{same}', 'a', 3)")
    assert diag.message_detail == f'Key ("I%d", "te\'nant")=({same}, a) already exists.'
    assert_refused(db, "UPDATE app.t SET \"te'nant\" = 'a' WHERE k = 2")


def test_a_plain_table_and_a_rendered_script(db):
    db("CREATE TABLE app.t (id int, at timestamptz)")
    script = leafprobe.render(db.dsn, what := plain(unique="enforced"), portable=True)
    db(f"{insert(1)}; {insert(1)}")
    assert "(id) = (1)" in assert_refused(db, script).message_primary
    db(f"TRUNCATE app.t; {script} {script} {insert(1)}")
    assert_refused(db, insert(1))
    db(leafprobe.render(db.dsn, what, remove=True))
    assert db.value("SELECT to_regclass('app.t_unique_check')") is None
    db(insert(1))


INSERT_IF_ABSENT = (
    "INSERT INTO app.t (id, at, n) SELECT $1, $2, 1 WHERE app.t_claim($1) RETURNING n"
)
UPSERT = f"""
    WITH new AS ({INSERT_IF_ABSENT})
    SELECT n FROM new UNION ALL SELECT n FROM app.t_update($1, '{{"n": 2}}') WHERE NOT EXISTS (SELECT FROM new)
"""


@pytest.mark.parametrize(
    ("recipe", "if_taken"), [(INSERT_IF_ABSENT, []), (UPSERT, [2])], ids=["insert", "upsert"]
)
def test_recipes_wait_for_a_writer_who_does_not_claim(enforced, recipe, if_taken):
    enforced("GRANT SELECT, INSERT, UPDATE ON app.t TO reader")
    rival, caller = enforced.client(), enforced.client("reader")
    assert (caller.column(recipe, 776, day(0)), caller.column(recipe, 51, day(0))) == (
        [1],
        if_taken,
    )
    for id_, end, expected in (777, "COMMIT", if_taken), (778, "ROLLBACK", [1]):
        rival(f"BEGIN; {insert(id_, -3)}")
        waiting = in_thread(caller.column, recipe, id_, day(0))
        enforced.wait_until_blocked()
        rival(end)
        assert waiting.result(30) == expected
