"""From a kind of function to its name, arguments and result for one table."""

import enum
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from leafprobe.catalog.columns import Column
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.layout import TableLayout
from leafprobe.config import Table
from leafprobe.sqltext import names
from leafprobe.sqltext.names import Name
from leafprobe.sqltext.quoting import identifier
from leafprobe.sqltext.sqlfiles import template

# PL/pgSQL would take an output column with one of these names for part of its own syntax.
_RESERVED = {"array", "slice", "use_column", "variable_conflict", *(f"${n}" for n in range(1, 100))}
_BEFORE_THE_SCOPE = {"p_id", "p_ids", "p_max_rows"}
# No scope argument gets one of these names. Callers pass them by name, so the set is fixed.
_NOT_FOR_SCOPES = {"p_include_live", "p_changed", "p_probes", "p_after_value", "p_after_id"}


def builtin(name: str) -> Name:
    return Name("pg_catalog", name)


@dataclass(frozen=True)
class Argument:
    name: str
    type: Name
    array: bool = False
    default: str | None = None


def takes(
    *arguments: str | Callable[[TableLayout], Argument],
) -> Callable[[TableLayout], list[Argument]]:
    """An argument of a built-in type is declared as in SQL. The others depend on the table."""

    def parsed(text: str) -> Argument:
        declaration, _, default = text.partition(" DEFAULT ")
        name, type_ = declaration.removesuffix("[]").split()
        return Argument(name, builtin(type_), declaration.endswith("[]"), default or None)

    return lambda table: [parsed(a) if isinstance(a, str) else a(table) for a in arguments]


@dataclass(frozen=True)
class Output:
    name: str
    type: Name
    column: Column | None = None  # None for one of our own
    live: Column | None = None  # what stands in for it in a live row
    checked: bool = True  # whether a plain query can say what it should be


class SearchFlag(enum.IntFlag):
    """What a function can want of its entry's one search."""

    NOTHING = 0
    ROW = 1
    LOOKUP = 2  # the columns of that reader
    PROVENANCE = 4
    LIVE = 8  # a look at the live table first
    PLACES = 16  # the numbers of the probes that have the id, in place of a row
    EVERY_LEAF = 32  # going on after a hit
    NO_SWEEP = 64  # the stage "unknown" where only a sweep could tell
    THIS_SNAPSHOT = 128  # the stage "outdated" where only a new snapshot could tell
    REPEATED = 256  # it has started over once, to catch up with a publication
    PLAINLY = 512
    BRIEFLY = 1024  # no lock kept but those of a hit, for the later ids of a batch
    SECOND = 2048  # of a probe: the row after its first


class Scan(enum.Enum):
    """How a function reads the leaves. Its SET clauses then depend on the table."""

    SEARCH = enum.auto()
    PAGES = enum.auto()


class Asked(enum.Enum):
    """What a function's first argument is, and so how it is tried and verified."""

    BY_ID = enum.auto()
    FOR_A_PAGE = enum.auto()
    TO_WRITE = enum.auto()  # its trial takes no id and touches no row, and it has no oracle
    IN_A_STATEMENT = enum.auto()  # it takes a row first, and is tried like a writer
    BY_CALLERS = enum.auto()  # it is tried only through the functions that call it


@dataclass(frozen=True)
class Kind:
    """All that sets one function apart. It returns the table's rows, unless it says otherwise."""

    name: str  # follows the prefix
    arguments: Callable[[TableLayout], Sequence[Argument]] = lambda _: ()  # but for the scope's
    scalar: str | None = None  # a built-in type, or "row", if it returns one value
    volatility: str = "STABLE"
    # In sql/readers/: its body, trial call and oracle query. For seal_open, it is seal/open.
    template: str = ""
    result: Callable[[TableLayout], Sequence[Output | Column]] = lambda _: ()
    asked: Asked = Asked.BY_ID
    is_helper: bool = False  # for other functions to call, and so granted to PUBLIC
    gives_way: bool = False  # whether it is left out if a user's function has its name
    every_row: bool = False  # whether it returns all rows of an id, and not just one
    wanted: Callable[[Table], object] = lambda _: True
    batch: bool = False  # whether it needs an array of ids, which not every type has
    language: str = "plpgsql"
    strict: bool = True
    definer: bool = False
    rows: int = 1
    cost: int = 0  # if not the server's default
    set_clauses: Mapping[str, str] | Scan = field(default_factory=dict, hash=False)
    helpers: tuple["Kind", ...] = ()
    asks: SearchFlag = SearchFlag.NOTHING  # of the search
    number: int = 0  # of a part of the tree of probes, or of the stretches that it takes
    block: str = "body"

    def __post_init__(self) -> None:
        # Set now, so that a variant which `replace` makes under another name keeps it.
        object.__setattr__(self, "template", self.template or self.name.replace("_", "/", 1))

    def function_name(self, prefix: str) -> str:
        return names.fit(prefix, f"_{self.name}")

    def name_for(self, entry: LocatedEntry) -> Name:
        return Name(entry.table.name.schema, self.function_name(entry.prefix))


