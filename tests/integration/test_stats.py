"""`stats` turns the server's counters into figures that mean what the manual says."""

import itertools
import json
import re
import time
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

import leafprobe
from leafprobe import Config, ConfigError, Table
from leafprobe.commands.stats import stats as stats_module
from tests.cli import TABLE, run
from tests.support import HISTORY, SEALED, Client, config, day, eventually, plain, uuid7

ROOT = Path(__file__).parents[2]
MISS = f"SELECT * FROM app.history_detail('{uuid7(day(-2), 99)}')"
MISS_T = "SELECT * FROM app.t WHERE id = -1"
BY_INDEX = "SET enable_seqscan = off; SET enable_bitmapscan = off"
_marks = itertools.count()


def send(db, *statements, user="owner"):
    """Runs these and waits until they are counted, which each version does in its own time."""
    with closing((client := Client(db.server.dsn(db.name, user))).connection):
        pid = client.value("SELECT pg_backend_pid()")
        for statement in statements:
            client(statement)
    eventually(lambda: not db("SELECT 1 FROM pg_stat_activity WHERE pid = $1", pid))
    # PostgreSQL 14 sends counts to a collector, which takes them in order.
    mark = f"public.mark_{next(_marks)}"
    with closing((client := Client(db.dsn)).connection):
        client(f"CREATE TABLE {mark} (); TABLE {mark}")
    eventually(lambda: db.value("SELECT pg_stat_get_numscans($1::regclass)", mark))


@pytest.fixture
def during(db, monkeypatch):
    """The results for an interval in which just these statements run."""

    def measure(what, *statements, user="owner"):
        pause = SimpleNamespace(sleep=lambda _: send(db, *statements, user=user))
        monkeypatch.setattr(stats_module, "time", pause)
        results = leafprobe.stats(db.dsn, what, interval=1)
        return results[0] if len(results) == 1 else results

    return measure


def table(db, leaves=6, rows=3, index="CREATE INDEX ON app.t (id)"):
    send(
        db,
        "CREATE TABLE app.t (id int, at int, tenant int) PARTITION BY RANGE (at)",
        *(leaf(n) for n in range(leaves)),
        f"INSERT INTO app.t SELECT n, n % {leaves}, 1 FROM generate_series(1, {leaves * rows}) n",
        f"{index}; ANALYZE app.t",
    )


def leaf(n):
    return f"CREATE TABLE app.t{n} PARTITION OF app.t FOR VALUES FROM ({n}) TO ({n + 1})"


def test_hits_are_no_sweeps_and_misses_are(published, during):
    hit = f"SELECT * FROM app.history_detail('{uuid7(day(-1, 5, 30))}')"
    hits = during(config(), *[hit] * 20).traffic
    assert (hits.sweeps, hits.fruitless, hits.calls, hits.sweep_share) == (0, 0, None, None)
    assert (hits.busiest[0].leaf, hits.busiest[0].scans) == ("app.a_m1", 20)
    assert hits.busiest[0].share == 20 / hits.scans
    tracked = "SET track_functions = pl"
    mixed = during(config(), tracked, *[hit] * 15, *[MISS] * 5, user="postgres").traffic
    assert (mixed.sweeps, mixed.calls, mixed.sweep_share) == (5, 20, 0.25)
    assert mixed.fruitless >= 5
    shown = run("stats", *TABLE, "--dsn", published.dsn).stdout
    assert "calls    20\n  sweeps   at most 5 (25% of the calls)" in shown


def test_sealed_misses_are_no_sweeps_until_the_seals_are_lost(sealed, during):
    assert during(SEALED, *[MISS] * 5).traffic.sweeps == 0
    result = during(SEALED, "SELECT setval('app.history_seal_fuse', 1)", *[MISS] * 5)
    assert (result.traffic.sweeps, result.seals.sealed, result.state) == (5, 0, "stale")


