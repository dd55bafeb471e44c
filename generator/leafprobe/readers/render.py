"""`render`."""

from leafprobe.catalog import facts as catalog_facts
from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog.entries import LocatedEntry, find, locate_all, possible_names
from leafprobe.catalog.reading import Catalog
from leafprobe.codegen import committing, lint, removal, stamps
from leafprobe.codegen.portable import PortableScript
from leafprobe.config import Config, ConfigSource, Table, load
from leafprobe.database import Deadline, Session, transact
from leafprobe.errors import ConfigError
from leafprobe.readers import preparing
from leafprobe.sqltext.names import Name, parse_identifier, parse_qualified


def render(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    timeout: float = 120,
    portable: bool = False,
    remove: bool = False,
) -> str:
    """The SQL that `publish` would run, for psql or a migration tool.

    With `portable`, short SQL for the same functions that lists no leaves. With `remove`, SQL that
    removes the functions and seals, which needs no database if each table is named with its schema.
    """
    if portable and remove:
        raise ConfigError(
            "--portable cannot go with --remove",
            "render twice: one script installs the functions, and the other removes them",
        )
    script_for = _removals if remove else _portable if portable else _full
    return "\n".join(script_for(dsn, load(config), Deadline(timeout)))


def _full(dsn: str | None, config: Config, deadline: Deadline) -> list[str]:
    def work(session: Session) -> list[preparing.PreparedPublication]:
        found = [(e, catalog_facts.read(session, e)) for e in locate_all(session, config)]
        catalog = Catalog(session)
        return [preparing.prepare(catalog, entry, facts) for entry, facts in found]

    return [prepared.linted() for prepared in transact(dsn, deadline, work)]


def _portable(dsn: str | None, config: Config, deadline: Deadline) -> list[str]:
    def script(catalog: Catalog, entry: LocatedEntry) -> PortableScript:
        facts = catalog_facts.read(catalog.session, entry)
        layout = catalog_layout.describe(catalog, entry)
        return PortableScript.of(entry, layout, facts, stamps.taken(catalog.session, entry))

    def work(session: Session) -> list[PortableScript]:
        catalog = Catalog(session)
        return [script(catalog, entry) for entry in locate_all(session, config)]

    texts = [each.sql() for each in transact(dsn, deadline, work)]
    for sql in texts:
        lint.check(sql, deadline=deadline)
    return [committing.without_placeholders(committing.compact(sql)) for sql in texts]


def _removals(dsn: str | None, config: Config, deadline: Deadline) -> list[str]:
    def target(table: Table) -> removal.Target:
        schema, name = parse_qualified(table.name)
        schema = schema or transact(dsn, deadline, lambda session: _schema_of(session, table))
        prefix = parse_identifier(table.prefix) if table.prefix else name
        return removal.Target(Name(schema, name), prefix)

    targets = [target(table) for table in config.tables]
    return [committing.without_placeholders(removal.sql(targets))] if targets else []


def _schema_of(session: Session, table: Table) -> str:
    """The stamps still know a table that has been renamed or dropped."""
    stamped = {f.stamp.config.name for f in stamps.read_all(session) if f.stamp}
    _, candidates = possible_names(session, table)
    known = next((name for name in candidates if str(name) in stamped), None)
    try:
        found = find(session, table.name, "pr").name
    except ConfigError:
        if known is None:
            raise
        return known.schema
    return min(found, known or found, key=candidates.index).schema
