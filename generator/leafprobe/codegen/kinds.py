"""Every kind of function that is published. To add one, define it here and list it in PUBLIC."""

import dataclasses
from collections.abc import Callable, Iterable, Iterator

from leafprobe.catalog.layout import TableLayout
from leafprobe.codegen import settings
from leafprobe.codegen.signatures import Argument, Asked, Function, Kind, Output, builtin
from leafprobe.config import Table

MOST_IDS = 100_000
MOST_ROWS = 10_000
ATTEMPTS = 5  # at rows that keep moving, before a write visits every leaf

_LOCATION = Output("location", builtin("text"))
_CHANGED = Argument("p_changed", builtin("tid"), array=True)
_TOKEN = Argument("p_token", builtin("int8"))
_NUMBERING = Argument("p_numbering", builtin("int8"))
_PROBE = Output("probe", builtin("int2"), checked=False)
_TRIED = Argument("p_tried", builtin("int2"), array=True)
_OPEN = Argument("p_open", builtin("int2"), array=True)


def _id(table: TableLayout) -> Argument:
    return Argument("p_id", table.id.base)


def _ids(table: TableLayout) -> Argument:
    return Argument("p_ids", table.id.base, array=True)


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
WRITE_PINS = Kind(
    name="write_pins",
    template="bodies/pins",
    arguments=lambda _: [_NUMBERING, Argument("p_probes", builtin("int2"), array=True)],
    scalar="text",
    asked=Asked.NO_ID,
    is_helper=True,
    set_clauses=settings.for_constants,
)
WRITE_OWN = Kind(
    name="write_own",
    template="bodies/own_row",
    arguments=lambda _: [Argument("p_xmin", builtin("xid"))],
    scalar="bool",
    asked=Asked.NO_ID,
    is_helper=True,
    wanted=lambda config: config.unique,
)
WRITE_LOCATE = Kind(
    name="write_locate",
    template="bodies/one_row",
    arguments=lambda table: [_id(table)],
    result=lambda table: [
        Output("leaf", builtin("regclass")),
        Output("place", builtin("tid"), checked=False),
        Output("writer", builtin("xid"), checked=False),
        _PROBE,
        *table.keys,
    ],
    is_helper=True,
    wanted=lambda config: config.unique,
    set_clauses=settings.for_one_id,
    helpers=(RECHECK_CATALOG,),
    recheck=(_CHANGED,),
)
BATCH_PROBES = Kind(
    name="batch_probes",
    template="bodies/batch",
    arguments=lambda table: [_ids(table)],
    result=lambda _: [_PROBE, Output("ids", builtin("int4"))],
    asked=Asked.TO_WRITE,
    is_helper=True,
    wanted=lambda config: config.unique,
    possible=lambda table: table.id.batchable,
    rows=10,
    set_clauses=settings.for_many_rows,
    helpers=(RECHECK_OUTDATED,),
)
ROWS_PROBES = Kind(
    name="rows_probes",
    template="bodies/rows_probes",
    arguments=lambda table: [_ids(table), _NUMBERING],
    result=lambda _: [_PROBE, Output("leaf", builtin("oid"))],
    asked=Asked.TO_WRITE,
    is_helper=True,
    wanted=lambda config: not config.unique,
    possible=lambda table: table.id.batchable,
    rows=10,
    set_clauses=settings.for_many_rows,
    helpers=(RECHECK_OUTDATED,),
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
SEAL_TREE = Kind(
    name="seal_tree",
    template="seals/tree",
    arguments=lambda _: [],
    scalar="bool",
    asked=Asked.NO_ID,
    is_helper=True,
    volatility="VOLATILE",
    set_clauses=settings.for_the_catalog,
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
SEAL_HELPERS = (SEAL_OPEN, SEAL_PROBES, SEAL_TREE, SEAL_CHANGES, SEAL_PLANNED, SEAL_DOUBTS)

# Readers

LOOKUP = Kind(
    name="lookup",
    template="bodies/one_row",
    arguments=lambda table: [_id(table)],
    result=lambda table: [_LOCATION, table.id, *table.keys, *table.lookup],
    wanted=lambda config: config.unique,
    set_clauses=settings.for_one_id,
    helpers=(RECHECK_CATALOG,),
    recheck=(_CHANGED,),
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
    wanted=lambda config: config.unique,
    strict=False,
    set_clauses=settings.for_one_id,
    helpers=(RECHECK_CATALOG,),
    recheck=(Argument("p_probes", builtin("int4")), _CHANGED),
)
DETAIL = Kind(
    name="detail",
    template="bodies/one_row",
    arguments=lambda table: [_id(table)],
    wanted=lambda config: config.unique,
    set_clauses=settings.for_one_id,
    helpers=(RECHECK_CATALOG,),
    recheck=(_CHANGED,),
)
DETAIL_MANY = Kind(
    name="detail_many",
    template="bodies/batch",
    arguments=lambda table: [_ids(table)],
    wanted=lambda config: config.unique,
    possible=lambda table: table.id.batchable,
    rows=100,
    set_clauses=settings.for_many_rows,
    helpers=(RECHECK_CATALOG,),
    recheck=(_CHANGED,),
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
    set_clauses=settings.for_one_id,
    helpers=(RECHECK_CATALOG,),
    recheck=(_CHANGED,),
)
LIST = Kind(
    name="list",
    template="bodies/page",
    arguments=lambda table: [
        Argument("p_max_rows", builtin("int4")),
        *([Argument("p_after_value", table.order.base, default="NULL")] if table.order else []),
        Argument("p_after_id", table.id.base, default="NULL"),
    ],
    asked=Asked.FOR_A_PAGE,
    wanted=lambda config: config.list,
    strict=False,
    rows=100,
    set_clauses=settings.for_pages,
    helpers=(RECHECK_CATALOG, LIST_SNAPSHOT),
    recheck=(_CHANGED,),
)
ROWS = Kind(
    name="rows",
    template="bodies/all_rows",
    arguments=lambda table: [_id(table)],
    every_row=True,
    wanted=lambda config: not config.unique,
    rows=10,
    set_clauses=settings.for_many_rows,
    helpers=(RECHECK_OUTDATED, ROWS_PROBES, WRITE_PINS),
    recheck=(),
)
ROWS_MANY = dataclasses.replace(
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
    helpers=(WRITE_LOCATE, BATCH_PROBES, ROWS_PROBES, WRITE_PINS, WRITE_OWN),
)
DELETE_MANY = dataclasses.replace(
    DELETE,
    name="delete_many",
    arguments=lambda table: [_ids(table)],
    possible=lambda table: table.id.batchable,
    rows=100,
)
UPDATE = dataclasses.replace(
    DELETE,
    name="update",
    template="writes/update",
    arguments=lambda table: [_id(table), Argument("p_changes", builtin("jsonb"))],
)
LOCK = dataclasses.replace(
    DELETE,
    name="lock",
    template="writes/lock",
    arguments=lambda table: [
        _id(table),
        Argument("p_mode", builtin("text"), default="'update'"),
        Argument("p_wait", builtin("text"), default="'wait'"),
    ],
)
CLAIM = dataclasses.replace(
    DELETE,
    name="claim",
    template="writes/claim",
    scalar="bool",
    wanted=lambda config: config.write and config.unique,
    helpers=(WRITE_LOCATE,),
)

PUBLIC = (
    *(LOOKUP, PROVENANCE, DETAIL, DETAIL_MANY, RECORD, LIST, ROWS, ROWS_MANY),
    *(LOCK, UPDATE, DELETE, DELETE_MANY, CLAIM),
)


def wanted(config: Table) -> list[Kind]:
    return [kind for kind in PUBLIC if kind.wanted(config)]


def functions(config: Table, table: TableLayout, *, sealed: bool = False) -> list[Function]:
    """All of a publication. Each comes after those that it calls."""

    def applies(kind: Kind) -> bool:
        return bool(kind.wanted(config) and kind.possible(table))

    found = _with_helpers([*(SEAL_HELPERS if sealed else ()), *PUBLIC], applies)
    own = (Function.of(kind, table) for kind in dict.fromkeys(found))
    return [each for function in own for each in (function.recheck, function) if each]


def helper_names(prefix: str) -> list[str]:
    return [kind.function_name(prefix) for kind in _every_kind() if kind.is_helper]


def all_names(prefix: str) -> list[str]:
    return [kind.function_name(prefix) for kind in _every_kind()]


def _every_kind() -> list[Kind]:
    found = dict.fromkeys(_with_helpers([*SEAL_HELPERS, *PUBLIC], bool))
    return [each for kind in found for each in (kind.twin, kind) if each]


def _with_helpers(kinds: Iterable[Kind], applies: Callable[[Kind], bool]) -> Iterator[Kind]:
    for kind in filter(applies, kinds):
        yield from _with_helpers(kind.helpers, applies)
        yield kind
