"""Statements of every shape, each with the condition and without it."""

import psycopg

from leafprobe.sqltext.quoting import array, literal
from tests.support import bounds, day, in_thread, leaf, plain

# The table is e. {id} stands for the statement's own test of the id, {match} for the condition.
SHAPES = {
    "select": "SELECT e::text FROM {table} e WHERE {id} AND {match}",
    "alone": "SELECT e::text FROM {table} e WHERE {alone}",
    "lock": "SELECT e::text FROM {table} e WHERE {id} AND {match} FOR NO KEY UPDATE SKIP LOCKED",
    "count": "SELECT count(*) FROM {table} e WHERE {id} AND {match}",
    "update": "UPDATE {table} e SET {change} WHERE {id} AND {match} RETURNING e::text",
    "delete": "DELETE FROM {table} e WHERE {id} AND {match} RETURNING e::text",
    "insert": "INSERT INTO {table} SELECT * FROM {table} e WHERE {id} AND {match}",
    "unread cte": "WITH gone AS (DELETE FROM {table} e WHERE {id} AND {match}) SELECT 1",
    "exists": "SELECT EXISTS (SELECT FROM {table} e WHERE {id} AND {match})",
    "anti join": "SELECT 1 FROM generate_series(1, 2) g WHERE NOT EXISTS (SELECT FROM {table} e WHERE {id} AND {match} AND length(e::text) > g)",
    "join": "SELECT e::text, g FROM generate_series(1, 2) g JOIN {table} e ON {id} AND {match}",
    "left join": "SELECT e::text, g FROM generate_series(1, 2) g LEFT JOIN {table} e ON {id} AND {match}",
    "nested join": "SELECT e::text FROM generate_series(1, 2) g LEFT JOIN (generate_series(1, 2) j LEFT JOIN {table} e ON {id} AND {match}) ON g = j",
    "lateral": "SELECT s.* FROM generate_series(1, 2) g LEFT JOIN LATERAL (SELECT e::text, g FROM {table} e WHERE {id} AND {match} OFFSET 0) s ON TRUE",
    "union": "SELECT e::text FROM {table} e WHERE {id} AND {match} UNION ALL SELECT 'x'",
    "or": "SELECT e::text FROM {table} e WHERE {id} AND {match} AND (length(e::text) > 5 OR e IS NULL)",
    "merge": "MERGE INTO {table} e USING (SELECT) s ON {id} AND {match} WHEN MATCHED THEN UPDATE SET {change}",
    "merge or insert": "MERGE INTO {table} e USING (SELECT) s ON {id} AND {match} WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN DO NOTHING",
}
# These visit every leaf, as the plain statement must.
UNPRUNED = {
    "two under or": "SELECT e::text FROM {table} e WHERE {id} AND {match} AND length(e::text) > 5 OR {id} AND {match} AND length(e::text) < 6",
    "not": "SELECT e::text FROM {table} e WHERE NOT {alone}",
    "value": "SELECT e::text, {alone} FROM {table} e",
    "kept side": "SELECT e::text, g FROM {table} e LEFT JOIN generate_series(1, 2) g ON {id} AND {match}",
    "subquery": "SELECT e::text FROM {table} e WHERE {id} AND {hidden}",
}


def shapes(client, among=SHAPES):
    has_merge = client.connection.info.server_version >= 150000
    return {name: sql for name, sql in among.items() if has_merge or "MERGE" not in sql}


def pair(shape, value, many=False, table="app.t", id="id", prefix=None, change="n = 7", scope=()):
    """The statement with the condition, and the plain one. `value` is SQL, such as `$1`."""
    own = f"e.{id} = {f'ANY({value})' if many else value}"
    own += "".join(f" AND e.{column} = {given}" for column, given in scope)
    call = f"{prefix or table}_match{'_many' * many}(e, {{}}{''.join(f', {v}' for _, v in scope)})"
    match, hidden = (
        call.format(value),
        call.format(
            f"COALESCE((SELECT (ARRAY[e.{id}])[2:1]) || {value}, {value})"
            if many
            else f"(SELECT COALESCE({value}, NULLIF(e.{id}, e.{id})))"
        ),
    )
    common = {"table": table, "id": own, "change": change}
    return (
        shape.format(**common, match=match, alone=match, hidden=hidden),
        shape.format(**common, match="TRUE", alone=f"({own})", hidden="TRUE"),
    )


def spelt(value):
    if isinstance(value, list):
        return array(None if item is None else str(item) for item in value)
    return "NULL" if value is None else literal(value)


def outcome(client, sql, *values, then="SELECT t::text FROM app.t t"):
    """What a statement returns, counts and leaves behind, or its error. It is rolled back."""
    try:
        with client.connection.transaction(force_rollback=True):
            cursor = client.connection.execute(sql, values or None)
            rows = cursor.fetchall() if cursor.description else []
            return sorted(map(str, map(tuple, rows))), cursor.rowcount, sorted(client(then))
    except (psycopg.IntegrityError, psycopg.errors.InsufficientPrivilege) as error:
        return error.sqlstate


def assert_conditions_agree(client, values, among, then="SELECT t::text FROM app.t t", **entry):
    """Each of the values is an id, or a list of them."""
    for shape in among:
        for value in values:
            ours, plain = pair(shape, spelt(value), isinstance(value, list), **entry)
            assert outcome(client, ours, then=then) == outcome(client, plain, then=then), ours


def planned(client, sql, *values):
    """The leaves in a statement's plan."""

    def leaves(node):
        own = (
            [node["Relation Name"]]
            if "Scan" in node["Node Type"] and "Relation Name" in node
            else []
        )
        return own + [name for child in node.get("Plans", ()) for name in leaves(child)]

    return set(leaves(client.value(f"EXPLAIN (FORMAT JSON) {sql}", *values)[0]["Plan"]))


def many_days(db, **options):
    """Id n is n days old."""
    db(
        "CREATE TABLE app.t (id int, at timestamptz, n int) PARTITION BY RANGE (at); CREATE INDEX ON app.t (id)"
    )
    for n in range(-59, 2):
        db(f"CREATE TABLE {leaf('t', n)} PARTITION OF app.t {bounds(n)}")
    db(
        f"INSERT INTO app.t SELECT n, '{day(0)}'::timestamptz - n * interval '24h' FROM generate_series(0, 59) n; ANALYZE app.t"
    )
    what = plain(seal_after="0s", **options)
    (db.seal if "seal" in options else db.publish)(what)


# The planner calls this after it has chosen the leaves, and before the statement takes its snapshot.
PAUSE = """
    CREATE FUNCTION app.pause() RETURNS bool LANGUAGE plpgsql IMMUTABLE AS $$
    BEGIN PERFORM pg_advisory_lock_shared(1), pg_advisory_unlock_shared(1); RETURN TRUE; END $$
"""


def between_plan_and_run(db, caller, sql, change):
    db("SELECT pg_advisory_lock(1)")
    result = in_thread(caller, sql)
    db.wait_until_blocked()
    change() if callable(change) else db(change)
    db("SELECT pg_advisory_unlock(1)")
    return result
