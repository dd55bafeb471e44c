"""Sealing: which leaves, with what, and taking it all away again."""

import json
import uuid

import psycopg
import pytest

import leafprobe
from leafprobe import ConfigError, LeafprobeError
from leafprobe.probing import cover as grouping
from leafprobe.seals.ranges import Sampler
from tests.cli import run
from tests.sealed import MISS, OPEN
from tests.support import (
    SEALED,
    UNKNOWN,
    V4,
    V7,
    assert_agree,
    bounds,
    config,
    day,
    eventually,
    in_thread,
    plain,
    uuid4,
    uuid4_sql,
    uuid7,
)

PLAIN = plain(seal=True, seal_after="0s")
T_MISS = "SELECT * FROM app.t_lookup($1)"


def objects(db):
    return db("""
        SELECT relname FROM pg_class WHERE relnamespace = 'app'::regnamespace
        UNION ALL SELECT proname FROM pg_proc WHERE pronamespace = 'app'::regnamespace
        UNION ALL SELECT tgname FROM pg_trigger ORDER BY 1
    """)


def kinds(sealing):
    return {leaf.leaf.removeprefix("app."): leaf.kind or leaf.outcome for leaf in sealing.leaves}


def daily(db, id_type, id_sql, rows=200):
    """Eight closed days and an open one. `id_sql` makes an id from the row's number n and its time."""
    db(f"CREATE TABLE app.t (id {id_type}, at timestamptz) PARTITION BY RANGE (at)")
    for n in range(-8, 1):
        db(f"CREATE TABLE app.d{-n} PARTITION OF app.t {bounds(n)}")
    db(f"""
        CREATE INDEX ON app.t (id);
        INSERT INTO app.t SELECT {id_sql}, at FROM generate_series(0, {9 * rows - 1}) n,
            LATERAL (SELECT '{day(-8)}'::timestamptz + n * interval '24h' / {rows} AS at) t;
        ANALYZE app.t
    """)


IDS = {
    "uuid7": ("uuid", f"{V7}::uuid", "range", str(uuid7(day(-4, 12), 1))),
    "uuid7 in text": ("varchar(40)", V7, "range", uuid7(day(-4, 12), 1).hex),
    "bytes": ("bytea", f"decode({V7}, 'hex')", "range", "\\x" + uuid7(day(-4, 12), 1).hex),
    "sequence": ("int", "n * 2", "range", "1801"),
    "snowflake": ("bigint", "9e18::int8 + n * 4096", "range", "9000000000003686401"),
    "numeric": ("numeric", "n * 1.50", "range", "1350.25"),
    "uuid4": ("uuid", f"{V4}::uuid", "directory", str(uuid.UUID(int=2**127))),
    "random bigint": ("bigint", "hashint8extended(n, 0)", "directory", "5"),
    "random text": ("text", "md5(n::text)", "directory", "8"),
    "not ASCII": ("text", "'é' || 10000 + n", "directory", "é"),
    "address": ("inet", "'10.0.0.0'::inet + n", "directory", "11.0.0.0"),
}


@pytest.mark.parametrize("name", IDS)
def test_kinds_of_id(db, name):
    type_, id_sql, kind, absent = IDS[name]
    daily(db, type_, id_sql, rows=200)
    planned = db.seal(PLAIN, dry_run=True)
    assert (
        db("SELECT 1 FROM pg_trigger")
        == db("SELECT 1 FROM pg_class WHERE relname ~ '^t_seal'")
        == []
    )
    done = db.seal(PLAIN)
    assert kinds(planned) == kinds(done) == {f"d{n}": kind for n in range(1, 9)}
    for result in planned, done:
        strays = sum(leaf.strays for leaf in result.leaves)
        assert strays == 1600 if kind == "directory" else strays <= 32
    assert len(db.visited(T_MISS, absent)) <= 3
    assert db.value("SELECT count(*) FROM app.t, app.t_lookup(t.id)") == 1800
    assert db.value("SELECT count(*) FROM app.t_detail_many(ARRAY(SELECT id FROM app.t))") == 1800
    assert db.column(
        "SELECT DISTINCT stage FROM app.t, app.t_provenance(t.id) WHERE at < $1", day(0)
    ) == ["likely"]
    assert leafprobe.verify(db.dsn, PLAIN)[0].ok
    assert leafprobe.check_plans(db.dsn, PLAIN)[0].ok


