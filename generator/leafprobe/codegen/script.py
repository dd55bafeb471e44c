"""The SQL text that installs an entry's functions: for a probe plan, or portable."""

import json
import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from typing import ClassVar, NamedTuple

from leafprobe.catalog import marks
from leafprobe.catalog.columns import Column
from leafprobe.catalog.entries import CatalogFacts, LocatedEntry
from leafprobe.catalog.layout import TableLayout
from leafprobe.catalog.seals import Run, Seal, Seals, hashed
from leafprobe.catalog.tree import KeyPart, Leaf
from leafprobe.codegen import kinds, stamps
from leafprobe.codegen.signatures import Function, Scan, SearchFlag, returned_type
from leafprobe.probing.ids import Line
from leafprobe.probing.plan import NO_PROBES, Plan
from leafprobe.probing.probes import Probe, lanes_of
from leafprobe.probing.seals import Skipping
from leafprobe.sqltext.names import Name, parse_identifier
from leafprobe.sqltext.quoting import one_line
from leafprobe.sqltext.sqlfiles import macro, template

ALL_STEPS = ("vet", "arm")  # of enforcement
_READABLE = 64  # probes
_MOST_NAMED = 600  # branches
_LEAVES_KEPT = 32  # whose locks a call keeps, each with those of its indexes
_SMALL = ("uuid", "int2", "int4", "int8")


@dataclass(frozen=True)
class Field:
    """A column in the search's answer."""

    number: int
    column: Column
    live: Column | None
    wanted: SearchFlag

    @property
    def type(self) -> Name:
        return returned_type(self.column, self.live)

    @property
    def is_plain(self) -> bool:
        """Whether to fetch it even when it is not wanted: it has no TOAST, or a domain to keep."""
        return (
            self.type != self.column.base
            or self.column.category in "BDE"
            or self.column.builtin in _SMALL
        )


