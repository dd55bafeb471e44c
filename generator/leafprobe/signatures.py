"""The functions that are published for a table: their names, arguments and results."""

import dataclasses
from dataclasses import dataclass

from leafprobe import names
from leafprobe.catalog.columns import Column
from leafprobe.catalog.target import Target
from leafprobe.config import Table
from leafprobe.names import Name

KINDS = ("lookup", "provenance", "detail", "detail_many", "record", "list")
MOST_IDS = 100_000
MOST_ROWS = 10_000

_RECHECK = "_recheck"
_SNAPSHOT = "list_snapshot"
_SEAL_HELPERS = ("seal_probes", "seal_tree", "seal_planned", "seal_doubts")
# PL/pgSQL would take an output column with one of these names for part of its own syntax.
_RESERVED = {"array", "slice", "use_column", "variable_conflict", *(f"${n}" for n in range(1, 100))}


@dataclass(frozen=True)
class Argument:
    name: str
    type: Name
    array: bool = False
    default: str | None = None


@dataclass(frozen=True)
class Output:
    name: str
    type: Name
    column: Column | None = None  # None for one of our own
    live: Column | None = None  # what stands in for it in a live row


@dataclass(frozen=True)
class Function:
    kind: str
    name: Name
    arguments: tuple[Argument, ...]
    outputs: tuple[Output, ...]  # none where it returns the table's own rows
    recheck: "Function | None" = None  # the helper that a reader calls
    snapshot: "Function | None" = None  # the list reader's second helper
    result: str | None = None  # the type, for a seal's helper, which returns no rows
    volatility: str = "VOLATILE"

    def without_outputs(self) -> "Function":
        return dataclasses.replace(self, outputs=())

    def number(self, parameter: str) -> str:
        """`$n` for a parameter. No column can be mistaken for that."""
        parameters = [a.name for a in self.arguments] + [o.name for o in self.outputs]
        return f"${parameters.index(parameter) + 1}"

    def type_names(self, table: Name) -> list[str]:
        """The types of the arguments, and then those of the result."""
        arguments = [f"{a.type}[]" if a.array else str(a.type) for a in self.arguments]
        if self.result:
            return [*arguments, self.result]
        return arguments + ([str(output.type) for output in self.outputs] or [str(table)])


def reader_name(prefix: str, kind: str) -> str:
    return names.fit(prefix, f"_{kind}")


def helper_name(prefix: str, kind: str) -> str:
    return names.fit(prefix, f"_{kind}{_RECHECK}")


def helper_names(prefix: str) -> list[str]:
    shared = [reader_name(prefix, kind) for kind in (_SNAPSHOT, *_SEAL_HELPERS)]
    return [*(helper_name(prefix, kind) for kind in KINDS), *shared]


def all_names(prefix: str) -> list[str]:
    return [*(reader_name(prefix, kind) for kind in KINDS), *helper_names(prefix)]


def kinds(config: Table) -> list[str]:
    return [kind for kind in KINDS if {"record": config.live, "list": config.list}.get(kind, True)]


def readers(target: Target) -> list[Function]:
    scope = _scope(target)
    one = (Argument("p_id", target.id.base), *scope)
    location = Output("location", _builtin("text"))
    found = [
        _reader(target, "lookup", one, [location], (target.id, *target.keys, *target.lookup)),
        _reader(
            target,
            "provenance",
            (*one, Argument("p_include_live", _builtin("bool"), default="true")),
            [
                location,
                Output("leaf", _builtin("regclass")),
                Output("stage", _builtin("text")),
                Output("probes", _builtin("int4")),
                Output("born_at", _builtin("timestamptz")),
            ],
            target.provenance,
        ),
        _reader(target, "detail", one, [], ()),
    ]
    if target.id.batchable:
        many = (Argument("p_ids", target.id.base, array=True), *scope)
        found.append(_reader(target, "detail_many", many, [], ()))
    if target.live:
        rows = [location, Output("live", target.live.name), Output("history", target.name)]
        found.append(_reader(target, "record", one, rows, ()))
    if target.order:
        page = (
            Argument("p_max_rows", _builtin("int4")),
            *scope,
            Argument("p_after_value", target.order.base, default="NULL"),
            Argument("p_after_id", target.id.base, default="NULL"),
        )
        name = Name(target.name.schema, reader_name(target.prefix, _SNAPSHOT))
        snapshot = Function("snapshot", name, (), (Output("snapshot", _builtin("text")),))
        found.append(dataclasses.replace(_reader(target, "list", page, [], ()), snapshot=snapshot))
    return found


def seal_helpers(target: Target) -> dict[str, Function]:
    token, id_ = Argument("p_token", _builtin("int8")), Argument("p_id", target.id.base)
    tried = Argument("p_tried", _builtin("int2"), array=True)
    branches = Argument("p_branches", _builtin("regclass"), array=True)
    probes, verdict = "pg_catalog.int2[]", "pg_catalog.bool"

    def helper(kind: str, result: str, volatility: str, *arguments: Argument) -> Function:
        name = Name(target.name.schema, reader_name(target.prefix, kind))
        return Function(kind, name, arguments, (), result=result, volatility=volatility)

    found = [
        helper("seal_probes", probes, "STABLE", token, id_, tried),
        helper("seal_tree", verdict, "VOLATILE"),
        helper("seal_planned", verdict, "IMMUTABLE", token, branches),
        helper("seal_doubts", probes, "STABLE", token, tried),
    ]
    return {function.kind: function for function in found}


def _builtin(name: str) -> Name:
    return Name("pg_catalog", name)


def _scope(target: Target) -> list[Argument]:
    taken = {"p_id", "p_ids", "p_include_live", "p_changed", "p_probes"}
    taken |= {"p_max_rows", "p_after_value", "p_after_id"}
    arguments = []
    for column in target.scope:
        arguments.append(Argument(names.unused(f"p_{column.name}", taken), column.base))
        taken.add(arguments[-1].name)
    return arguments


def _reader(
    target: Target,
    kind: str,
    arguments: tuple[Argument, ...],
    own: list[Output],
    columns: tuple[Column, ...],
) -> Function:
    passed = [dataclasses.replace(argument, default=None) for argument in arguments]
    passed += [Argument("p_probes", _builtin("int4"))] if kind == "provenance" else []
    passed += [Argument("p_changed", _builtin("tid"), array=True)]
    ours = _RESERVED | {argument.name for argument in passed} | {output.name for output in own}
    taken = ours | {column.name for column in columns}
    outputs = list(own)
    for column in dict.fromkeys(columns):
        name = names.unused(column.name, taken) if column.name in ours else column.name
        taken.add(name)
        twin = target.live.columns.get(column.name) if target.live else None
        # A live value need not satisfy the table's domain.
        type_ = column.base if twin and twin.type != column.type else column.type
        outputs.append(Output(name, type_, column, twin))
    schema = target.name.schema
    helper = Name(schema, helper_name(target.prefix, kind))
    recheck = Function(kind, helper, tuple(passed), tuple(outputs))
    name = reader_name(target.prefix, kind)
    return Function(
        kind, Name(schema, name), arguments, tuple(outputs), recheck, volatility="STABLE"
    )
