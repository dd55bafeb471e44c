"""`init`: the entries that each partitioned table should have, and their prefixes."""

from dataclasses import dataclass, field, replace
from functools import cached_property

from leafprobe.catalog import entries
from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.columns import Column
from leafprobe.catalog.entries import Relation, find_table, locate
from leafprobe.catalog.layout import IdIndexes, read_layout
from leafprobe.catalog.store import Store
from leafprobe.codegen import kinds, stamps
from leafprobe.config import Table
from leafprobe.database import Deadline, Session, transact
from leafprobe.errors import ConfigError, log
from leafprobe.probing import notes
from leafprobe.probing.notes import why_needless
from leafprobe.probing.strategy import Strategy
from leafprobe.proposal.candidates import Candidate, IdSearch, column_stem
from leafprobe.readers.prepare import MOST_LEAVES, PreparedPublication, prepare, route_hits
from leafprobe.sampling import repeats
from leafprobe.sqltext.names import Name, fit, parse_identifier, spell

_OTHERS = 3
_THOROUGH = 0.5
ALL_OVER = "the rows of one value lie all over the table, so there are few leaves to skip"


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
    unique: bool = True
    prefix: str | None = None  # None for the table's name
    sealable: bool = False


def propose(
    dsn: str | None = None, *, table: str | None = None, id: str | None = None, timeout: float = 120
) -> list[Proposal]:
    """For each partitioned table, or for `table`, the entries it should have. Writes nothing."""
    if id and not table:
        raise ConfigError("--id goes with --table", "name the table too")

    def work(session: Session) -> list[Proposal]:
        prefixes = Prefixes(session)
        if table:
            return _propose(prefixes, find_table(session, table, "p"), id, asked_for=True)
        if not (roots := session.rows("catalog/roots")):
            raise no_table_error(session)
        if all(row.by_inheritance for row in roots):
            raise entries.inheritance_error(Name(roots[0].nspname, roots[0].relname))
        found = []
        for row in roots:
            name = str(Name(row.nspname, row.relname))
            if row.by_inheritance:
                found.append(Proposal(name, left_out=f"it is {entries.BY_INHERITANCE}"))
            elif not row.may_read:
                found.append(Proposal(name, left_out="this role may not read it"))
            else:
                found += _propose(prefixes, find_table(session, name, "p"), None, asked_for=False)
        return found

    return transact(dsn, Deadline(timeout), work, one_snapshot=True)


def no_table_error(session: Session) -> ConfigError:
    return ConfigError(
        f"the database {spell(session.connection.info.dbname)} has no partitioned table",
        "check --dsn; a plain table needs only an index on its id",
    )


def _propose(
    prefixes: "Prefixes", table: Relation, given: str | None, asked_for: bool
) -> list[Proposal]:
    log.info("looking at %s", table.name)
    session = prefixes.session
    catalog = Catalog(session)
    root = catalog.tree(table.oid)
    leaves, keys = root.leaves(), root.all_keys()
    bare = Proposal(str(table.name), len(leaves), tuple(dict.fromkeys(map(str, keys))))
    if len(leaves) > MOST_LEAVES:
        reason = f"it has too many leaves; the limit is {MOST_LEAVES:,}"
        return [replace(bare, left_out=reason)]
    search = IdSearch(catalog, table)
    if given:
        id_ = read_layout(catalog, locate(session, Table(bare.table, given))).id
        found = [by_column(search, bare, search.named(id_))]
    else:
        found = [_guess(search, bare, asked_for)]
        for parent in search.parents([parse_identifier(name) for name in found[0].scope]):
            if asked_for or not why_needless(parent.sample.layout):
                found.append(_of_many_rows(search, bare, parent, is_all_over=False))
    return [
        each if each.unique else replace(each, prefix=prefixes.claim(table.name, str(each.id)))
        for each in found
    ]


def by_column(search: IdSearch, bare: Proposal, chosen: Candidate) -> Proposal:
    """The entry for a column that the user wants rows by, as yet with no prefix."""
    found = replace(bare, other_ids=_others(search.ranked, chosen))
    if chosen.identifies or chosen.sample.layout.partitioned_by_id:
        return _of_one_row(search, found, chosen, asked_for=True)
    return _of_many_rows(search, found, chosen, repeats.all_over(chosen.sample))


