"""Each function beside the plain statement on the parent, in one snapshot."""

from collections import Counter
from contextlib import suppress

from psycopg import errors

from tests.conditions import SHAPES, pair
from tests.stack.soak.world import DAYS, INSERT, any_leaf
from tests.support import day

COMMITTED, REPEATABLE = LEVELS = "READ COMMITTED", "REPEATABLE READ"

_IDS, _RUNS = "$1::uuid[]", "$2::int[]"
_BY_ID, _BY_RUN = f"id = ANY({_IDS})", f"run = ANY({_RUNS})"
_EACH_ID, _EACH_RUN = f"unnest({_IDS}) AS i, app", f"unnest({_RUNS}) AS i, app"
_ROWS_BY_ID = f"SELECT r::text FROM app.t r WHERE {_BY_ID}"
_ROWS_BY_RUN = f"SELECT r::text FROM app.t r WHERE {_BY_RUN}"
_PAGE = (
    "SELECT array_agg(r)::text FROM (SELECT * FROM app.t {} ORDER BY at DESC, id DESC LIMIT 20) r"
)


def _live_or_history(live, history):
    return (
        f"SELECT ('LIVE', {live})::text FROM app.tasks r WHERE {_BY_ID} UNION ALL "
        f"SELECT ('HISTORY', {history})::text FROM app.t r WHERE {_BY_ID}"
    )


READS = {
    "t_lookup": (
        f"SELECT (location, id, at, note)::text FROM {_EACH_ID}.t_lookup(i)",
        _live_or_history("id, NULL, note", "id, at, note"),
    ),
    "t_provenance": (
        f"SELECT (location, i, leaf::oid)::text FROM {_EACH_ID}.t_provenance(i)",
        _live_or_history("id, tableoid", "id, tableoid"),
    ),
    "t_record": (
        f"SELECT (location, live, history)::text FROM {_EACH_ID}.t_record(i)",
        _live_or_history("r, NULL", "NULL, r"),
    ),
    "t_detail": (f"SELECT r::text FROM {_EACH_ID}.t_detail(i) r", _ROWS_BY_ID),
    "t_detail_many": (f"SELECT r::text FROM app.t_detail_many({_IDS}) r", _ROWS_BY_ID),
    "t_list, first": ("SELECT array_agg(r)::text FROM app.t_list(20) r", _PAGE.format("")),
    "t_list, later": (
        f"SELECT array_agg(r)::text FROM app.t_list(20, $3::timestamptz, ({_IDS})[1]) r",
        _PAGE.format(f"WHERE (at, id) < ($3::timestamptz, ({_IDS})[1])"),
    ),
    "many_rows": (f"SELECT r::text FROM {_EACH_RUN}.many_rows(i) r", _ROWS_BY_RUN),
    "many_rows_many": (f"SELECT r::text FROM app.many_rows_many({_RUNS}) r", _ROWS_BY_RUN),
}


def _writes(prefix, each, array, where):
    delete = f"DELETE FROM app.t r WHERE {where} RETURNING r::text"
    return {
        f"{prefix}_lock": (
            f"SELECT r::text FROM {each}.{prefix}_lock(i) r",
            f"SELECT r::text FROM app.t r WHERE {where} FOR UPDATE",
        ),
        f"{prefix}_update": (
            f"""SELECT r::text FROM {each}.{prefix}_update(i, '{{"note": "new"}}') r""",
            f"UPDATE app.t r SET note = 'new' WHERE {where} RETURNING r::text",
        ),
        f"{prefix}_delete": (f"SELECT r::text FROM {each}.{prefix}_delete(i) r", delete),
        f"{prefix}_delete_many": (
            f"SELECT r::text FROM app.{prefix}_delete_many({array}) r",
            delete,
        ),
        f"{prefix}_match_many": (
            f"DELETE FROM app.t r WHERE {where} AND app.{prefix}_match_many(r, {array}) RETURNING r::text",
            delete,
        ),
    }


WRITES = _writes("t", _EACH_ID, _IDS, _BY_ID) | _writes("many", _EACH_RUN, _RUNS, _BY_RUN)
CLAIMS = {
    "t_claim": (
        f"SELECT i::text FROM unnest({_IDS}) AS i WHERE NOT app.t_claim(i)",
        f"SELECT id::text FROM app.t WHERE {_BY_ID} UNION SELECT id::text FROM app.tasks WHERE {_BY_ID}",
    )
}
CONDITION, RETRIED = "statements with the condition", "of them, failed by its guard"
# What must have been compared: (where, level, function). A claim refuses an old snapshot.
CASES = [
    *((where, level, f) for where in ("primary", "standby") for level in LEVELS for f in READS),
    *(("primary", level, f) for level in LEVELS for f in WRITES),
    *(("primary", COMMITTED, f) for f in CLAIMS),
]

_ALL_READS = " UNION ALL ".join(
    f"SELECT '{name}', ARRAY({call}), ARRAY({plain})" for name, (call, plain) in READS.items()
)
_TREE = """
    SELECT t.relid::oid, t.isleaf, c.xmin::text FROM pg_partition_tree('app.t') AS t
    LEFT JOIN pg_class AS c ON c.oid = t.relid ORDER BY 1
"""
_CONTENTS = "SELECT (count(*), sum(hashtextextended(r::text, 0)))::text FROM app.t r"
_SCANS = """
    SELECT pg_stat_get_xact_numscans(leaf)
        + (SELECT sum(pg_stat_get_xact_numscans(indexrelid)) FROM pg_index WHERE indrelid = leaf)
    FROM unnest($1::oid[]) AS leaf
"""
_MISSES = {
    "t": "app.t_detail('00000000-0000-7000-8000-000000000000')",
    "many": "app.many_rows(99999)",
}


