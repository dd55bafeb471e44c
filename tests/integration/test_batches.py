import psycopg
import pytest

from leafprobe.codegen.kinds import MOST_IDS
from tests.support import day, uuid7

A, B, ABSENT = uuid7(day(-3, 4, 30)), uuid7(day(-1, 12, 45)), uuid7(day(-2), 9)
MANY = "SELECT * FROM app.history_detail_many($1::uuid[])"


@pytest.mark.parametrize(
    "ids",
    [None, [], [None], [A], [A, A, None, B, A], [ABSENT], [B, ABSENT, A], [[A, B], [B, ABSENT]]],
)
def test_a_batch_equals_any(published, ids):
    expected = published("SELECT * FROM app.history WHERE id = ANY($1::uuid[])", ids)
    assert sorted(published(MANY, ids)) == sorted(expected)


def test_late_stray_and_duplicated_ids_each_give_one_row(published):
    late = published.add(day(-1), id=uuid7(day(-4), 1))
    astray = published.add(day(-5), id=uuid7(day(0), 2))
    for at in day(-3), day(-2), day(-5):
        published.add(at, id=A)
    published.add(day(-4), id=astray)
    assert sorted(row.id for row in published(MANY, [late, astray, A, B])) == sorted(
        [late, astray, A, B]
    )


def test_ids_go_only_to_their_leaves(published):
    # The table, both branches, and three leaves with their indexes.
    assert published.locks(MANY, [A, B]) == 9


def test_the_rest_share_one_sweep(published):
    with published.connection.transaction():
        scans = "SELECT pg_stat_get_xact_numscans('app.a_m5_id_idx'::regclass)"
        published(MANY, [uuid7(day(n, 1), 9) for n in (-3, -2, -1)])
        before = published.value(scans)
        published(MANY, [uuid7(day(n, 1), 9) for n in (-3, -2, -1)])
        # One descent for each id, or on PostgreSQL 17 and later one for all.
        assert published.value(scans) - before in (1, 3)


def test_the_batch_limit(published):
    sql = "SELECT count(*) FROM app.history_detail_many(array_fill($1::uuid, ARRAY[$2::int]))"
    assert published.value(sql, A, MOST_IDS) == 1
    with pytest.raises(psycopg.errors.ProgramLimitExceeded, match="at most 100000 ids, not 100001"):
        published(sql, A, MOST_IDS + 1)
