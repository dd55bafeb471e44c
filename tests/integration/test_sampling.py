"""The spot checks of a publication: ids that repeat, and routes that miss."""

import re
from contextlib import contextmanager

import pytest

import leafprobe
from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import locate
from leafprobe.database import Deadline, Session, connect
from leafprobe.readers.prepare import route_hits
from leafprobe.sampling import repeats
from leafprobe.sampling.sample import PUBLICATION, Sample
from leafprobe.sampling.survey import Survey
from tests.cli import run
from tests.integration.test_ids import UUID7
from tests.support import bounds, day, eventually, plain, uuid4_sql


def table(db, id_="n", type_="bigint", leaves=40, each=50, index="id", at="born"):
    """Daily leaves. The id is an expression over the serial number n and the time `born`."""
    db(f"CREATE TABLE app.t (id {type_}, org int, at timestamptz) PARTITION BY RANGE (at)")
    db(";".join(f"CREATE TABLE app.t{n} PARTITION OF app.t {bounds(n - leaves)}" for n in range(leaves)))  # fmt: skip
    db(f"""
        INSERT INTO app.t SELECT {id_}, n % 2, {at} FROM generate_series(0, {leaves * each - 1}) n,
        LATERAL (SELECT '{day(-leaves)}'::timestamptz + (n + 0.5) * interval '24h' / {each}) t (born)
    """)
    if index:
        db(f"CREATE INDEX ON app.t ({index})")


@contextmanager
def sampled(db, what=None, limits=PUBLICATION, dsn=None):
    with connect(dsn or db.dsn, Deadline(600)) as session, session.transaction():
        entry = locate(session, (what or plain()).tables[0])
        catalog = Catalog(session)
        survey = Survey.of(catalog, entry)
        yield Sample.draw(survey, limits._replace(seconds=60), False)


def repeated(db, *arguments, **keywords):
    with sampled(db, *arguments, **keywords) as sample:
        found = repeats.find(sample)
    assert (sample.budget.trouble, found.sampled > 0) == (None, True)
    return found.repeated / found.sampled


def test_publish_and_the_hook_say_that_ids_repeat_and_look_only_when_they_publish(db, monkeypatch):
    table(db, "n / 2", leaves=2)
    db.publish(plain(unique=True))
    (warning,) = leafprobe.on_startup(db.dsn, plain())[0].warnings
    assert re.match(r"ids repeat: (\d+) of \1 sampled values of id have several rows", warning)
    assert warning.endswith(repeats.ADVICE)
    assert db.publish(plain(), force=True).warnings == (warning,)
    monkeypatch.delattr(Sample, "draw")
    assert db.publish(plain()).outcome == "current"
    assert leafprobe.on_startup(db.dsn, plain())[0].outcome == "current"


@pytest.mark.parametrize("index", ["id", None])
@pytest.mark.parametrize(
    ("id_", "share"),
    [("n", 0), ("n / 2", 1), ("n % 50 + n / 100 * 100", 1), ("n % 250", 1)],
    ids=["unique", "in one leaf", "in the next leaf", "far apart"],
)
def test_repeats_are_found_wherever_they_lie(db, id_, share, index):
    table(db, id_, leaves=10, index=index)
    assert repeated(db) == share


@pytest.mark.parametrize("index", ["org, id", None])
def test_an_id_may_recur_in_another_scope(db, index):
    table(db, "n / 2", leaves=3, index=index)
    assert repeated(db, plain(scope=["org"])) == 0
    db("INSERT INTO app.t SELECT * FROM app.t")
    assert repeated(db, plain(scope=["org"])) == 1


@pytest.mark.parametrize("index", ["id", None])
@pytest.mark.parametrize(
    ("type_", "id_"),
    [
        ("numeric", "round(n / 2, n % 2)"),
        ("public.citext", "chr(65 + n % 2 * 32) || n / 2"),
        ("int[]", "ARRAY[n / 2]"),
    ],
)
def test_ids_are_equal_as_their_type_has_it(db, type_, id_, index):
    db("CREATE EXTENSION citext")
    table(db, id_, type_, leaves=2, index=index)
    assert repeated(db) == 1