def compare(world, where, client, rng):
    """One transaction, which is rolled back."""
    level = rng.choice(LEVELS)
    writing = where == "primary" and rng.random() < 0.2
    with client.connection.transaction(force_rollback=True):
        client(f"SET TRANSACTION ISOLATION LEVEL {level}")
        if level == REPEATABLE:
            client("SELECT 1")
            # Anything may happen between the snapshot and the calls.
            world.done.wait(0.5 * rng.random() ** 8)
        # A call that waits may see a newer snapshot, so the waiting is done here. Under READ
        # COMMITTED a write and its plain twin take a snapshot each, so writers have to wait too.
        mode = "SHARE ROW EXCLUSIVE" if writing and level == COMMITTED else "ACCESS SHARE"
        client(f"LOCK app.tasks, app.t IN {mode} MODE")
        tree = client(_TREE)
        leaves = [part.relid for part in tree if part.isleaf]
        served = {p for p, miss in _MISSES.items() if _skips_most_leaves(client, miss, leaves)}
        if where == "primary" and world.may_write_late(rng) and _write_a_stray(world, client, rng):
            served = set()
        ids, runs = _asked(world, rng, *((8, 4) if writing else (240, 20)))
        if writing:
            results = _write(world, client, rng, level, ids, runs)
        else:
            after = day(0, seconds=-rng.randrange(len(DAYS) * 86400))
            results = client(_ALL_READS, ids, runs, after)
        # No lock of a reader keeps ATTACH out, and plans from either side of one rightly differ.
        # Under READ COMMITTED, a miss looks again with a new snapshot once a pg_class row has changed.
        if client(_TREE) != tree:
            world.count("set aside: the tree changed during the calls")
            return
    for name, found, expected in results:
        lost, extra = Counter(expected) - Counter(found), Counter(found) - Counter(expected)
        assert not lost + extra, (
            f"{name}, {level}, {where}, seed {world.seed}: lost {[*lost]}, extra {[*extra]}"
        )
        prefix = name.partition("_")[0]
        once = name.endswith("_many") or "list" in name
        calls = 1 if once else len(ids if prefix == "t" else runs)
        world.count((where, level, name), calls)
        world.count("calls", calls)
        world.count("rows", len(found))
        world.count(f"calls with seals in force: {where}", calls * (prefix in served))


def compare_condition(world, client, rng):
    """With no lock taken first, so that rows move between the plan and the run."""
    (column, prefix), many = rng.choice([("id", "t"), ("run", "many")]), rng.random() < 0.3
    values = _asked(world, rng, 16, 16)[column == "run"]
    type_ = "uuid" if column == "id" else "int"
    shape = SHAPES[rng.choice(["select", "left join", "or", "count"])].replace(", g FROM", " FROM")
    ours, plain = pair(shape, f"$1::{type_}{'[]' * many}", many, id=column, prefix=f"app.{prefix}")
    tree = client(_TREE)
    world.count(CONDITION)
    try:
        (row,) = client(
            f"SELECT ARRAY({ours}), ARRAY({plain})", values if many else values[0], prepare=True
        )
    except errors.SerializationFailure as error:
        world.count(RETRIED, "outside the partitions" in str(error))
        raise
    if client(_TREE) == tree:
        assert Counter(row[0]) == Counter(row[1]), f"{ours}, seed {world.seed}"


def _asked(world, rng, ids, runs):
    """The latest writes, rows that are there, ids that may have gone, and some that never were."""
    pairs = [
        *world.known[-ids // 4 :],
        *rng.choices(world.present, k=ids // 2),
        *rng.choices(world.known, k=ids // 8),
        *(world.new_ids(rng, *any_leaf(rng)) for _ in range(ids // 8)),
    ]
    rng.shuffle(pairs)
    return [*dict.fromkeys(p[0] for p in pairs)], [*dict.fromkeys(p[1] for p in pairs)][:runs]


def _skips_most_leaves(client, miss, leaves):
    """Only seals let a miss do so."""
    before = client.column(_SCANS, leaves)
    assert not client(f"SELECT 1 FROM {miss}")
    after = client.column(_SCANS, leaves)
    return sum(old != new for old, new in zip(before, after, strict=True)) < len(leaves) / 2


def _write_a_stray(world, client, rng):
    """The calls that follow have to find the transaction's own row."""
    row = world.rows(rng, *any_leaf(rng), 1, any_leaf(rng, range(-40, -10)))
    with suppress(errors.CheckViolation), client.connection.transaction():
        client(INSERT.format("app.t"), *row)
        return True
    return False


def _write(world, client, rng, level, ids, runs):
    def is_new(name):
        return not world.counts()["primary", level, name]

    def outcome(sql):
        """What a statement returns, and what it leaves in the table."""
        with client.connection.transaction(force_rollback=True):
            returned = client.column(f"WITH typed AS (SELECT {_IDS}, {_RUNS}) {sql}", ids, runs)
            return [*returned, client.value(_CONTENTS)]

    pairs = WRITES | (CLAIMS if level == COMMITTED else {})
    chosen = rng.sample(sorted(pairs), len(pairs))
    chosen = sorted(chosen, key=lambda name: not is_new(name))[:3]
    return [(name, *map(outcome, pairs[name])) for name in chosen]
