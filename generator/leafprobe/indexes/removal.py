"""The indexes that `uninstall` may drop."""

from collections.abc import Iterable

from leafprobe.catalog.entries import Relation, existing
from leafprobe.codegen import stamps
from leafprobe.config import Config
from leafprobe.database import Deadline, Session
from leafprobe.indexes.index import IndexRun
from leafprobe.indexes.steps import all_of_ours, removal_jobs
from leafprobe.sqltext.names import Name


def drop(dsn: str | None, deadline: Deadline, indexes: dict[Name, Relation]) -> dict[str, str]:
    """Returns why, for each that is still there."""
    actions = IndexRun(dsn, deadline).carry_out(removal_jobs(indexes.items()))
    return {action.index: action.summary() for action in actions if action.outcome != "done"}


def unneeded(session: Session, config: Config | None) -> dict[Name, Relation]:
    """Ours on the config's tables, but for tables that other readers still read."""
    ours = all_of_ours(session)
    if config is None:
        return ours
    named = [*(table.name for table in config.tables), *(index.table for index in config.indexes)]
    in_use = {f.stamp.config.name for f in stamps.read_all(session) if f.stamp}
    leaves = _leaves(session, named) - _leaves(session, in_use)
    return {name: leaf for name, leaf in ours.items() if leaf.oid in leaves}


def _leaves(session: Session, tables: Iterable[str]) -> set[int]:
    found = existing(session, tables)
    return {row.oid for table in found for row in session.rows("indexes/leaves", table.oid)}
