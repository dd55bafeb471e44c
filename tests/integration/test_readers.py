"""What each reader returns, and in what order it looks."""

import uuid

import pytest

from tests.support import assert_agree, config, day, leaf, plain, uuid7

ROW = uuid7(day(-3, 4, 30))


def test_lookup_returns_location_id_keys_and_chosen_columns(published):
    row = published.one("SELECT * FROM app.history_lookup($1)", ROW)
    assert row._asdict() == {
        "location": "HISTORY",
        "id": ROW,
        "class_": "a",
        "at": day(-3, 4, 30),
        "note": "x" * 500,
    }


def test_provenance_tells_where_and_how(published):
    assert published.where(ROW) == (
        "HISTORY",
        "app.a_m3",
        "likely",
        2,
        day(-3, 4, 30),
        day(-3, 4, 30),
    )


def test_the_live_table_comes_first_and_detail_ignores_it(published):
    new = uuid7(day(0, seconds=1))
    published("INSERT INTO app.tasks VALUES ($1, 'running', 1), ($2, 'twice', 2)", new, ROW)
    assert published("SELECT * FROM app.history_lookup($1)", new) == [
        ("LIVE", new, None, None, "running")
    ]
    assert published.where(ROW)[:4] == ("LIVE", "app.tasks", "live", 1)
    assert published.value("SELECT probes FROM app.history_provenance($1, false)", ROW) == 1
    assert published.value("SELECT location FROM app.history_provenance($1, NULL)", new) == "LIVE"
    assert published("SELECT * FROM app.history_detail($1)", new) == []


def test_record_returns_the_whole_row_from_either_table(published):
    new = uuid7(day(0))
    published("INSERT INTO app.tasks VALUES ($1, 'running', 7)", new)
    sql = "SELECT location, (live).tries, (history).class FROM app.history_record($1)"
    assert published(sql, new) == [("LIVE", 7, None)]
    assert published(sql, ROW) == [("HISTORY", None, "a")]


def test_there_is_no_record_reader_without_a_live_table(db):
    assert "app.history_record" not in db.history().publish(config(live=None)).readers
    assert db.value("SELECT to_regproc('app.history_record')") is None


@pytest.mark.parametrize("id_", [None, uuid7(day(-2), serial=99), uuid.UUID(int=4 << 76)])
def test_absence_is_zero_rows(published, id_):
    for reader in "lookup", "provenance", "detail", "record":
        assert published(f"SELECT * FROM app.history_{reader}($1::uuid)", id_) == []


def test_a_duplicated_id_gives_one_of_its_rows(published):
    published.add(day(-3, 5), id=ROW)
    published.add(day(-1), "b", id=ROW)
    assert_agree(published)


def test_the_search_goes_forward_from_birth_with_the_fuller_branch_first(published):
    born = day(-4, 12)
    places = [(-4, "a"), (-4, "b"), (-3, "a"), (-3, "b"), (-2, "a")]
    ids = [published.add(day(n, 13), c, uuid7(born, i)) for i, (n, c) in enumerate(places)]
    assert [published.where(id_).probes for id_ in ids] == [2, 3, 4, 5, 6]


@pytest.mark.parametrize(
    ("skew", "ahead", "stage"), [("5s", 4, "likely"), ("5s", 6, "sweep"), ("1min", 50, "likely")]
)
def test_a_clock_may_run_ahead_by_the_skew(db, skew, ahead, stage):
    db.history().publish(config(skew=skew))
    id_ = db.add(day(-2, seconds=-1), id=uuid7(day(-2, seconds=ahead)))
    assert db.where(id_).stage == stage