@pytest.mark.parametrize(
    ("index", "setting"),
    [
        ("CREATE INDEX ON app.t (id)", "SELECT 'small leaves are read sequentially'"),
        ("CREATE INDEX ON app.t (id); CREATE INDEX ON app.t2 (id, at)", BY_INDEX),
        ("CREATE INDEX ON app.t USING hash (id)", BY_INDEX),
        ("CREATE INDEX ON app.t1 (id); CREATE INDEX ON app.t (tenant, id)", BY_INDEX),
        ("CREATE TABLE app.rest PARTITION OF app.t DEFAULT", BY_INDEX),
    ],
)
def test_the_parents_sweeps_count_however_it_scans(db, during, index, setting):
    table(db, index=index)
    result = during(plain(), setting, *[MISS_T] * 7)
    assert (result.state, result.traffic.sweeps, result.age_seconds) == ("missing", 7, None)
    assert bool(result.notes) == ("ON app.t (id)" not in index)


def test_a_sweep_by_one_column_is_none_by_another(db, during):
    table(db, index="CREATE INDEX ON app.t (id); CREATE INDEX ON app.t (tenant)")
    entries = Config(
        [Table("app.t", "id"), Table("app.t", "tenant", "b"), Table("app.t", "id", "c")]
    )
    results = during(entries, BY_INDEX, *[MISS_T] * 7)
    assert [result.traffic.sweeps for result in results] == [7, 0, 7]
    assert [len(result.notes) for result in results] == [1, 0, 1]


@pytest.mark.parametrize(
    "change",
    [
        leaf(9),
        "DROP TABLE app.t0",
        "ALTER TABLE app.t DETACH PARTITION app.t0",
        "REINDEX TABLE app.t0",
        "REINDEX TABLE CONCURRENTLY app.t0",
        "CREATE INDEX ON app.t0 (id)",
    ],
)
def test_a_changed_leaf_neither_hides_sweeps_nor_adds_any(db, during, change):
    table(db)
    send(db, BY_INDEX, *[MISS_T] * 20)
    traffic = during(plain(), BY_INDEX, *[MISS_T] * 3, change, *[MISS_T] * 4).traffic
    assert (traffic.sweeps, traffic.fruitless) == (7, 7)
    # Building an index scans each leaf once.
    assert leafprobe.stats(db.dsn, plain())[0].traffic.sweeps in (27, 28)


def test_fruitless_scans_tell_spread_hits_from_sweeps_that_stop_early(db, during):
    table(db)
    hits = [f"SELECT * FROM app.t WHERE id = {n} AND at = {n % 6}" for n in range(1, 19)]
    spread = during(plain(), BY_INDEX, *hits).traffic
    assert (spread.sweeps, spread.fruitless) == (3, 0)
    early = during(plain(), BY_INDEX, *["SELECT * FROM app.t WHERE id = 4 LIMIT 1"] * 5).traffic
    assert (early.sweeps, early.fruitless) == (0, 5)


@pytest.mark.parametrize("shape", ["tenant first", "time first", "one key"])
def test_each_scope_has_its_own_sweeps(db, during, shape):
    key = {"tenant first": "LIST (tenant)", "time first": "LIST (at)"}.get(
        shape, "RANGE (tenant, at)"
    )
    ddl = [f"CREATE TABLE app.t (id int, at int, tenant int) PARTITION BY {key}"]
    for a in range(3):
        below = "at" if shape == "tenant first" else "tenant"
        branch = f"CREATE TABLE app.b{a} PARTITION OF app.t FOR VALUES IN ({a}) PARTITION BY LIST ({below})"
        ddl += [branch] if shape != "one key" else []
        for b in range(3):
            place = f"app.b{a} FOR VALUES IN ({b})"
            if shape == "one key":
                place = f"app.t FOR VALUES FROM ({a}, {b}) TO ({a}, {b + 1})"
            ddl.append(f"CREATE TABLE app.t{a}{b} PARTITION OF {place}")
    send(db, *ddl)
    misses = [f"{MISS_T} AND tenant = {n}" for n in (0, 0, 0, 2, 2)]
    assert during(plain(scope=["tenant"]), *misses).traffic.sweeps == 5


