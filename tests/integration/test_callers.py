"""Who calls a reader, and under what settings, makes no more difference than to the parent."""

import psycopg
import pytest

from leafprobe import Live
from tests.changes import BEGIN_WRITING
from tests.support import assert_agree, day, plain, uuid7

ROW = uuid7(day(-3, 4, 30))
GRANTS = "GRANT USAGE ON SCHEMA app TO reader; GRANT SELECT ON app.history, app.tasks TO reader"


def test_select_on_the_table_is_enough(published):
    published(GRANTS)
    assert_agree(published.client("reader"), [uuid7(1)])


def test_without_select_there_is_no_reading(published):
    published("GRANT USAGE ON SCHEMA app TO reader")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        published.client("reader")("SELECT * FROM app.history_detail($1)", ROW)


@pytest.mark.parametrize("key", ["LIST (mood)", "LIST (private.twice(n))"])
def test_the_key_may_use_what_the_caller_may_not_name(db, key):
    values = "'ok'" if "mood" in key else "2"
    db(f"""
        CREATE SCHEMA private;
        CREATE TYPE private.mood AS ENUM ('ok');
        CREATE FUNCTION private.twice(int) RETURNS int IMMUTABLE RETURN $1 * 2;
        CREATE TABLE app.t (id int, mood private.mood, n int) PARTITION BY {key};
        CREATE TABLE app.t1 PARTITION OF app.t FOR VALUES IN ({values});
        CREATE TABLE app.live (id int);
        INSERT INTO app.t VALUES (1, 'ok', 1);
        GRANT USAGE ON SCHEMA app TO reader; GRANT SELECT ON app.t, app.live TO reader;
    """)
    db.publish(plain(live=Live("app.live"), lookup=["mood"]))
    assert_agree(db.client("reader"), [2], table="app.t")


@pytest.mark.parametrize("before_publication", [True, False])
def test_row_level_security_applies_as_on_the_table(db, before_publication):
    db.history()
    if not before_publication:
        db.publish()
    db(f"""
        {GRANTS};
        ALTER TABLE app.history ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON app.history USING (class = current_setting('app.class'));
    """)
    if before_publication:
        db.publish()
    everything = db.column("SELECT id FROM app.history")
    reader = db.client("reader")
    for class_, visible in ("b", 6), ("none", 0):
        reader(f"SET app.class = {class_!r}")
        assert reader.value("SELECT count(*) FROM app.history") == visible
        assert_agree(reader, everything[::7])


def test_a_policys_function_runs_under_the_callers_settings(db):
    db.history()
    db(f"""
        {GRANTS};
        CREATE FUNCTION app.allowed() RETURNS bool LANGUAGE plpgsql STABLE AS $$ BEGIN
            RETURN current_setting('enable_seqscan')::bool AND current_schema = 'app'; END $$;
        ALTER TABLE app.history ENABLE ROW LEVEL SECURITY;
        CREATE POLICY own ON app.history USING (app.allowed());
    """)
    db.publish()
    reader = db.client("reader")
    reader("SET search_path = app")
    assert reader.where(ROW).stage == "likely"


def test_session_settings_make_no_difference(published):
    caller = published.client()
    caller("""
        SET TimeZone = 'Pacific/Kiritimati'; SET DateStyle = 'German, DMY';
        SET standard_conforming_strings = off; SET array_nulls = off;
        SET enable_partition_pruning = off; SET plan_cache_mode = force_custom_plan;
    """)
    assert caller("SELECT stage, probes FROM app.history_provenance($1)", ROW) == [("likely", 2)]
    assert caller.locks("SELECT id FROM app.history_lookup($1)", ROW) <= 6


def test_no_name_is_found_through_the_search_path(published):
    """Every built-in function, operator and type that a reader might use has an impostor."""
    published("""
        CREATE SCHEMA trap;
        DO $$ DECLARE f record; BEGIN
          FOR f IN SELECT DISTINCT proname, oidvectortypes(proargtypes) AS types FROM pg_proc
              WHERE proname IN ('width_bucket', 'get_byte', 'uuid_send', 'cardinality', 'unnest',
                'array_append', 'array_cat', 'to_timestamp', 'encode', 'left', 'statement_timestamp')
          LOOP
            EXECUTE format('CREATE FUNCTION trap.%I(%s) RETURNS point LANGUAGE plpgsql AS
              ''BEGIN RAISE EXCEPTION $x$trapped$x$; END''', f.proname, f.types);
          END LOOP;
          FOR f IN SELECT unnest('{uuid,text,int2,int4,int8,timestamptz,oid,tid,xid}'::text[]) AS t
          LOOP
            EXECUTE format('CREATE FUNCTION trap.op(%1$s, %1$s) RETURNS point RETURN NULL::point', f.t);
            EXECUTE (SELECT string_agg(format('CREATE OPERATOR trap.%s (FUNCTION = trap.op,
              LEFTARG = %2$s, RIGHTARG = %2$s)', o, f.t), ';')
              FROM unnest('{=,<,>,<=,>=,+,/,>>}'::text[]) o);
          END LOOP;
        END $$;
        CREATE TYPE trap.text AS (); CREATE TYPE trap.uuid AS (); CREATE TYPE trap.int4 AS ();
        CREATE TABLE trap.pg_class (); CREATE TABLE trap.history ();
    """)
    # This leaves an xmax behind, which sends a miss on to the helper.
    published("BEGIN; TRUNCATE app.a_m1; ROLLBACK")
    caller = published.client()
    caller("SET search_path = trap, pg_catalog")
    for id_, rows, begin in (ROW, 1, "BEGIN"), (uuid7(1), 0, "BEGIN"), (uuid7(1), 0, BEGIN_WRITING):
        caller(begin)
        for kind in (
            "lookup($1)",
            "provenance($1)",
            "detail($1)",
            "record($1)",
            "detail_many(ARRAY[$1])",
        ):
            assert len(caller(f"SELECT * FROM app.history_{kind}", id_)) == rows
        caller("COMMIT")


def test_a_call_leaves_the_callers_settings_alone(published):
    settings = "SELECT name, setting FROM pg_settings WHERE name ~ '^(enable_|plan_|jit|search_p)'"
    with published.connection.transaction():
        before = published(settings)
        published("SELECT * FROM app.history_lookup($1)", uuid7(1))
        assert published(settings) == before


def test_a_key_function_may_count_on_the_search_path(db):
    db("""
        CREATE FUNCTION public.tenth(n int) RETURNS int IMMUTABLE RETURN n / 10;
        CREATE FUNCTION app.bucket(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS 'BEGIN RETURN tenth(n); END';
        CREATE TABLE app.t (id int, k int) PARTITION BY LIST (app.bucket(k));
        CREATE TABLE app.t1 PARTITION OF app.t FOR VALUES IN (1); INSERT INTO app.t VALUES (1, 11);
    """)
    db.publish(plain())
    assert db.where(1, prefix="app.t").stage == "likely"
    caller = db.client()
    caller("SET search_path = ''")
    assert_agree(caller, [2], table="app.t")


def test_the_ids_collation_may_be_private(db):
    db("""
        CREATE SCHEMA private; CREATE COLLATION private.c FROM "C";
        CREATE TABLE app.t (id text COLLATE private.c, k int) PARTITION BY LIST (k);
        CREATE TABLE app.t1 PARTITION OF app.t FOR VALUES IN (1); INSERT INTO app.t VALUES ('a', 1);
        GRANT USAGE ON SCHEMA app TO reader; GRANT SELECT ON app.t TO reader;
    """)
    db.publish(plain())
    assert_agree(db.client("reader"), ["b"], table="app.t")
