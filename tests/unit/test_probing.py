"""The probe plan, from values alone."""

import random
from bisect import bisect_right
from datetime import datetime

import pytest

from leafprobe.catalog.tree import Hash, Limit
from leafprobe.probing.cover import MOST_PROBES
from leafprobe.probing.ids import IdRange
from leafprobe.probing.seals import Closing
from leafprobe.probing.strategy import Strategy, ordered
from tests.support import uuid7
from tests.unit.trees import (
    DEFAULT,
    admits,
    among,
    between,
    branch,
    cover,
    days,
    hundreds,
    leaf,
    moment,
    names,
    planned,
    probes_of,
)

HASHED = "no condition selects one HASH partition"
SEEDS = range(25)


def number(own):
    return int(own.name.name[1:])


def serial(own):
    return 1000 * number(own), 1000 * number(own) + 999


def born(own, late=0):
    return tuple(uuid7(moment(number(own) + part + late)).hex for part in (0.01, 0.99))


def scattered(_):
    return "0" * 12 + "4" + "0" * 19, "f" * 12 + "4" + "f" * 19


def two_kinds(count):
    a, b = days(count, "a", rows=10), days(count, "b")
    return branch("kind", [branch("at", a, among("a")), branch("at", b, among("b"))])


def route(plan, id=None, clock=None, scope=None):
    """What a reader would look up for this id, or at this time for an id that says nothing."""
    table = plan.table
    if clock is None:
        position = bisect_right(table.id_marks, id)
    else:
        position = bisect_right(list(map(datetime.fromisoformat, table.clock_marks)), moment(clock))
        position += len(table.id_marks) + 1 if table.id_marks else 0
    position += table.bases.get(scope, 0)
    return names(table.routes[max(start for start in table.routes if start <= position)])


def generated(seed):
    """LIST (kind), then RANGE (n) with gaps; and rows, each with its leaf or None."""
    chance, children, rows = random.Random(seed), [], []
    for kinds in ["a"], ["b", "c"], chance.choice([["d"], ["d", None]]):
        cuts = sorted(chance.sample(range(40), 8))
        spans = [range(cuts[n], cuts[n + 1]) for n in range(7) if n == 3 or chance.random() < 0.7]
        own = {s: leaf(f"{kinds[0]}{s.start}", between(s.start, s.stop)) for s in spans}
        default = leaf(f"{kinds[0]}_default", DEFAULT) if chance.random() < 0.5 else None
        leaves = [*own.values(), *filter(None, [default])]
        children.append(branch("n", chance.sample(leaves, len(leaves)), among(*kinds)))
        for n in None, *range(-1, 41):
            home = next((own[span] for span in spans if n in span), default)
            rows += [({"kind": kind, "n": n}, home) for kind in kinds]
    return branch("kind", children), [*rows, ({"kind": "new", "n": 5}, None)]


# Covering


def test_each_leaf_gets_a_probe_in_key_order_and_the_rest_gets_one():
    found = probes_of(branch("n", hundreds(12)[::-1]))
    assert names(found) == [*(f"h{n}" for n in range(12)), "rest"]
    assert [probe.remainder for probe in found] == [False] * 12 + [True]


@pytest.mark.parametrize("seed", SEEDS)
def test_one_probe_admits_each_row_and_it_lists_the_rows_leaf(seed):
    root, rows = generated(seed)
    probes = probes_of(root)
    for row, home in rows:
        found = [probe.leaves for probe in probes if admits(probe, **row)]
        assert found == [(home,) if home else ()], row


def test_hash_partitions_share_a_probe_and_the_plan_says_so():
    halves = [leaf("x", Hash(2)), leaf("y", Hash(2))]
    plan = planned(branch("n", [branch("other", halves, between(0, 9), HASHED)]))
    assert names(plan.probes) == ["x+y", "rest"]
    assert not plan.exact
    assert plan.notes == (f"pruning on (other) is loose, as {HASHED}: a probe visits them all",)