def test_trees_that_cannot_sweep(db):
    db("CREATE TABLE app.t (id int) PARTITION BY HASH (id)")
    assert leafprobe.stats(db.dsn, plain())[0].traffic.sweeps is None
    for n in range(2):
        db(f"CREATE TABLE app.t{n} PARTITION OF app.t FOR VALUES WITH (MODULUS 2, REMAINDER {n})")
    assert "not counted" in run("stats", "--table", "app.t", "--id", "id", "--dsn", db.dsn).stdout


def test_a_foreign_leaf_hides_nothing(db, during):
    table(db, index="SELECT 1")
    db.client("postgres")("""
        CREATE FOREIGN DATA WRAPPER nowhere; CREATE SERVER far FOREIGN DATA WRAPPER nowhere;
        CREATE FOREIGN TABLE app.far PARTITION OF app.t FOR VALUES FROM (50) TO (60) SERVER far
    """)
    result = during(plain(), *[f"{MISS_T} AND at < 50"] * 3)
    assert (result.traffic.sweeps, result.notes[0]) == (
        3,
        "foreign leaves are not counted: app.far",
    )


def test_counters_that_cannot_tell(db, during):
    table(db)
    result = during(plain(), MISS_T, "SELECT pg_stat_reset()", user="postgres")
    assert (result.traffic, "reset" in result.notes[0]) == (None, True)
    db.client("postgres")(f"ALTER DATABASE {db.name} SET track_counts = off")
    (result,) = leafprobe.stats(db.dsn, plain())
    assert (result.traffic, "track_counts" in result.notes[0]) == (None, True)


def test_stats_itself_scans_no_leaf(sealed, during):
    sql = "SELECT sum(seq_scan + idx_scan) FROM pg_stat_user_tables WHERE relname ~ '^[ab]_'"
    assert during(SEALED).traffic.scans == 0
    send(sealed)
    assert sealed.value(sql) == 0


def test_the_age_is_that_of_the_last_publication(published):
    start = published.value("SELECT date_trunc('second', now())")
    published("SET TimeZone = 'Asia/Tokyo'; SET DateStyle = 'ISO, DMY'")
    published(leafprobe.render(published.dsn, config()))
    (result,) = leafprobe.stats(published.dsn, config())
    now = published.value("SELECT now()")
    assert start <= result.published_at <= now
    assert 0 <= result.age_seconds <= (now - start).total_seconds()
    leafprobe.install(published.dsn)
    assert published.value("SELECT published_at FROM leafprobe.status") == result.published_at
    published(leafprobe.render(published.dsn, config(), portable=True))
    assert leafprobe.stats(published.dsn, config())[0].published_at is None
    assert published.one("SELECT reasons, published_at FROM leafprobe.status") == (
        ["portable"],
        None,
    )


def test_a_monitor_sees_what_it_may_and_is_told_the_rest(sealed):
    dsn = sealed.server.dsn(sealed.name, "other")
    assert leafprobe.stats(sealed.dsn, SEALED)[0].seals == (owners := sealed.status(SEALED).seals)
    (blind,) = leafprobe.stats(dsn, SEALED)
    assert (blind.state, blind.seals, blind.traffic.sweeps) == ("current", None, 0)
    assert "USAGE on the schema app" in blind.notes[0]
    sealed("GRANT USAGE ON SCHEMA app TO other")
    (seeing,) = leafprobe.stats(dsn, SEALED)
    assert seeing.seals == owners


def test_ddl_does_not_hold_it_up(sealed):
    holder = sealed.client()
    holder("BEGIN; LOCK app.history")
    assert leafprobe.stats(sealed.dsn, SEALED, timeout=20)[0].seals.sealed == 10
    holder("ALTER SEQUENCE app.history_seal_marks_0 CACHE 1")
    (result,) = leafprobe.stats(sealed.dsn, SEALED, timeout=20)
    assert (result.state, result.seals, result.traffic.sweeps) == ("current", None, 0)
    assert "holds a lock" in result.notes[0]


