"""A table with two ids, and the plain statements that its functions stand in for."""

import json

import psycopg
import pytest
from psycopg.errors import UniqueViolation

import leafprobe
from leafprobe.sqltext.quoting import array, identifier, literal
from tests.support import bounds, day, leaf

_OPTIONS = {"write": True, "seal": True, "seal_after": "0s"}
BOTH = leafprobe.Config(
    [
        leafprobe.Table("app.t", "id", **_OPTIONS),
        leafprobe.Table("app.t", "run", "many", unique=False, **_OPTIONS),
    ]
)
ENFORCED = leafprobe.Config([leafprobe.Table("app.t", "id", unique="enforced", **_OPTIONS)])


def build_writable(db, what=BOTH):
    """Ids 10n to 10n + 3 are n days old. Run n has two rows of that day and two of the day before."""
    db("""
        CREATE TABLE app.t (id int, run int, at timestamptz, n int DEFAULT 0, note text)
            PARTITION BY RANGE (at);
        CREATE INDEX ON app.t (id); CREATE INDEX ON app.t (run);
        CREATE TABLE app.tasks (id int);
        GRANT USAGE ON SCHEMA app TO PUBLIC
    """)
    for n in range(-12, 2):
        db(f"CREATE TABLE {leaf('t', n)} PARTITION OF app.t {bounds(n)}")
    db(f"""
        INSERT INTO app.t SELECT 10 * n + i, n - i / 2, '{day(0, 1)}'::timestamptz - n * interval '24h'
        FROM generate_series(0, 12) n, generate_series(0, 3) i;
        ANALYZE app.t
    """)
    assert all(done.ok for done in leafprobe.seal(db.dsn, what))


def outcome(client, sql, table="app.t"):
    """What a statement returns and leaves in the table, or its error. It is rolled back."""
    try:
        with client.connection.transaction(force_rollback=True):
            returned = client.column(f"WITH r AS ({sql}) SELECT COALESCE(r.*)::text FROM r")
            return sorted(returned), sorted(client.column(f"SELECT t::text FROM {table} t"))
    except psycopg.Error as error:
        # A fault in the test itself would be the same on both sides.
        if error.sqlstate in ("42601", "42883", "42P01", "42703"):
            raise
        return error.sqlstate


def _value(value):
    return "NULL" if value is None else literal(value)


def _scoped(scope):
    """The further arguments, and the further conditions."""
    pairs = [(column, _value(value)) for column, value in (scope or {}).items()]
    return "".join(f", {v}" for _, v in pairs), "".join(f" AND {c} = {v}" for c, v in pairs)


def _array(ids):
    return array([None if id_ is None else str(id_) for id_ in ids])


def statements(ids, changes, table="app.t", id="id", prefix=None, scope=None):
    """Each function's call beside its plain statement. All but the batch take the first id."""
    given, scoped = _scoped(scope)
    call, one = f"SELECT * FROM {prefix or table}", _value(ids[0])
    where = f"WHERE {id} = {one}{scoped}"
    sets = ", ".join(f"{identifier(name)} = {_value(value)}" for name, value in changes.items())
    return {
        "lock": (f"{call}_lock({one}{given})", f"SELECT * FROM {table} {where} FOR UPDATE"),
        "update": (
            f"{call}_update({one}{given}, {literal(json.dumps(changes, default=str))})",
            f"UPDATE {table} SET {sets} {where} RETURNING *",
        ),
        "delete": (f"{call}_delete({one}{given})", f"DELETE FROM {table} {where} RETURNING *"),
        "delete_many": (
            f"{call}_delete_many({_array(ids)}{given})",
            f"DELETE FROM {table} WHERE {id} = ANY({_array(ids)}){scoped} RETURNING *",
        ),
    }


def assert_writes_agree(client, ids, changes, table="app.t", **entry):
    pairs = [statements(ids, changes, table, **entry)["delete_many"]]
    for id_ in ids:
        each = statements([id_], changes, table, **entry)
        pairs += [each["lock"], each["update"], each["delete"]]
    for call, plain in pairs:
        assert outcome(client, call, table) == outcome(client, plain, table), call


def assert_rows_agree(client, ids, table="app.t", id="run", prefix="app.many", scope=None):
    given, scoped = _scoped(scope)
    pairs = [(f"rows({_value(v)}{given})", _value(v)) for v in ids]
    pairs.append((f"rows_many({_array([*ids, None, *ids])}{given})", f"ANY({_array(ids)})"))
    for call, wanted in pairs:
        found = client.column(f"SELECT r::text FROM {prefix}_{call} r")
        rows = client.column(f"SELECT r::text FROM {table} r WHERE {id} = {wanted}{scoped}")
        assert sorted(found) == sorted(rows), call


LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
REPEATS = "SELECT id FROM app.t WHERE id IS NOT NULL GROUP BY id HAVING count(*) > 1"


def insert(id_, n=0, table="app.t"):
    return f"INSERT INTO {table} (id, at) VALUES ({id_}, '{day(n)}')"


def assert_refused(client, sql):
    with pytest.raises(UniqueViolation) as raised:
        client(sql)
    return raised.value.diag


MANY = {"id": "run", "prefix": "app.many"}
ENTRIES = [([51, 70], {}), ([5, 7], MANY)]
LOG = """
    CREATE TABLE app.log (entry text); GRANT ALL ON app.log TO PUBLIC;
    CREATE FUNCTION app.logged() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
        INSERT INTO app.log VALUES (concat_ws(' ', TG_WHEN, TG_LEVEL, TG_OP, OLD, NEW,
            current_setting('enable_seqscan'), current_setting('plan_cache_mode')));
        RETURN COALESCE(NEW, OLD);
    END $$;
    CREATE TRIGGER a BEFORE INSERT OR UPDATE OR DELETE ON app.t EXECUTE FUNCTION app.logged();
    CREATE TRIGGER b AFTER INSERT OR UPDATE OR DELETE ON app.t EXECUTE FUNCTION app.logged();
    CREATE TRIGGER c BEFORE INSERT OR UPDATE OR DELETE ON app.t FOR EACH ROW EXECUTE FUNCTION app.logged();
    CREATE TRIGGER d AFTER INSERT OR UPDATE OR DELETE ON app.t FOR EACH ROW EXECUTE FUNCTION app.logged()
"""
