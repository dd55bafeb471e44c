"""`advise`, on a server that has pg_stat_statements."""

import json
import os
import time
import tomllib
from contextlib import closing

import psycopg
import pytest
from click.testing import CliRunner

import leafprobe
from leafprobe.cli import main
from leafprobe.commands.advise import planner, statements
from leafprobe.commands.advise.text import tests_key as is_key_tested
from leafprobe.config import load
from leafprobe.demo.server import Server
from leafprobe.sqltext import tokens
from tests.cli import run
from tests.conditions import many_days
from tests.support import V4, V7, Database, bounds, day, sole_database

DAYS = 40
ID = "'0190a000-0000-7000-8000-000000000001'"
EVENTS = "SELECT * FROM app.events"
RESET = "SELECT stats.pg_stat_statements_reset()"


def daily(db, table, days=DAYS):
    db(
        "; ".join(
            f"CREATE TABLE {table}_{n} PARTITION OF {table} {bounds(-n)}" for n in range(days)
        )
    )


@pytest.fixture(scope="module")
def world():
    settings = {"pg_stat_statements.track": "all", "autovacuum": "off"}
    with (
        Server(shared_preload_libraries="pg_stat_statements", **settings) as server,
        sole_database(server) as db,
    ):
        db.client("postgres")("""
            CREATE SCHEMA stats; GRANT USAGE ON SCHEMA stats TO PUBLIC;
            CREATE EXTENSION pg_stat_statements SCHEMA stats;
            GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA stats TO owner;
            GRANT pg_read_all_stats TO owner; CREATE ROLE web LOGIN; CREATE ROLE guest LOGIN
        """)
        db("""
            CREATE DOMAIN app.code AS bigint NOT NULL;
            CREATE TABLE app.events (
                id uuid, run_id uuid, kind text, ref varchar(40), code app.code, note text,
                at timestamptz, body jsonb, PRIMARY KEY (id, at)
            ) PARTITION BY RANGE (at);
            CREATE INDEX ON app.events (run_id); CREATE INDEX ON app.events (ref);
            CREATE INDEX ON app.events (code); CREATE INDEX ON app.events (at);
            CREATE TABLE app.orders (tenant_id int, id bigint, class text, at timestamptz,
                PRIMARY KEY (tenant_id, id, class, at)) PARTITION BY LIST (class);
            CREATE TABLE app.orders_a PARTITION OF app.orders FOR VALUES IN ('a') PARTITION BY RANGE (at);
            CREATE TABLE app.orders_b PARTITION OF app.orders FOR VALUES IN ('b') PARTITION BY RANGE (at);
            CREATE TABLE app.small (id int, at timestamptz) PARTITION BY RANGE (at);
            CREATE TABLE app.links (n int PRIMARY KEY, event_id uuid, at timestamptz);
            CREATE VIEW app.named AS SELECT id AS event, note FROM app.events;
            CREATE FUNCTION app.inlined(uuid) RETURNS SETOF app.events STABLE LANGUAGE sql
                AS 'SELECT * FROM app.events WHERE id = $1';
            CREATE SEQUENCE app.counter
        """)
        for table, days in (
            ("app.events", DAYS),
            ("app.orders_a", DAYS),
            ("app.orders_b", 2),
            ("app.small", 3),
        ):
            daily(db, table, days)
        moments = f"""generate_series(0, {(DAYS - 1) * 200 - 1}) n,
            LATERAL (SELECT '{day(1 - DAYS)}'::timestamptz + n * interval '432s' AS at) t"""
        db(f"""
            INSERT INTO app.events SELECT {V7}::uuid, md5((n / 4)::text)::uuid, 'k' || n % 3,
                {V4}, n, 'note ' || n, at FROM {moments};
            INSERT INTO app.orders SELECT n % 5, n / 5, 'a', at FROM {moments};
            INSERT INTO app.links SELECT code, id, at FROM app.events;
            GRANT USAGE ON SCHEMA app TO web, guest; GRANT SELECT ON app.events TO web;
            ANALYZE app.events, app.orders, app.links
        """)
        db.server.run("psql", "-X", server.dsn("template1"), "-c", "CREATE DATABASE bare")
        yield db


@pytest.fixture
def site(world):
    world(RESET)
    return world


@pytest.fixture
def of_file(world, tmp_path):
    def advise(content, dsn=world.dsn, **options):
        path = tmp_path / "statements"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return leafprobe.advise(dsn, file=path, **options)

    return advise


def functions(advice):
    return [remedy.function for each in advice.statements for remedy in each.remedies]


