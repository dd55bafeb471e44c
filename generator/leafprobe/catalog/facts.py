"""What readers depend on in the catalog, read with one query."""

from dataclasses import dataclass

from leafprobe.catalog.site import Site
from leafprobe.database import Session
from leafprobe.names import parse_identifier


@dataclass(frozen=True)
class Facts:
    leaves: int
    detaching: list[str]
    tree: str  # a hash of every name and bound
    columns: dict[str, str]
    live_columns: dict[str, str]
    enum_labels: list[str]
    row_security: bool
    rival_index: bool


def read(session: Session, site: Site) -> Facts:
    config = site.config
    row = session.row(
        "catalog/facts",
        site.table.oid,
        site.live and site.live.oid,
        parse_identifier(config.id),
        config.live and parse_identifier(config.live.id or config.id),
        [parse_identifier(text) for text in config.columns],
    )
    return Facts(**row.facts)