def test_other_uuids_start_at_the_current_leaf_and_go_backward(db):
    db.history(days=range(-3, 4)).publish()
    today = db.value("SELECT (now() AT TIME ZONE 'UTC')::date - $1::date", day(0).date())
    # These look like a UUIDv7 of three days ago in all but their version.
    ids = [uuid.UUID(str(uuid7(day(-3, 1), n)).replace("-7000-", "-4000-")) for n in range(3)]
    for back, id_ in enumerate(ids):
        db.add(day(today - back, 1), id=id_)
    found = [db.where(id_) for id_ in ids]
    assert [(row.probes, row.born_at) for row in found] == [(2, None), (4, None), (6, None)]


@pytest.mark.parametrize(
    "id_",
    [
        uuid7(day(0).replace(year=1996)),
        uuid7(day(0).replace(year=2200, day=1)),
        uuid7(0),
        uuid7(2**48 - 1),
        uuid.UUID(int=0),
        uuid.UUID(int=2**128 - 1),
    ],
)
def test_a_wrong_clock_hides_nothing(published, id_):
    assert published("SELECT * FROM app.history_provenance($1)", id_) == []
    published.add(day(-2), "b", id_)
    assert published.where(id_).leaf == "app.b_m2"


def test_born_at_is_exact_to_the_millisecond(published):
    moment = day(-2, seconds=12.345)
    assert published.where(published.add(moment)).born_at == moment


def test_the_remainder_comes_early_for_an_id_past_the_listed_leaves(published):
    published.leaf("a", 9)
    assert published.where(published.add(day(9, 1)))[1:4] == (leaf("a", 9), "remainder", 2)


def test_gaps_defaults_null_keys_and_open_ends(db):
    db.history(days=[-9, -8, -4], classes="a")
    db(f"""
        CREATE TABLE app.old PARTITION OF app.a FOR VALUES FROM (MINVALUE) TO ('{day(-20)}');
        CREATE TABLE app.new PARTITION OF app.a FOR VALUES FROM ('{day(5)}') TO (MAXVALUE);
        CREATE TABLE app.gaps PARTITION OF app.a DEFAULT;
        CREATE TABLE app.nameless PARTITION OF app.history FOR VALUES IN (NULL, 'n');
        CREATE TABLE app.rest PARTITION OF app.history DEFAULT;
    """)
    places = [(-99, "a"), (-9, "a"), (-6, "a"), (-4, "a"), (99, "a"), (1, None), (2, "n"), (3, "z")]
    ids = [db.add(day(n, 1), class_) for n, class_ in places]
    ids.append(db.add(None, id=uuid7(day(-15))))
    db.publish()
    assert_agree(db)
    assert {db.where(id_).stage for id_ in ids} == {"likely", "remainder"}


def test_a_table_with_no_leaves(db):
    db("CREATE TABLE app.t (id uuid, at timestamptz) PARTITION BY RANGE (at)")
    db.publish(plain())
    assert db("SELECT * FROM app.t_lookup($1)", ROW) == []
    db("CREATE TABLE app.first PARTITION OF app.t DEFAULT")
    db("INSERT INTO app.t VALUES ($1, now())", ROW)
    assert_agree(db, table="app.t")


def test_a_hit_takes_few_locks(published):
    for reader in "lookup", "provenance", "detail", "record":
        assert published.locks(f"SELECT * FROM app.history_{reader}($1)", ROW) <= 6


def test_live_columns_may_be_narrower_or_missing(db):
    db.history()
    db("""
        CREATE DOMAIN app.size AS bigint NOT NULL CHECK (VALUE > 0) DEFAULT 1;
        ALTER TABLE app.history ADD tries app.size, ADD bytes app.size;
        ALTER TABLE app.tasks ALTER note TYPE varchar(9);
    """)
    db("INSERT INTO app.tasks VALUES ($1, 'short', 0)", uuid7(1))
    db.publish(config(lookup=["note", "tries", "bytes"]))
    sql = "SELECT note, tries, bytes FROM app.history_lookup($1)"
    assert db(sql, uuid7(1)) == [("short", 0, None)]
    assert db(sql, ROW) == [("x" * 500, 1, 1)]