DETAIL, MANY, ROWS = "app.events_detail", "app.events_detail_many", "app.run_events_rows"
LIST, MATCH = "app.events_list", "app.events_match"
# Each is run, so that the server normalises it. None stands for one that is not listed.
CASES = {
    f"{EVENTS} WHERE id = {ID}": DETAIL,
    f"{EVENTS} WHERE uuid {ID} = id AND kind <> text 'x'": DETAIL,
    f'SELECT "T3"."id" FROM "app"."events" "T3" WHERE "T3"."id" = {ID}::uuid LIMIT 21': DETAIL,
    f"SELECT app.events.id AS app_events_id FROM app.events WHERE app.events.id = {ID}": DETAIL,
    f"SELECT events_1.note FROM app.events AS events_1 WHERE events_1.id IN ({ID}, {ID}, {ID})": MANY,
    f"{EVENTS} WHERE id = ANY(ARRAY[{ID}, {ID}]::uuid[])": MANY,
    f"{EVENTS} WHERE id = ANY('{{}}')": MANY,
    f"{EVENTS} WHERE id = {ID} OR id = {ID}": MANY,
    f"SELECT * FROM app.named WHERE event = {ID}": DETAIL,
    f"SELECT * FROM app.inlined({ID})": DETAIL,
    f"WITH e AS MATERIALIZED ({EVENTS} WHERE id = {ID}) SELECT count(1) FROM e": DETAIL,
    f"SELECT EXISTS ({EVENTS} WHERE id = {ID})": DETAIL,
    f"{EVENTS} WHERE id = (SELECT event_id FROM app.links WHERE n = 1)": DETAIL,
    "SELECT e.* FROM app.links l JOIN app.events e ON e.id = l.event_id WHERE l.n = 1": DETAIL,
    "SELECT e.* FROM app.links l LEFT JOIN app.events e ON e.id = l.event_id WHERE l.n IN (1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)": DETAIL,
    f"SELECT json_build_object('a', 1), extract(epoch FROM at), 1 + 2, at - interval '1' day FROM app.events WHERE id = {ID}": DETAIL,
    f"SELECT sum(CASE WHEN kind = 'a' THEN 1 ELSE 0 END) FROM app.events WHERE run_id = {ID} AND 'x' IS NOT NULL": ROWS,
    f"SELECT timestamp with time zone '2020-01-01', numeric(5, 2) '1' FROM app.events WHERE id = {ID}": DETAIL,
    f"{EVENTS} WHERE id = {ID} AND at > clock_timestamp() - interval '1 day'": DETAIL,
    f"{EVENTS} WHERE id = {ID} AND at::date = '2020-01-01'": DETAIL,
    f"{EVENTS} WHERE id = {ID} FOR UPDATE": MATCH,
    f"UPDATE app.events SET code = 1 WHERE id = {ID}": MATCH,
    f"UPDATE app.links SET n = 0 FROM app.events e WHERE e.id = {ID} AND n = e.code": DETAIL,
    f"DELETE FROM app.events WHERE id = {ID}": MATCH,
    f"DELETE FROM app.events WHERE id IN ({ID}, {ID})": f"{MATCH}_many",
    f"INSERT INTO app.events (id, code, at) SELECT {ID}, 1, now() WHERE NOT EXISTS ({EVENTS} WHERE id = {ID})": "app.events_claim",
    f"INSERT INTO app.events (id, code, at) SELECT {ID}, 1, now() WHERE NOT EXISTS ({EVENTS} WHERE id = {ID} AND kind <> 'x')": DETAIL,
    f"{EVENTS} WHERE run_id = {ID} ORDER BY at": ROWS,
    f"{EVENTS} WHERE run_id IN ({ID}, {ID})": "app.run_events_rows_many",
    f"{EVENTS} WHERE ref = 'x' AND kind = 'k1'": "app.ref_events_rows",
    f"{EVENTS} WHERE code = 5": "app.code_events_rows",
    f"{EVENTS} WHERE note = 'x'": "app.note_events_rows",
    f"{EVENTS} ORDER BY at DESC LIMIT 5": LIST,
    f"{EVENTS} WHERE (at, id) < (now(), {ID}) ORDER BY at DESC, id DESC LIMIT 5": LIST,
    f"{EVENTS} WHERE kind = 'k1' ORDER BY at DESC LIMIT 5": "app.kind_events_list",
    "SELECT * FROM app.orders WHERE tenant_id = 1 AND id = 2": "app.orders_detail",
    "SELECT * FROM app.orders WHERE tenant_id = 1 AND id = 2 AND class = 'a'": "app.orders_detail",
    f"{EVENTS} ORDER BY at LIMIT 5": "both descending",
    f"{EVENTS} WHERE id::text = 'x'": "a cast or a function of id",
    f"{EVENTS} WHERE lower(ref) = 'x'": "a cast or a function of ref",
    f"{EVENTS} WHERE id = {ID} OR run_id = {ID}": "an OR of different columns",
    f"{EVENTS} WHERE code BETWEEN 1 AND 2": "a range",
    f"{EVENTS} WHERE kind = 'x'": "all over the table",
    "SELECT max(at) FROM app.events": "looks no row up",
    "SELECT date_trunc('day', at), count(*) FROM app.events GROUP BY date_trunc('day', at)": "looks no row up",
    "SELECT count(*) FROM app.events e JOIN app.links l ON e.id = l.event_id": "looks no row up",
    "SELECT * FROM app.small WHERE id = 1": "so few leaves",
    f"{EVENTS} WHERE id = {ID} AND at = '2020-01-01'": None,
    f"{EVENTS} WHERE id = {ID} AND at > now() - interval '1 day'": None,
    f"{EVENTS} WHERE id = {ID} AND at > now() - '1 day'::interval * 2": None,
    f"{EVENTS} WHERE at = ANY('{{}}')": None,
    f"{EVENTS} WHERE (id, at) IN (({ID}, now()), ({ID}, '2020-01-01'))": None,
    f"{EVENTS} WHERE id = {ID} AND at = (SELECT at FROM app.links WHERE n = 1)": None,
    "SELECT (SELECT note FROM app.events e WHERE e.id = l.event_id AND e.at = l.at) FROM app.links l WHERE n = 1": None,
    f"UPDATE app.events SET note = 'x' WHERE id = {ID} AND at = now()": None,
    "SELECT * FROM app.orders WHERE id = 2 AND at = now()": None,
    "SELECT count(*) FROM app.orders WHERE class = 'a'": "looks no row up",
    f"SELECT * FROM app.events_3 WHERE id = {ID}": None,
    f"INSERT INTO app.events (id, code, at) VALUES ({ID}, 1, now())": None,
}  # fmt: skip


