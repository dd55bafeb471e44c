"""Trying the columns that look like an id on the table's rows, until one is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from leafprobe.catalog import facts as catalog_facts
from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog.columns import Column
from leafprobe.catalog.entries import LocatedEntry, Relation, locate
from leafprobe.catalog.facts import CatalogFacts
from leafprobe.catalog.indexes import LeafIndex
from leafprobe.catalog.reading import Catalog
from leafprobe.commands.init import id_columns
from leafprobe.config import Table
from leafprobe.probing.cover import Cover
from leafprobe.sampling import repeats
from leafprobe.sampling.budget import PROPOSAL, Budget
from leafprobe.sampling.drawing import Sample
from leafprobe.sampling.survey import Survey
from leafprobe.sqltext.names import spell

# Fewer repeats than this are accidents in an id, and more are the nature of the column.
_ACCIDENTS = 0.1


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
        facts = catalog_facts.read(session, entry)
        sample = Sample.draw(survey, Budget(session, PROPOSAL, facts.row_security))
        return cls(entry, facts, sample, repeats.find(sample))

    @property
    def identifies(self) -> bool:
        return self.repeats.repeated <= _ACCIDENTS * self.repeats.sampled

    @property
    def holds_the_key(self) -> bool:
        """Whether whoever knows the id and the scope knows the leaf."""
        return Cover(self.sample.layout, {}).finds_one_leaf


def best(
    catalog: Catalog,
    table: Relation,
    ids: Sequence[Column],
    columns: Mapping[str, Column],
    indexes: Sequence[LeafIndex],
    in_key: Sequence[str],
) -> tuple[Candidate, Candidate | None]:
    """The likeliest id as it stands, and the first that identifies a row, perhaps with a scope."""
    tried: dict[tuple[str, ...], Candidate] = {}

    def attempt(id_: Column, more: Sequence[str] = ()) -> Candidate:
        names = tuple(dict.fromkeys([id_.name, *id_columns.scope(id_, columns, indexes), *more]))
        if names not in tried:
            tried[names] = Candidate.of(catalog, table, spell(id_.name), names[1:])
        return tried[names]

    likeliest = attempt(ids[0])
    keys = id_columns.usable_as_scope(columns, in_key)
    for id_ in ids:
        scope = id_columns.scope(id_, columns, indexes)
        if id_ != ids[0] and id_columns.back_to_front(table.name.name, id_, scope):
            continue
        if (alone := attempt(id_)).identifies:
            return likeliest, alone
        for key in keys:
            if (scoped := attempt(id_, [key])).identifies and not scoped.holds_the_key:
                return likeliest, scoped
    # These come last, as the rest of a unique index may well be an id by itself.
    for id_ in ids:
        for more in ([], *id_columns.partners(id_, columns, indexes), keys):
            if (scoped := attempt(id_, more)).identifies:
                return likeliest, scoped
    return likeliest, None
