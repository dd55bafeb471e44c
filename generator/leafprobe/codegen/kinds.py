"""Every kind of function that is published. To add one, define it here and list it in PUBLIC."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from leafprobe.catalog.layout import TableLayout
from leafprobe.codegen.signatures import (
    Argument,
    Asked,
    Function,
    Helper,
    Inlined,
    Kind,
    Output,
    Scan,
    SearchFlag,
    builtin,
    takes,
)
from leafprobe.config import Table

PART_SIZE = 32  # probes in one function, unless that would take more than
MOST_PARTS = 32
MOST_HELD = 256  # rows of an id in the search's answer; more are read with a plan of their own
WORTH_A_PLAN = 32  # ids of a batch that share a route
MOST_PINS = 128  # probes in one statement
MOST_IDS = 100_000  # in a batch
ATTEMPTS = 5  # at rows that keep moving, before a write visits every leaf
MOST_ROWS = 10_000  # in a page
REMEMBERED = 30  # seconds for which an ORM goes by what it has seen published

# SET clauses. docs/how-it-works.md has the trap behind each.

_FOR_A_DEFINER = {"search_path": "pg_catalog, pg_temp"}
# The table's triggers inherit these. The JIT compiler can take seconds over a batch's pins.
_FOR_WRITES = {"jit": "off"}
# Or the server would plan a statement that holds a large constant five times over.
_FOR_CONSTANTS = {"plan_cache_mode": "force_generic_plan"}
# A value must come back from its text as it was.
_FOR_TEXT = {"array_nulls": "on", "DateStyle": "ISO", "extra_float_digits": "1"}
# For a helper that names nothing of a user's, and calls no function that does.
_FOR_BUILT_INS = _FOR_A_DEFINER | _FOR_CONSTANTS | _FOR_TEXT
BY_INDEX = {"enable_seqscan": "off", "enable_bitmapscan": "off"}
_FOR_THE_CATALOG = _FOR_A_DEFINER | _FOR_CONSTANTS | BY_INDEX | {"jit": "off"}
# It looks empty to the planner, however many deleted rows it has.
_FOR_THE_ARBITER = _FOR_THE_CATALOG | dict.fromkeys(
    ("enable_tidscan", "enable_indexscan", "enable_indexonlyscan"), "on"
)
# A policy that would hide a row raises an error instead.
_FOR_EVERY_ROW = _FOR_A_DEFINER | {"row_security": "off"}


def _id(table: TableLayout) -> Argument:
    return Argument("p_id", table.id.base)


def _ids(table: TableLayout) -> Argument:
    return Argument("p_ids", table.id.base, array=True)


def _several(table: TableLayout) -> Argument:
    """There is no array of arrays, so an id that is one goes alone."""
    return _ids(table) if table.id.batchable else _id(table)


def _row(table: TableLayout) -> Argument:
    return Argument("p_row", table.name)


def _within(table: TableLayout) -> list[Argument]:
    """An expression in the key finds its columns among the arguments, by their names."""
    columns = (Argument(column.name, column.type) for column in table.expression_columns)
    return [_row(table), _several(table), Argument("p_plan", builtin("jsonb")), *columns]


def _page(table: TableLayout, default: str | None = None) -> list[Argument]:
    return [
        Argument("p_max_rows", builtin("int4")),
        *([Argument("p_after_value", table.order.base, default=default)] if table.order else []),
        Argument("p_after_id", table.id.base, default=default),
    ]


# Whether the tree or the table's columns have changed under a call

LIST_SNAPSHOT = Helper(
    "list_snapshot",
    template="recheck/snapshot",
    result=lambda _: [Output("snapshot", builtin("text"))],
    volatility="VOLATILE",
)
RECHECK_CATALOG = Helper("recheck_catalog", takes("p_table regclass"), "tid[]")
RECHECK_COMMITTED = Helper("recheck_committed", takes("p_changed tid[]"), "bool", "VOLATILE")
RECHECK_OUTDATED = Helper("recheck_outdated", takes(), "bool")
NEW_BRANCHES = Helper("new_branches", takes(), "bool", template="recheck/new_branches")
ROW_TYPE = Helper("row_type", takes(), "row", "IMMUTABLE")
ROW_DROPPED = Helper(
    "row_dropped",
    takes("p_table regclass"),
    "int4",
    "IMMUTABLE",
    set_clauses=_FOR_THE_CATALOG,
)
ROW_PREFIXES = Helper("row_prefixes", takes(_row), "text[]", set_clauses=_FOR_THE_CATALOG)
_RECHECK_HELPERS = (
    *(LIST_SNAPSHOT, RECHECK_CATALOG, RECHECK_COMMITTED, RECHECK_OUTDATED),
    *(NEW_BRANCHES, ROW_TYPE, ROW_DROPPED, ROW_PREFIXES),
)

# The search

_PROBES = takes(_id, "p_wanted int4", "p_probe int2", "p_probes int4", "p_numbering int8")
PARTS = tuple(
    Helper(f"probes_{n}", _PROBES, "record", template="search/probes", number=n)
    for n in range(1, MOST_PARTS + 1)
)
_SOUGHT = takes(_id, "p_wanted int4")
SEARCH_PLAIN = Helper("search_plain", _SOUGHT, "record", wanted=lambda config: config.one_row)
SEARCH_ANEW = Helper("search_anew", _SOUGHT, "record", "VOLATILE")
# A user may well have a P_search.
SEARCH = Helper(
    "leaf_search",
    _SOUGHT,
    "record",
    template="search/search",
    helpers=(*_RECHECK_HELPERS, SEARCH_PLAIN, SEARCH_ANEW),
)
GATHER = Helper(
    "gather", takes(_several, "p_pins text"), template="search/gather", strict=False, rows=100
)
GATHER_ANEW = replace(
    GATHER, name="gather_anew", arguments=takes(_several), volatility="VOLATILE", block="recheck"
)
WRITE_PINS = Helper(
    "write_pins",
    takes("p_numbering int8", "p_probes int2[]"),
    "text",
    set_clauses=_FOR_CONSTANTS,
)

# Seals

_TOKEN = "p_token int8"
SEAL_OPEN = Helper("seal_open", takes(_TOKEN), "int2[]")
SEAL_PROBES = Helper("seal_probes", takes(_TOKEN, _id, "p_tried int2[]", "p_open int2[]"), "int2[]")
SEAL_CHANGES = Helper(
    "seal_changes", takes(_TOKEN), "jsonb", "VOLATILE", set_clauses=_FOR_THE_CATALOG
)
SEAL_PLANNED = Helper(
    "seal_planned", takes(_TOKEN, "p_tables regclass[]", "p_functions bool"), "jsonb", "IMMUTABLE"
)
SEAL_DOUBTS = Helper(
    "seal_doubts", takes(_TOKEN, "p_tried int2[]"), "int2[]", set_clauses=_FOR_THE_CATALOG
)

# Readers

DETAIL = Kind(
    "detail",
    takes(_id),
    template="bodies/one_row",
    wanted=lambda config: config.one_row,
    set_clauses=Scan.SEARCH,
    helpers=(SEARCH,),
    asks=SearchFlag.ROW,
)
_LOCATION = Output("location", builtin("text"))
LOOKUP = replace(
    DETAIL,
    name="lookup",
    result=lambda table: [_LOCATION, table.id, *table.keys, *table.lookup],
    asks=SearchFlag.LOOKUP,
)
PROVENANCE = replace(
    DETAIL,
    name="provenance",
    arguments=takes(_id, "p_include_live bool DEFAULT true"),
    result=lambda table: [
        _LOCATION,
        Output("leaf", builtin("regclass")),
        Output("stage", builtin("text"), checked=False),
        Output("probes", builtin("int4"), checked=False),
        Output("born_at", builtin("timestamptz"), checked=False),
        *table.provenance,
    ],
    strict=False,
    asks=SearchFlag.PROVENANCE,
)
RECORD = replace(
    DETAIL,
    name="record",
    result=lambda table: [
        _LOCATION,
        *([Output("live", table.live.name)] if table.live else []),
        Output("history", table.name),
    ],
    wanted=lambda config: config.live,
)
ROWS = replace(
    DETAIL,
    name="rows",
    template="bodies/batch",
    every_row=True,
    wanted=lambda config: not config.one_row,
    rows=10,
    helpers=(SEARCH, GATHER, GATHER_ANEW, WRITE_PINS),
    asks=SearchFlag.ROW | SearchFlag.EVERY_LEAF,
)
ROWS_MANY = replace(ROWS, name="rows_many", arguments=takes(_ids), batch=True, rows=100)
DETAIL_MANY = replace(
    ROWS_MANY, name="detail_many", every_row=False, wanted=DETAIL.wanted, asks=DETAIL.asks
)
EVERY_ROW = replace(ROWS, name="every_row", is_helper=True, wanted=lambda _: True)
LIST_RECHECK = replace(GATHER_ANEW, name="list_recheck", template="bodies/page", arguments=_page)
LIST = Kind(
    "list",
    lambda table: _page(table, default="NULL"),
    template="bodies/page",
    asked=Asked.FOR_A_PAGE,
    wanted=lambda config: config.list,
    strict=False,
    rows=100,
    set_clauses=Scan.PAGES,
    helpers=(*_RECHECK_HELPERS, LIST_RECHECK),
)

# Writers

WRITE_FIND = Helper(
    "write_find",
    takes(_several),
    "record",
    strict=False,
    set_clauses=Scan.SEARCH,
    helpers=(SEARCH, WRITE_PINS, GATHER),
)
WRITE_CHECK = Helper(
    "write_check",
    takes(_several, "p_snapshot text", "p_pins text", "p_found int4"),
    "bool",
    strict=False,
)
WRITE_OWN = Helper("write_own", takes("p_xmin xid"), "bool")
DELETE = Kind(
    "delete",
    takes(_id),
    template="write/delete",
    volatility="VOLATILE",
    asked=Asked.TO_WRITE,
    wanted=lambda config: config.write,
    strict=False,
    set_clauses=_FOR_WRITES,
    helpers=(WRITE_FIND, WRITE_CHECK, WRITE_OWN),
)
DELETE_MANY = replace(DELETE, name="delete_many", arguments=takes(_ids), batch=True, rows=100)
UPDATE = replace(
    DELETE, name="update", template="write/update", arguments=takes(_id, "p_changes jsonb")
)
LOCK = replace(
    DELETE,
    name="lock",
    template="write/lock",
    arguments=takes(_id, "p_mode text DEFAULT 'update'", "p_wait text DEFAULT 'wait'"),
)
WRITE_TAKEN = Helper("write_taken", takes(_id), "bool", strict=False, set_clauses=Scan.SEARCH)
WRITE_JOINED = Helper("write_joined", takes("p_stack text"), "bool", set_clauses=_FOR_BUILT_INS)
CLAIM = replace(
    DELETE,
    name="claim",
    template="write/claim",
    scalar="bool",
    wanted=lambda config: (config.write and config.one_row) or config.enforced,
    cost=10_000,  # so that a row's other tests come first
    helpers=(SEARCH, WRITE_TAKEN, WRITE_JOINED),
)

# The condition

MATCH_DOUBT = Helper(
    "match_doubt",
    takes("p_statement text"),
    "text",
    "IMMUTABLE",
    set_clauses=_FOR_BUILT_INS,
)
MATCH_PLANNING = Helper(
    "match_planning",
    takes(_several),
    "bool",
    "IMMUTABLE",
    strict=False,
    set_clauses=_FOR_BUILT_INS,
    helpers=(MATCH_DOUBT,),
)
MATCH_ANEW = Helper("match_anew", takes(_several), "record", "VOLATILE", strict=False)
MATCH_REGIONS = Helper(
    "match_regions",
    takes("p_numbering int8", "p_probes int2[]", "p_snapshot text"),
    "jsonb",
    set_clauses=_FOR_BUILT_INS,
)
MATCH_PLAN = Helper(
    "match_plan",
    takes(_several),
    "jsonb",
    "IMMUTABLE",
    strict=False,
    helpers=(WRITE_FIND, MATCH_ANEW, MATCH_REGIONS),
)
MATCH_VALUES = Helper(
    "match_values",
    takes("p_text text", "p_like anyarray"),
    "anyarray",
    "IMMUTABLE",
    set_clauses=_FOR_TEXT,
)
_ENDS = takes("p_key anycompatible", "p_ends anyarray")
MATCH_BETWEEN = Inlined("match_between", _ENDS, "bool", "IMMUTABLE", number=3)
# The planner parses this one only if it is needed. With yet more, all leaves are quicker to plan.
MATCH_BETWEEN_MORE = replace(MATCH_BETWEEN, name="match_between_more", number=13)
MATCH_DISCARD = Helper(
    "match_discard", takes(), "bool", "VOLATILE", template="match/retry", block="recheck"
)
MATCH_RETRY = Helper("match_retry", takes("p_needed bool"), "bool", helpers=(MATCH_DISCARD,))
MATCH_GUARD = Helper(
    "match_guard",
    takes(_several, "p_plan jsonb", "p_at_start bool"),
    "bool",
    strict=False,
    helpers=(WRITE_FIND, GATHER_ANEW, MATCH_VALUES, MATCH_BETWEEN, MATCH_BETWEEN_MORE, MATCH_RETRY),
)
MATCH_WITHIN = Inlined(
    "match_within", _within, "bool", asked=Asked.IN_A_STATEMENT, helpers=(MATCH_GUARD,)
)
MATCH = Kind(
    "match",
    takes(_row, _id),
    "bool",
    template="match/condition",
    asked=Asked.IN_A_STATEMENT,
    gives_way=True,
    language="sql",
    strict=False,
)
MATCH_MANY = replace(MATCH, name="match_many", arguments=takes(_row, _ids), batch=True)

# For ORMs. Those that they call take any types, so that no publication changes their signatures.

_NAMED = "p_row anyelement", "p_values anycompatiblearray", "p_columns text[]"
_OF_AN_ORM = takes(*_NAMED, "p_scope text[]")
ORM_CAST = Helper(
    "orm_cast",
    takes("p_value anycompatible", "p_like anyelement"),
    "anyelement",
    "IMMUTABLE",
    strict=False,
    set_clauses=_FOR_TEXT,
)
ORM_FITS = Helper("orm_fits", takes(*_NAMED), "bool", "IMMUTABLE", strict=False)
ORM_PLAN = replace(MATCH_PLAN, name="orm_plan", template="orm/plan", strict=True)
ORM_MATCH = Inlined("orm_match", _OF_AN_ORM, "bool", helpers=(ORM_CAST, ORM_FITS))
ORM_WITHIN = replace(ORM_MATCH, name="orm_within", batch=True, helpers=(ORM_PLAN,), block="recheck")
ORM_ROWS = Helper(
    "orm_rows",
    _OF_AN_ORM,
    "anyelement",
    every_row=True,
    strict=False,
    helpers=(ORM_CAST, ORM_FITS, EVERY_ROW),
)
ORM_OFFER = Inlined("orm_offer", takes(_row), "bool", batch=True)

# For unique = "enforced"

UNIQUE_HOLD = Helper(
    "unique_hold", takes("p_key int8"), "bool", "VOLATILE", set_clauses=_FOR_THE_ARBITER
)
UNIQUE_LEND = replace(
    UNIQUE_HOLD,
    name="unique_lend",
    definer=True,
    set_clauses=_FOR_A_DEFINER,
    block="recheck",
)
UNIQUE_IDS = Helper(
    "unique_ids",
    takes("p_leaves regclass[]"),
    result=lambda t: [Output(f"c{n}", c.base) for n, c in enumerate((t.id, *t.scope), 1)],
    rows=1_000_000,
    set_clauses=_FOR_EVERY_ROW,
)
UNIQUE_ALONE = replace(WRITE_TAKEN, name="unique_alone", template="unique/alone")
UNIQUE_CHECK = Helper(
    "unique_check",
    takes(),
    "trigger",
    "VOLATILE",
    wanted=lambda config: config.enforced,
    strict=False,
    definer=True,
    set_clauses=_FOR_A_DEFINER,
    helpers=(UNIQUE_HOLD, UNIQUE_LEND, UNIQUE_IDS, UNIQUE_ALONE, EVERY_ROW),
)

PUBLIC = (
    *(LOOKUP, PROVENANCE, DETAIL, DETAIL_MANY, RECORD, LIST, ROWS, ROWS_MANY),
    *(MATCH, MATCH_MANY),
    *(LOCK, UPDATE, DELETE, DELETE_MANY, CLAIM),
)
_MATCH_HELPERS = (MATCH_PLANNING, MATCH_PLAN, MATCH_WITHIN, ORM_WITHIN)
_SEAL_HELPERS = (SEAL_OPEN, SEAL_PROBES, SEAL_CHANGES, SEAL_PLANNED, SEAL_DOUBTS)

# Earlier releases published these, and a publication has to know them to drop them.
_RETIRED = tuple(
    Helper(name)
    for name in (
        *("lookup_recheck", "provenance_recheck", "detail_recheck", "detail_many_recheck"),
        *("record_recheck", "rows_recheck", "rows_many_recheck", "write_locate_recheck"),
        *("write_locate", "batch_probes", "rows_probes", "seal_tree"),
    )
)


def wanted(config: Table) -> list[Kind]:
    """Those that no publication is whole without."""
    return [kind for kind in PUBLIC if kind.wanted(config) and not kind.gives_way]


def functions(
    config: Table,
    table: TableLayout,
    *,
    sealed: bool = False,
    parts: int = 0,
    prunes: bool = False,
    finds_every_row: bool = False,
) -> list[Function]:
    """All of a publication, whose tree of probes has this many parts."""

    def applies(kind: Kind) -> bool:
        return bool(kind.wanted(config) and (table.id.batchable or not kind.batch))

    # An SQL function's body is checked as it is made, so the condition's helpers come before it.
    first, last = _MATCH_HELPERS if prunes else (), _SEAL_HELPERS if sealed else ()
    offer = (ORM_OFFER,) if finds_every_row else ()
    roots = (*first, *PUBLIC, ORM_MATCH, ORM_ROWS, *offer, UNIQUE_CHECK, *last, *PARTS[:parts])
    return [Function.of(kind, table) for kind in _with_helpers(roots, applies)]


def all_names(prefix: str) -> list[str]:
    return [kind.function_name(prefix) for kind in _every_kind()]


def helper_names(prefix: str) -> list[str]:
    return [kind.function_name(prefix) for kind in _every_kind() if kind.is_helper]


def lingering_names(prefix: str) -> list[str]:
    """Of the helpers that a call may need after a publication has done away with them."""
    lingering = _with_helpers((*PARTS, *_MATCH_HELPERS, ORM_OFFER, *_RETIRED))
    return [kind.function_name(prefix) for kind in lingering]


def _every_kind() -> list[Kind]:
    roots = (*_SEAL_HELPERS, *PUBLIC, *_MATCH_HELPERS, ORM_MATCH, ORM_ROWS, ORM_OFFER)
    return _with_helpers((*roots, *PARTS, *_RETIRED, UNIQUE_CHECK))


def _with_helpers(kinds: Iterable[Kind], applies: Callable[[Kind], bool] = bool) -> list[Kind]:
    """Each once, and after those that it calls."""
    found: list[Kind] = []
    for kind in filter(applies, kinds):
        found += [*_with_helpers(kind.helpers, applies), kind]
    return list({kind.name: kind for kind in found}.values())
