"""Today's hash gives the numbers that the release wrote into its triggers."""

from leafprobe.catalog.seals import number

# Pairs of an OID and a row version: the id column, the store's functions, its table's row type.
GROUND = """
    SELECT attrelid::int8, xmin::text::int8 FROM pg_attribute
    WHERE attrelid = 'app.history'::regclass AND attname = 'id'
    UNION ALL SELECT oid::int8, xmin::text::int8 FROM pg_proc WHERE proname ~ '^history_strays_'
    UNION ALL SELECT oid::int8, xmin::text::int8 FROM pg_type WHERE typname = 'history_strays'
    ORDER BY 1
"""
ATTACHED = """
    SELECT inhrelid::int8, xmin::text::int8 FROM pg_inherits
    WHERE inhrelid IN (SELECT relid FROM pg_partition_ancestors($1::oid)) ORDER BY 1
"""
TRIGGERS = "SELECT tgrelid, xmin::text::int8, tgargs FROM pg_trigger WHERE tgname ~ '^leafprobe_'"


def test_the_numbers_of_released_seals(old):
    ground, ranges = [list(row) for row in old(GROUND)], []
    for leaf, armed, arguments in old(TRIGGERS):
        claimed, _strays, *ends = arguments.decode().split("\0")[:-1]
        attached = [list(row) for row in old(ATTACHED, leaf)]
        assert number(ground, attached, armed, tuple(ends) or None) == int(claimed)
        ranges.append(bool(ends))
    assert sorted(ranges) == [False] * 5 + [True] * 5