@pytest.fixture(scope="module")
def judged(world):
    """All in one run. Each is numbered in a name that the server's normalising keeps."""
    rows = []
    for sql in CASES:
        world(RESET)
        with world.connection.transaction(force_rollback=True):
            world(sql)
        texts = "SELECT query FROM stats.pg_stat_statements WHERE toplevel AND query ~ 'app'"
        rows.append(world.value(texts))
    path = world.server.directory / "cases.csv"
    path.write_text("query\n" + "".join('"' + text.replace('"', '""') + '"\n' for text in rows))
    advice = leafprobe.advise(world.dsn, file=path)
    cases = list(CASES)
    return advice, {cases[each.line - 2]: each.remedies for each in advice.statements}


def test_what_serves_each_statement(judged):
    advice, found = judged
    wrong = {}
    for sql, expected in CASES.items():
        said = [remedy.function or remedy.cannot_help for remedy in found.get(sql, [])]
        if expected and not expected.startswith("app."):
            said = [expected if expected in text else text for text in said]
        if said != ([expected] if expected else []):
            wrong[sql] = said
    assert not wrong, "\n".join(f"{sql}: {said}" for sql, said in wrong.items())
    assert advice.skipped == {}


def test_seals_scopes_and_notes(judged):
    def remedy(part):
        return next(remedies[0] for sql, remedies in judged[1].items() if part in sql)

    assert remedy("LIMIT 21").seals == ()
    assert "many rows" in remedy("ORDER BY at").seals[0]
    assert "claim" in remedy("NOT EXISTS").seals[0]
    assert "no btree index" in remedy("note = 'x'").notes[0]
    partly = remedy("id = 2 AND class")
    assert (partly.scope, partly.leaves, partly.of_leaves) == (("tenant_id",), DAYS, DAYS + 2)


def test_a_statement_that_has_the_condition(db, of_file):
    many_days(db, seal=True)
    db("CREATE TABLE app.l (x int)")
    select, own = "SELECT * FROM app.t e", "id = $1 AND app.t_match(e, $1)"
    unknown, misplaced = "does not know its id", "does not filter"
    cases = {
        f"UPDATE app.t e SET n = n + 1 WHERE {own} AND n = $2": None,
        "DELETE FROM app.t WHERE t_match(t, 30)": None,
        f"{select} WHERE app.t_match(e.*, p_id => abs(CAST($1 AS int))) FOR UPDATE": None,
        f"{select} WHERE id = ANY($1) AND app.t_match_many(e, $1::int[])": None,
        f"{select} WHERE app.t_match_many(e, ARRAY[$1, $2]::int[]) AND (n = 1 OR n = 2)": None,
        f"{select} WHERE app.t_match(e, {'(' * 20}$1{')' * 20}) AND at - at < interval $2": "names the partition key",
        f"{select} WHERE {own} OR id = $2 AND app.t_match(e, $2)": "between two conditions",
        f"{select} WHERE {own} AND at = $2 AND (n = 1 OR n = 2)": None,
        f"SELECT * FROM app.l LEFT JOIN app.t e ON {own}": None,
        f"PREPARE p AS {select} WHERE {own}": None,
        f"{select} WHERE app.t_match(e, (SELECT max(x) FROM app.l))": unknown,
        f"{select} JOIN app.l ON id = x AND app.t_match(e, l.x)": unknown,
        f"{select} WHERE app.t_match(e, pg_backend_pid())": unknown,
        f"{select} WHERE app.t_match_many(e, $1::text::int[])": "cast from text",
        f"{select} WHERE NOT app.t_match(e, $1)": misplaced,
        f"{select} WHERE {own} OR n = 2": misplaced,
        f"{select} LEFT JOIN app.l ON {own}": misplaced,
        f"{select} WHERE {own} AND (n = 1 OR at < now())": "names the partition key",
        f"PREPARE p AS {select} WHERE app.t_match(e, 30)": "literal id",
    }
    advice = of_file(";\n".join(cases), db.dsn)
    said = {list(cases)[each.line - 1]: each.remedies for each in advice.statements}
    for sql, part in cases.items():
        reasons = [remedy.prunes_nothing for remedy in said.get(sql, ())]
        assert [part and part in why for why in reasons] == [True] * bool(part), (sql, reasons)
    assert (advice.left_out, advice.skipped) == ({"served": len(cases) - len(said)}, {})
    assert (advice.config, advice.warnings) == ("", ())

    # Where the published helper would refuse, so must the rule for an entry that has none yet.
    for rest in (
        *("ORDER BY at", "ORDER BY (at)", "ORDER BY (SELECT at)", "GROUP BY id, at HAVING at > $2"),
        *("AND at > $2", "AND id IN (SELECT at)", "UNION SELECT at", "UNION ALL SELECT at, 1"),
        *("ORDER BY abs(abs(at))", "AND EXISTS (TABLE a NATURAL JOIN b)", "RETURNING n, at"),
    ):
        sql = f"{select} WHERE {own} {rest}"
        refused = db.value("SELECT app.t_match_doubt($1)", sql)
        assert is_key_tested(tokens.of(sql), ["at"]) or not refused, sql

    half = f"{select} WHERE {own} UNION ALL {select} WHERE id = $2"
    assert functions(of_file(half, db.dsn)) == ["app.t_detail"]
    db(f'ALTER DATABASE "{db.name}" SET plan_cache_mode = force_generic_plan')
    assert "force_generic_plan" in of_file(half, db.dsn).warnings[0]


