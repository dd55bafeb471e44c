"""A table as its readers see it: the config, checked against the catalog."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial

from leafprobe.catalog import tree
from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.columns import Column
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.tree import Leaf
from leafprobe.config.model import parse_seconds
from leafprobe.errors import ConfigError, closest
from leafprobe.sqltext.names import Name, parse_identifier, some, spell


@dataclass(frozen=True)
class LiveTable:
    name: Name
    id: Column
    scope: tuple[Column, ...]
    # By the name of the table's column that each one stands in for.
    columns: Mapping[str, Column]


@dataclass(frozen=True)
class TableLayout:
    name: Name
    prefix: str
    root: tree.Branch
    id: Column
    scope: tuple[Column, ...]
    keys: tuple[Column, ...]
    lookup: tuple[Column, ...]
    provenance: tuple[Column, ...]
    live: LiveTable | None
    order: Column | None
    skew: float
    one_row: bool = True  # whether its readers ask for one row of an id
    unique: bool = False  # whether the user vouches that there is no second

    @property
    def expression_columns(self) -> list[Column]:
        """Those in the table's own key, if that starts with an expression."""
        key = self.root.key
        return [c for c in self.keys if c.name in key.columns and key.parts[0].expression]

    @property
    def partitioned_by_id(self) -> bool:
        return {key.parts[0].column for key in self.root.all_keys()} == {self.id.name}

    @cached_property
    def narrowed(self) -> frozenset[tree.Key]:
        """The keys by which the server can pick one partition from a reader's arguments alone."""
        known, keys = {column.name for column in (self.id, *self.scope)}, self.root.all_keys()
        return frozenset(key for key in keys if all(part.column in known for part in key.parts))

    @property
    def finds_one_leaf(self) -> bool:
        return self.narrowed.issuperset(self.root.all_keys())


def named_columns(catalog: Catalog, entry: LocatedEntry) -> dict[str, Column]:
    """The table's columns, once it is sure that those in the config are among them."""
    config = entry.config
    columns = catalog.columns(entry.table.oid)
    for text in (config.id, *config.columns):
        _pick(entry.table.name, columns, text)
    return columns


def read_layout(catalog: Catalog, entry: LocatedEntry) -> TableLayout:
    config, name = entry.config, entry.table.name
    columns = named_columns(catalog, entry)
    pick = partial(_pick, name, columns)
    id_, *scope = (_comparable(name, pick(text)) for text in (config.id, *config.scope))
    lookup, provenance = tuple(map(pick, config.lookup)), tuple(map(pick, config.provenance))
    root = catalog.tree(entry.table.oid)
    keys = dict.fromkeys(column for key in root.all_keys() for column in key.columns)
    return TableLayout(
        name=name,
        prefix=entry.prefix,
        root=root,
        id=id_,
        scope=tuple(scope),
        keys=tuple(pick(spell(key)) for key in keys),
        lookup=lookup,
        provenance=provenance,
        live=_live(catalog, entry, [id_, *scope], lookup + provenance),
        order=_comparable(name, pick(config.list.order_by)) if config.list else None,
        skew=parse_seconds(config.skew),
        one_row=config.one_row,
        unique=config.vouched,
    )


def _pick(table: Name, columns: Mapping[str, Column], text: str) -> Column:
    name = parse_identifier(text)
    if name in columns:
        return columns[name]
    guess = closest(name, columns)
    raise ConfigError(
        f'{table} has no column "{name}"',
        f'did you mean "{guess}"?' if guess else f"it has {', '.join(map(spell, columns))}",
    )


def _comparable(table: Name, column: Column) -> Column:
    if column.operators is None:
        raise ConfigError(
            f"{table}.{spell(column.name)} is {column.type_text}, which has no btree order",
            "the id, the scope and the order must be columns that a btree index can hold",
        )
    return column


def _live(
    catalog: Catalog, entry: LocatedEntry, searched: list[Column], returned: tuple[Column, ...]
) -> LiveTable | None:
    if not (entry.live and entry.config.live and entry.config.live.id):
        return None
    name = entry.live.name
    columns = catalog.columns(entry.live.oid)
    twins = {}
    for own, text in zip(searched, [entry.config.live.id, *entry.config.scope], strict=True):
        twin = twins[own.name] = _pick(name, columns, text)
        if twin.family != own.family or (own.category in "ACER" and twin.base != own.base):
            raise _mismatch(name, twin, own, "give both the same type")
    for own in returned:
        if own.name not in twins and own.name in columns:
            twin = twins[own.name] = columns[own.name]
            if not _converts(twin, own):
                raise _mismatch(name, twin, own, "give both the same type, or leave the column out")
    id_, *scope = (twins[own.name] for own in searched)
    return LiveTable(name, id_, tuple(scope), twins)


def _converts(twin: Column, own: Column) -> bool:
    """Whether a live value can be returned as the table's type, with no chance of an error."""
    widens = own.base_oid in twin.widens_to or own.builtin in ("text", "varchar")
    return twin.base == own.base or widens


def _mismatch(live: Name, twin: Column, own: Column, hint: str) -> ConfigError:
    return ConfigError(
        f"{live}.{spell(twin.name)} is {twin.type_text}, "
        f"but the table's {spell(own.name)} is {own.type_text}",
        hint,
    )


@dataclass(frozen=True)
class IdIndexes:
    lacking: tuple[Leaf, ...]
    lacking_order: tuple[Leaf, ...]
    in_id_order: frozenset[Leaf]
    count: int  # of all the leaves' indexes, of any kind
    warnings: list[str]

    @classmethod
    def read(cls, catalog: Catalog, layout: TableLayout) -> "IdIndexes":
        # A foreign leaf's indexes are on its own server.
        leaves = [leaf for leaf in layout.root.leaves() if not leaf.foreign]
        scope = [column.name for column in layout.scope]
        found, id_, warnings = catalog.indexes(leaf.oid for leaf in leaves), layout.id.name, []

        def lacking(column: str, what: str) -> tuple[Leaf, ...]:
            bare = [x for x in leaves if not any(i.leads_with(column, scope) for i in found[x.oid])]
            if bare:
                warnings.append(
                    f"no usable index on {spell(column)} in {some([x.name for x in bare])}, so "
                    f"{what} there reads the whole leaf; `leafprobe index` builds it"
                )
            return tuple(bare)

        unindexed, order = lacking(id_, "a probe"), layout.order
        unordered = lacking(order.name, "a page") if order and order.name not in scope else ()
        in_order = frozenset(x for x in leaves if any(i.leads_with(id_) for i in found[x.oid]))
        return cls(unindexed, unordered, in_order, sum(map(len, found.values())), warnings)