@dataclass(frozen=True)
class ReaderScript:
    """A publication that is ready to be installed."""

    entry: LocatedEntry
    layout: TableLayout
    facts: CatalogFacts
    plan: Plan
    seals: Seals | None
    taken: frozenset[str] = frozenset()  # the names of the user's own functions

    portable: ClassVar[bool] = False

    @cached_property
    def functions(self) -> dict[str, Function]:
        """All that is installed, by the name of its kind."""
        found = kinds.functions(
            self.entry.config,
            self.layout,
            sealed=bool(self.plan.skipping),
            parts=len(self.parts),
            prunes=bool(self.plan.regions),
            finds_every_row=self.pins_writes,
        )
        return {f.kind.name: f for f in found if f.name.name not in self.left_out}

    @property
    def left_out(self) -> list[str]:
        names = (kind.function_name(self.layout.prefix) for kind in kinds.PUBLIC if kind.gives_way)
        return [name for name in names if name in self.taken]

    @property
    def readers(self) -> list[Function]:
        """Those that users call."""
        return [function for function in self.functions.values() if not function.kind.is_helper]

    @cached_property
    def statements(self) -> tuple[Probe, ...]:
        """The probes and then the sweep, numbered from 1."""
        return (*self.plan.probes, *(self.plan.slices or [Probe(pins=())]))

    @cached_property
    def pinned(self) -> dict[Probe, str]:
        """All functions share these, so they are rendered once."""
        pins = macro("readers/macros/pins", "of")
        return {probe: pins(probe) for probe in self.statements}

    @cached_property
    def conditions(self) -> list[str]:
        """Each statement's pins, as a condition by itself."""
        return [one_line(self.pinned[p]).removeprefix(" AND ") or "TRUE" for p in self.statements]

    @cached_property
    def numbering(self) -> int:
        """A call that began under one publication must not take probe numbers from the next."""
        return hashed(self.conditions)

    @cached_property
    def parts(self) -> list[range]:
        """The numbers of the statements in each function of the tree."""
        count = len(self.statements)
        size = max(kinds.PART_SIZE, math.ceil(count / kinds.MOST_PARTS))
        return [range(n, min(n + size, count + 1)) for n in range(1, count + 1, size)]

    @property
    def part_starts(self) -> list[int]:
        return [part.start for part in self.parts]

    @cached_property
    def fields(self) -> list[Field]:
        layout = self.layout
        wanted = dict.fromkeys((layout.id, *layout.keys, *layout.lookup), SearchFlag.LOOKUP)
        for column in layout.provenance:
            wanted[column] = wanted.get(column, SearchFlag.NOTHING) | SearchFlag.PROVENANCE
        live = layout.live.columns if layout.live else {}
        return [Field(n, c, live.get(c.name), wanted[c]) for n, c in enumerate(wanted, 1)]

    def field_of(self, column: Column) -> Field:
        return next(field for field in self.fields if field.column == column)

    @cached_property
    def branches(self) -> Sequence[int]:
        """The OIDs of those below the table itself."""
        return sorted(branch.oid for branch in self.layout.root.branches()[1:])

    @cached_property
    def naming(self) -> str:
        """A condition that is always true, and has a plan discarded when a branch changes."""
        return macro("readers/macros/pins", "naming")(self.branches)

    @property
    def slices_name_branches(self) -> bool:
        """If they are too many for that, each sweep is planned afresh."""
        return len(self.branches) <= _MOST_NAMED

    @cached_property
    def for_new_leaves(self) -> set[Probe]:
        """The statements that have to find whatever is attached later."""
        slices = self.statements[len(self.plan.probes) :] if self.slices_name_branches else ()
        return {*slices, *(self.plan.skipping.open if self.plan.skipping else ())}

    @cached_property
    def newest(self) -> list[int]:
        """The numbers of the last probes with rows, in the fullest lanes."""
        if self.expressions or not self.layout.one_row:
            return []
        lanes = list(lanes_of(p for p in self.plan.probes if not p.remainder).values())
        last = (probe for lane in lanes[:3] for probe in [p for p in lane if p.rows][-3:])
        return sorted(self.plan.probes.index(probe) + 1 for probe in last if len(probe.leaves) == 1)

    @property
    def probes_that_keep_locks(self) -> int:
        widest = max((len(probe.leaves) for probe in self.plan.probes), default=0)
        return max(2, _LEAVES_KEPT // max(1, widest))

    @property
    def pins_writes(self) -> bool:
        """Whether finding the rows first can spare a write any leaves."""
        return bool(self.plan.skipping or (self.layout.unique and self.plan.probes))

    @property
    def top_key(self) -> tuple[KeyPart, Name]:
        """The highest column that the server can prune by as a statement starts, and its `=`."""
        assert self.plan.regions
        key, own = self.layout.root.key, self.plan.regions.part
        part = key.parts[0]
        column = next((c for c in self.layout.keys if c.name == part.column), None)
        comparable = column and (column.category != "E" or column.type == column.base)
        operators = part.operators or (column and len(key.parts) == 1 and column.operators)
        if comparable and operators:
            return part, operators.eq
        assert own.operators
        return own, own.operators.eq

    @cached_property
    def expressions(self) -> Collection[str]:
        keys = self.layout.root.all_keys()
        return {part.expression for key in keys for part in key.parts if part.expression}

    @cached_property
    def ordered_search(self) -> bool:
        """Whether probes need the slower form that only an index on the id can serve."""
        # The server prunes by the id only on an equality.
        keyed = any(
            key.obstacle and self.layout.id.name in key.columns
            for key in self.layout.root.all_keys()
        )
        rivalled = self.facts.rival_index or bool(self.layout.scope)
        return rivalled and not keyed and self.layout.one_row

    def settings(self, function: Function) -> Mapping[str, str]:
        """Its SET clauses. docs/how-it-works.md has the trap behind each."""
        if not isinstance(clauses := function.kind.set_clauses, Scan):
            return clauses
        pages = clauses is Scan.PAGES
        narrow = self.plan.narrow_sweep if pages else self.plan.narrow_probes
        found = {
            "plan_cache_mode": "force_custom_plan" if narrow else "force_generic_plan",
            "enable_partition_pruning": "on",
            "jit": "off",
        }
        # A policy's own functions would cache their plans under these, and stay slow thereafter.
        if not self.facts.row_security:
            found |= kinds.BY_INDEX
            if pages or self.ordered_search:
                found["enable_sort"] = "off"
        return found

    def sql(self, steps: Sequence[str] = ALL_STEPS) -> str:
        """`steps` are those of enforcement that it takes in."""
        functions = self.functions.values()
        digest = self.seals.digest if self.seals else ""
        names = [f.name.name for f in functions]
        leaves = {"leaves": [str(leaf.name) for leaf in self.layout.root.leaves()]}
        stamp = stamps.Stamp(
            self.entry.config,
            self.facts,
            names,
            digest,
            portable=self.portable,
            untestable=self.plan.regions.untestable if self.plan.regions else (),
        )
        return self.render(
            "readers/install/script",
            stamp=stamp,
            steps=steps,
            leaf_list=json.dumps({} if self.portable else leaves, ensure_ascii=False),
            all_names=kinds.all_names(self.layout.prefix),
            lingering=kinds.lingering_names(self.layout.prefix),
            helper_names=[f.name.name for f in functions if f.kind.is_helper],
        )

    def part(self, function: Function, block: str) -> str:
        return function.part(block, **self._context)

    def render(self, name: str, **context: object) -> str:
        return template(name, **self._context, **context)

    @cached_property
    def _context(self) -> dict[str, object]:
        plan = self.plan
        numbers = {probe: n for n, probe in enumerate(plan.probes, 1)}
        width = max(1, *map(len, plan.routes))
        line = Line.for_seals(self.layout.id)
        return {
            "script": self,
            "functions": self.functions,
            "sealed": self.seals
            and plan.skipping
            and _SealTables(self.seals, plan.skipping, numbers, line),
            "regions": plan.regions,
            "marks": marks,
            "unique_trigger": kinds.UNIQUE_CHECK.name_for(self.entry),
            "layout": self.layout,
            "plan": plan,
            "ordered": self.ordered_search,
            "pinned": self.pinned,
            "route_rows": [(*map(numbers.get, r), *[0] * (width - len(r))) for r in plan.routes],
            "large": len(plan.probes) > _READABLE,
            "SearchFlag": SearchFlag,
            "limits": kinds,
            "most_rows": kinds.MOST_ROWS,
            "mark": stamps.MARK,
        }


@dataclass(frozen=True)
class PortableScript(ReaderScript):
    """Of the tree, only its key columns show, as `P_lookup` returns them."""

    portable: ClassVar[bool] = True
    expressions = frozenset[str]()
    branches = ()
    ordered_search = False

    @classmethod
    def of(
        cls, entry: LocatedEntry, layout: TableLayout, facts: CatalogFacts, taken: frozenset[str]
    ) -> "PortableScript":
        named = {parse_identifier(text) for text in (entry.config.id, *entry.config.columns)}
        # A column may be a key here and none on a database that has no branches yet.
        columns = {name: type_ for name, type_ in facts.columns.items() if name in named}
        anywhere = replace(facts.without_tree(), columns=columns, row_security=False)
        return cls(entry, layout, anywhere, NO_PROBES, None, taken)

    def settings(self, function: Function) -> dict[str, str]:
        """How best to steer the planner depends on the tree, so it plans as for the plain query."""
        return {
            name: "auto" if name == "plan_cache_mode" else value
            for name, value in super().settings(function).items()
            if not name.startswith("enable_")
        }


class _Reach(NamedTuple):
    """The hull of the ranges in a probe's leaves."""

    low: str
    high: str
    probe: int
    furthest: str = ""  # the highest end of this reach and of all that start lower


class _Member(NamedTuple):
    """A sealed leaf or a branch above one, and a probe to run if it has changed."""

    oid: int
    attached: int
    armed: int | None
    probe: int


class _Word(NamedTuple):
    oid: int
    label: int
    summary: int  # its bit there
    probes: list[int | None]  # by mark


@dataclass(frozen=True)
class _SealTables:
    """The constants in which the seals' helpers look things up."""

    seals: Seals
    skipping: Skipping
    numbers: Mapping[Probe, int]
    line: Line | None

    @cached_property
    def token(self) -> int:
        """A call that began under one publication must not take probe numbers from the next."""
        leaves = [[leaf.oid for leaf in probe.leaves] for probe in self.numbers]
        return hashed(self.seals.digest, leaves, self.open)

    @property
    def open(self) -> list[int]:
        return [self.numbers[probe] for probe in self.skipping.open]

    @cached_property
    def runs(self) -> list[tuple[Run, list[int | None]]]:
        """Those that have strays, each with the probes of its slots."""
        probes = {seal.number: probe for seal, probe in self._probes}
        return [(run, list(map(probes.get, run.seals))) for run in self.seals.runs if run.strays]

    @cached_property
    def words(self) -> list[_Word]:
        parts, found = self.seals.parts, dict[int, _Word]()
        for seal, probe in self._probes:
            index, mark = marks.word_of(seal.mark or 0), seal.mark or 0
            label, summary = marks.label(parts.tag, index), marks.mask(index - 1)
            empty = _Word(parts.words[index].oid, label, summary, [None] * marks.PER_WORD)
            found.setdefault(index, empty).probes[mark % marks.PER_WORD] = probe
        return [found[index] for index in sorted(found)]

    @cached_property
    def reaches(self) -> list[_Reach]:
        if self.line is None:
            return []
        point, found = self.line.point, []
        for probe, own in self.skipping.sealed.items():
            if ends := sorted((end for seal in own for end in seal.ends or ()), key=point):
                found.append(_Reach(ends[0], ends[-1], self.numbers[probe]))
        found.sort(key=lambda reach: point(reach.low))
        furthest = accumulate((reach.high for reach in found), partial(max, key=point))
        return [reach._replace(furthest=end) for reach, end in zip(found, furthest, strict=True)]

    @cached_property
    def members(self) -> list[_Member]:
        found = (
            _Member(oid, version, seal.armed if oid == seal.oid else None, probe)
            for seal, probe in self._probes
            for oid, version in seal.attached
        )
        return list(dict.fromkeys(found))

    @property
    def watched(self) -> list[int]:
        """The relations whose change discards a planned check."""
        sequences = (part.oid for part in self.seals.parts.sequences)
        return [*sequences, *self.seals.fingerprint.branches, *self.known]

    @cached_property
    def known(self) -> list[int]:
        """The leaves, sealed or not."""
        return list(dict.fromkeys([*self.seals.holding, *(leaf.oid for leaf in self.leaves)]))

    @property
    def leaves(self) -> list[Leaf]:
        return [leaf for probe in self.numbers for leaf in probe.leaves]

    @property
    def cuts(self) -> list[int]:
        """Probe n has the leaves after the nth of these, up to the next."""
        return list(accumulate((len(probe.leaves) for probe in self.numbers), initial=0))

    @property
    def _probes(self) -> list[tuple[Seal, int]]:
        pairs = self.skipping.sealed.items()
        return [(seal, self.numbers[probe]) for probe, own in pairs for seal in own]