@dataclass(frozen=True)
class Helper(Kind):
    asked: Asked = Asked.BY_CALLERS
    is_helper: bool = True


@dataclass(frozen=True)
class Inlined(Helper):
    """A helper whose body the planner puts in the place of its call."""

    language: str = "sql"
    strict: bool = False


@dataclass(frozen=True)
class Function:
    kind: Kind
    name: Name
    arguments: tuple[Argument, ...]
    outputs: tuple[Output, ...]

    @classmethod
    def of(cls, kind: Kind, layout: TableLayout) -> "Function":
        arguments = list(kind.arguments(layout))
        at = 2 if kind.asked is Asked.IN_A_STATEMENT else 1
        if arguments and arguments[at - 1].name in _BEFORE_THE_SCOPE:
            arguments[at:at] = _scope(layout, arguments)
        outputs = _outputs(layout, kind.result(layout), arguments)
        name = Name(layout.name.schema, kind.function_name(layout.prefix))
        return cls(kind, name, tuple(arguments), outputs)

    @property
    def scalar(self) -> str | None:
        return self.kind.scalar and f"pg_catalog.{self.kind.scalar}"

    @property
    def scope_start(self) -> int:
        """The number of the scope's first argument."""
        return 3 if self.kind.asked is Asked.IN_A_STATEMENT else 2

    def part(self, block: str, **context: object) -> str:
        """One block of its template."""
        return template(f"readers/{self.kind.template}", part=block, f=self, **context)

    def takes(self, argument: str) -> bool:
        return any(own.name == argument for own in self.arguments)

    def returns(self, output: str) -> bool:
        """Whether it has this output of our own. A user's column may have the same name."""
        return any(own.name == output and not own.column for own in self.outputs)

    def number(self, parameter: str) -> str:
        """`$n` for a parameter. No column can be mistaken for that."""
        parameters = [a.name for a in self.arguments] + [o.name for o in self.outputs]
        return f"${parameters.index(parameter) + 1}"

    def type_names(self, table: Name) -> list[str]:
        """The types of the arguments, and then those of the result."""
        arguments = [identifier(a.type) + "[]" * a.array for a in self.arguments]
        if self.scalar and self.kind.scalar != "row":
            return [*arguments, self.scalar]
        results = [] if self.scalar else [output.type for output in self.outputs]
        return arguments + [identifier(type_) for type_ in results or [table]]


def returned_type(column: Column, live: Column | None) -> Name:
    """A live value need not satisfy the table's domain."""
    return column.base if live and live.type != column.type else column.type


def _scope(layout: TableLayout, beside: Sequence[Argument]) -> list[Argument]:
    taken = _BEFORE_THE_SCOPE | _NOT_FOR_SCOPES | {argument.name for argument in beside}
    arguments = []
    for column in layout.scope:
        arguments.append(Argument(names.unused(f"p_{column.name}", taken), column.base))
        taken.add(arguments[-1].name)
    return arguments


def _outputs(
    layout: TableLayout, result: Sequence[Output | Column], arguments: Sequence[Argument]
) -> tuple[Output, ...]:
    outputs = [part for part in result if isinstance(part, Output)]
    columns = dict.fromkeys(part for part in result if isinstance(part, Column))
    ours = _RESERVED | {a.name for a in arguments} | {output.name for output in outputs}
    taken = ours | {column.name for column in columns}
    for column in columns:
        name = names.unused(column.name, taken) if column.name in ours else column.name
        taken.add(name)
        twin = layout.live.columns.get(column.name) if layout.live else None
        outputs.append(Output(name, returned_type(column, twin), column, twin))
    return tuple(outputs)
