"""Guessing which column is a table's id, and trying each guess on the table's rows."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.columns import Column
from leafprobe.catalog.entries import CatalogFacts, LocatedEntry, Relation, locate, read_facts
from leafprobe.config import Table
from leafprobe.probing.ids import Line
from leafprobe.sampling import repeats
from leafprobe.sampling.sample import PROPOSAL, Sample
from leafprobe.sampling.survey import Survey
from leafprobe.seals.inventory import seal_obstacle
from leafprobe.sqltext.names import spell

# Fewer repeats than this are accidents in an id, and more are the nature of the column.
_ACCIDENTS = 0.1
_FILLED = 0.5
_ENOUGH = 2  # merit, for a column to be tried
_NAMES = ("id", "uuid", "guid", "ulid", "uid")


@dataclass(frozen=True)
class Candidate:
    entry: LocatedEntry
    facts: CatalogFacts
    sample: Sample
    repeats: repeats.Repeats

    @property
    def identifies(self) -> bool:
        return self.repeats.repeated <= _ACCIDENTS * self.repeats.sampled

    @property
    def mostly_null(self) -> bool:
        return self.sample.filled < _FILLED

    @property
    def holds_the_key(self) -> bool:
        """Whether whoever knows the id and the scope knows the leaf."""
        return self.sample.layout.finds_one_leaf


class IdSearch:
    """The candidates of one table. Each is tried once."""

    def __init__(self, catalog: Catalog, table: Relation) -> None:
        self.catalog, self.table = catalog, table
        root = catalog.tree(table.oid)
        fullest = sorted(root.leaves(), key=lambda leaf: -leaf.counted_pages)[:3]
        by_leaf = catalog.indexes([table.oid, *(leaf.oid for leaf in fullest)])
        self.indexes = [index for own in by_leaf.values() for index in own]
        self.columns = catalog.columns(table.oid)
        self.in_key = [column for key in root.all_keys() for column in key.columns]
        self._unique = [[k.column for k in i.shape.keys] for i in self.indexes if i.unique]
        self._tried: dict[tuple[str, ...], Candidate] = {}

    @cached_property
    def ranked(self) -> list[Column]:
        """The columns that could be the id, the likeliest first."""
        merits = {
            column: self._merit(column)
            for column in self.columns.values()
            if column.operators and (Line.of(column) or column.name.lower() in _NAMES)
        }
        plausible = [c for c, merit in merits.items() if merit + (c.builtin == "uuid") >= _ENOUGH]
        return sorted(plausible, key=lambda column: (-merits[column], column.builtin != "uuid"))

    def is_indexed(self, column: str, scope: Collection[str] = ()) -> bool:
        return any(index.leads_with(column, scope) for index in self.indexes)

    def is_declared(self, id_: str, scope: Iterable[str]) -> bool:
        """Whether the schema means it for a row's own id, given the scope and the partition key."""
        whole = (index for index in self.indexes if index.unique and index.shape.predicate is None)
        keys = ({key.column for key in index.shape.keys} for index in whole)
        if holding := [columns for columns in keys if id_ in columns]:
            return any(columns <= {id_, *scope, *self.in_key} for columns in holding)
        return self.columns[id_].from_sequence or id_.lower() in _NAMES

    def exactly(self, id_: str, scope: Sequence[str] = ()) -> Candidate:
        names, session = tuple(dict.fromkeys([id_, *scope])), self.catalog.session
        if names not in self._tried:
            config = Table(str(self.table.name), spell(id_), scope=list(map(spell, names[1:])))
            entry = locate(session, config)
            survey = Survey.of(self.catalog, entry)
            facts = read_facts(session, entry)
            sample = Sample.draw(survey, PROPOSAL, facts.row_security)
            self._tried[names] = Candidate(entry, facts, sample, repeats.find(sample))
        return self._tried[names]

    def attempt(self, id_: Column, more: Sequence[str] = ()) -> Candidate:
        """With the scope that its index calls for, and `more`."""
        return self.exactly(id_.name, [*self._scope(id_), *more])

    @cached_property
    def best(self) -> Candidate | None:
        """The first that identifies a row, perhaps with a scope. One that few rows have is last."""
        sparse = None
        for candidate in self._identifying():
            if not candidate.mostly_null:
                return candidate
            sparse = sparse or candidate
        return sparse

    def named(self, id_: Column) -> Candidate:
        """The user wants rows by this column, so a scope must not take over as their id."""
        scope = self._scope(id_)
        alone = self.exactly(id_.name, () if self._is_identity(id_, scope) else scope)
        for key in [] if alone.identifies else self._usable(self.in_key):
            wider = [*(column.name for column in alone.sample.layout.scope), key]
            scoped = self.exactly(id_.name, wider)
            if scoped.identifies and not (scoped.holds_the_key or self._is_identity(id_, wider)):
                return scoped
        return alone

    def parents(self, within: Sequence[str]) -> Iterator[Candidate]:
        """Indexed columns like another table's id, whose values have several rows in few leaves.

        Each has as much of `within` for its scope as its index needs.
        """
        for name, column in self.columns.items():
            alike = _merit_of_name("", name) or column.builtin == "uuid"
            if not (alike and column.operators) or name.lower() in _NAMES or name in self.in_key:
                continue
            others = [other for other in within if other != name]
            scopes = (others[:n] for n in range(len(others) + 1))
            if (scope := next((s for s in scopes if self.is_indexed(name, s)), None)) is not None:
                found = self.exactly(name, scope)
                if not (found.identifies or found.holds_the_key or repeats.all_over(found.sample)):
                    yield found

    def unsealable(self, candidate: Candidate) -> str | None:
        """Why it can have no seals."""
        return seal_obstacle(self.catalog.session, candidate.sample.layout)

    def _identifying(self) -> Iterator[Candidate]:
        keys = self._usable(self.in_key)
        for id_ in self.ranked:
            if id_ != self.ranked[0] and self._is_back_to_front(id_, self._scope(id_)):
                continue
            if (alone := self.attempt(id_)).identifies:
                yield alone
                continue
            for key in keys:
                if (scoped := self.attempt(id_, [key])).identifies and not scoped.holds_the_key:
                    yield scoped
        # These come last, as the rest of a unique index may well be an id by itself.
        for id_ in self.ranked:
            partners = (self._usable(names) for names in self._unique if id_.name in names)
            for more in ([], *partners, keys):
                if (scoped := self.attempt(id_, more)).identifies:
                    yield scoped
                    break

    def _merit(self, column: Column) -> int:
        """A unique index has to hold the partition key, so the id is what else it holds."""
        rests = ([n for n in names if n not in self.in_key] or names for names in self._unique)
        unique = [4 if len(rest) == 1 else 2 for rest in rests if column.name in rest]
        of_indexes = max(unique, default=0) + self.is_indexed(column.name)
        of_name = _merit_of_name(self.table.name.name, column.name)
        return of_name + of_indexes + _ENOUGH * column.from_sequence

    def _scope(self, id_: Column) -> list[str]:
        """Where no index leads with the id: what comes before it in a unique one, if not a time."""
        for names in () if self.is_indexed(id_.name) else self._unique:
            before = names[: names.index(id_.name)] if id_.name in names else []
            if (usable := self._usable(before)) and set(usable) == set(before):
                return usable
        return []

    def _usable(self, names: Iterable[str | None]) -> list[str]:
        """For a scope. A caller is unlikely to know a row's time, and a NULL finds no row."""
        found = (self.columns[n] for n in dict.fromkeys(names) if n and n in self.columns)
        return [c.name for c in found if c.operators and c.not_null and c.category != "D"]

    def _is_identity(self, id_: Column, scope: Sequence[str]) -> bool:
        """Whether these columns tell the rows apart without the id."""
        if not scope:
            return False
        alone = self.exactly(scope[-1], scope[:-1])
        return alone.identifies if alone.sample.rows else self._is_back_to_front(id_, scope)

    def _is_back_to_front(self, id_: Column, scope: Iterable[str]) -> bool:
        """Whether a column of this scope is named more like the table's id than the id is."""
        table = self.table.name.name
        return any(_merit_of_name(table, name) > _merit_of_name(table, id_.name) for name in scope)


def column_stem(column: str) -> str:
    """`run` for run_id, run_uuid or "runId"."""
    name = column.lower()
    if name in _NAMES:
        return ""
    return name.removesuffix("id").removesuffix("uu").rstrip("_") if _says_id(column) else name


def _merit_of_name(table: str, column: str) -> int:
    if column.lower() in _NAMES:
        return 4
    if not _says_id(column):
        return 0
    root = column_stem(column)[:-1]
    return 3 if root and root in table.lower() else 1


def _says_id(column: str) -> bool:
    return column.lower().endswith(("_id", "_uuid")) or column.endswith(("Id", "ID"))