def test_a_row_that_changes_meanwhile_is_no_repeat(db):
    table(db, leaves=3)
    with sampled(db) as sample:
        db("UPDATE app.t SET at = CASE WHEN org = 0 THEN at ELSE $1 END", day(-1))
        found = repeats.find(sample)
    assert (found.repeated, found.searched) == (0, 1)


@pytest.mark.parametrize("hashed", [False, True], ids=["ranges", "no pin narrows it"])
def test_few_leaves_are_locked_at_a_time_and_not_all_are_visited(db, monkeypatch, hashed):
    bound = "WITH (MODULUS 100, REMAINDER {0})" if hashed else "FROM ({0}) TO ({1})"
    db(f"CREATE TABLE app.t (id int, k int) PARTITION BY {'HASH' if hashed else 'RANGE'} (k)")
    for n in range(100):
        db(f"CREATE TABLE app.t{n} PARTITION OF app.t FOR VALUES {bound.format(n * (1 if hashed else 20), n * 20 + 20)}")  # fmt: skip
    db("INSERT INTO app.t SELECT k - k % 4 / 3, k FROM generate_series(0, 1999) k")
    db("CREATE INDEX ON app.t (id)")
    held, execute = [], Session.execute
    locked = """
        SELECT relname FROM pg_locks JOIN pg_class c ON c.oid = relation
        WHERE pid = $1 AND relispartition AND relkind = 'r'
    """

    def watched(session, *arguments):
        rows = execute(session, *arguments)
        held.append(set(db.column(locked, session.connection.info.backend_pid)))
        return rows

    monkeypatch.setattr(Session, "execute", watched)
    assert repeated(db, limits=PUBLICATION._replace(leaves=60)) > 0.2
    assert (max(map(len, held)), len(set().union(*held))) == (32, 60)


def test_a_big_leaf_without_an_index_is_not_scanned(db):
    table(db, "n / 2", leaves=1, each=100_000, index=None)
    with sampled(db) as sample:
        found = repeats.find(sample)
        read = "SELECT seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 't0'"
        assert 0 < sample.budget.session.execute(read)[0][0] < 20_000
    assert found.repeated > 60


@pytest.mark.parametrize("index", ["id", None])
def test_the_few_rows_that_a_purge_left_are_found(db, index):
    table(db, "n / 2", leaves=2, each=30_000, index=index)
    db.publish(plain(unique=True))
    db("DELETE FROM app.t WHERE id < 29990; ANALYZE app.t")
    warning = db.publish(plain()).warnings[-1]
    assert re.match("ids repeat" if index else "ids repeat|the check .* was thin", warning)
    (result,) = leafprobe.verify(db.dsn, plain())
    assert (result.compared["sampled"] >= 8, len(result.duplicates) >= 8) == (True, True)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ("ALTER TABLE app.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY", "row security"),
        ("UPDATE app.t SET id = NULL", "id is NULL in every sampled row"),
        ("DELETE FROM app.t", None),
        ("DELETE FROM app.t; ALTER TABLE app.t ENABLE ROW LEVEL SECURITY", None),
    ],
)
def test_an_empty_sample_is_explained_unless_the_table_is_empty(db, change, cause):
    table(db, "n / 2", leaves=2)
    db(change)
    published = db.publish(plain()).warnings
    verified = leafprobe.verify(db.dsn, plain())[0].warnings
    proposed = [n for n in leafprobe.propose(db.dsn)[0].notes if "little to skip" not in n]
    for said in published, verified, proposed:
        assert [cause in warning for warning in said] == ([True] if cause else [])
    headline = run("verify", "--table", "app.t", "--id", "id", "--dsn", db.dsn).stdout
    assert headline.startswith("app.t: compared on no row" if cause else "app.t: agrees")


def test_a_thin_search_says_so_but_one_that_leaves_out_far_leaves_does_not(db):
    table(db, leaves=2, each=30_000, index=None)
    with sampled(db) as sample:
        (warning,) = repeats.warnings(sample, repeats.find(sample))
    assert re.match(r"the check .* was thin: it searched \d\d% .* no index on id", warning)
    db("DROP TABLE app.t")
    table(db)
    with sampled(db, limits=PUBLICATION._replace(leaves=16)) as sample:
        found = repeats.find(sample)
    assert (found.searched < 0.5, repeats.warnings(sample, found)) == (True, [])


