"""`bench`. Its times are not judged here, only what it makes of given ones."""

import json

import pytest

import leafprobe
from leafprobe.commands import bench
from leafprobe.commands.bench import Timing, judge
from leafprobe.demo.server import Server
from tests.cli import TABLE, run
from tests.support import SEALED, config, plain, sole_database


def test_it_counts_locks_as_a_role_that_can_only_read(sealed):
    sealed("GRANT USAGE ON SCHEMA app TO reader; GRANT SELECT ON app.tasks, app.history TO reader")
    (result,) = leafprobe.bench(sealed.client("reader").dsn, SEALED, seconds=0.1)
    timings = {timing.name: timing for timing in result.timings}
    assert timings["parent, generic plan"].hit_locks > 14
    assert timings["app.history_detail"].hit_locks <= 16
    assert all(timing.hit > 0 and timing.miss > 0 for timing in result.timings)


def test_it_cannot_write(published):
    published("""
        CREATE SEQUENCE app.s; ALTER TABLE app.history ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY p ON app.history USING (current_setting('jit') = 'off' OR nextval('app.s') > 0)
    """)
    with pytest.raises(leafprobe.DatabaseError, match="read-only"):
        leafprobe.bench(published.dsn + " options='-c jit=on'", config(), seconds=0.1)


def test_with_no_readers_it_times_the_parent(db):
    result = run("bench", "--seconds", "0.1", *TABLE, "--dsn", db.history().dsn)
    assert (result.exit_code, db.functions()) == (0, [])
    assert "parent, prepared" in result.stdout
    assert result.stdout.isascii()
    assert "\x1b" not in result.stdout


def test_a_column_whose_values_repeat(db):
    (result,) = leafprobe.bench(db.history().dsn, plain("app.history", "class"), seconds=0.1)
    assert (result.helps, "values of class repeat" in result.verdict[0]) == (False, True)
    assert "set unique = false" in result.verdict[1]


def test_a_scope_and_ids_of_which_no_absent_one_can_be_made(db):
    db("""
        CREATE TABLE app.t (id inet, tenant int, k int) PARTITION BY LIST (k);
        CREATE TABLE app.one PARTITION OF app.t FOR VALUES IN (1); INSERT INTO app.t VALUES ('::1', 5, 1)
    """)
    db.publish(plain(scope=["tenant"]))
    options = ["--table", "app.t", "--id", "id", "--dsn", db.dsn, "--json", "--seconds", "0.1"]
    ours = json.loads(run("bench", *options).stdout)["tables"][0]["timings"][-1]
    assert (ours["name"], ours["hit"] > 0, ours["miss"]) == ("app.t_detail", True, None)


@pytest.mark.parametrize(
    ("sql", "limit", "cause"),
    [
        ("TRUNCATE app.history", {}, "no rows"),
        ("DROP INDEX app.history_id_idx", {"_SMALL_LEAF_PAGES": 1}, "leafprobe index first"),
    ],
    ids=["empty", "unindexed"],
)
def test_what_would_do_harm_is_not_timed(db, monkeypatch, sql, limit, cause):
    db.history()(sql)
    for name, value in limit.items():
        monkeypatch.setattr(bench, name, value)
    (result,) = leafprobe.bench(db.dsn, config())
    assert (result.timings, result.helps, cause in result.verdict[0]) == ((), None, True)


@pytest.fixture(scope="module")
def cramped():
    """A lock table of 10 * 20 slots, and 30 leaves that take 4 locks each."""
    settings = {"max_locks_per_transaction": "10", "max_connections": "20", "autovacuum": "off"}
    with Server(**settings) as server, sole_database(server) as db:
        db("CREATE TABLE app.t (id int, k int, tenant text) PARTITION BY RANGE (k)")
        db("CREATE INDEX ON app.t (id); CREATE INDEX ON app.t (k); CREATE INDEX ON app.t (k, id)")
        for n in range(30):
            bounds = f"FROM ({n * 100}) TO ({n * 100 + 100})"
            db(f"CREATE TABLE app.t_{n} PARTITION OF app.t FOR VALUES {bounds}")
        db("INSERT INTO app.t SELECT g, g, 'a' FROM generate_series(0, 2999) g; ANALYZE app.t")
        yield db


