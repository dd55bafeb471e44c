"""Every kind of function that is published. To add one, define it here and list it in READERS."""

from collections.abc import Iterable, Iterator

from leafprobe.catalog.layout import TableLayout
from leafprobe.codegen import settings
from leafprobe.codegen.signatures import Argument, Asked, Function, Kind, Output, builtin
from leafprobe.config import Table

MOST_IDS = 100_000
MOST_ROWS = 10_000

_LOCATION = Output("location", builtin("text"))
_CHANGED = Argument("p_changed", builtin("tid"), array=True)
_TOKEN = Argument("p_token", builtin("int8"))
_TRIED = Argument("p_tried", builtin("int2"), array=True)


def _id(table: TableLayout) -> Argument:
    return Argument("p_id", table.id.base)


def _ids(table: TableLayout) -> Argument:
    return Argument("p_ids", table.id.base, array=True)


# Helpers

RECHECK_CATALOG = Kind(
    name="recheck_catalog",
    template="bodies/recheck_catalog",
    arguments=lambda _: [Argument("p_table", builtin("regclass"))],
    scalar="tid[]",
    asked=Asked.BY_OTHER_FUNCTIONS,
)
LIST_SNAPSHOT = Kind(
    name="list_snapshot",
    template="bodies/snapshot",
    arguments=lambda _: [],
    result=lambda _: [Output("snapshot", builtin("text"))],
    asked=Asked.BY_OTHER_FUNCTIONS,
    volatility="VOLATILE",
)
SEAL_PROBES = Kind(
    name="seal_probes",
    template="seals/probes",
    arguments=lambda table: [_TOKEN, _id(table), _TRIED],
    scalar="int2[]",
    asked=Asked.BY_OTHER_FUNCTIONS,
)
SEAL_TREE = Kind(
    name="seal_tree",
    template="seals/tree",
    arguments=lambda _: [],
    scalar="bool",
    asked=Asked.BY_OTHER_FUNCTIONS,
    volatility="VOLATILE",
    set_clauses=settings.for_the_catalog,
)
SEAL_PLANNED = Kind(
    name="seal_planned",
    template="seals/planned",
    arguments=lambda _: [_TOKEN, Argument("p_branches", builtin("regclass"), array=True)],
    scalar="bool",
    asked=Asked.BY_OTHER_FUNCTIONS,
    volatility="IMMUTABLE",
)
SEAL_DOUBTS = Kind(
    name="seal_doubts",
    template="seals/doubts",
    arguments=lambda _: [_TOKEN, _TRIED],
    scalar="int2[]",
    asked=Asked.BY_OTHER_FUNCTIONS,
    set_clauses=settings.for_the_catalog,
)
SEAL_HELPERS = (SEAL_PROBES, SEAL_TREE, SEAL_PLANNED, SEAL_DOUBTS)

# Readers

LOOKUP = Kind(
    name="lookup",
    template="bodies/one_row",
    arguments=lambda table: [_id(table)],
    result=lambda table: [_LOCATION, table.id, *table.keys, *table.lookup],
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
    strict=False,
    set_clauses=settings.for_one_id,
    helpers=(RECHECK_CATALOG,),
    recheck=(Argument("p_probes", builtin("int4")), _CHANGED),
)
DETAIL = Kind(
    name="detail",
    template="bodies/one_row",
    arguments=lambda table: [_id(table)],
    set_clauses=settings.for_one_id,
    helpers=(RECHECK_CATALOG,),
    recheck=(_CHANGED,),
)
DETAIL_MANY = Kind(
    name="detail_many",
    template="bodies/batch",
    arguments=lambda table: [_ids(table)],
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
READERS = (LOOKUP, PROVENANCE, DETAIL, DETAIL_MANY, RECORD, LIST)


def wanted(config: Table) -> list[Kind]:
    return [kind for kind in READERS if kind.wanted(config)]


def readers(config: Table, table: TableLayout) -> list[Function]:
    return [Function.of(kind, table) for kind in wanted(config) if kind.possible(table)]


def helpers(of: Iterable[Kind]) -> Iterator[Kind]:
    """Those that these call, but for their twins. Each comes after those that it calls itself."""
    for kind in of:
        yield from helpers(kind.helpers)
        yield from kind.helpers


def helper_names(prefix: str) -> list[str]:
    twins = filter(None, (kind.twin for kind in READERS))
    found = dict.fromkeys([*helpers(READERS), *twins, *SEAL_HELPERS])
    return [kind.function_name(prefix) for kind in found]


def all_names(prefix: str) -> list[str]:
    return [*(kind.function_name(prefix) for kind in READERS), *helper_names(prefix)]
