"""Finding the partitioned tables, and looking at their ids."""

import dataclasses
import logging
from dataclasses import dataclass

import psycopg

from leafprobe.catalog import columns as catalog_columns
from leafprobe.catalog import facts as catalog_facts
from leafprobe.catalog import indexes as catalog_indexes
from leafprobe.catalog import target as catalog_target
from leafprobe.catalog import tree
from leafprobe.catalog.site import Relation, Site, find, locate
from leafprobe.choosing import Chooser, Wanted
from leafprobe.config import Table
from leafprobe.database import Deadline, Session, transact
from leafprobe.database.failures import first_line
from leafprobe.errors import ConfigError
from leafprobe.names import Name, spell
from leafprobe.probing.strategy import Strategy
from leafprobe.proposing import id_columns
from leafprobe.publishing import drafting
from leafprobe.survey import Survey
from leafprobe.timing.verdict import needless

log = logging.getLogger("leafprobe")

_CANDIDATES = 4
_SAMPLE = 300


@dataclass(frozen=True)
class Proposal:
    """Names are spelled as in the config."""

    table: str
    leaves: int = 0
    keys: tuple[str, ...] = ()
    id: str | None = None
    id_kind: str = ""
    other_ids: tuple[str, ...] = ()
    scope: tuple[str, ...] = ()
    seal: bool = False  # whether even hits need seals
    left_out: str | None = None  # why it is not worth an entry
    notes: tuple[str, ...] = ()


def propose(
    dsn: str | None = None, *, table: str | None = None, id: str | None = None, timeout: float = 120
) -> list[Proposal]:
    """For each partitioned table, or for `table`, the entry that it should have. Writes nothing."""
    if id and not table:
        raise ConfigError("--id goes with --table", "name the table too")

    def work(session: Session) -> list[Proposal]:
        if table:
            return [_propose(session, find(session, table, "p"), id)]
        if not (roots := session.rows("catalog/roots")):
            database = spell(session.connection.info.dbname)
            raise ConfigError(
                f"the database {database} has no partitioned table",
                "check --dsn; a plain table needs only an index on its id",
            )
        names = {str(Name(row.nspname, row.relname)): row.may_read for row in roots}
        return [
            _propose(session, find(session, name, "p"), None)
            if may_read
            else Proposal(name, left_out="this role may not read it")
            for name, may_read in names.items()
        ]

    return transact(dsn, Deadline(timeout), work, one_snapshot=True)


def _propose(session: Session, table: Relation, given: str | None) -> Proposal:
    log.info("looking at %s", table.name)
    root, columns = tree.read(session, table.oid), catalog_columns.read(session, table.oid)
    leaves, keys = root.leaves(), root.all_keys()
    found = Proposal(str(table.name), len(leaves), tuple(dict.fromkeys(map(str, keys))))
    if len(leaves) > drafting.MOST_LEAVES:
        return dataclasses.replace(found, left_out="it has too many leaves")
    fullest = sorted(leaves, key=lambda leaf: -leaf.counted_pages)[:3]
    by_leaf = catalog_indexes.read(session, [table.oid, *(leaf.oid for leaf in fullest)])
    indexes = [index for own in by_leaf.values() for index in own]
    in_key = (column for key in keys for column in key.columns)
    ranked = id_columns.ranked(table.name.name, columns, indexes, in_key)[:_CANDIDATES]
    for text in [given] if given else [spell(column.name) for column in ranked]:
        site = locate(session, Table(str(table.name), text))
        scope = id_columns.scope(catalog_target.describe(session, site).id, columns, indexes)
        site = locate(session, dataclasses.replace(site.config, scope=list(map(spell, scope))))
        sample, troubles = _sample(session, site)
        # A column that points at some other table repeats its values.
        if given or len(set(sample)) >= 0.9 * len(sample):
            break
    else:
        return dataclasses.replace(found, left_out="no column looks like an id")
    drafted = drafting.draft(session, site, catalog_facts.read(session, site))
    target = drafted.draft.target
    kind, random = _kind(drafted, [row[0] for row in sample])
    little = needless(target)
    pruned = little if target.partitioned_by_id else None
    return dataclasses.replace(
        found,
        id=site.config.id,
        id_kind=kind,
        other_ids=tuple(
            spell(column.name) for column in ranked if column not in (target.id, *target.scope)
        ),
        scope=tuple(site.config.scope),
        seal=random and not little,
        left_out=pruned,
        notes=()
        if pruned
        else (*troubles, *filter(None, [little]), *drafted.survey.indexes.warnings),
    )


def _sample(session: Session, site: Site) -> tuple[list[Wanted], list[str]]:
    """Ids with their scope, or why there are none. One table must not stop the others."""
    chooser = Chooser(Survey.of(session, catalog_target.describe(session, site)))
    try:
        return chooser.sampled(_SAMPLE), []
    except (psycopg.ProgrammingError, psycopg.DataError, psycopg.OperationalError) as error:
        if session.connection.closed or not session.deadline.remaining:
            raise
        return [], [f"its rows could not be read: {first_line(error)}"]


def _kind(drafted: drafting.Drafted, sample: list[str]) -> tuple[str, bool]:
    """In words, and whether some of the ids say nothing of their leaf."""
    id_ = drafted.draft.target.id
    type_, strategy = id_.type_text, drafted.draft.plan.strategy
    if not sample:
        return f"{type_}, with no rows in sight to judge by", False
    versions = {text[14] for text in sample} if id_.builtin == "uuid" else set()
    if versions and versions <= {"4", "7"}:
        return " and ".join(f"UUIDv{version}" for version in sorted(versions)), "4" in versions
    if strategy in (Strategy.RANGES, Strategy.BOUNDS):
        return f"{type_}, rising from leaf to leaf", False
    if sum(map(bool, drafted.survey.pages.values())) < 2:
        return f"{type_}, in too few leaves to judge by", False
    return f"{type_}, in no order that shows", True