def test_the_command_on_the_condition(db):
    many_days(db)
    sql = "UPDATE app.t e SET n = n + 1 WHERE id = $1"
    arguments = ["advise", "--dsn", db.dsn, "--file", "-"]
    said = CliRunner().invoke(main, arguments, input=f"{sql}; {sql} AND app.t_match(e, $1)").stdout
    assert "use app.t_match, which needs seals" in said
    assert f"\n     {sql} AND app.t_match(e, $1)\n" in said
    assert "app.t_match prunes nothing: the entry has no seals in force" in said


def test_each_table_and_each_sub_select_has_its_own_verdict(of_file):
    insert, by_id = "INSERT INTO app.events (id, code, at) SELECT", f"{EVENTS} WHERE id ="
    claim = "app.events_claim"
    cases = {
        f"{insert} $1, 1, now() WHERE EXISTS ({by_id} $2) AND NOT EXISTS (TABLE app.links)": [DETAIL],
        f"{insert} $1, 1, now() WHERE EXISTS ({by_id} $2) AND NOT EXISTS ({by_id} $1)": [claim, DETAIL],
        f"{insert} $1, 1, now() WHERE $2 OR NOT EXISTS ({by_id} $1)": [DETAIL],
        f"{insert} event_id, 1, now() FROM app.links WHERE n = 1 AND NOT EXISTS ({by_id} event_id)": [claim],
    }  # fmt: skip
    found = of_file(";".join(cases)).statements
    said = (sorted(remedy.function for remedy in each.remedies) for each in found)
    assert dict(zip(cases, said, strict=True)) == cases


