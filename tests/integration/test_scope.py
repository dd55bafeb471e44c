"""Scope columns are arguments: they filter the row, and narrow the probes."""

import pytest

from leafprobe import ConfigError, Live
from tests.support import bounds, day, in_thread, plain

SCOPED = plain(scope=["tenant"])
TENANTS = range(1, 25)
LEVELS = {
    "LIST": lambda n: f"FOR VALUES IN ({n})" if n < TENANTS[-1] else "DEFAULT",
    "RANGE": lambda n: f"FOR VALUES FROM ({n}) TO ({n + 1})",
    "HASH": lambda n: f"FOR VALUES WITH (MODULUS {len(TENANTS)}, REMAINDER {n - 1})",
}


def build(db, strategy, tenant_first=True):
    """Each tenant numbers its own rows, at its own rate, over five days."""
    levels = [
        (f"{strategy} (tenant)", [LEVELS[strategy](n) for n in TENANTS]),
        ("RANGE (at)", [bounds(n) for n in range(-4, 1)]),
    ]
    (outer, branches), (inner, leaves) = levels if tenant_first else levels[::-1]
    db(f"CREATE TABLE app.t (tenant int, id bigint, at timestamptz) PARTITION BY {outer}")
    for i, branch in enumerate(branches):
        db(f"CREATE TABLE app.t{i} PARTITION OF app.t {branch} PARTITION BY {inner}")
        for j, leaf in enumerate(leaves):
            db(f"CREATE TABLE app.t{i}_{j} PARTITION OF app.t{i} {leaf}")
    db(f"""
        CREATE INDEX ON app.t (tenant, id);
        INSERT INTO app.t SELECT tenant, n, '{day(-4)}'::timestamptz + n * interval '24 hours' / rate
        FROM generate_series(1, {TENANTS[-1]}) tenant, LATERAL (SELECT 20 + tenant * 5) r (rate),
            generate_series(0, rate * 5 - 1) n
    """)
    assert not any("loose" in warning for warning in db.publish(SCOPED).warnings)


@pytest.mark.parametrize("tenant_first", [True, False])
@pytest.mark.parametrize("strategy", LEVELS)
def test_a_scope_in_the_key_narrows_the_probes(db, strategy, tenant_first):
    build(db, strategy, tenant_first)
    assert db.value("""
        SELECT bool_and(t IS NOT DISTINCT FROM d) FROM app.t AS t
        LEFT JOIN app.t_detail(t.id, t.tenant) AS d ON true WHERE t.id % 23 = 0
    """)
    assert db.locks("SELECT * FROM app.t_lookup($1, $2)", 70, 5) <= 20
    # The tenant's five leaves, their indexes and branches, and the catalog.
    assert db.locks("SELECT * FROM app.t_lookup($1, $2)", -1, 5) <= 30
    assert (
        db("SELECT * FROM app.t_lookup(600, 1)") == db("SELECT * FROM app.t_lookup(1, NULL)") == []
    )
    assert db.column("SELECT tenant FROM app.t_detail_many('{1,100,9999}', 3)") == [3, 3]


@pytest.mark.parametrize("tenant_first", [True, False])
def test_listed_tenants_have_routes_of_their_own(db, tenant_first):
    build(db, "LIST", tenant_first)
    first = "SELECT avg((probes = 1)::int) FROM app.t, app.t_provenance(id, tenant)"
    assert db.value(first) > 0.85


def test_a_narrow_call_that_waits_behind_a_reload_finds_the_row(db):
    build(db, "HASH")
    writer, reader = db.client(), db.client()
    with writer.connection.transaction():
        writer(
            "CREATE TEMP TABLE saved AS TABLE app.t; TRUNCATE app.t; INSERT INTO app.t TABLE saved"
        )
        call = in_thread(reader, "SELECT id FROM app.t_detail(7, 3)")
        db.wait_until_blocked()
    assert call.result(30) == [(7,)]


def test_scopes_outside_the_key_filter_both_tables(db):
    db("""
        CREATE TABLE app.live (key int, id text, org text);
        CREATE TABLE app.t (key int, id text, org text, n int) PARTITION BY HASH (n);
        CREATE TABLE app.t0 PARTITION OF app.t FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        INSERT INTO app.t VALUES (1, 'x', 'a'); INSERT INTO app.live VALUES (1, 'x', 'b');
    """)
    both = plain(id="key", scope=["org", "id"], live=Live("app.live"))
    db.publish(both)
    sql = "SELECT location FROM app.t_provenance(p_id => 1, p_org => $1, p_id_ => 'x')"
    assert [db.column(sql, org) for org in "abc"] == [["HISTORY"], ["LIVE"], []]
    assert db.column("SELECT location FROM app.t_provenance(1, 'b', 'x', false)") == []
    db("ALTER TABLE app.live DROP org")
    with pytest.raises(ConfigError, match='has no column "org"'):
        db.publish(both)
