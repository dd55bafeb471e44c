import json

import pytest

import leafprobe
from leafprobe import Live
from tests.cli import TABLE, run
from tests.support import bounds, config, day, plain, uuid7


def verify(db, what=None, **options):
    return leafprobe.verify(db.dsn, what or config(), **options)[0]


def edit(db, kind, old, new):
    source = db.value("SELECT pg_get_functiondef($1::regproc)", f"app.history_{kind}")
    assert old in source
    db(source.replace(old, new))


def test_sound_readers_agree(published):
    published("INSERT INTO app.tasks VALUES ($1, 'live')", uuid7(day(0)))
    result = verify(published)
    assert (result.ok, result.warnings) == (True, ())
    assert all(result.compared[kind] for kind in ("sampled", "boundary", "live", "absent"))
    assert (result.shares[0].stage, result.shares[0].probes) == ("likely", 2)
    assert result.shares[0].share > 0.5
    assert sum(share.share for share in result.shares) == pytest.approx(1)


def test_a_bad_hint_shows_in_the_shares(published):
    published("UPDATE app.history SET id = ('ffff' || substr(id::text, 5))::uuid")
    result = verify(published)
    assert result.ok
    assert {share.stage for share in result.shares} == {"sweep"}
    assert result.warnings[0].startswith("most hits will cost about as much as the parent")


@pytest.mark.parametrize(
    ("kind", "old", "new", "problem"),
    [
        ("lookup", "v_hit.h4", "'wrong'::text", "differs from the parent in: note"),
        ("provenance", "v_hit.leaf", "'app.a_0'::regclass", "differs from the parent in: leaf"),
        ("detail", "BEGIN\n", "BEGIN RETURN;", "returned 0 rows where the parent has 1"),
        (
            "detail",
            "    RETURN;",
            "    RETURN QUERY TABLE app.history LIMIT 1; RETURN;",
            "returned 1 rows where the parent has 0",
        ),
        (
            "detail_many",
            "RETURN NEXT COALESCE(v_hit",
            "RETURN NEXT v_hit.h_row; RETURN NEXT COALESCE(v_hit",
            "returned 2 rows",
        ),
        ("record", "v_hit.h_row", "NULL::app.history", "differs from the parent in: history"),
        ("record", "BEGIN\n", "BEGIN PERFORM 1 / 0;", "raised: division by zero"),
    ],
)
def test_a_wrong_reader_is_caught(published, kind, old, new, problem):
    edit(published, kind, old, new)
    result = verify(published, sample=20)
    assert {mismatch.reader for mismatch in result.mismatches} == {f"app.history_{kind}"}
    assert any(mismatch.problem.startswith(problem) for mismatch in result.mismatches)


def test_duplicates_are_reported(published):
    id_ = published.add(day(-1), "b", id=uuid7(day(-5, 0, 30)))
    result = verify(published)
    assert (result.mismatches, result.ok) == ((), False)
    assert [(d.id, sorted(d.leaves)) for d in result.duplicates] == [
        (str(id_), ["app.a_m5", "app.b_m1"])
    ]


def test_the_headline_says_that_rows_are_left_out(db):
    run("publish", *TABLE, "--dsn", db.history().dsn)
    db("INSERT INTO app.history SELECT h.* FROM app.a_m1 h, generate_series(1, 3)")
    result = run("verify", *TABLE, "--dsn", db.dsn)
    headline, first, *_ = result.stdout.splitlines()
    assert result.exit_code == 3
    assert headline.startswith("app.history: leaves rows out, because ids repeat")
    assert first.endswith("is duplicated: 4 rows, in app.a_m1")
    assert "ids repeat" in result.stderr
    assert "unique = false" in result.stderr


def test_ids_that_select_much_of_the_table_are_not_fetched_in_full(published):
    published(
        "INSERT INTO app.history SELECT id, class, at FROM app.b_m1, generate_series(1, 30000)"
    )
    result = verify(published, sample=20)
    assert (result.ok, result.mismatches, sum(result.compared.values())) == (False, (), 0)
    assert 1 < len(result.duplicates[0].leaves) < 30000
    assert "readers were not compared" in result.warnings[1]


def test_stale_readers_agree(published):
    published("CREATE TABLE app.c PARTITION OF app.history DEFAULT PARTITION BY HASH (note)")
    published("CREATE TABLE app.c0 PARTITION OF app.c FOR VALUES WITH (MODULUS 1, REMAINDER 0)")
    published.add(day(-9), "c")
    assert verify(published, config(lookup=[], provenance=["note"])).ok


@pytest.mark.parametrize(
    ("type_", "id_"), [('text COLLATE "C"', "'k' || n"), ("int[]", "ARRAY[n]"), ("int", "n")]
)
def test_other_ids_and_scopes(db, type_, id_):
    db(f"""
        CREATE TABLE app.live (id {type_}, org text, n smallint);
        CREATE TABLE app.t (id {type_}, org text, n int, at timestamptz) PARTITION BY RANGE (at);
        CREATE TABLE app.t0 PARTITION OF app.t {bounds(0)};
        INSERT INTO app.t SELECT {id_}, org, n, '{day(0)}' FROM generate_series(1, 9) n, unnest('{{a,b}}'::text[]) org;
        INSERT INTO app.live SELECT {id_}, 'a', n FROM generate_series(9, 12) n;
    """)
    what = plain(scope=["org"], lookup=["n"], live=Live("app.live"))
    db.publish(what)
    result = verify(db, what)
    assert (result.ok, result.compared["sampled"]) == (True, 18)


def test_the_command(db):
    options = [*TABLE, "--dsn", db.history().dsn]
    missing = run("verify", *options)
    assert (missing.exit_code, "is not published" in missing.stdout) == (3, True)
    run("publish", *options)
    fine = run("verify", *options)
    assert (fine.exit_code, "agrees" in fine.stdout, "likely" in fine.stdout) == (0, True, True)
    assert json.loads(run("verify", "--json", *options).stdout)["tables"][0]["mismatches"] == []