def test_publishing_a_table_with_no_pins_is_not_listed(site):
    site("CREATE SCHEMA h; CREATE TABLE h.t (id uuid, tenant int) PARTITION BY HASH (tenant)")
    try:
        site("CREATE TABLE h.t0 PARTITION OF h.t FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
        leafprobe.publish(site.dsn, leafprobe.Config([leafprobe.Table("h.t", "id")]))
        assert leafprobe.advise(site.dsn).statements == ()
    finally:
        site("DROP SCHEMA h CASCADE")


def test_a_cursor_is_not_taken_for_a_miss(of_file):
    query = f"{EVENTS} WHERE id = $1"
    cursor, plain = of_file(
        f"query,calls,rows\nDECLARE c CURSOR FOR {query},9,0\n{query},8,0"
    ).statements
    assert cursor.remedies[0].seals == ()
    assert plain.remedies[0].seals == ("100% of the calls find no row",)


def test_seals_that_cannot_be_made_are_not_advised(db, of_file):
    db("""
        CREATE TABLE app.hashed (id uuid, tenant int) PARTITION BY HASH (tenant);
        CREATE TABLE app.t (
            n bigint, id bigint GENERATED ALWAYS AS (n) STORED,
            run_id bigint GENERATED ALWAYS AS (n / 4) STORED, at timestamptz
        ) PARTITION BY RANGE (at);
        CREATE INDEX ON app.hashed (id); CREATE INDEX ON app.t (id); CREATE INDEX ON app.t (run_id)
    """)
    daily(db, "app.t")
    for n in range(DAYS):
        db(
            f"CREATE TABLE app.h{n} PARTITION OF app.hashed FOR VALUES WITH (MODULUS {DAYS}, REMAINDER {n})"
        )
    db(f"""
        INSERT INTO app.hashed SELECT md5(n::text)::uuid, n FROM generate_series(1, 4000) n;
        INSERT INTO app.t (n, at) SELECT n, '{day(1 - DAYS)}'::timestamptz + n * interval '432s'
        FROM generate_series(0, {(DAYS - 1) * 200 - 1}) n;
        ANALYZE app.hashed, app.t
    """)
    advice = of_file(
        """query,calls,rows
        SELECT * FROM app.hashed WHERE id = $1,30,30
        SELECT * FROM app.t WHERE run_id = $1,20,80
        SELECT * FROM app.t WHERE id = $1,10,5""",
        db.dsn,
    )
    (random,), (many,), (missing,) = (each.remedies for each in advice.statements)
    assert "readers could skip none" in random.cannot_help
    assert "generated column" in many.cannot_help
    assert (missing.function, missing.seals) == ("app.t_detail", ())
    assert "50% of the calls find no row; only seals" in missing.notes[0]
    assert [entry.seal for entry in advice.entries] == [False]


def test_a_long_file_is_read_within_the_deadline(of_file):
    with pytest.raises(leafprobe.DeadlineError, match="gave up"):
        of_file("SELECT 1" + " + 1" * 5_000_000 + " 'never closed", timeout=0.5)


def test_a_refuted_statement_does_not_hide_its_like(of_file):
    refuted, slow = f"{EVENTS} WHERE id IS NULL", f"{EVENTS} WHERE body IS NULL"
    for text in f"{refuted}; {slow}", f"{slow}; {refuted}":
        assert [each.sql for each in of_file(text).statements] == [slow]


def test_a_wrapped_query_is_judged(of_file):
    query = f"{EVENTS} WHERE id = $1"
    advice = of_file(f"""
        COPY ({query}) TO STDOUT (FORMAT csv); CREATE TEMP TABLE t AS {query} WITH DATA;
        SELECT * INTO TEMP t FROM app.events WHERE id = $1; CREATE VIEW v AS {query};
        CREATE TABLE t AS {query} WITH NO DATA; CREATE TABLE t (n int GENERATED ALWAYS AS (1) STORED)
    """)
    assert [each.sql for each in advice.statements] == [query] * 3
    assert (functions(advice), advice.left_out) == ([DETAIL] * 3, {"utility": 3})


def test_input_that_is_closed_or_never_ends(world, monkeypatch):
    reading, writing = os.pipe()
    with os.fdopen(reading) as pipe, os.fdopen(writing, "w"):
        monkeypatch.setattr("sys.stdin", pipe)
        with pytest.raises(leafprobe.DeadlineError, match="end of the statements"):
            leafprobe.advise(world.dsn, file="-", timeout=0.1)
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(leafprobe.ConfigError, match="closed"):
        leafprobe.advise(world.dsn, file="-")


def test_the_entries_agree_with_init(world, judged):
    advised = {(t.name, t.id, t.scope, t.prefix, t.one_row) for t in judged[0].entries}
    proposed = [p for p in leafprobe.propose(world.dsn) if not p.left_out]
    assert len(proposed) == 3
    assert {(p.table, p.id, p.scope, p.prefix, p.unique) for p in proposed} <= advised


def test_costs_order_and_misses(site):
    there = site.value("SELECT event_id FROM app.links LIMIT 1")
    web = site.client("web")
    for client, id_ in (site, there), (web, there), (web, there), (web, ID.strip("'")):
        client(f"{EVENTS} WHERE id = $1", str(id_))
    site("SELECT count(*), pg_sleep(1) FROM app.events")
    with psycopg.connect(site.server.dsn("bare")) as other:
        other.execute("CREATE SCHEMA app; CREATE TABLE app.events (id uuid, run_id uuid)")
        other.execute(f"{EVENTS} WHERE run_id = {ID}")
    slowest, by_id = leafprobe.advise(site.dsn).statements
    assert slowest.total_ms > 1000
    assert (by_id.calls, by_id.rows) == (4, 3)
    assert by_id.remedies[0].seals == ("25% of the calls find no row",)


def test_the_entries_publish_and_the_functions_work(world, tmp_path, unlinted):
    world.close()
    world.server.run(
        "psql", "-X", world.server.dsn("template1"), "-c", "CREATE DATABASE copy TEMPLATE postgres OWNER owner"
    )  # fmt: skip
    world.__init__(world.server, "postgres")
    with closing(Database(world.server, "copy")) as db:
        id_, run_id = db.one("SELECT id, run_id FROM app.events_5 LIMIT 1")
        path = tmp_path / "leafprobe.toml"
        leafprobe.publish(
            db.dsn, leafprobe.Config([leafprobe.Table("app.events", "id", lookup=["kind"])])
        )
        db(RESET)
        db(f"{EVENTS} WHERE id = $1", id_)
        db("UPDATE app.events SET note = $2 WHERE id = $1", id_, "x")
        db(f"{EVENTS} WHERE run_id = $1", run_id)
        db(f"{EVENTS} WHERE kind = 'k1' ORDER BY at DESC LIMIT 5")
        advice = leafprobe.advise(db.dsn)
        found = {r.function: (r.published, r.lacks) for s in advice.statements for r in s.remedies}
        assert found == {
            DETAIL: (True, ()),
            MATCH: (True, ("seal",)),
            ROWS: (False, ()),
            "app.kind_events_list": (False, ()),
        }
        path.write_text(advice.config)
        assert load(path).tables == advice.entries
        assert [t.lookup for t in advice.entries if t.prefix == "events"] == [("kind",)]
        leafprobe.publish(db.dsn, path)
        lacking = [r.lacks for s in leafprobe.advise(db.dsn).statements for r in s.remedies]
        assert sorted(lacking) == [(), (), ("seal",), ("seal",)]
        leafprobe.seal(db.dsn, path)
        assert len(db(f"SELECT * FROM {DETAIL}($1)", id_)) == 1
        assert db(f"SELECT * FROM {DETAIL}({ID})") == []
        assert len(db(f"SELECT * FROM {ROWS}($1)", run_id)) == 4
        assert len(db("SELECT * FROM app.kind_events_list(5, p_kind => 'k1')")) == 5
        leafprobe.verify(db.dsn, load(path))
        after = leafprobe.advise(db.dsn)
        assert sorted(functions(after)) == sorted(found)
        assert (after.config, after.left_out["served"] > 5) == ("", True)


def test_the_search_path(site, of_file):
    admin = site.client("postgres")
    web = site.client("web")
    web("SET search_path = app")
    web(f"SELECT * FROM events WHERE id = {ID}")
    assert functions(leafprobe.advise(site.dsn)) == [DETAIL]
    admin("CREATE SCHEMA twin; CREATE TABLE twin.events (id uuid)")
    try:
        assert leafprobe.advise(site.dsn).skipped == {"unknown_name": 1}
        assert functions(leafprobe.advise(site.dsn, search_path="app, public")) == [DETAIL]
        admin("ALTER ROLE web SET search_path = app")
        assert functions(leafprobe.advise(site.dsn)) == [DETAIL]
    finally:
        admin("DROP SCHEMA twin CASCADE; ALTER ROLE web RESET search_path")


def test_what_a_role_may_not_see_or_plan(site, of_file):
    site(f"{EVENTS} WHERE id = {ID}")
    web, guest = (site.server.dsn(user=user) for user in ("web", "guest"))
    advice = leafprobe.advise(web)
    assert (advice.statements, advice.skipped["hidden"] >= 2) == ((), True)
    both = f"{EVENTS} WHERE id = $1; DELETE FROM app.events WHERE id = $1"
    advice = of_file(both, web)
    assert (functions(advice), advice.skipped) == ([DETAIL], {"denied": 1})
    with pytest.raises(leafprobe.ConfigError, match=r"could be judged \(2: this role may not run"):
        of_file(both, guest)


def test_nothing_is_run_and_nothing_is_left(site, of_file):
    def state():
        counter = site.one("SELECT last_value, is_called FROM app.counter")
        return counter, site.value("SELECT count(*) FROM app.events")

    before, xid = state(), site.value("SELECT pg_current_xact_id()::text::bigint")
    advice = of_file("""
        SELECT nextval('app.counter') FROM app.events; COMMIT; DELETE FROM app.events;
        EXPLAIN ANALYZE DELETE FROM app.events; DO $$ BEGIN DELETE FROM app.events; END $$;
        WITH gone AS (DELETE FROM app.events RETURNING 1) SELECT * FROM gone; TRUNCATE app.events;
    """)
    assert (len(advice.statements), advice.left_out) == (3, {"utility": 4})
    of_file("SELECT * INTO app.made FROM app.events")
    with pytest.raises(leafprobe.ConfigError, match="cannot plan the text"):
        of_file('query\n"TABLE app.events; COMMIT; DELETE FROM app.events"')
    assert site.value("SELECT pg_current_xact_id()::text::bigint") == xid + 1
    assert state() == before


def test_no_password_and_no_escape_is_printed(site, tmp_path):
    site.client("postgres")("ALTER ROLE guest PASSWORD 'hunter2'")
    site(f'SELECT 1 AS "\x1b[2J" /* hunter2 */ FROM app.events WHERE id = {ID}')
    path = tmp_path / "q.sql"
    path.write_text("""
        SELECT 'password=hunter2', $x$hunter2$x$, E'\\'hunter2' FROM app.events;
        UPDATE app.events SET note = 'hunter2' WHERE id = $1 /* hunter2 */ AND ref = 'a:hunter2@b';
        SELECT set_config('app.password', 'hunter', TRUE) FROM app.events WHERE id = $1;
        SELECT 'hunter' AS key FROM app.events WHERE id = $1; SELECT * FROM app.events WHERE id = ${'hunter2'};
        SELECT 'hunter' AS password FROM app.events WHERE id = $1;
        SELECT * FROM app.events WHERE id = 'hunter2'; SELECT * FROM app.events 'hunter2'
    """)
    for source in [], ["--file", str(path)]:
        for form in "-v", "--json":
            printed = run("advise", "--dsn", site.dsn, form, *source).output
            assert "FROM app.events" in printed
            assert not any(bad in printed for bad in ("hunter", "\x1b", "u001b"))


@pytest.mark.parametrize(
    "form",
    ["query\n{}", "[7] LOG:  statement: {}", "\t{};\n[7] LOG:  checkpoint starting"],
    ids=["export", "log", "end of a log"],
)
def test_what_others_wrote_keeps_no_plain_word(of_file, form):
    sql = "UPDATE app.events SET note = 'hunter' WHERE id = $1 AND ref = '2001-09-09'"
    advice = of_file(form.format(sql))
    assert advice.statements[0].rewritten.count("'...'") == 2
    assert not any(word in repr(advice) for word in ("hunter", "2001"))
    assert "'hunter'" in of_file(sql).statements[0].rewritten


def test_no_logged_statement_is_dropped_in_silence(of_file, monkeypatch):
    logged = f"2026-01-01 10:00:00 UTC [7] LOG:  statement: {EVENTS} WHERE id = "
    advice = of_file(f"{logged}$1\n{logged}'cut sho")
    assert (functions(advice), advice.skipped) == ([DETAIL], {"unplannable": 1})
    monkeypatch.setattr(statements, "_MOST_TOKENS", 20)
    with pytest.raises(leafprobe.ConfigError, match="over 20 words and marks"):
        of_file(f"{logged}$1\n{logged}$1{' AND TRUE' * 10}")


def test_a_locked_table_is_skipped(site, of_file, monkeypatch):
    monkeypatch.setattr(planner, "_LOCK_WAITS", 1)
    monkeypatch.setattr(planner, "_LOCK_WAIT", 0.5)  # to wait for each would use up the time
    holder = site.client()
    many = "".join(f"SELECT {n} FROM app.orders WHERE id = $1;" for n in range(60))
    with holder.connection.transaction():
        holder("LOCK app.orders")
        advice = of_file(f"{many} {EVENTS} WHERE id = $1", timeout=30)
    assert (functions(advice), advice.skipped) == ([DETAIL], {"locked": 60})


def test_at_the_deadline_it_gives_what_it_has(site, of_file, monkeypatch):
    real = planner.Planner.visits

    def visits(self, given):
        """However long the first statement took, one second is left for the slow one."""
        if any(token.name == "slow" for token in given):
            self._session.deadline._end = time.monotonic() + 1
        return real(self, given)

    monkeypatch.setattr(planner.Planner, "visits", visits)
    site("""CREATE OR REPLACE FUNCTION app.slow() RETURNS uuid IMMUTABLE LANGUAGE plpgsql
            AS 'BEGIN PERFORM pg_sleep(60); RETURN NULL; END'""")
    advice = of_file(
        f"query,total_exec_time\nTABLE app.small,1\n{EVENTS} WHERE id = app.slow(),2\n{EVENTS},3"
    )
    assert ([each.total_ms for each in advice.statements], advice.skipped) == ([3], {"timeout": 2})


def test_alike_statements_are_planned_on_the_table_once(of_file, monkeypatch):
    planned, real = [], planner.Planner._planned
    monkeypatch.setattr(planner.Planner, "_planned", lambda *a: planned.append(1) or real(*a))
    by_id = [f"SELECT note AS n{n} FROM app.events e{n} WHERE id = $1" for n in range(20)]
    advice = of_file(";".join([*by_id, f"{by_id[0]} AND at = $2", f"{by_id[0]} AND at <> $2"]))
    assert (functions(advice), advice.left_out) == ([DETAIL] * 21, {"pruned": 1})
    assert len(planned) == 3


@pytest.mark.parametrize(
    ("lookup", "leaves"),
    [
        ("app.events WHERE id = $1", DAYS - 2),
        ("app.orders WHERE tenant_id = $1 AND id = $2", DAYS - 2),
    ],
)
@pytest.mark.parametrize("cast", ["", "::text::timestamptz"], ids=["as it plans", "as it starts"])
def test_a_bound_is_judged_by_the_leaves_that_it_leaves(of_file, lookup, leaves, cast):
    bounded = f"SELECT * FROM {lookup} AND at < '{{}}'{cast}"
    advice = of_file(f"{bounded.format(day(-1))}; {bounded.format(day(-10))}")
    (found,) = advice.statements
    assert (found.line, found.remedies[0].leaves, advice.left_out) == (1, leaves, {"pruned": 1})


def test_a_bound_whose_parameter_has_a_wide_default_counts_as_pruning(of_file):
    advice = of_file(f"{EVENTS} WHERE id = $1 AND at < coalesce($2::timestamptz, '{day(-1)}')")
    assert advice.left_out == {"pruned": 1}


def test_files_that_were_joined_or_pasted(of_file):
    advice = of_file(f"\ufeff{EVENTS} WHERE id = $1;\n\ufeff{EVENTS}\u200b WHERE run_id = $1")
    assert functions(advice) == [DETAIL, ROWS]


@pytest.mark.parametrize("table", [None, "app.events"])
def test_a_misspelt_table_in_a_file(of_file, table):
    advice = of_file("SELECT * FROM app.evnts WHERE id = $1; TABLE gone ORDER BY 1", table=table)
    assert (advice.skipped, advice.left_out) == ({"unknown_name": 1}, {"elsewhere": 1})


def test_the_search_path_also_finds_the_one_table(site, of_file):
    advice = of_file("SELECT * FROM events WHERE id = $1", table="events", search_path="app")
    assert functions(advice) == [DETAIL]
    site("ALTER SCHEMA app RENAME TO owner")
    try:
        advice = of_file("TABLE events", table="events", search_path='"$user"')
        assert advice.statements[0].remedies[0].table == "owner.events"
    finally:
        site("ALTER SCHEMA owner RENAME TO app")
    with pytest.raises(leafprobe.ConfigError, match="not a list of schemas"):
        of_file(EVENTS, search_path="app public")


def test_a_full_lock_table(site, of_file):
    holder = site.client()
    slots = site.value("SELECT current_setting('max_locks_per_transaction')::int * 100")
    with holder.connection.transaction():
        holder("SELECT pg_advisory_xact_lock(n) FROM generate_series(1, $1::int) n", slots * 3 // 4)
        advice = of_file(f"{EVENTS} WHERE id = $1; {EVENTS} WHERE at = $1; TABLE app.named")
    assert functions(advice) == [DETAIL]
    assert (advice.left_out, advice.skipped) == ({"pruned": 1}, {"lock_table": 1})
    assert "one of its leaves" in advice.warnings[0]


def test_files_as_people_save_them(of_file):
    text = f"""\\timing on
        -- it's a comment; with a semicolon
        SELECT ';', $$;$$, "id" /* a /* nested; */ one */ FROM app.events WHERE id = {ID};;
        {EVENTS} WHERE id=%s AND body ? 'a' AND code % 2 = 0;
        {EVENTS} WHERE id IN %(ids)s;
        {EVENTS} WHERE id = :id::uuid LIMIT ? \\g
        PREPARE one (uuid) AS {EVENTS} WHERE id = $1;
        DECLARE c NO SCROLL CURSOR WITH HOLD FOR {EVENTS} WHERE run_id = $3 -- the end"""
    for data in text.replace("\n", "\r\n").encode("utf-8-sig"), text.encode("utf-16"):
        advice = of_file(data)
        assert functions(advice) == [DETAIL, DETAIL, MANY, DETAIL, DETAIL, ROWS]
        assert [each.line for each in advice.statements] == [3, 4, 5, 6, 7, 8]


def test_a_log_and_lines_with_no_semicolons(of_file):
    log = f"""2026-01-01 10:00:00 UTC [7] LOG:  duration: 9.1 ms  statement: {EVENTS}\n\tWHERE id = $1;
2026-01-01 10:00:01 UTC [7] ERROR:  it's broken
2026-01-01 10:00:01 UTC [7] LOG:  execute S_1: {EVENTS} WHERE run_id = $1
2026-01-01 10:00:01 UTC [7] DETAIL:  parameters: $1 = 'hunter2'
2026-01-01 10:00:02 UTC [7] LOG:  execute <unnamed>: {EVENTS} WHERE run_id = $1"""
    found = [(each.line, each.calls, each.remedies[0].function) for each in of_file(log).statements]
    assert found == [(4, 2, ROWS), (1, 1, DETAIL)]
    lines = f"""{EVENTS} WHERE id = $1
        DELETE FROM app.events WHERE id = %s
        COMMIT
        SELECT oops oops oops
        WITH e AS (
        {EVENTS} WHERE run_id = :run)
        SELECT * FROM e
        INSERT INTO app.links (n)
        SELECT code FROM app.events WHERE id = $1"""
    found = [(each.line, each.remedies[0].function) for each in of_file(lines).statements]
    assert found == [(1, DETAIL), (2, MATCH), (5, ROWS), (8, DETAIL)]
    dump = f"COPY t (a) FROM stdin;\nO'Brien\n\\.\n{EVENTS} WHERE id = $1"
    assert [each.line for each in of_file(dump).statements] == [4]


@pytest.mark.parametrize("nesting", ["({})", "abs({})", "{} + 1"])
def test_a_deeply_nested_statement(of_file, nesting):
    before, after = nesting.split("{}")
    for depth in 200, 20_000:
        deep = f"SELECT {before * depth}1{after * depth} FROM app.events WHERE id = $1"
        advice = of_file(f"{deep}; {EVENTS} WHERE id = $1")
        assert len(advice.statements) + sum(advice.skipped.values()) == 2


def test_an_export(site, of_file):
    site(f'SELECT "id",\n note FROM app.events WHERE id = {ID}')
    copy = "COPY (TABLE stats.pg_stat_statements) TO STDOUT (FORMAT csv, HEADER, DELIMITER '{}')"
    for title, delimiter in (b"", ","), (b"Monday's export\n\n", ";"):
        with site.connection.cursor().copy(copy.format(delimiter)) as rows:
            data = title + b"".join(rows)
        (found,) = of_file(data).statements
        assert (found.calls, found.rows, found.remedies[0].function) == (1, 0, DETAIL)
    lost = of_file(f"Total Exec Time,Query\n1,\n2,<insufficient privilege>\n3,{EVENTS}")
    assert lost.skipped == {"hidden": 1, "no_text": 1}
    assert lost.statements[0].total_ms == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "has no SELECT"),
        pytest.param("TABLE a;" * 50_001, "over 50,000 statements", id="too many"),
        pytest.param(f"\nSELECT '{'x' * 10**6}'", "line 2 is over 1 MB", id="too long"),
        ("2026-01-01 10:00:00 UTC [1] LOG:  checkpoint starting", "log, and has no statements"),
        ('2026-01-01,"app",LOG,"statement: SELECT 1",', "log in CSV or JSON"),
        ("SELECT * FROM app.events WHERE gone = 1", "no statement in the file could be judged"),
        ("SELECT 1;\n\nSELECT 'hunter2", "line 3 opens a quote"),
        (b"SELECT '\xe9'", "not UTF-8"),
        ("query;calls\nSELECT 1;1.234,5", "line 2: calls is not a whole number"),
        ("query,calls\nSELECT 1, 2,3", "line 2: it has more cells"),
        ('query\n"SELECT 1', "not valid CSV"),
    ],
)
def test_a_bad_file(of_file, content, message):
    with pytest.raises(leafprobe.ConfigError, match=message):
        of_file(content)


