"""The indexes that each table should have, and what that leaves to build and drop on each leaf.

A concurrent build cannot be stamped before it ends, and a failed one never is. So the name is the
stamp: `<leaf>_<entry>_lp`, then hashes of the entry, of the leaf and definition, and of the name.
"""

import enum
import hashlib
import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count

import psycopg

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, Relation, existing_tables, find_table, locate
from leafprobe.catalog.indexes import IndexDefinition, LeafIndex
from leafprobe.catalog.layout import named_columns
from leafprobe.codegen import stamps
from leafprobe.config import Config, Index
from leafprobe.database import Session
from leafprobe.database.errors import first_line, is_mistake
from leafprobe.database.session import PINNED_SETTINGS
from leafprobe.errors import ConfigError
from leafprobe.sqltext.names import MAX_BYTES, Name, clip, parse_identifier, some
from leafprobe.sqltext.sqlfiles import template

_OURS = re.compile(r"(.*_lp([0-9a-f]{4})[0-9a-f]{10})([0-9a-f]{4})", re.DOTALL)
_SUFFIX_BYTES = 21
_ENTRY_BYTES = 16
# Few rows share one of these, so the id would add only weight to an index in their order.
_FINE_GRAINED = ("timestamptz", "timestamp")


def index_name(leaf: str, entry: str, definition: str, attempt: int = 0) -> str:
    """A later `attempt` is for when a renamed or detached leaf still holds the name."""
    label = "_" + clip(re.sub(r"\W+", "_", entry.strip("[]")), _ENTRY_BYTES)
    stem = clip(leaf, MAX_BYTES - _SUFFIX_BYTES - len(label.encode())) + label
    # The middle hash only keeps names apart, and is never read back.
    body = f"{stem}_lp{definition_tag(entry)}{_hash(repr((leaf, entry, definition, attempt)), 10)}"
    return body + _hash(body, 4)


def definition_tag(entry: str) -> str:
    return _hash(entry, 4)


def tag_in(index: str) -> str | None:
    """The tag of the entry that an index was built for, or None if it is not ours."""
    match = _OURS.fullmatch(index)
    return match[2] if match and match[3] == _hash(match[1], 4) else None


def _hash(text: str, size: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:size]


@dataclass(frozen=True)
class Required:
    """What a reader needs: any index that leads with this column will do."""

    name: str
    definition: str
    column: str
    scope: tuple[str, ...]

    def met_by(self, index: LeafIndex) -> bool:
        return index.leads_with(self.column, self.scope)


@dataclass(frozen=True)
class Declared:
    name: str
    definition: str
    # Empty where the server could not be asked, as on a standby. Then only our own index counts.
    shapes: frozenset[IndexDefinition]

    def met_by(self, index: LeafIndex) -> bool:
        if not self.shapes:
            return index.valid and tag_in(index.name.name) == definition_tag(self.name)
        return index.valid and index.shape in self.shapes


Want = Required | Declared


@dataclass(frozen=True)
class IndexInventory:
    """What one table should have, and what its leaves do have."""

    wants: dict[str, Want] = field(default_factory=dict)  # by name
    leaves: dict[Relation, list[LeafIndex]] = field(default_factory=dict)  # the newest first
    warnings: list[str] = field(default_factory=list)


def take_inventories(
    catalog: Catalog, config: Config, *, lenient: bool = False
) -> dict[Relation, IndexInventory]:
    """`lenient` carries on where the session may not create a temporary table."""
    session = catalog.session
    found: dict[Relation, IndexInventory] = defaultdict(IndexInventory)
    entries = [locate(session, table) for table in config.tables]
    for entry in entries:
        found[entry.table].wants.update((want.name, want) for want in _required(catalog, entry))
    for declared in config.indexes:
        table = find_table(session, declared.table, "pr")
        indexes, warnings = found[table].wants, found[table].warnings
        if declared.name in indexes:
            raise ConfigError(f'{table.name} has two indexes named "{declared.name}"', "rename one")
        try:
            indexes[declared.name] = _declared(session, table, declared)
        except (
            psycopg.errors.ReadOnlySqlTransaction,
            psycopg.errors.InsufficientPrivilege,
        ) as error:
            if not lenient:
                raise
            indexes[declared.name] = Declared(declared.name, f"({declared.on})", frozenset())
            warnings.append(f"{declared.name} is judged by name alone: {first_line(error)}")
        if not declared.where and any(entry.live == table for entry in entries):
            warnings.append(
                f"{declared.name} indexes all rows of a live table, so updates pay for it; "
                "consider a partial index, with a `where` that takes in only the rows that "
                "are searched"
            )
    for table, inventory in found.items():
        _read_leaves(catalog, table, inventory)
    return found


