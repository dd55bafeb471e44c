"""Finding the partitioned tables, and looking at their ids."""

import dataclasses
import logging
from dataclasses import dataclass

from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog.entries import BY_INHERITANCE, Relation, find, inheritance_error, locate
from leafprobe.catalog.reading import Catalog
from leafprobe.commands.bench.verdict import needless
from leafprobe.commands.init import candidates, id_columns
from leafprobe.commands.init.candidates import Candidate
from leafprobe.config import Table
from leafprobe.database import Deadline, Row, Session, transact
from leafprobe.errors import ConfigError
from leafprobe.probing import notes
from leafprobe.probing.strategy import Strategy
from leafprobe.readers import preparing
from leafprobe.sampling import repeats, routes
from leafprobe.sqltext.names import Name, spell

log = logging.getLogger("leafprobe")

_CANDIDATES = 4
_THOROUGH = 0.5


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
            return [_propose(session, find(session, table, "p"), id, asked_for=True)]
        if not (roots := session.rows("catalog/roots")):
            database = spell(session.connection.info.dbname)
            raise ConfigError(
                f"the database {database} has no partitioned table",
                "check --dsn; a plain table needs only an index on its id",
            )
        if all(row.by_inheritance for row in roots):
            raise inheritance_error(Name(roots[0].nspname, roots[0].relname))
        return [_propose_root(session, row) for row in roots]

    return transact(dsn, Deadline(timeout), work, one_snapshot=True)


def _propose_root(session: Session, row: Row) -> Proposal:
    name = str(Name(row.nspname, row.relname))
    if row.by_inheritance:
        return Proposal(name, left_out=f"it is {BY_INHERITANCE}")
    if not row.may_read:
        return Proposal(name, left_out="this role may not read it")
    return _propose(session, find(session, name, "p"), None, asked_for=False)


def _propose(session: Session, table: Relation, given: str | None, asked_for: bool) -> Proposal:
    log.info("looking at %s", table.name)
    catalog = Catalog(session)
    root, columns = catalog.tree(table.oid), catalog.columns(table.oid)
    leaves, keys = root.leaves(), root.all_keys()
    found = Proposal(str(table.name), len(leaves), tuple(dict.fromkeys(map(str, keys))))
    if len(leaves) > preparing.MOST_LEAVES:
        reason = f"it has too many leaves; the limit is {preparing.MOST_LEAVES:,}"
        return dataclasses.replace(found, left_out=reason)
    fullest = sorted(leaves, key=lambda leaf: -leaf.counted_pages)[:3]
    by_leaf = catalog.indexes([table.oid, *(leaf.oid for leaf in fullest)])
    indexes = [index for own in by_leaf.values() for index in own]
    in_key = [column for key in keys for column in key.columns]
    ids = ranked = id_columns.ranked(table.name.name, columns, indexes, in_key)[:_CANDIDATES]
    if given:
        ids = [catalog_layout.describe(catalog, locate(session, Table(found.table, given))).id]
    if not ids:
        reason = "no column looks like an id; if one is, name it with --table and --id"
        return dataclasses.replace(found, left_out=reason)
    likeliest, chosen = candidates.best(catalog, table, ids, columns, indexes, in_key)
    if given and (chosen is None or chosen.holds_the_key):
        chosen = likeliest
    if chosen is None:
        names = ", ".join(spell(column.name) for column in ids)
        return dataclasses.replace(
            found,
            left_out=f"the values of every column that looks like an id repeat ({names})",
            notes=tuple(repeats.warnings(likeliest.sample, likeliest.repeats)),
        )
    layout = chosen.sample.layout
    passed_over = ids[: ids.index(layout.id)]
    others = (column for column in ranked if column not in (layout.id, *layout.scope, *passed_over))
    found = dataclasses.replace(
        found,
        other_ids=tuple(spell(column.name) for column in others),
        notes=tuple(f"{spell(c.name)} is not the id, as its values repeat" for c in passed_over),
    )
    return _entry(catalog, found, chosen, asked_for)


def _entry(catalog: Catalog, found: Proposal, chosen: Candidate, asked_for: bool) -> Proposal:
    prepared = preparing.prepare(catalog, chosen.entry, chosen.facts)
    layout, plan, config = prepared.script.layout, prepared.script.plan, chosen.entry.config
    kind, random = _kind(prepared, [row.values[0] for row in chosen.sample.rows])
    found = dataclasses.replace(found, id=config.id, id_kind=kind, scope=tuple(config.scope))
    little, doubts = needless(layout), _doubts(chosen)
    if layout.partitioned_by_id:
        return dataclasses.replace(found, left_out=little)
    if chosen.holds_the_key and config.scope:
        reason = (
            f"finding a row by {config.id} takes {', '.join(config.scope)} too, and with the "
            "partition key given PostgreSQL already reads one leaf"
        )
        return dataclasses.replace(found, left_out=reason)
    chosen.sample.budget.extend()
    hits = routes.hits(chosen.sample, prepared.script)
    return dataclasses.replace(
        found,
        seal=(random or hits.mostly_swept) and not little,
        left_out=None if asked_for else little,
        notes=(
            *doubts,
            *found.notes,
            *([little] if little and asked_for else []),
            *notes.after_trial((), hits, plan.unordered),
            *prepared.survey.indexes.warnings,
        ),
    )


def _doubts(chosen: Candidate) -> list[str]:
    """What the rows say against this id, or why they say little."""
    sample, found = chosen.sample, chosen.repeats
    if sample.budget.trouble and not sample.rows:
        return [f"its rows could not be read: {sample.budget.trouble}"]
    if warnings := repeats.warnings(sample, found):
        return warnings
    if sample.rows and found.searched < _THOROUGH:
        return [
            f"no id was seen to repeat, but under {_THOROUGH:.0%} of the rows could be searched; "
            "`leafprobe verify` searches them all"
        ]
    return []


def _kind(prepared: preparing.PreparedPublication, sample: list[str]) -> tuple[str, bool]:
    """In words, and whether some of the ids say nothing of their leaf."""
    id_ = prepared.script.layout.id
    type_, strategy = id_.type_text, prepared.script.plan.strategy
    if not sample:
        return f"{type_}, with no rows in sight to judge by", False
    versions = {text[14] for text in sample} if id_.builtin == "uuid" else set()
    if versions and versions <= {"4", "7"}:
        return " and ".join(f"UUIDv{version}" for version in sorted(versions)), "4" in versions
    if strategy in (Strategy.RANGES, Strategy.BOUNDS):
        return f"{type_}, rising from leaf to leaf", False
    if sum(map(bool, prepared.survey.pages.values())) < 2:
        return f"{type_}, in too few leaves to judge by", False
    return f"{type_}, in no order that shows", True