# Grouping


@pytest.mark.parametrize(("count", "probes"), [(199, 200), (900, 299), (4000, 1023)])
def test_a_large_tree_gets_wider_probes_but_for_its_newest_leaves(count, probes):
    leaves = hundreds(count)
    *listed, _ = found = probes_of(branch("n", leaves))
    assert len(found) == probes <= MOST_PROBES
    assert [own for probe in listed for own in probe.leaves] == leaves
    assert [probe.leaves for probe in listed[-32:]] == [(own,) for own in leaves[-32:]]
    for probe in listed:
        low, high = 100 * number(probe.leaves[0]), 100 * number(probe.leaves[-1]) + 99
        edges = [admits(probe, n=n) for n in (low - 1, low, high, high + 1)]
        assert edges == [False, True, True, False]


def test_foreign_leaves_are_never_merged():
    leaves = [leaf(f"h{n}", between(n, n + 1), foreign=n == 50) for n in range(900)]
    assert "h50" in names(probes_of(branch("n", leaves)))


def test_only_an_unsealed_probe_bridges_a_gap():
    leaves = hundreds(1600)[::2]
    root = branch("n", leaves)
    assert max(len(probe.leaves) for probe in probes_of(root)) == 4
    assert max(len(probe.leaves) for probe in probes_of(root, sealed=leaves[:1])) == 1


def test_thin_lanes_share_a_probe_for_each_period():
    lanes = [branch("at", days(2, k, 1000 if k == "a" else 1), among(k)) for k in "abcdefg"]
    filled = [probe for probe in probes_of(branch("kind", lanes)) if probe.leaves]
    assert names(filled) == ["a0", "a1", "b0+c0+d0+e0+f0+g0", "b1+c1+d1+e1+f1+g1"]
    assert [probe.pooled for probe in filled] == [False, False, True, True]
    assert not any(probe.pooled for probe in probes_of(branch("kind", lanes[:6])))


# Strategy


@pytest.mark.parametrize(
    ("type_", "ids", "strategy", "unordered"),
    [
        ("uuid", born, Strategy.BIRTH, False),
        ("uuid", lambda own: born(own, late=-400), Strategy.RANGES, False),
        ("uuid", scattered, Strategy.BIRTH, True),
        ("int8", serial, Strategy.RANGES, False),
        ("int8", lambda _: (0, 10**9), Strategy.RECENCY, True),
    ],
)
def test_the_sampled_ids_choose_the_strategy(type_, ids, strategy, unordered):
    plan = planned(branch("at", days(10)), ids, id=type_)
    assert (plan.strategy, plan.unordered) == (strategy, unordered)
    assert any("the ids show no order" in note for note in plan.notes) == unordered


def test_ids_that_lie_on_no_line_are_not_sampled():
    assert planned(branch("at", days(10)), pytest.fail, id="inet").strategy is Strategy.RECENCY


@pytest.mark.parametrize(("leaves", "is_ordered"), [(6, False), (8, False), (9, True)])
def test_a_few_ranges_whose_ends_happen_to_rise_show_no_order(leaves, is_ordered):
    assert ordered({n: IdRange(n, 1000) for n in range(leaves)}) == is_ordered


def test_the_other_filled_leaves_are_measured_only_if_the_sample_is_ordered():
    root = branch("at", [*days(64), leaf("empty", between(moment(64), moment(65)), 0)])

    def surveyed(ids):
        asked = []
        planned(root, lambda own: asked.append(number(own)) or ids(own))
        return asked

    sample = list(range(3, 64, 4))
    assert surveyed(serial) == sample + [n for n in range(64) if n not in sample]
    assert surveyed(lambda _: (0, 9999)) == sample


# Routes


