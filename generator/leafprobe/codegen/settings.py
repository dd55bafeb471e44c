"""The SET clauses of published functions. docs/how-it-works.md has the trap behind each."""

import enum

FOR_A_DEFINER = {"search_path": "pg_catalog, pg_temp"}
# The table's triggers inherit these. The JIT compiler can take seconds over a batch's pins.
FOR_WRITES = {"jit": "off"}
# Or the server would plan a statement that holds a large constant five times over.
FOR_CONSTANTS = {"plan_cache_mode": "force_generic_plan"}
# A value must come back from its text as it was.
FOR_TEXT = {"array_nulls": "on", "DateStyle": "ISO", "extra_float_digits": "1"}
# For a helper that names nothing of a user's, and calls no function that does.
FOR_BUILT_INS = FOR_A_DEFINER | FOR_CONSTANTS | FOR_TEXT
_BY_INDEX = {"enable_seqscan": "off", "enable_bitmapscan": "off"}
FOR_THE_CATALOG = FOR_A_DEFINER | FOR_CONSTANTS | _BY_INDEX | {"jit": "off"}
# It looks empty to the planner, however many deleted rows it has.
FOR_THE_ARBITER = FOR_THE_CATALOG | dict.fromkeys(
    ("enable_tidscan", "enable_indexscan", "enable_indexonlyscan"), "on"
)
# A policy that would hide a row raises an error instead.
FOR_EVERY_ROW = FOR_A_DEFINER | {"row_security": "off"}


class Scan(enum.Enum):
    """How a function reads the leaves. Its clauses then depend on the table."""

    SEARCH = enum.auto()
    PAGES = enum.auto()


def for_leaves(*, narrow: bool, in_index_order: bool, row_security: bool) -> dict[str, str]:
    found = {
        "plan_cache_mode": "force_custom_plan" if narrow else "force_generic_plan",
        "enable_partition_pruning": "on",
        "jit": "off",
    }
    # A policy's own functions would cache their plans under these, and stay slow thereafter.
    if not row_security:
        found |= _BY_INDEX
        if in_index_order:
            found["enable_sort"] = "off"
    return found
