"""Changes to the table app.history, and the calls that must outlast them."""

from tests.support import bounds, day, uuid7

ROW = uuid7(day(-3, 4, 30))
LATER = f"('{uuid7(day(7, 1))}', 'a', '{day(7, 1)}', 'later')"
# After this, a miss asks the catalog even if the server is otherwise idle.
BEGIN_WRITING = "BEGIN; SELECT pg_catalog.pg_current_xact_id()"

CHANGES = {
    "leaf created": f"""
        CREATE TABLE app.x PARTITION OF app.a {bounds(7)}; INSERT INTO app.history VALUES {LATER}""",
    "leaf attached": f"""
        CREATE TABLE app.x (note text, at timestamptz, class text, id uuid);
        INSERT INTO app.x (id, class, at, note) VALUES {LATER};
        ALTER TABLE app.a ATTACH PARTITION app.x {bounds(7)}""",
    "branch created": f"""
        CREATE TABLE app.c PARTITION OF app.history FOR VALUES IN ('c') PARTITION BY HASH (id);
        CREATE TABLE app.c0 PARTITION OF app.c FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO app.history VALUES ('{uuid7(day(-3))}', 'c')""",
    "default created": f"""
        CREATE TABLE app.x PARTITION OF app.history DEFAULT;
        INSERT INTO app.history VALUES ('{uuid7(day(-3))}')""",
    "leaf detached": "ALTER TABLE app.a DETACH PARTITION app.a_m3",
    "leaf detached concurrently": "ALTER TABLE app.a DETACH PARTITION app.a_m3 CONCURRENTLY",
    "branch detached": "ALTER TABLE app.history DETACH PARTITION app.a",
    "leaf dropped": "DROP TABLE app.a_m3",
    "branch dropped": "DROP TABLE app.a",
    "all dropped": "DROP TABLE app.a, app.b",
    "renamed": "ALTER TABLE app.a_m3 RENAME TO x; ALTER TABLE app.a RENAME TO a_m3",
    "moved": "CREATE SCHEMA attic; ALTER TABLE app.a_m3 SET SCHEMA attic",
    "column added": "ALTER TABLE app.history ADD v_probes int DEFAULT 5, ADD h text",
    "column added and dropped": """
        ALTER TABLE app.history ADD x int, ADD y int DEFAULT 1; ALTER TABLE app.history DROP x""",
    "key updated": f"UPDATE app.history SET at = '{day(-5)}', class = 'b' WHERE id = '{ROW}'",
}

REWRITES = {
    "merge": f"""
        CREATE TABLE app.both (LIKE app.history);
        INSERT INTO app.both SELECT * FROM app.a_m3 UNION ALL SELECT * FROM app.a_m2;
        DROP TABLE app.a_m3, app.a_m2;
        ALTER TABLE app.a ATTACH PARTITION app.both {bounds(-3, 2)}""",
    "swap": f"""
        CREATE TABLE app.copy AS SELECT * FROM app.a_m3;
        ALTER TABLE app.a DETACH PARTITION app.a_m3;
        ALTER TABLE app.a ATTACH PARTITION app.copy {bounds(-3)}""",
    "reload": """
        CREATE TEMP TABLE saved AS SELECT * FROM app.a_m3;
        TRUNCATE app.a_m3; INSERT INTO app.a_m3 SELECT * FROM saved""",
    "rewrite": "ALTER TABLE app.a_m3 SET UNLOGGED",
    "back to live": """
        INSERT INTO app.tasks SELECT id FROM app.a_m3;
        CREATE TEMP TABLE saved AS SELECT * FROM app.a_m3;
        TRUNCATE app.a_m3; INSERT INTO app.a_m3 SELECT * FROM saved""",
}
CALLS = [
    *(f"app.history_{kind}($1)" for kind in ("lookup", "provenance", "detail", "record")),
    "app.history_detail_many(ARRAY[$1::uuid])",
]