def test_a_uuid7_goes_to_its_day_in_the_fuller_lane_and_then_forward():
    plan = planned(two_kinds(10), born, id="uuid")
    assert route(plan, uuid7(moment(4.5)).hex)[:4] == ["b4", "a4", "b5", "a5"]
    # Within the skew of midnight, the row may still be in the day before.
    assert route(plan, uuid7(moment(4 + 2 / 86400)).hex)[:4] == ["b3", "a3", "b4", "a4"]
    assert set(route(plan, uuid7(moment(30)).hex)) == {"rest"}


def test_a_key_with_no_zone_is_shifted_by_what_the_rows_show():
    plan = planned(branch("wall", days(10)), lambda own: born(own, late=-9 / 24), id="uuid")
    assert [route(plan, uuid7(moment(4 + h / 24)).hex)[0] for h in (14.5, 15.5)] == ["d4", "d5"]


def test_an_ordered_id_goes_to_the_leaf_whose_range_holds_it():
    plan = planned(branch("at", days(100)), serial)
    assert [route(plan, 1000 * n + 500)[0] for n in range(100)] == [f"d{n}" for n in range(100)]
    assert max(map(len, plan.routes)) == 12


def test_an_id_that_is_the_key_goes_by_the_bounds():
    plan = planned(branch("id", hundreds(5)))
    assert plan.strategy is Strategy.BOUNDS
    firsts = [route(plan, id)[0] for id in (-1, 0, 99, 100, 499, 500)]
    assert firsts == ["rest", "h0", "h0", "h1", "h4", "rest"]


def test_an_id_that_says_nothing_goes_back_from_the_leaf_that_is_current_at_the_call():
    plan = planned(branch("at", days(30)), id="inet", now=20.5)
    assert route(plan, clock=20.5)[:3] == ["d20", "d19", "d18"]
    assert route(plan, clock=25.5)[:3] == ["d25", "d24", "d23"]
    assert "d0" in [own.name.name for own in plan.swept]
    assert len(plan.swept) + sum(len(probe.leaves) for probe in plan.probes) == 30


def test_each_scope_value_has_routes_of_its_own():
    plan = planned(two_kinds(3), born, id="uuid", scope=["kind"])
    id = uuid7(moment(1.5)).hex
    assert route(plan, id, scope="a") == ["a1", "a2", "rest"]
    assert route(plan, id, scope="b") == ["b1", "b2", "rest"]
    assert route(plan, id, scope="new") == ["rest"]


# The sweep