def _read_leaves(catalog: Catalog, table: Relation, inventory: IndexInventory) -> None:
    rows, warn = catalog.session.rows("indexes/leaves", table.oid), inventory.warnings.append
    local = [Relation(r.oid, Name(r.nspname, r.relname)) for r in rows if not r.is_foreign]
    indexes = catalog.indexes(leaf.oid for leaf in local)
    inventory.leaves.update((leaf, indexes[leaf.oid]) for leaf in local)
    if foreign := [Name(row.nspname, row.relname) for row in rows if row.is_foreign]:
        warn(f"foreign leaves are skipped; index them on their servers: {some(foreign)}")
    invalid = (index.name for own in indexes.values() for index in own if not index.valid)
    if broken := [name for name in invalid if not tag_in(name.name)]:
        warn(f"invalid, not made by leafprobe, and left alone: {some(broken)}")


def _required(catalog: Catalog, entry: LocatedEntry) -> list[Required]:
    columns = named_columns(catalog, entry)
    id_, scope = parse_identifier(entry.config.id), tuple(map(parse_identifier, entry.config.scope))

    def required(column: str, *keys: str) -> Required:
        definition = template("indexes/required", columns=dict.fromkeys(keys))
        # Brackets keep these apart from the names of declared indexes.
        return Required(f"[{', '.join((*scope, column))}]", definition, column, scope)

    found = [required(id_, id_, *scope)]
    if entry.config.list and (order := parse_identifier(entry.config.list.order_by)) != id_:
        tie_break = () if columns[order].builtin in _FINE_GRAINED else (id_,)
        found += [required(order, *scope, order, *tie_break)] if order not in scope else []
    return found


def _declared(session: Session, table: Relation, declared: Index) -> Declared:
    declared.check_sql()
    include = [parse_identifier(text) for text in declared.include]
    written = template("indexes/declared", entry=declared, include=include)
    try:
        definition, shape = _try(session, table, written)
    except psycopg.Error as error:
        if not is_mistake(error):
            raise
        raise ConfigError(
            f'the index "{declared.name}" on {table.name} cannot be built: '
            f"{error.diag.message_primary}",
            error.diag.message_hint or "check its `on`, `include` and `where`",
        ) from error
    # What the server prints does not always read back the same, as with IN on a varchar.
    return Declared(
        declared.name, definition, frozenset({shape, _try(session, table, definition)[1]})
    )


def _try(session: Session, table: Relation, definition: str) -> tuple[str, IndexDefinition]:
    """Build it on an empty copy of the table, and see what the server makes of it."""
    with session.scratch():
        session.run("indexes/trial_table", table=table.name)
        session.execute_one(template("indexes/trial_index", definition=definition))
        session.set(search_path=PINNED_SETTINGS["search_path"])
        row = session.row("indexes/trial_result")
        (index,) = Catalog(session, whole_indexes=True).indexes([row.oid])[row.oid]
    return row.definition.partition(" USING btree ")[2], index.shape


class Drop(enum.IntEnum):
    """Which of our own indexes may go. Each level takes in those before it."""

    INVALID = 1
    REPLACED = 2
    UNDECLARED = 3


@dataclass(frozen=True)
class IndexStep:
    leaf: Name
    index: Name
    definition: str | None  # None for a drop
    reason: str

    @property
    def sql(self) -> str:
        return template("indexes/create" if self.definition else "indexes/drop", **vars(self))


def _is_ours(index: LeafIndex) -> bool:
    return tag_in(index.name.name) is not None


def cover(want: Want, indexes: Sequence[LeafIndex]) -> LeafIndex | None:
    """The index that meets the want: the one that was built for it, else rather not one of ours."""
    tag = definition_tag(want.name)
    meeting = filter(want.met_by, indexes)
    return min(meeting, key=lambda i: (tag_in(i.name.name) != tag, _is_ours(i)), default=None)


def surplus(wants: Collection[Want], indexes: Sequence[LeafIndex]) -> dict[LeafIndex, Drop]:
    """Those of ours that no want needs."""
    needed = {cover(want, indexes) for want in wants}
    tags = {definition_tag(want.name) for want in wants}

    def why(index: LeafIndex) -> Drop:
        if not index.valid:
            return Drop.INVALID
        return Drop.REPLACED if tag_in(index.name.name) in tags else Drop.UNDECLARED

    return {i: why(i) for i in indexes if _is_ours(i) and i not in needed and not i.attached}


