"""Trying the columns that look like an id on the table's rows, until one is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.columns import Column
from leafprobe.catalog.entries import CatalogFacts, LocatedEntry, Relation, locate, read_facts
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.config import Table
from leafprobe.probing.cover import Cover
from leafprobe.proposal import id_columns
from leafprobe.sampling import repeats
from leafprobe.sampling.repeats import all_over
from leafprobe.sampling.sample import PROPOSAL, Budget, Sample
from leafprobe.sampling.survey import Survey
from leafprobe.sqltext.names import spell

# Fewer repeats than this are accidents in an id, and more are the nature of the column.
_ACCIDENTS = 0.1
_FILLED = 0.5


@dataclass(frozen=True)
class Candidate:
    entry: LocatedEntry
    facts: CatalogFacts
    sample: Sample
    repeats: repeats.Repeats

    @classmethod
    def of(cls, catalog: Catalog, table: Relation, id_: str, scope: Sequence[str]) -> "Candidate":
        session = catalog.session
        entry = locate(session, Table(str(table.name), id_, scope=list(map(spell, scope))))
        survey = Survey.of(catalog, catalog_layout.describe(catalog, entry))
        facts = read_facts(session, entry)
        sample = Sample.draw(survey, Budget(session, PROPOSAL, facts.row_security))
        return cls(entry, facts, sample, repeats.find(sample))

    @property
    def identifies(self) -> bool:
        return self.repeats.repeated <= _ACCIDENTS * self.repeats.sampled

    @property
    def mostly_null(self) -> bool:
        return self.sample.filled < _FILLED

    @property
    def holds_the_key(self) -> bool:
        """Whether whoever knows the id and the scope knows the leaf."""
        return Cover(self.sample.layout, {}).finds_one_leaf


@dataclass
class Search:
    """The candidates of one table. Each is tried once."""

    catalog: Catalog
    table: Relation
    columns: Mapping[str, Column]
    indexes: Sequence[LeafIndex]
    in_key: Sequence[str]
    _tried: dict[tuple[str, ...], Candidate] = field(default_factory=dict)

    @classmethod
    def of(cls, catalog: Catalog, table: Relation) -> "Search":
        root = catalog.tree(table.oid)
        fullest = sorted(root.leaves(), key=lambda leaf: -leaf.counted_pages)[:3]
        by_leaf = catalog.indexes([table.oid, *(leaf.oid for leaf in fullest)])
        indexes = [index for own in by_leaf.values() for index in own]
        in_key = [column for key in root.all_keys() for column in key.columns]
        return cls(catalog, table, catalog.columns(table.oid), indexes, in_key)

    @cached_property
    def ranked(self) -> list[Column]:
        """The columns that could be the id, the likeliest first."""
        return id_columns.ranked(self.table.name.name, self.columns, self.indexes, self.in_key)

    def exactly(self, id_: str, scope: Sequence[str] = ()) -> Candidate:
        names = tuple(dict.fromkeys([id_, *scope]))
        if names not in self._tried:
            self._tried[names] = Candidate.of(self.catalog, self.table, spell(id_), names[1:])
        return self._tried[names]

    def attempt(self, id_: Column, more: Sequence[str] = ()) -> Candidate:
        """With the scope that its index calls for, and `more`."""
        return self.exactly(id_.name, [*self._scope(id_), *more])

    def best(self, ids: Sequence[Column]) -> Candidate | None:
        """The first that identifies a row, perhaps with a scope. One that few rows have is last."""
        sparse = None
        for candidate in self._identifying(ids):
            if not candidate.mostly_null:
                return candidate
            sparse = sparse or candidate
        return sparse

    def named(self, id_: Column) -> Candidate:
        """The user wants rows by this column, so a scope must not take over as their id."""
        scope = self._scope(id_)
        alone = self.exactly(id_.name, () if self._is_identity(id_, scope) else scope)
        for key in [] if alone.identifies else self._keys:
            wider = [*(column.name for column in alone.sample.layout.scope), key]
            scoped = self.exactly(id_.name, wider)
            if scoped.identifies and not (scoped.holds_the_key or self._is_identity(id_, wider)):
                return scoped
        return alone

    def parents(self, within: Sequence[str]) -> Iterator[Candidate]:
        """Those whose values each have several rows, in a few of the leaves."""
        for column, scope in id_columns.parents(self.columns, self.indexes, within):
            if column.name not in self.in_key:
                found = self.exactly(column.name, scope)
                if not (found.identifies or found.holds_the_key or all_over(found.sample)):
                    yield found

    @property
    def _keys(self) -> list[str]:
        return id_columns.usable_as_scope(self.columns, self.in_key)

    def _scope(self, id_: Column) -> list[str]:
        return id_columns.scope(id_, self.columns, self.indexes)

    def _is_identity(self, id_: Column, scope: Sequence[str]) -> bool:
        """Whether these columns tell the rows apart without the id."""
        if not scope:
            return False
        alone = self.exactly(scope[-1], scope[:-1])
        if alone.sample.rows:
            return alone.identifies
        return id_columns.back_to_front(self.table.name.name, id_, scope)

    def _identifying(self, ids: Sequence[Column]) -> Iterator[Candidate]:
        for id_ in ids:
            scope = self._scope(id_)
            if id_ != ids[0] and id_columns.back_to_front(self.table.name.name, id_, scope):
                continue
            if (alone := self.attempt(id_)).identifies:
                yield alone
                continue
            for key in self._keys:
                if (scoped := self.attempt(id_, [key])).identifies and not scoped.holds_the_key:
                    yield scoped
        # These come last, as the rest of a unique index may well be an id by itself.
        for id_ in ids:
            for more in ([], *id_columns.partners(id_, self.columns, self.indexes), self._keys):
                if (scoped := self.attempt(id_, more)).identifies:
                    yield scoped
                    break