@pytest.mark.parametrize("rows", [200, 3000])
def test_a_wild_id_does_not_widen_a_leaf(db, rows):
    daily(db, "bigint", "CASE n % 100 WHEN 7 THEN 1e15 + n WHEN 8 THEN -n ELSE 1e6 + n END", rows)
    assert {(leaf.kind, leaf.strays) for leaf in db.seal(PLAIN).leaves} == {("range", rows // 50)}
    assert db.visited(T_MISS, 10**12) == {"d0", "d1"}
    assert db.value("SELECT count(*) FROM app.t, app.t_lookup(t.id)") == 9 * rows


def test_a_switch_from_uuid4_to_uuid7(db):
    daily(db, "uuid", f"CASE WHEN n < 700 THEN {V4} ELSE {V7} END::uuid")
    strays = {leaf.leaf[4:]: (leaf.kind, leaf.strays) for leaf in db.seal(PLAIN).leaves}
    assert [strays[f"d{n}"] for n in (6, 5, 4)] == [
        ("directory", 200),
        ("range", 100),
        ("range", 0),
    ]
    assert db.visited(T_MISS, db.value("SELECT id FROM app.d7 LIMIT 1")) == {"d7"}
    assert db.visited(T_MISS, uuid.UUID(int=2**127)) == {"d0"}
    assert db.value("SELECT count(*) FROM app.t, app.t_lookup(t.id)") == 1800


def test_equal_ids_that_are_spelt_differently(db):
    db("CREATE EXTENSION citext")
    daily(db, "citext", "'id' || 1000 + n")
    db.seal(PLAIN)
    assert "d3" not in db.visited(T_MISS, "ID1500")
    assert db.column("SELECT id FROM app.t_lookup('ID1500')") == ["id1500"]


@pytest.mark.parametrize(
    "call", ["provenance($1)", "detail($1)", "record($1)", "detail_many(ARRAY[$1::uuid])"]
)
def test_every_reader_skips_sealed_leaves(sealed, call):
    assert sealed.visited(f"SELECT * FROM app.history_{call}", UNKNOWN) == OPEN


def test_a_transaction_that_has_written_elsewhere_still_skips(sealed):
    client = sealed.client()
    client("BEGIN")
    client("INSERT INTO app.history VALUES (NULL, 'a', now())")
    assert client.visited(MISS, UNKNOWN) == OPEN


def test_leaves_that_come_and_go_do_not_bring_the_sweep_back(sealed):
    sealed("DROP TABLE app.a_m5")
    sealed.leaf("a", 2)
    assert sealed.visited(MISS, UNKNOWN) == OPEN | {"a_2"}


LAYOUTS = {
    # Each day's sub-partitions, and whether the seals outlast a new leaf.
    "HASH (n)": ([f"FOR VALUES WITH (MODULUS 2, REMAINDER {r})" for r in (0, 1)], True),
    "LIST (n)": (["FOR VALUES IN (0)", "FOR VALUES IN (1)"], False),
    "RANGE (n, id)": (
        ["FOR VALUES FROM (0, MINVALUE) TO (1, 0)", "FOR VALUES FROM (1, 0) TO (2, 0)"],
        False,
    ),
}


@pytest.mark.parametrize("key", LAYOUTS)
def test_days_with_partitions_of_their_own(db, key):
    parts, complete = LAYOUTS[key]
    db("CREATE TABLE app.t (id int, at timestamptz, n int) PARTITION BY RANGE (at)")
    for n in range(-20, 1):
        db(f"CREATE TABLE app.d{-n} PARTITION OF app.t {bounds(n)} PARTITION BY {key}")
        for m, bound in enumerate(parts):
            db(f"CREATE TABLE app.d{-n}_{m} PARTITION OF app.d{-n} {bound}")
            db("INSERT INTO app.t VALUES ($1, $2, $3)", 100 + 2 * n + m, day(n), m)
    assert len(db.seal(PLAIN).leaves) == 40
    assert "d9_0" not in db.visited(T_MISS, 5)
    db("CREATE TABLE app.x (LIKE app.t); INSERT INTO app.x VALUES (5, now() + '24h', 7)")
    reader = db.client()
    reader("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    db(f"ALTER TABLE app.t ATTACH PARTITION app.x {bounds(1)}")
    for client in db, reader:
        assert_agree(client, table="app.t")
    assert ("d9_0" not in db.visited(T_MISS, 6)) == complete


def test_a_default_branch_that_gains_and_loses_values(db):
    db(f"""
        CREATE TABLE app.t (id int, k text, at timestamptz) PARTITION BY LIST (k);
        CREATE TABLE app.a PARTITION OF app.t FOR VALUES IN ('a');
        CREATE TABLE app.rest PARTITION OF app.t DEFAULT PARTITION BY RANGE (at);
        CREATE TABLE app.old PARTITION OF app.rest {bounds(-3)}
    """)
    assert kinds(db.seal(PLAIN)) == {"old": "directory"}
    db("CREATE TABLE app.b PARTITION OF app.t FOR VALUES IN ('b'); DROP TABLE app.a")
    db("INSERT INTO app.t VALUES (1, 'a', $1), (2, 'b', $1)", day(-3))
    assert_agree(db, table="app.t")


@pytest.mark.parametrize(
    "swap",
    [
        "ALTER TYPE app.e RENAME VALUE 'x' TO 't'; ALTER TYPE app.e RENAME VALUE 'y' TO 'x'; ALTER TYPE app.e RENAME VALUE 't' TO 'y'",
        "ALTER TABLE app.t RENAME at TO t; ALTER TABLE app.t RENAME born TO at; ALTER TABLE app.t RENAME t TO born",
    ],
    ids=["labels", "columns"],
)
def test_names_in_pins_that_change_places(db, swap):
    db("CREATE TYPE app.e AS ENUM ('x', 'y')")
    db(
        "CREATE TABLE app.t (id int, k app.e, at timestamptz, born timestamptz) PARTITION BY LIST (k)"
    )
    for id_, k in enumerate("xy"):
        db(f"CREATE TABLE app.{k} PARTITION OF app.t FOR VALUES IN ('{k}') PARTITION BY RANGE (at)")
        for n in range(-6, 0):
            db(f"CREATE TABLE app.{k}{-n} PARTITION OF app.{k} {bounds(n)}")
            db(
                "INSERT INTO app.t VALUES ($1, $2, $3, $4)",
                (id_ * 6 - n) * 377 % 999,
                k,
                day(n),
                day(-7 - n),
            )
    db.seal(PLAIN)
    db(swap)
    assert_agree(db, table="app.t")


def test_merged_probes_take_in_all_their_leaves(db, monkeypatch):
    monkeypatch.setattr(grouping, "FEW_PROBES", 2)
    db("CREATE TABLE app.t (id uuid, k bigint) PARTITION BY RANGE (k)")
    # As floats, these bounds cannot be told apart.
    for name, n in zip("qwertyuiopas", range(2**62, 2**62 + 24, 2), strict=True):
        db(f"CREATE TABLE app.{name}_ PARTITION OF app.t FOR VALUES FROM ({n}) TO ({n + 1})")
        db("INSERT INTO app.t VALUES ($1, $2)", uuid4(n), n)
    db.seal(PLAIN)
    assert_agree(db, table="app.t")


def test_scope(db):
    db("CREATE TABLE app.t (id int, tenant int, at timestamptz) PARTITION BY LIST (tenant)")
    for t in 1, 2:
        db(f"CREATE TABLE app.t{t} PARTITION OF app.t FOR VALUES IN ({t}) PARTITION BY RANGE (at)")
        for n in range(-4, 1):
            db(f"CREATE TABLE app.t{t}_{-n} PARTITION OF app.t{t} {bounds(n)}")
            db("INSERT INTO app.t VALUES ($1, $2, $3)", n * 7 % 5, t, day(n))
    db.seal(plain(seal=True, seal_after="0s", scope=["tenant"]))
    assert db.value("SELECT count(*) FROM app.t, app.t_detail(id, tenant) d WHERE d = t") == 10
    assert not {"t1_3", "t2_3"} & db.visited("SELECT * FROM app.t_lookup(9, $1)", 1)


def test_which_leaves_are_closed(db):
    db.history()("CREATE TABLE app.rest PARTITION OF app.a DEFAULT")
    db.add(day(1))
    assert set(kinds(db.seal(config(seal=True, seal_after="4d")))) == {"a_m5", "b_m5"}
    db("CREATE TABLE app.t (id int, batch int) PARTITION BY RANGE (batch)")
    for n in range(4):
        db(f"CREATE TABLE app.n{n} PARTITION OF app.t FOR VALUES FROM ({n}) TO ({n + 1})")
    db("INSERT INTO app.t VALUES (1, 0), (2, 2)")
    assert set(kinds(db.seal(PLAIN))) == {"n0", "n1"}


def test_a_second_run_changes_nothing(sealed):
    before = sealed.functions()
    again = sealed.seal()
    assert (again.leaves, again.publication.outcome) == ((), "current")
    assert sealed.functions() == before
    status = sealed.status(SEALED).seals
    assert (status.closed, status.sealed, status.directories, status.strays) == (10, 10, 5, 5)
    assert status.bytes > 0


def test_a_run_resumes_where_it_stopped(db, monkeypatch):
    choose, armed = Sampler.choose, []

    def stop_at_the_fourth(self, leaf):
        armed.append(leaf.name)
        if len(armed) == 4:
            raise KeyboardInterrupt
        return choose(self, leaf)

    monkeypatch.setattr(Sampler, "choose", stop_at_the_fourth)
    with pytest.raises(KeyboardInterrupt):
        db.history().seal()
    db.publish(SEALED)
    assert_agree(db)
    assert len(db.seal().leaves) == 10
    assert armed[3] == armed[4]


def test_sealers_may_overlap(db):
    db.history()
    runs = [in_thread(db.seal) for _ in range(3)]
    assert sum(len(run.result(120).leaves) for run in runs) == 10
    assert db.status(SEALED).seals.strays == 125


def test_a_busy_leaf_fails_alone(db):
    writer = db.history().client()
    writer("BEGIN; LOCK app.a_m3 IN ROW EXCLUSIVE MODE")
    result = db.seal()
    assert [leaf.leaf for leaf in result.leaves if leaf.outcome == "failed"] == ["app.a_m3"]
    assert not result.ok
    assert db.visited(MISS, UNKNOWN) == OPEN | {"a_m3"}


def test_retired_leaves_leave_nothing_behind(sealed):
    sealed("DROP TABLE app.b_m5; ALTER TABLE app.b DETACH PARTITION app.b_m4")
    result = sealed.seal()
    assert kinds(result) == {"b_m4": "released"}
    assert sealed.value("SELECT count(DISTINCT tgrelid) FROM pg_trigger") == 8
    assert sealed.status(SEALED).seals.strays == 3


def test_the_room_of_old_strays_is_used_again(db):
    daily(db, "uuid", uuid4_sql("n"), rows=2000)
    db.seal(PLAIN)
    first = db.status(PLAIN).seals.bytes
    for n in range(1, 9):
        db(f"ALTER TABLE app.d{n} DISABLE TRIGGER USER")
        assert db.seal(PLAIN).forgotten == 2000
    assert db.status(PLAIN).seals.bytes < 1.3 * first


def test_unseal_and_uninstall_remove_it_all(db):
    bare = objects(db.history())
    db.publish(SEALED)
    unsealed = objects(db)
    db.seal()
    assert leafprobe.unseal(db.dsn, SEALED, dry_run=True)[0].leaves == 10
    assert leafprobe.uninstall(db.dsn, SEALED, dry_run=True).removed
    assert db.visited(MISS, UNKNOWN) == OPEN
    leafprobe.unseal(db.dsn, SEALED)
    db.publish(SEALED, force=True)  # the condition's helpers stay for one publication
    assert objects(db) == unsealed
    assert db.status(SEALED).state == "current"
    for arguments in {"config": config()}, {"everything": True}:
        db.seal()
        assert "sequence app.history_seal_fuse" in leafprobe.uninstall(db.dsn, **arguments).removed
        assert objects(db) == bare


def test_parts_that_were_renamed_or_given_away_are_removed_too(db):
    db.history().seal()
    db("ALTER TABLE app.a DETACH PARTITION app.a_m5")
    db.client("postgres")("ALTER TABLE app.a_m5 OWNER TO other")
    assert db.seal().ok
    assert db.status(SEALED).seals.ok
    db("ALTER TABLE app.history_seal_fuse RENAME TO strays_x")
    leafprobe.uninstall(db.dsn, everything=True)
    assert not [name for (name,) in objects(db) if "strays" in name or "seal" in name]


def test_seals_are_opt_in(sealed):
    assert "seal_fuse" not in leafprobe.render(sealed.dsn, SEALED)
    with pytest.raises(ConfigError, match="seal = true"):
        sealed.seal(config())
    sealed.publish(config())
    assert len(sealed.visited(MISS, UNKNOWN)) == 14
    assert not sealed.status(config()).seals.ok


def test_a_seal_obstructs_a_change_of_the_ids_type(sealed):
    retype = "ALTER TABLE app.history ALTER id TYPE text"
    with pytest.raises(psycopg.errors.FeatureNotSupported, match="trigger"):
        sealed(retype)
    leafprobe.unseal(sealed.dsn, SEALED)
    sealed(retype)


@pytest.mark.parametrize(
    ("column", "cause"),
    [
        ("bit(4)", "no hash function"),
        ("int[]", "made of others"),
        ("pg_am", "made of others"),
        ("int GENERATED ALWAYS AS (1) STORED", "generated"),
    ],
)
def test_ids_that_cannot_be_sealed(db, column, cause):
    db(f"CREATE TABLE app.t (id {column}, at timestamptz) PARTITION BY RANGE (at)")
    with pytest.raises(ConfigError, match=cause):
        db.seal(PLAIN)


@pytest.mark.parametrize(
    ("theirs", "cause"),
    [
        ("CREATE TABLE app.history_seal_fuse ()", "not made by leafprobe"),
        ("""CREATE TABLE app.history_seal_fuse (); COMMENT ON TABLE app.history_seal_fuse IS
            'leafprobe seals {"format": 99, "table": "app.history", "prefix": "history"}'""", "newer"),
    ],
)  # fmt: skip
def test_what_is_not_ours_is_left_alone(db, theirs, cause):
    db.history()(theirs)
    before = objects(db)
    with pytest.raises(LeafprobeError, match=cause):
        db.seal()
    assert objects(db) == before


def test_awkward_names(db):
    db(f"""
        CREATE SCHEMA "My $body$"; CREATE TABLE "My $body$"."it's %s" ("I""d" text, at date) PARTITION BY RANGE (at);
        CREATE TABLE app."o'ld" PARTITION OF "My $body$"."it's %s" {bounds(-3)};
        INSERT INTO app."o'ld" SELECT 'a''\\' || 100 + n, '{day(-3)}' FROM generate_series(1, 99) n
    """)
    what = plain('"My $body$"."it\'s %s"', '"I""d"', prefix='"p\\' + "p" * 58 + '"', seal=True)
    result = db.seal(what)
    assert kinds(result) == {'"o\'ld"': "range"}
    db(f"INSERT INTO app.\"o'ld\" VALUES ('z', '{day(-3)}')")
    assert db.status(what).seals.reopened == 1
    assert leafprobe.verify(db.dsn, what)[0].ok


def test_the_watcher_seals_and_mends(db):
    def quick():
        status = db.status(SEALED)
        return status.state == "current" and status.seals.sealed == 10

    with leafprobe.Watcher(db.history().dsn, SEALED, interval=0.05):
        eventually(quick, 90)
        db("ALTER TABLE app.a_m3 DISABLE TRIGGER USER")
        eventually(quick, 90)
    assert db.visited(MISS, UNKNOWN) == OPEN


def test_the_command_line(db):
    table = ["--dsn", db.history().dsn, "--table", "app.history", "--id", "id"]
    assert "would seal" in run("seal", "--dry-run", *table).stdout
    (result,) = json.loads(run("seal", "--json", *table).stdout)["tables"]
    assert {leaf["kind"] for leaf in result["leaves"]} == {"directory"}
    status = run("status", *table)
    assert (status.exit_code, "closed leaves sealed" in status.stdout) == (0, True)
    assert "sequence app.history_seal_fuse" in run("unseal", *table).stdout
    assert "has no seals" in run("unseal", *table).stdout