def _guess(search: IdSearch, found: Proposal, asked_for: bool) -> Proposal:
    if not (ids := search.ranked):
        reason = "no column looks like an id; if one is, name it with --table and --id"
        return replace(found, left_out=reason)
    if (chosen := search.best) is None:
        names, likeliest = ", ".join(spell(column.name) for column in ids), search.attempt(ids[0])
        return replace(
            found,
            left_out=f"the values of every column that looks like an id repeat ({names})",
            notes=tuple(repeats.warnings(likeliest.sample, likeliest.repeats)),
        )
    position = ids.index(chosen.sample.layout.id)
    passed_over = []
    for candidate in map(search.attempt, ids[:position]):
        cause = "it is NULL in most rows" if candidate.mostly_null else "its values repeat"
        passed_over.append(f"{candidate.entry.config.id} is not the id, as {cause}")
    found = replace(found, other_ids=_others(ids[position:], chosen), notes=tuple(passed_over))
    return _of_one_row(search, found, chosen, asked_for)


def _others(ids: list[Column], chosen: Candidate) -> tuple[str, ...]:
    layout = chosen.sample.layout
    return tuple(spell(c.name) for c in ids if c not in (layout.id, *layout.scope))[:_OTHERS]


def _of_many_rows(
    search: IdSearch, found: Proposal, chosen: Candidate, is_all_over: bool
) -> Proposal:
    layout, config = chosen.sample.layout, chosen.entry.config
    little = why_needless(layout)
    doubts = [little] if little else [ALL_OVER] if is_all_over else []
    return replace(
        found,
        id=config.id,
        id_kind=f"{layout.id.type_text}, with several rows to a value",
        scope=tuple(config.scope),
        seal=not little,
        sealable=not (little or search.unsealable(chosen)),
        notes=(*doubts, *IdIndexes.read(search.catalog, layout).warnings),
        unique=False,
    )


def _of_one_row(search: IdSearch, found: Proposal, chosen: Candidate, asked_for: bool) -> Proposal:
    prepared = prepare(search.catalog, chosen.entry, chosen.facts)
    layout, plan, config = prepared.script.layout, prepared.script.plan, chosen.entry.config
    kind, random = _kind(prepared, [row.values[0] for row in chosen.sample.rows])
    found = replace(found, id=config.id, id_kind=kind, scope=tuple(config.scope))
    little, doubts = why_needless(layout), _doubts(chosen)
    if layout.partitioned_by_id:
        return replace(found, left_out=little)
    if chosen.holds_the_key and config.scope:
        reason = (
            f"finding a row by {config.id} takes {', '.join(config.scope)} too, and with the "
            "partition key given PostgreSQL already reads one leaf"
        )
        return replace(found, left_out=reason)
    chosen.sample.budget.extend()
    hits = route_hits(chosen.sample, prepared.script)
    return replace(
        found,
        seal=(random or hits.mostly_swept) and not little,
        sealable=not (little or search.unsealable(chosen)),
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
    if warnings := repeats.warnings(sample, found):
        return warnings
    if sample.rows and found.searched < _THOROUGH:
        return [
            f"no id was seen to repeat, but under {_THOROUGH:.0%} of the rows could be searched; "
            "`leafprobe verify` searches them all"
        ]
    return []


def _kind(prepared: PreparedPublication, sample: list[str]) -> tuple[str, bool]:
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


@dataclass
class Prefixes:
    session: Session
    _taken: dict[str, set[str]] = field(default_factory=dict)  # by schema

    def claim(self, table: Name, id_: str) -> str:
        """`run_events` for run_id of events, unless one of its names is or may come to be taken."""
        return self._published.get((str(table), id_)) or self.fresh(table, parse_identifier(id_))

    def fresh(self, table: Name, column: str) -> str:
        """The same for a further entry, which may not share a published one's prefix."""
        taken = self._taken_in(table.schema)
        short = column_stem(column)
        wish = f"{short}_{table.name}" if short else f"{table.name}_by_{column.lower()}"
        prefix, number = fit(wish), 1
        while not taken.isdisjoint(_names(table.schema, prefix)):
            number += 1
            prefix = fit(wish, f"_{number}")
        taken |= _names(table.schema, prefix)
        return spell(prefix)

    @cached_property
    def _published(self) -> dict[tuple[str, str], str]:
        """A second run must not rename functions that programs already call."""
        configs = (f.stamp.config for f in stamps.read_all(self.session) if f.stamp)
        return {
            (config.name, config.id): config.prefix
            for config in configs
            if config.prefix
            and not config.one_row
            and not config.name.endswith(f".{config.prefix}")
        }

    def _taken_in(self, schema: str) -> set[str]:
        if schema not in self._taken:
            rows = self.session.rows("init/names", schema)
            prefixes = [row.taken for row in rows if row.is_prefix]
            self._taken[schema] = {row.taken for row in rows}.union(
                *(_names(schema, prefix) for prefix in prefixes)
            )
        return self._taken[schema]


def _names(schema: str, prefix: str) -> set[str]:
    store = Store(schema, prefix)
    of_seals = (name.name for name in (store.fuse, store.reopen, store.feed, store.word(0)))
    return {prefix, *kinds.all_names(prefix), *of_seals}