def test_without_the_extension(db):
    db("CREATE TABLE app.t (id int) PARTITION BY HASH (id)")
    result = run("advise", "--dsn", db.dsn)
    assert result.exit_code == 2
    assert all(s in result.stderr for s in ("shared_preload_libraries", "CREATE EXT", "--file"))
    db.client("postgres")("CREATE EXTENSION pg_stat_statements")
    assert "CREATE EXT" not in (said := run("advise", "--dsn", db.dsn).stderr)
    assert "not loaded" in said


def test_loaded_but_not_created(world):
    dsn = world.server.dsn("bare")
    with psycopg.connect(dsn) as bare:
        bare.execute("CREATE TABLE t (id int) PARTITION BY HASH (id)")
    with pytest.raises(leafprobe.ConfigError, match="hint: run CREATE EXTENSION"):
        leafprobe.advise(dsn)


def test_the_command(world):
    columns = ", ".join(f"events.{c} AS events_{c}" for c in ("id", "run_id", "kind", "note"))
    sql = f"SELECT {columns} FROM app.events WHERE run_id = $1; TABLE app.small; TABLE app.orders"

    def printed(*options):
        arguments = ["advise", "--dsn", world.dsn, "--file", "-", *options]
        return CliRunner().invoke(main, arguments, input=sql, catch_exceptions=False).stdout

    short = printed("--limit", "1")
    assert short.startswith("Of 3 statements, 3 visit many leaves")
    assert "1. SELECT ... FROM app.events WHERE run_id = $1\n" in short
    assert f"use {ROWS}, which needs seals" in short
    assert "2 more are not shown" in short
    document = json.loads(printed("--json", "--table", "app.events"))
    assert [columns in each["sql"] for each in document["statements"]] == [True]
    assert tomllib.loads(document["config"])["table"] == [
        {
            "name": "app.events",
            "id": "run_id",
            "prefix": "run_events",
            "seal": True,
            "unique": False,
        }
    ]
