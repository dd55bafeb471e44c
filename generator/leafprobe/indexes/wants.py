"""The indexes that each table should have, and the names that show an index to be ours.

A concurrent build cannot be stamped before it ends, and a failed one never is. So the name is the
stamp: `<leaf>_<entry>_lp`, then hashes of the entry, of the leaf and definition, and of the name.
"""

import hashlib
import re
from collections import defaultdict
from dataclasses import dataclass, field

import psycopg

from leafprobe import config as configuration
from leafprobe.catalog import indexes as catalog_indexes
from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, Relation, find, locate
from leafprobe.catalog.indexes import IndexDefinition, LeafIndex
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
    catalog: Catalog, config: configuration.Config, *, lenient: bool = False
) -> dict[Relation, IndexInventory]:
    """`lenient` carries on where the session may not create a temporary table."""
    session = catalog.session
    found: dict[Relation, IndexInventory] = defaultdict(IndexInventory)
    entries = [locate(session, table) for table in config.tables]
    for entry in entries:
        found[entry.table].wants.update((want.name, want) for want in _required(catalog, entry))
    for declared in config.indexes:
        table = find(session, declared.table, "pr")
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
    columns = catalog_layout.named_columns(catalog, entry)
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


def _declared(session: Session, table: Relation, declared: configuration.Index) -> Declared:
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
        session.execute(template("indexes/trial_table", table=table.name))
        session.execute_one(template("indexes/trial_index", definition=definition))
        session.set(search_path=PINNED_SETTINGS["search_path"])
        row = session.row("indexes/trial_result")
        (index,) = catalog_indexes.read(session, [row.oid], in_full=True)[row.oid]
    return row.definition.partition(" USING btree ")[2], index.shape
