"""`render`."""

from leafprobe.catalog import facts as catalog_facts
from leafprobe.catalog.entries import locate_all
from leafprobe.catalog.reading import Catalog
from leafprobe.config import ConfigSource, load
from leafprobe.database import Deadline, Session, transact
from leafprobe.readers import preparing


def render(dsn: str | None = None, config: ConfigSource = None, *, timeout: float = 120) -> str:
    """The SQL that `publish` would run, for psql or a migration tool."""
    loaded = load(config)

    def work(session: Session) -> list[preparing.PreparedPublication]:
        found = [(e, catalog_facts.read(session, e)) for e in locate_all(session, loaded)]
        catalog = Catalog(session)
        return [preparing.prepare(catalog, entry, facts) for entry, facts in found]

    return "\n".join(prepared.linted() for prepared in transact(dsn, Deadline(timeout), work))
