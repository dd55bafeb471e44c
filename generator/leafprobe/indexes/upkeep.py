"""What `watch`, `status` and `uninstall` do about indexes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from leafprobe.catalog.entries import LocatedEntry, Relation, find
from leafprobe.catalog.reading import Catalog
from leafprobe.codegen import stamps
from leafprobe.config import Config
from leafprobe.database import Session
from leafprobe.errors import ConfigError
from leafprobe.indexes import jobs, report
from leafprobe.indexes.background import IndexChore
from leafprobe.indexes.index import IndexRun
from leafprobe.indexes.inventory import all_of_ours
from leafprobe.indexes.report import IndexStatus
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.sqltext.names import Name, parse_qualified, some
from leafprobe.upkeep.chores import Chore
from leafprobe.upkeep.duties import Removal, Uninstalling, Watched, Watching


def chore(asked: Watching) -> Chore | None:
    return IndexChore(asked.dsn, asked.config, asked.stop) if asked.indexes else None


def watched(session: Session, config: Config, entries: Sequence[LocatedEntry]) -> Watched:
    tables = [index.table for index in config.indexes]
    return Watched(
        relations=[table.oid for table in _existing(session, tables)],
        table_names=[parse_qualified(table)[1] for table in tables],
    )


def status(
    catalog: Catalog, config: Config, readers: Sequence[InstalledReaders]
) -> list[IndexStatus]:
    """One for each table that should have indexes. None, if a config no longer fits its table."""
    return [] if any(r.columns_changed for r in readers) else report.read(catalog, config)


def removal(session: Session, asked: Uninstalling) -> Callable[[], Removal]:
    indexes = _unneeded(session, asked.config)

    def carry_out() -> Removal:
        if not asked.drop_indexes:
            kept = [f"our indexes stay without --drop-indexes: {some(indexes)}"] if indexes else []
            return Removal((), tuple(kept))
        work = [] if asked.dry_run else jobs.removals(indexes.items())
        actions = IndexRun(asked.dsn, session.deadline).carry_out(work)
        left = {action.index: action.summary() for action in actions if action.outcome != "done"}
        gone = (f"index {name}" for name in indexes if str(name) not in left)
        return Removal(tuple(gone), tuple(left.values()))

    return carry_out


def _unneeded(session: Session, config: Config | None) -> dict[Name, Relation]:
    """Ours on the config's tables, but for tables that other readers still read."""
    ours = all_of_ours(session)
    if config is None:
        return ours
    named = [*(table.name for table in config.tables), *(index.table for index in config.indexes)]
    in_use = {f.stamp.config.name for f in stamps.read_all(session) if f.stamp}
    leaves = _leaves(session, named) - _leaves(session, in_use)
    return {name: leaf for name, leaf in ours.items() if leaf.oid in leaves}


def _leaves(session: Session, tables: Iterable[str]) -> set[int]:
    found = _existing(session, tables)
    return {row.oid for table in found for row in session.rows("indexes/leaves", table.oid)}


def _existing(session: Session, tables: Iterable[str]) -> Iterator[Relation]:
    for text in tables:
        with suppress(ConfigError):
            yield find(session, text, "pr")