def test_prometheus_text_survives_odd_names_and_lost_tables(sealed, during):
    odd = 'app."a ""b"" \\ \n c"'
    sealed(f"CREATE TABLE {odd} (id int) PARTITION BY HASH (id)")
    others = [Table("app.gone", "id"), Table(odd, "id"), Table("app.history", "nope", "typo")]
    results = during(Config([*others, *SEALED.tables]), MISS)
    text = leafprobe.prometheus_text(results)
    value = r'"(?:[^"\\\n]|\\[\\"n])*"'
    samples = [line for line in text.splitlines() if not line.startswith("#")]
    assert all(re.fullmatch(rf"\w+{{\w+={value}(,\w+={value})+}} [\d.]+", s) for s in samples)
    assert len({sample.rpartition(" ")[0] for sample in samples}) == len(samples)
    assert [sample[-1] for sample in samples[:4]] == list("0101")
    assert r'prefix="a \"b\" \\ \n c",state="missing"} 1' in text
    assert 'leafprobe_sealed_leaves{table="app.history",prefix="history"} 10\n' in text
    names = set(re.findall(r"(?m)^leafprobe_\w+", text))
    rules = (ROOT / "examples/prometheus/alerts.yml").read_text()
    assert set(re.findall(r"leafprobe_\w+", rules)) <= names
    documented = set(re.findall(r"`(leafprobe_\w+)`", (ROOT / "docs/monitoring.md").read_text()))
    assert documented == names | {"leafprobe_calls_per_second"}


def test_the_command(published):
    options = ["stats", *TABLE, "--dsn", published.dsn]
    shown = run(*options).stdout
    assert re.match(r"app.history: current \(14 leaves, published \d+ \w+ ago\)\n", shown)
    assert "track_functions" in shown
    start = time.monotonic()
    (found,) = json.loads(run(*options, "--json", "--interval", "0.1").stdout)["tables"]
    assert 0.1 <= found["traffic"]["seconds"] <= time.monotonic() - start
    assert re.fullmatch(r"[-\d]+T[:\d]+\+00:00", found["published_at"])
    for mistake in ["--json", "--prometheus"], ["--interval", "0"], ["--interval", "nan"]:
        assert run(*options, *mistake).exit_code == 2
    gone = ["stats", "--table", "app.gone", "--id", "id", "--dsn", published.dsn]
    assert (run(*gone).exit_code, "no table app.gone" in run(*gone).stderr) == (3, True)
    scraped = run(*gone, "--prometheus", "--interval", "0.01")
    assert (scraped.exit_code, scraped.stdout[-3:]) == (0, " 0\n")
    with pytest.raises(ConfigError, match="prefix"):
        leafprobe.stats(published.dsn, Config([Table(**HISTORY), Table("APP.history", "at")]))


def test_a_statement_for_many_ids_counts_up_to_once_for_each(db, during):
    table(db)
    many = "SELECT * FROM app.t WHERE id = ANY('{-1,-2,-3,-4}')"
    assert 1 <= during(plain(), BY_INDEX, many).traffic.sweeps <= 4


def test_empty_leaves_ahead_are_not_typical(db, during):
    table(db, leaves=3)
    send(db, *map(leaf, range(3, 10)))
    recent = during(plain(), *["SELECT * FROM app.t WHERE at >= 2"] * 9).traffic
    assert (recent.sweeps, recent.fruitless) == (0, 0)
    assert during(plain(), *[MISS_T] * 4).traffic.fruitless == 4


@pytest.mark.parametrize("interval", [86401, 1e10, 1e300])
def test_an_interval_of_more_than_a_day_is_refused(db, interval):
    with pytest.raises(ConfigError, match="at most a day"):
        leafprobe.stats(db.dsn, plain(), interval=interval)