def test_a_locked_leaf_is_passed_over(db):
    table(db, "n / 2", leaves=10, index=None)
    db("ANALYZE app.t4")
    holder = db.client()
    with holder.connection.transaction():
        holder("LOCK app.t4")
        with sampled(db) as sample:
            found = repeats.find(sample)
    assert found.repeated == found.sampled > 50
    assert (0.85 < found.searched < 0.95, "lock timeout" in sample.budget.trouble) == (True, True)


@pytest.mark.parametrize(
    ("policy", "cause"),
    [("1 / (org - org) = 0", "division by zero"), ("pg_sleep(60) IS NULL", "statement timeout")],
)
def test_a_check_that_fails_says_so_and_leaves_the_transaction_sound(db, policy, cause):
    table(db, leaves=2)
    db(f"""
        ALTER TABLE app.t ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
        CREATE POLICY p ON app.t USING ({policy})
    """)
    with connect(db.dsn, Deadline(60)) as session, session.transaction():
        catalog = Catalog(session)
        survey = Survey.of(catalog, locate(session, plain().tables[0]))
        sample = Sample.draw(survey, PUBLICATION._replace(seconds=3), True)
        (warning,) = repeats.warnings(sample, repeats.find(sample))
        session.execute("CREATE TABLE app.kept ()")
    assert re.match(f"could not check whether ids repeat .*{cause}", warning)
    assert db.value("SELECT count(*) FROM app.kept") == 0


def test_a_lost_connection_is_not_passed_over(db):
    table(db, leaves=2)

    def check():
        with sampled(db) as sample:
            pid = sample.budget.session.connection.info.backend_pid
            db("SELECT pg_terminate_backend($1)", pid)
            eventually(lambda: not db("SELECT 1 FROM pg_stat_activity WHERE pid = $1", pid))
            repeats.find(sample)

    with pytest.raises(leafprobe.DatabaseError):
        check()


def test_select_on_the_parent_is_enough(db):
    table(db, "n % 50", leaves=3)
    db("GRANT USAGE ON SCHEMA app TO reader; GRANT SELECT ON app.t TO reader")
    assert repeated(db, dsn=db.client("reader").dsn) == 1


@pytest.mark.parametrize(
    ("type_", "id_", "at", "words"),
    [
        ("uuid", "md5(n::text)::uuid", "born", "the ids show no order"),
        ("uuid", f"{UUID7}::uuid", f"'{day(-40)}'::timestamptz + n % 40 * interval '24h'", "most hits will cost"),
        ("uuid", f"CASE WHEN n < 1500 THEN {uuid4_sql('n')} ELSE {UUID7}::uuid END", "born", "the ids show no order"),
        ("bigint", "n % 25 * 10000 + n", "born", "most hits will cost"),
    ],
    ids=["hashes", "UUIDv7 under another key", "mostly UUIDv4", "many sequences"],
)  # fmt: skip
def test_routes_that_miss_are_reported_whatever_the_ids_look_like(db, type_, id_, at, words):
    table(db, id_, type_, at=at)
    (warning,) = db.publish(plain()).warnings
    assert warning.startswith(words)
    swept, tried = map(int, re.search(r"sweep would find (\d+) of (\d+)", warning).groups())
    truth = db.value("""
        SELECT avg((stage = 'sweep')::int)::float8
        FROM (SELECT id FROM app.t ORDER BY md5(id::text) LIMIT 400) t, app.t_provenance(id)
    """)
    assert swept / tried == pytest.approx(truth, abs=0.15)


def test_routes_are_tried_in_each_rows_own_scope(db):
    db("CREATE TABLE app.t (id int, org int, k int) PARTITION BY LIST (org)")
    for org in range(3):
        db(f"CREATE TABLE app.o{org} PARTITION OF app.t FOR VALUES IN ({org}) PARTITION BY LIST (k)")  # fmt: skip
        for k in range(3):
            db(f"CREATE TABLE app.o{org}_{k} PARTITION OF app.o{org} FOR VALUES IN ({k})")
    db("INSERT INTO app.t SELECT n / 3, n % 3, n / 300 FROM generate_series(0, 899) n")
    db("CREATE INDEX ON app.t (id)")
    draft = db.script(plain(scope=["org"]))
    with sampled(db, plain(scope=["org"])) as sample:
        assert route_hits(sample, draft) == (64, 0)