@pytest.fixture
def crowded(cramped):
    """Another session holds so many locks that the parent query no longer fits."""
    holder = cramped.client()
    holder("SELECT pg_advisory_lock(g) FROM generate_series(1, 60) g")
    yield cramped
    holder("SELECT pg_advisory_unlock_all()")
    holder.connection.close()


@pytest.fixture
def locks(monkeypatch):
    """The locks that each of bench's reads took."""
    taken, read = [], bench._Contender.read

    def counted(self, values):
        with self.session.connection.transaction():
            rows = read(self, values)
            taken.append(self.session.row("bench/locks").locks)
        return rows

    monkeypatch.setattr(bench._Contender, "read", counted)
    return taken


def test_a_parent_that_takes_over_half_the_lock_table_is_timed(cramped):
    cramped.publish(plain())
    (result,) = leafprobe.bench(cramped.dsn, plain(), seconds=0.1)
    parent, *_, reader = result.timings
    assert (parent.name, parent.hit_locks > 100, reader.name) == ("parent", True, "app.t_detail")


@pytest.mark.parametrize("settings", [{"scope": ["tenant"]}, {"seal": True, "seal_after": "0s"}])
def test_with_no_room_for_the_parent_the_reader_is_timed_alone(crowded, locks, settings):
    what = plain(prefix="alone", **settings)
    (crowded.seal if "seal" in settings else crowded.publish)(what)
    (result,) = leafprobe.bench(crowded.dsn, what, seconds=0.1)
    (reader,) = result.timings
    assert (reader.name, reader.hit > 0, reader.miss) == ("app.alone_detail", True, None)
    assert "about 121 locks, and the lock table can spare 90" in result.verdict[0]
    assert max(locks) < 30
    leafprobe.uninstall(crowded.dsn, what)


def test_ids_for_which_the_reader_would_sweep_are_not_read(crowded, locks):
    crowded.publish(plain())
    # The readers stay current, but their id ranges now mislead for the outer leaves.
    flip = "UPDATE app.t SET id = 2999 - id WHERE k < 1000 OR k >= 2000"
    crowded(flip)
    (result,) = leafprobe.bench(crowded.dsn, plain(), seconds=0.1)
    crowded(flip)
    assert "sampled ids were left out" in result.warnings[-1]
    assert max(locks) < 30


def test_with_no_room_and_no_current_reader_nothing_is_read(crowded, locks):
    (result,) = leafprobe.bench(crowded.dsn, plain(prefix="none"))
    assert (result.timings, locks, "run leafprobe publish" in result.verdict[0]) == ((), [], True)


def test_with_no_room_many_rows_are_not_read(crowded, locks):
    (result,) = leafprobe.bench(crowded.dsn, plain(prefix="many", unique=False))
    assert (result.timings, locks, "a reader of many rows" in result.verdict[0]) == ((), [], True)


def test_with_no_room_the_first_miss_ends_the_timing(crowded, monkeypatch):
    crowded.publish(plain())
    monkeypatch.setattr(bench, "_near_hits", lambda *_: [("-1",)])
    (result,) = leafprobe.bench(crowded.dsn, plain())
    assert (result.timings, "a sampled row has gone" in result.verdict[0]) == ((), True)


@pytest.mark.parametrize(
    ("days", "reader", "sealed_", "helps", "words"),
    [
        (30, (100, 100), True, True, "a hit is 20 times faster"),
        (30, (100, 5000), False, True, "set seal = true"),
        (30, (1900, 5000), False, False, "only seal = true can"),
        (30, (4000, 100), True, False, "2.0 times slower"),
        (30, None, False, None, "run leafprobe publish"),
        (2, (1900, 100), False, False, "will not help here: with 4 leaves"),
    ],
)
def test_the_verdict(db, days, reader, sealed_, helps, words):
    target = db.history(days=range(1, days + 1)).script().layout
    parents = [Timing("a", 9000, 9, 4000, 9), Timing("b", 2000, 9, 8000, 9)]
    ours = reader and Timing("ours", reader[0], 1, reader[1], 1)
    found, lines = judge(target, parents, ours, sealed_)
    assert (found, words in "\n".join(lines)) == (helps, True)