@pytest.mark.parametrize(("count", "slices"), [(11, 2), (160, 16), (161, 11), (2000, 63)])
def test_one_slice_admits_each_row_and_the_newest_come_first(count, slices):
    found = planned(branch("n", hundreds(count))).slices
    assert len(found) == slices
    places = []
    for n in *range(-1, 100 * count, 50 * (1 + count // 100)), 10**9, None:
        (place,) = [i for i, own in enumerate(found) if admits(own, n=n)]
        places.append(place)
    assert places == sorted(places, reverse=True)
    assert set(places) == set(range(slices))
    for own in found[1:]:
        (cut,) = own.pins[0].bound.high
        assert sum(admits(other, n=int(cut)) for other in found) == 1


def test_a_sweep_stays_whole_where_slices_would_not_help():
    assert planned(branch("n", hundreds(10))).slices == ()
    # Every slice would visit the leaves that have another key.
    mixed = [branch("n", hundreds(100), among("a")), branch("at", days(90), among("b"))]
    assert planned(branch("kind", mixed)).slices == ()
    by_id = planned(branch("id", hundreds(100)))
    assert (by_id.slices, by_id.narrow_sweep) == ((), True)


# Skipping


@pytest.mark.parametrize("seed", SEEDS)
def test_open_probes_admit_exactly_the_rows_that_no_sealed_leaf_can_hold(seed):
    root, rows = generated(seed)
    ranged = [own for own in root.leaves() if own.bound != DEFAULT]
    sealed = random.Random(seed).sample(ranged, len(ranged) // 2)
    plan = planned(root, sealed=sealed)
    skipping = plan.skipping
    assert skipping.complete
    assert {s.oid for own in skipping.sealed.values() for s in own} == {x.oid for x in sealed}
    assert {*skipping.sealed, *skipping.open} <= set(plan.probes)
    for row, home in rows:
        assert sum(admits(probe, **row) for probe in skipping.open) == (home not in sealed), row


def test_a_half_sealed_hash_level_is_skipped_only_while_the_tree_stays_the_same():
    x, y = leaf("x", Hash(2)), leaf("y", Hash(2))
    root = branch("n", [branch("other", [x, y], between(0, 9), HASHED)])
    assert planned(root).skipping is None
    half, whole = planned(root, sealed=[x]).skipping, planned(root, sealed=[x, y]).skipping
    assert (names(half.open), half.complete) == (["x+y"], False)
    assert (names(whole.open), whole.complete) == (["rest"], True)


# Closing


def closed(root, now=0, **options):
    found = Closing.of(cover(root, **options), moment(now).timestamp()).closed
    return [own.name.name for own in found]


@pytest.mark.parametrize(
    ("key", "now", "count"), [("at", 2.99, 2), ("at", 3, 3), ("wall", 3.49, 2), ("wall", 3.5, 3)]
)
def test_a_time_closes_by_the_clock_and_half_a_day_later_with_no_zone(key, now, count):
    assert closed(branch(key, days(6)), now) == [f"d{n}" for n in range(count)]


def test_a_range_of_numbers_closes_once_a_later_one_has_rows():
    root = branch("n", [*hundreds(3), leaf("empty", between(300, 400), 0), leaf("other", DEFAULT)])
    assert closed(root) == ["h0", "h1"]
    assert closed(root, scope=["n"]) == []


def test_foreign_default_and_endless_leaves_never_close():
    others = [
        leaf("far", between(moment(-1), moment(0)), foreign=True),
        leaf("endless", between(moment(1), Limit.MAX)),
        leaf("other", DEFAULT),
    ]
    assert closed(branch("at", [*days(1), *others]), now=100) == ["d0"]


# Page cuts


def test_page_cuts_ascend_by_value_and_not_by_spelling():
    leaves = [*hundreds(12), leaf("first", between(Limit.MIN, 0))]
    cuts = planned(branch("n", leaves), order="n").page_cuts
    assert cuts == tuple(str(n) for n in range(0, 1200, 100))


def test_old_page_cuts_are_thinned_and_the_newest_kept():
    cuts = list(map(int, planned(branch("n", hundreds(1000)), order="n").page_cuts))
    assert cuts == [*range(0, 93_600, 500), *range(93_600, 100_000, 100)]


def test_a_sweep_is_sliced_by_the_values_of_one_key():
    def listed(by, values):
        return branch(by, [leaf(f"{by}{n}", among(value)) for n, value in enumerate(values)])

    lists = [listed("n", [-1]), listed("kind", [f"v{n}" for n in range(60)])]
    plan = planned(branch("at", lists, obstacle=HASHED))
    assert {probe.pins[0].part.column for probe in plan.slices} == {"kind"}
    for kind in "v0", "v59", "-1", None:
        assert sum(admits(probe, kind=kind) for probe in plan.slices) == 1


def test_text_is_cut_along_its_longest_chain_of_bounds():
    """The server's collation may put a before B, which Python does not."""
    leaves = [leaf(low, between(low, high)) for low, high in ["Bc", "aB", "xy"]]
    assert planned(branch("kind", leaves), order="kind").page_cuts == ("a", "B", "c")


def test_pages_are_not_cut_unless_the_order_prunes_most_leaves():
    assert planned(branch("n", hundreds(9)), order="at").page_cuts == ()
    mixed = [branch("n", hundreds(7), among("a")), branch("at", days(3), among("b"))]
    assert planned(branch("kind", mixed), order="n").page_cuts == ()