def leaf_steps(
    leaf: Name,
    wants: Sequence[Want],
    indexes: Sequence[LeafIndex],
    drop: Drop,
    taken: Container[Name],
) -> list[IndexStep]:
    """Leftovers go first, and what is replaced goes last."""
    going = {index: why for index, why in surplus(wants, indexes).items() if why <= drop}
    drops = [IndexStep(leaf, index.name, None, why.name.lower()) for index, why in going.items()]
    first = [step for step in drops if step.reason == "invalid"]
    kept = {index.name for index in indexes} - {step.index for step in first}
    here = {index.name for index in indexes}
    builds: dict[str, IndexStep] = {}
    for want in wants:
        if cover(want, indexes) is None:
            names = (
                Name(leaf.schema, index_name(leaf.name, want.name, want.definition, n))
                for n in count()
            )
            name = next(
                name for name in names if name not in kept and (name in here or name not in taken)
            )
            builds.setdefault(want.definition, IndexStep(leaf, name, want.definition, "missing"))
    return [*first, *builds.values(), *(step for step in drops if step not in first)]


@dataclass(frozen=True)
class Job:
    leaf: Relation
    wants: Sequence[Want]
    drop: Drop
    taken: frozenset[Name]
    steps: list[IndexStep]  # as foreseen; they are planned again once the leaf is claimed


def plan_jobs(
    session: Session, config: Config, drop: Drop, everywhere: bool = False
) -> tuple[list[Job], list[str]]:
    """The jobs, and warnings."""
    ours = _all_of_ours(session)
    # A leaf may be named itself, and also be reached through its parent.
    wanted: dict[Relation, list[Want]] = {}
    present: dict[Relation, list[LeafIndex]] = {}
    warnings: list[str] = []
    for table, inventory in take_inventories(Catalog(session, whole_indexes=True), config).items():
        warnings += (f"{table.name}: {text}" for text in inventory.warnings)
        present |= inventory.leaves
        for leaf in inventory.leaves:
            wanted.setdefault(leaf, []).extend(inventory.wants.values())
    taken = frozenset(ours)
    jobs = [
        Job(leaf, own, drop, taken, steps)
        for leaf, own in wanted.items()
        if (steps := leaf_steps(leaf.name, own, present[leaf], drop, taken))
    ]
    undeclared = [
        index.name
        for leaf, own in wanted.items()
        for index, why in surplus(own, present[leaf]).items()
        if why is Drop.UNDECLARED
    ]
    elsewhere = {name: leaf for name, leaf in ours.items() if leaf not in wanted}
    if undeclared and drop is Drop.REPLACED:
        warnings.append(f"no longer declared, and kept without --prune: {some(undeclared)}")
    if elsewhere and drop is Drop.UNDECLARED and not everywhere:
        warnings.append(f"on tables outside the config, and kept without --all: {some(elsewhere)}")
    return jobs + (removal_jobs(elsewhere) if everywhere else []), warnings


def removal_jobs(indexes: Mapping[Name, Relation]) -> list[Job]:
    """Jobs that leave these indexes' leaves with none of ours."""
    jobs: dict[Relation, Job] = {}
    for name, leaf in indexes.items():
        job = jobs.setdefault(leaf, Job(leaf, (), Drop.UNDECLARED, frozenset(), []))
        job.steps.append(IndexStep(leaf.name, name, None, "undeclared"))
    return list(jobs.values())


def unneeded_indexes(session: Session, config: Config | None) -> dict[Name, Relation]:
    """For `uninstall`: ours on the config's tables, but for those that other readers still read."""

    def leaves(tables: Iterable[str]) -> set[int]:
        found = existing_tables(session, tables)
        return {row.oid for table in found for row in session.rows("indexes/leaves", table.oid)}

    ours = _all_of_ours(session)
    if config is None:
        return ours
    named = [*(table.name for table in config.tables), *(index.table for index in config.indexes)]
    in_use = {f.stamp.config.name for f in stamps.read_all(session) if f.stamp}
    unread = leaves(named) - leaves(in_use)
    return {name: leaf for name, leaf in ours.items() if leaf.oid in unread}


def _all_of_ours(session: Session) -> dict[Name, Relation]:
    """Every index of ours in the database, with its leaf."""
    rows = session.rows("indexes/named_like_ours")
    return {
        Name(row.nspname, row.relname): Relation(row.leaf, Name(row.nspname, row.leaf_name))
        for row in rows
        if tag_in(row.relname)
    }
