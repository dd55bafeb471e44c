"""What readers depend on in the catalog, read with one query."""

from dataclasses import dataclass

from leafprobe.catalog.entries import LocatedEntry
from leafprobe.database import Session
from leafprobe.sqltext.names import parse_identifier


@dataclass(frozen=True)
class CatalogFacts:
    leaves: int
    detaching: list[str]
    tree: str  # a hash of every name and bound
    columns: dict[str, str]
    live_columns: dict[str, str]
    enum_labels: list[str]
    row_security: bool
    rival_index: bool


def read(session: Session, entry: LocatedEntry) -> CatalogFacts:
    config = entry.config
    row = session.row(
        "catalog/facts",
        entry.table.oid,
        entry.live and entry.live.oid,
        parse_identifier(config.id),
        config.live and parse_identifier(config.live.id or config.id),
        [parse_identifier(text) for text in config.columns],
    )
    return CatalogFacts(**row.facts)
