"""Every kind of function that is published. To add one, define it here and list it in PUBLIC."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from leafprobe.catalog.layout import TableLayout
from leafprobe.codegen import settings
from leafprobe.codegen.search import MOST_PARTS, Wanted
from leafprobe.codegen.signatures import Argument, Asked, Function, Kind, Output, builtin
from leafprobe.config import Table

MOST_IDS = 100_000
MOST_ROWS = 10_000
REMEMBERED = 30  # seconds for which an ORM goes by what it has seen published
ATTEMPTS = 5  # at rows that keep moving, before a write visits every leaf

_LOCATION = Output("location", builtin("text"))
_CHANGED = Argument("p_changed", builtin("tid"), array=True)
_TOKEN = Argument("p_token", builtin("int8"))
_NUMBERING = Argument("p_numbering", builtin("int8"))
_WANTED = Argument("p_wanted", builtin("int4"))
_PROBE = Argument("p_probe", builtin("int2"))
_COUNT = Argument("p_probes", builtin("int4"))
_PLAN = Argument("p_plan", builtin("jsonb"))
_PINS = Argument("p_pins", builtin("text"))
_SNAPSHOT = Argument("p_snapshot", builtin("text"))
_FOUND = Argument("p_found", builtin("int4"))
_TRIED = Argument("p_tried", builtin("int2"), array=True)
_OPEN = Argument("p_open", builtin("int2"), array=True)
_OF_AN_ORM = (
    Argument("p_row", builtin("anyelement")),
    Argument("p_values", builtin("anycompatiblearray")),
    Argument("p_columns", builtin("text"), array=True),
    Argument("p_scope", builtin("text"), array=True),
)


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
    return [_row(table), _several(table), _PLAN, *columns]


def _page(table: TableLayout) -> list[Argument]:
    return [
        Argument("p_max_rows", builtin("int4")),
        *([Argument("p_after_value", table.order.base, default="NULL")] if table.order else []),
        Argument("p_after_id", table.id.base, default="NULL"),
    ]


# Helpers

LIST_SNAPSHOT = Kind(
    name="list_snapshot",
    template="bodies/snapshot",
    arguments=lambda _: [],
    result=lambda _: [Output("snapshot", builtin("text"))],
    asked=Asked.NO_ID,
    is_helper=True,
    volatility="VOLATILE",
)
RECHECK_CATALOG = Kind(
    name="recheck_catalog",
    template="bodies/recheck_catalog",
    arguments=lambda _: [Argument("p_table", builtin("regclass"))],
    scalar="tid[]",
    asked=Asked.NO_ID,
    is_helper=True,
    helpers=(LIST_SNAPSHOT,),  # its callers ask that first
)
RECHECK_COMMITTED = Kind(
    name="recheck_committed",
    template="bodies/committed",
    arguments=lambda _: [_CHANGED],
    scalar="bool",
    asked=Asked.NO_ID,
    is_helper=True,
    volatility="VOLATILE",
)
RECHECK_OUTDATED = Kind(
    name="recheck_outdated",
    template="bodies/outdated",
    arguments=lambda _: [],
    scalar="bool",
    asked=Asked.NO_ID,
    is_helper=True,
    helpers=(RECHECK_CATALOG, LIST_SNAPSHOT, RECHECK_COMMITTED),
)
NEW_BRANCHES = Kind(
    name="new_branches",
    template="bodies/new_branches",
    arguments=lambda _: [],
    scalar="bool",
    asked=Asked.NO_ID,
    is_helper=True,
)
ROW_TYPE = Kind(
    name="row_type",
    template="bodies/row_type",
    arguments=lambda _: [],
    scalar="row",
    asked=Asked.NO_ID,
    is_helper=True,
    volatility="IMMUTABLE",
)
ROW_DROPPED = Kind(
    name="row_dropped",
    template="bodies/row_dropped",
    arguments=lambda _: [Argument("p_table", builtin("regclass"))],
    scalar="int4",
    asked=Asked.NO_ID,
    is_helper=True,
    volatility="IMMUTABLE",
    set_clauses=settings.for_the_catalog,
)
ROW_PREFIXES = Kind(
    name="row_prefixes",
    template="bodies/row_prefixes",
    arguments=lambda table: [_row(table)],
    scalar="text[]",
    asked=Asked.NO_ID,
    is_helper=True,
    set_clauses=settings.for_the_catalog,
    helpers=(ROW_TYPE, ROW_DROPPED),
)
PROBES = Kind(
    name="probes",
    template="search/probes",
    arguments=lambda table: [_id(table), _WANTED, _PROBE, _COUNT, _NUMBERING],
    scalar="record",
    asked=Asked.BY_CALLERS,
    is_helper=True,
)
PARTS = tuple(replace(PROBES, name=f"probes_{n}", number=n) for n in range(1, MOST_PARTS + 1))
SEARCH_PLAIN = replace(
    PROBES,
    name="search_plain",
    template="search/plain",
    arguments=lambda table: [_id(table), _WANTED],
    wanted=lambda config: config.one_row,
)
SEARCH_ANEW = replace(
    SEARCH_PLAIN,
    name="search_anew",
    template="search/anew",
    wanted=lambda _: True,
    volatility="VOLATILE",
)
SEARCH = replace(
    SEARCH_PLAIN,
    name="leaf_search",  # a user may well have a P_search
    template="search/search",
    wanted=lambda _: True,
    helpers=(RECHECK_OUTDATED, NEW_BRANCHES, ROW_PREFIXES, SEARCH_PLAIN, SEARCH_ANEW),
)
GATHER = Kind(
    name="gather",
    template="search/gather",
    arguments=lambda table: [_several(table), _PINS],
    asked=Asked.BY_CALLERS,
    is_helper=True,
    strict=False,
    rows=100,
)
GATHER_ANEW = replace(
    GATHER,
    name="gather_anew",
    arguments=lambda table: [_several(table)],
    volatility="VOLATILE",
    block="recheck",
)
LIST_RECHECK = replace(
    GATHER_ANEW,
    name="list_recheck",
    template="bodies/page",
    arguments=lambda table: [replace(argument, default=None) for argument in _page(table)],
)
WRITE_PINS = Kind(
    name="write_pins",
    template="search/pins",
    arguments=lambda _: [_NUMBERING, Argument("p_probes", builtin("int2"), array=True)],
    scalar="text",
    asked=Asked.NO_ID,
    is_helper=True,
    set_clauses=settings.for_constants,
)
WRITE_OWN = Kind(
    name="write_own",
    template="writes/own_row",
    arguments=lambda _: [Argument("p_xmin", builtin("xid"))],
    scalar="bool",
    asked=Asked.NO_ID,
    is_helper=True,
)
WRITE_FIND = Kind(
    name="write_find",
    template="writes/find",
    arguments=lambda table: [_several(table)],
    scalar="record",
    asked=Asked.BY_CALLERS,
    is_helper=True,
    strict=False,
    set_clauses=settings.for_the_search,
    helpers=(SEARCH, WRITE_PINS, GATHER),
)
WRITE_CHECK = replace(
    WRITE_FIND,
    name="write_check",
    template="writes/check",
    arguments=lambda table: [_several(table), _SNAPSHOT, _PINS, _FOUND],
    scalar="bool",
    set_clauses=settings.inherited,
    helpers=(WRITE_FIND,),
)
WRITE_TAKEN = replace(
    WRITE_FIND,
    name="write_taken",
    template="writes/taken",
    arguments=lambda table: [_id(table)],
    scalar="bool",
    helpers=(SEARCH,),
)
WRITE_JOINED = Kind(
    name="write_joined",
    template="writes/joined",
    arguments=lambda _: [Argument("p_stack", builtin("text"))],
    scalar="bool",
    asked=Asked.NO_ID,
    is_helper=True,
    set_clauses=settings.for_built_ins,
)
SEAL_OPEN = Kind(
    name="seal_open",
    template="seals/open",
    arguments=lambda _: [_TOKEN],
    scalar="int2[]",
    asked=Asked.NO_ID,
    is_helper=True,
)
SEAL_PROBES = Kind(
    name="seal_probes",
    template="seals/probes",
    arguments=lambda table: [_TOKEN, _id(table), _TRIED, _OPEN],
    scalar="int2[]",
    asked=Asked.NO_ID,
    is_helper=True,
)
SEAL_CHANGES = Kind(
    name="seal_changes",
    template="seals/changes",
    arguments=lambda _: [_TOKEN],
    scalar="jsonb",
    asked=Asked.NO_ID,
    is_helper=True,
    volatility="VOLATILE",
    set_clauses=settings.for_the_catalog,
)
SEAL_PLANNED = Kind(
    name="seal_planned",
    template="seals/planned",
    arguments=lambda _: [
        _TOKEN,
        Argument("p_tables", builtin("regclass"), array=True),
        Argument("p_functions", builtin("bool")),
    ],
    scalar="jsonb",
    asked=Asked.NO_ID,
    is_helper=True,
    volatility="IMMUTABLE",
)
SEAL_DOUBTS = Kind(
    name="seal_doubts",
    template="seals/doubts",
    arguments=lambda _: [_TOKEN, _TRIED],
    scalar="int2[]",
    asked=Asked.NO_ID,
    is_helper=True,
    set_clauses=settings.for_the_catalog,
)
SEAL_HELPERS = (SEAL_OPEN, SEAL_PROBES, SEAL_CHANGES, SEAL_PLANNED, SEAL_DOUBTS)
MATCH_DOUBT = Kind(
    name="match_doubt",
    template="match/doubt",
    arguments=lambda _: [Argument("p_statement", builtin("text"))],
    scalar="text",
    asked=Asked.NO_ID,
    is_helper=True,
    volatility="IMMUTABLE",
    set_clauses=settings.for_built_ins,
)
MATCH_PLANNING = Kind(
    name="match_planning",
    template="match/planning",
    arguments=lambda table: [_several(table)],
    scalar="bool",
    asked=Asked.BY_CALLERS,
    is_helper=True,
    volatility="IMMUTABLE",
    strict=False,
    set_clauses=settings.for_built_ins,
    helpers=(MATCH_DOUBT,),
)
MATCH_ANEW = replace(
    WRITE_FIND,
    name="match_anew",
    template="match/anew",
    volatility="VOLATILE",
    set_clauses=settings.inherited,
    helpers=(WRITE_FIND,),
)
MATCH_REGIONS = Kind(
    name="match_regions",
    template="match/regions",
    arguments=lambda _: [_NUMBERING, Argument("p_probes", builtin("int2"), array=True), _SNAPSHOT],
    scalar="jsonb",
    asked=Asked.NO_ID,
    is_helper=True,
    set_clauses=settings.for_built_ins,
)
MATCH_PLAN = replace(
    MATCH_PLANNING,
    name="match_plan",
    template="match/plan",
    scalar="jsonb",
    set_clauses=settings.inherited,
    helpers=(MATCH_ANEW, MATCH_REGIONS),
)
MATCH_VALUES = Kind(
    name="match_values",
    template="match/values",
    arguments=lambda _: [
        Argument("p_text", builtin("text")),
        Argument("p_like", builtin("anyarray")),
    ],
    scalar="anyarray",
    asked=Asked.NO_ID,
    is_helper=True,
    volatility="IMMUTABLE",
    set_clauses=settings.for_text,
)
MATCH_BETWEEN = replace(
    MATCH_VALUES,
    name="match_between",
    template="match/between",
    arguments=lambda _: [
        Argument("p_key", builtin("anycompatible")),
        Argument("p_ends", builtin("anyarray")),
    ],
    scalar="bool",
    language="sql",
    strict=False,
    set_clauses=settings.inherited,
    number=3,
)
# The planner parses this one only if it is needed. With yet more, all leaves are quicker to plan.
MATCH_BETWEEN_MORE = replace(MATCH_BETWEEN, name="match_between_more", number=13)
MATCH_DISCARD = Kind(
    name="match_discard",
    template="match/retry",
    arguments=lambda _: [],
    scalar="bool",
    asked=Asked.NO_ID,
    is_helper=True,
    volatility="VOLATILE",
    block="recheck",
)
MATCH_RETRY = Kind(
    name="match_retry",
    template="match/retry",
    arguments=lambda _: [Argument("p_needed", builtin("bool"))],
    scalar="bool",
    asked=Asked.NO_ID,
    is_helper=True,
    helpers=(MATCH_DISCARD,),
)
MATCH_GUARD = Kind(
    name="match_guard",
    template="match/guard",
    arguments=lambda table: [_several(table), _PLAN, Argument("p_at_start", builtin("bool"))],
    scalar="bool",
    asked=Asked.BY_CALLERS,
    is_helper=True,
    strict=False,
    helpers=(WRITE_FIND, GATHER_ANEW, MATCH_VALUES, MATCH_BETWEEN, MATCH_BETWEEN_MORE, MATCH_RETRY),
)
MATCH_WITHIN = Kind(
    name="match_within",
    template="match/within",
    arguments=_within,
    scalar="bool",
    asked=Asked.IN_A_STATEMENT,
    is_helper=True,
    language="sql",
    strict=False,
    helpers=(MATCH_GUARD,),
)

# Readers

LOOKUP = Kind(
    name="lookup",
    template="bodies/one_row",
    arguments=lambda table: [_id(table)],
    result=lambda table: [_LOCATION, table.id, *table.keys, *table.lookup],
    wanted=lambda config: config.one_row,
    set_clauses=settings.for_the_search,
    helpers=(SEARCH,),
    asks=Wanted.LOOKUP,
)
PROVENANCE = Kind(
    name="provenance",
    template="bodies/one_row",
    arguments=lambda table: [
        _id(table),
        Argument("p_include_live", builtin("bool"), default="true"),
    ],
    result=lambda table: [
        _LOCATION,
        Output("leaf", builtin("regclass")),
        Output("stage", builtin("text"), checked=False),
        Output("probes", builtin("int4"), checked=False),
        Output("born_at", builtin("timestamptz"), checked=False),
        *table.provenance,
    ],
    wanted=lambda config: config.one_row,
    strict=False,
    set_clauses=settings.for_the_search,
    helpers=(SEARCH,),
    asks=Wanted.PROVENANCE,
)
DETAIL = Kind(
    name="detail",
    template="bodies/one_row",
    arguments=lambda table: [_id(table)],
    wanted=lambda config: config.one_row,
    set_clauses=settings.for_the_search,
    helpers=(SEARCH,),
    asks=Wanted.ROW,
)
DETAIL_MANY = Kind(
    name="detail_many",
    template="bodies/batch",
    arguments=lambda table: [_ids(table)],
    wanted=lambda config: config.one_row,
    possible=lambda table: table.id.batchable,
    rows=100,
    set_clauses=settings.for_the_search,
    helpers=(SEARCH, GATHER, GATHER_ANEW, WRITE_PINS),
    asks=Wanted.ROW,
)
RECORD = Kind(
    name="record",
    template="bodies/one_row",
    arguments=lambda table: [_id(table)],
    result=lambda table: [
        _LOCATION,
        *([Output("live", table.live.name)] if table.live else []),
        Output("history", table.name),
    ],
    wanted=lambda config: config.live,
    set_clauses=settings.for_the_search,
    helpers=(SEARCH,),
    asks=Wanted.ROW,
)
LIST = Kind(
    name="list",
    template="bodies/page",
    arguments=_page,
    asked=Asked.FOR_A_PAGE,
    wanted=lambda config: config.list,
    strict=False,
    rows=100,
    set_clauses=settings.for_pages,
    helpers=(RECHECK_OUTDATED, NEW_BRANCHES, ROW_PREFIXES, LIST_RECHECK),
)
ROWS = Kind(
    name="rows",
    template="bodies/batch",
    arguments=lambda table: [_id(table)],
    every_row=True,
    wanted=lambda config: not config.one_row,
    rows=10,
    set_clauses=settings.for_the_search,
    helpers=(SEARCH, GATHER, GATHER_ANEW, WRITE_PINS),
    asks=Wanted.ROW | Wanted.EVERY_LEAF,
)
ROWS_MANY = replace(
    ROWS,
    name="rows_many",
    arguments=lambda table: [_ids(table)],
    possible=lambda table: table.id.batchable,
    rows=100,
)

# Writers

DELETE = Kind(
    name="delete",
    template="writes/delete",
    arguments=lambda table: [_id(table)],
    asked=Asked.TO_WRITE,
    wanted=lambda config: config.write,
    volatility="VOLATILE",
    strict=False,
    set_clauses=settings.for_writes,
    helpers=(WRITE_CHECK, WRITE_OWN),
)
DELETE_MANY = replace(
    DELETE,
    name="delete_many",
    arguments=lambda table: [_ids(table)],
    possible=lambda table: table.id.batchable,
    rows=100,
)
UPDATE = replace(
    DELETE,
    name="update",
    template="writes/update",
    arguments=lambda table: [_id(table), Argument("p_changes", builtin("jsonb"))],
)
LOCK = replace(
    DELETE,
    name="lock",
    template="writes/lock",
    arguments=lambda table: [
        _id(table),
        Argument("p_mode", builtin("text"), default="'update'"),
        Argument("p_wait", builtin("text"), default="'wait'"),
    ],
)
CLAIM = replace(
    DELETE,
    name="claim",
    template="writes/claim",
    scalar="bool",
    wanted=lambda config: (config.write and config.one_row) or config.enforced,
    cost=10_000,  # so that a row's other tests come first
    helpers=(WRITE_TAKEN, WRITE_JOINED),
)

# Conditions

MATCH = Kind(
    name="match",
    template="match/condition",
    arguments=lambda table: [_row(table), _id(table)],
    scalar="bool",
    asked=Asked.IN_A_STATEMENT,
    gives_way=True,
    language="sql",
    strict=False,
)
MATCH_MANY = replace(
    MATCH,
    name="match_many",
    arguments=lambda table: [_row(table), _ids(table)],
    possible=lambda table: table.id.batchable,
)

# For ORMs. Those that they call take any types, so that no publication changes their signatures.

EVERY_ROW = replace(ROWS, name="every_row", is_helper=True, wanted=lambda _: True)
ORM_CAST = replace(
    MATCH_VALUES,
    name="orm_cast",
    template="orm/cast",
    arguments=lambda _: [
        Argument("p_value", builtin("anycompatible")),
        Argument("p_like", builtin("anyelement")),
    ],
    scalar="anyelement",
    strict=False,
)
ORM_FITS = Kind(
    name="orm_fits",
    template="orm/fits",
    arguments=lambda _: _OF_AN_ORM[:3],
    scalar="bool",
    asked=Asked.NO_ID,
    is_helper=True,
    volatility="IMMUTABLE",
    strict=False,
)
ORM_MATCH = replace(
    ORM_FITS,
    name="orm_match",
    template="orm/match",
    arguments=lambda _: _OF_AN_ORM,
    language="sql",
    volatility="STABLE",
    helpers=(ORM_CAST, ORM_FITS),
)
ORM_PLAN = replace(MATCH_PLAN, name="orm_plan", template="orm/plan", strict=True)
ORM_WITHIN = replace(
    ORM_MATCH,
    name="orm_within",
    possible=lambda table: table.id.batchable,
    helpers=(ORM_PLAN,),
    block="recheck",
)
ORM_ROWS = replace(
    ORM_MATCH,
    name="orm_rows",
    template="orm/rows",
    scalar="anyelement",
    every_row=True,
    language="plpgsql",
    helpers=(ORM_CAST, ORM_FITS, EVERY_ROW),
)
ORM_OFFER = replace(
    ORM_MATCH,
    name="orm_offer",
    template="orm/offer",
    arguments=lambda table: [_row(table)],
    helpers=(),
)

# For unique = "enforced"

UNIQUE_HOLD = Kind(
    name="unique_hold",
    template="unique/hold",
    arguments=lambda _: [Argument("p_key", builtin("int8"))],
    scalar="bool",
    asked=Asked.NO_ID,
    is_helper=True,
    volatility="VOLATILE",
    set_clauses=settings.for_the_arbiter,
)
UNIQUE_LEND = replace(
    UNIQUE_HOLD,
    name="unique_lend",
    definer=True,
    set_clauses=settings.for_a_definer,
    block="recheck",
)
UNIQUE_IDS = Kind(
    name="unique_ids",
    template="unique/ids",
    arguments=lambda _: [Argument("p_leaves", builtin("regclass"), array=True)],
    result=lambda t: [Output(f"c{n}", c.base) for n, c in enumerate((t.id, *t.scope), 1)],
    asked=Asked.NO_ID,
    is_helper=True,
    rows=1_000_000,
    set_clauses=settings.for_every_row,
)
UNIQUE_ALONE = replace(WRITE_TAKEN, name="unique_alone", template="unique/alone", helpers=())
UNIQUE_CHECK = replace(
    UNIQUE_LEND,
    name="unique_check",
    template="unique/check",
    arguments=lambda _: [],
    scalar="trigger",
    wanted=lambda config: config.enforced,
    strict=False,
    helpers=(UNIQUE_HOLD, UNIQUE_LEND, UNIQUE_IDS, UNIQUE_ALONE, EVERY_ROW),
    block="body",
)

MATCH_HELPERS = (MATCH_PLANNING, MATCH_PLAN, MATCH_WITHIN, ORM_WITHIN)
ORM_HELPERS = (ORM_MATCH, ORM_ROWS)
PUBLIC = (
    *(LOOKUP, PROVENANCE, DETAIL, DETAIL_MANY, RECORD, LIST, ROWS, ROWS_MANY),
    *(MATCH, MATCH_MANY),
    *(LOCK, UPDATE, DELETE, DELETE_MANY, CLAIM),
)

# Earlier releases published these, and a publication has to know them to drop them.
_RETIRED = tuple(
    replace(PROBES, name=name)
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
        return bool(kind.wanted(config) and kind.possible(table))

    # An SQL function's body is checked as it is made, so the condition's helpers come before it.
    first, last = MATCH_HELPERS if prunes else (), SEAL_HELPERS if sealed else ()
    offer = (ORM_OFFER,) if finds_every_row and table.id.batchable else ()
    roots = (*first, *PUBLIC, *ORM_HELPERS, *offer, UNIQUE_CHECK, *last, *PARTS[:parts])
    found = _with_helpers(roots, applies)
    return [Function.of(kind, table) for kind in dict.fromkeys(found)]


def helper_names(prefix: str) -> list[str]:
    return [kind.function_name(prefix) for kind in _every_kind() if kind.is_helper]


def all_names(prefix: str) -> list[str]:
    return [kind.function_name(prefix) for kind in _every_kind()]


def lingering_names(prefix: str) -> list[str]:
    """Of the helpers that a call may need after a publication has done away with them."""
    lingering = (*PARTS, *_with_helpers(MATCH_HELPERS, bool), ORM_OFFER, *_RETIRED)
    return list(dict.fromkeys(kind.function_name(prefix) for kind in lingering))


def _every_kind() -> list[Kind]:
    roots = (*SEAL_HELPERS, *PUBLIC, *MATCH_HELPERS, *ORM_HELPERS, ORM_OFFER, *PARTS, *_RETIRED)
    return list(dict.fromkeys(_with_helpers((*roots, UNIQUE_CHECK), bool)))


def _with_helpers(kinds: Iterable[Kind], applies: Callable[[Kind], bool]) -> Iterator[Kind]:
    for kind in filter(applies, kinds):
        yield from _with_helpers(kind.helpers, applies)
        yield kind
