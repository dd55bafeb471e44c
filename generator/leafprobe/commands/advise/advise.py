"""`advise`: going through the statements, the costliest first, for as long as there is time."""

import logging
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import pairwise

from psycopg.errors import InvalidParameterValue

from leafprobe.catalog.entries import Relation, find
from leafprobe.commands.advise import (
    files,
    matching,
    mending,
    misuses,
    placeholders,
    remedies,
    rewriting,
    statements,
)
from leafprobe.commands.advise.entries import Entries
from leafprobe.commands.advise.planning import MARGIN, NoRoomError, Planner, UnplannedError
from leafprobe.commands.advise.remedies import Remedy, Wish
from leafprobe.commands.advise.rewriting import Rewrite
from leafprobe.commands.advise.showing import HIDDEN, shown, to_paste
from leafprobe.commands.advise.statements import Statement
from leafprobe.commands.advise.syntax import Syntax, UnrewrittenError
from leafprobe.commands.advise.tables import Tables
from leafprobe.commands.advise.visits import Visit
from leafprobe.config import Table
from leafprobe.database import Deadline, Session, connect
from leafprobe.errors import BusyError, ConfigError, DeadlineError
from leafprobe.explain import match
from leafprobe.sqltext import tokens
from leafprobe.sqltext.names import Name, spell
from leafprobe.sqltext.parser import Node
from leafprobe.sqltext.tokens import Token

log = logging.getLogger("leafprobe")

LEFT_OUT = {
    "pruned": "PostgreSQL prunes already",
    "served": "through leafprobe already",
    "elsewhere": "no search of a partitioned table",
    "utility": "not a query",
}
SKIPPED = {
    "hidden": "run by other roles; to see them, this role needs pg_read_all_stats",
    "no_text": "the server no longer has the text",
    "denied": "this role may not run them, and so may not plan them",
    "unknown_name": "a table was not found; check its name, or give --search-path",
    "nested": "run inside a function, and cannot be planned outside it",
    "unplannable": "PostgreSQL cannot plan the text as it stands",
    "locked": "another session had locked a table; try again later",
    "lock_table": "planning could fill the lock table; raise max_locks_per_transaction",
    "timeout": "time ran out; allow more with --timeout",
}
_BY_SQLSTATE = {
    "42501": "denied",
    "42P01": "unknown_name",
    "55P03": "locked",
    "40P01": "locked",
    "53200": "lock_table",
    "57014": "timeout",
}
_BEFORE_A_TABLE = {"FROM", "JOIN", "ONLY", "TABLE", "UPDATE", "USING", "."}
# How leafprobe's own statements name a table, in its functions and in its commands.
_OWN = re.compile(r'"\."(?:[^"]|"")+" AS h\b')


@dataclass(frozen=True)
class SlowStatement:
    sql: str  # on one line, and with no string's content
    calls: int | None
    total_ms: float | None
    rows: int | None
    line: int | None  # where it starts in the file
    remedies: tuple[Remedy, ...]
    rewritten: str | None = None  # the statement to paste
    notes: tuple[str, ...] = ()  # on that, or on why there is none


@dataclass(frozen=True)
class Advice:
    statements: tuple[SlowStatement, ...]  # misuses, and then the costliest
    entries: tuple[Table, ...]  # to add, or to put in place of published ones
    config: str  # the same as TOML
    total: int  # of distinct statements; those that are not listed are counted below
    left_out: dict[str, int]
    skipped: dict[str, int]
    warnings: tuple[str, ...]


def advise(
    dsn: str | None = None,
    *,
    file: str | os.PathLike[str] | None = None,
    table: str | None = None,
    search_path: str | None = None,
    timeout: float = 120,
) -> Advice:
    """The statements that visit many leaves, from pg_stat_statements or `file`. None is run."""
    deadline = Deadline(timeout)
    given = None if file is None else files.read(file, deadline)
    with connect(dsn, deadline) as session:
        review = session.transact(lambda: _Review(session, table, search_path), one_snapshot=True)
        if given is None:
            given = session.transact(lambda: statements.recorded(session), one_snapshot=True)
        advice = review.of(statements.costliest_first(given))
    if (
        file is not None
        and advice.skipped
        and not (advice.statements or advice.left_out.keys() - {"utility"})
    ):
        causes = "; ".join(
            f"{count:,}: {SKIPPED[reason]}" for reason, count in advice.skipped.items()
        )
        raise ConfigError(
            f"no statement in the file could be judged ({causes})", "-v names each one"
        )
    return advice


def _schemas(session: Session, search_path: str) -> list[str]:
    if all(token.name or token.word in (",", "$") for token in tokens.of(search_path)):
        with suppress(InvalidParameterValue), session.scratch():
            session.set(search_path=search_path)
            return list(session.row("session/search_path").schema_names)
    raise ConfigError("--search-path is not a list of schemas", "write it as app,public")


class _Review:
    def __init__(self, session: Session, table: str | None, search_path: str | None) -> None:
        self._session = session
        if search_path is not None:
            session.schemas = [*_schemas(session, search_path), *session.schemas]
        self._only = find(session, table, "p").name if table else None
        self._tables = Tables(session)
        if not self._tables.roots:
            raise ConfigError(
                f"the database {spell(session.connection.info.dbname)} has no partitioned table",
                "check --dsn; a plain table needs only an index on its id",
            )
        if self._only and self._only not in (root.name for root in self._tables.roots.values()):
            raise ConfigError(f"{self._only} is a partition", "name the table that it is part of")
        self._search_path = search_path
        self._planner = Planner(session, self._tables)
        self._entries = Entries(session)
        self._misusable = self._entries.functions(misuses.KINDS)
        conditions = self._entries.functions(remedies.CONDITIONS)
        self._conditions = {name: stamp for name, (_, stamp) in conditions.items()}
        self._for_roles: dict[Name, list[str]] = {}  # by condition

    def of(self, given: Sequence[Statement]) -> Advice:
        found, counts = [], Counter[str]()
        for statement in given:
            outcome = self._outcome(statement)
            if isinstance(outcome, str):
                counts[outcome] += 1
            else:
                found.append(outcome)
        entries = self._entries.new
        return Advice(
            tuple(sorted(found, key=lambda each: not any(r.misuse for r in each.remedies))),
            tuple(entry.config for entry in entries),
            "\n".join(entry.text() for entry in entries),
            len(given),
            {reason: counts[reason] for reason in LEFT_OUT if counts[reason]},
            {reason: counts[reason] for reason in SKIPPED if counts[reason]},
            (
                *(
                    f"{table}: judged by plans for one of its leaves, as {room}"
                    for table, room in self._planner.cramped.items()
                ),
                *(text for texts in self._for_roles.values() for text in texts),
            ),
        )

    def _outcome(self, statement: Statement) -> SlowStatement | str:
        if statement.hidden:
            return "hidden"
        if statement.text is None:
            return "no_text"
        if self._session.deadline.remaining < 2 * MARGIN:
            return "timeout"
        given = (
            placeholders.numbered(tokens.of(statement.source))
            if statement.source
            else tokens.of(statement.text)
        )
        if not (body := mending.body(given)):
            return "utility"
        try:
            return self._judged(statement, body)
        except UnplannedError as error:
            otherwise = "nested" if statement.nested else "unplannable"
            reason, cause = _BY_SQLSTATE.get(error.sqlstate, otherwise), str(error)
            reason = otherwise if statement.nested and reason == "unknown_name" else reason
        except NoRoomError as error:
            reason, cause = "lock_table", str(error)
        except DeadlineError as error:
            reason, cause = "locked" if isinstance(error, BusyError) else "timeout", error.message
        place = f" line {statement.line}" if statement.line else ""
        log.debug("skipped%s (%s): %s", place, cause, shown(body))
        return reason

    def _judged(self, statement: Statement, body: Sequence[Token]) -> SlowStatement | str:
        text, names = str(statement.text), {name for token in body if (name := token.name)}
        calls_ours = not names.isdisjoint(self._entries.function_names)
        if _OWN.search(text) and (statement.nested or "pg_catalog." in text):
            return "served"
        if statement.nested and text.startswith('PREPARE "leafprobe_'):
            return "utility"  # with track = all, an earlier run's EXPLAIN is recorded so
        figures = shown(body), statement.calls, statement.total_ms, statement.rows, statement.line
        syntax, path = cache(partial(Syntax, body)), self._path(statement, names)
        if calls_ours and (found := misuses.find(syntax(), self._misusable))[0]:
            pasted = self._to_paste(found[1], path) if found[1] else (None, ())
            return SlowStatement(*figures, tuple(found[0]), *pasted)
        leads, views = not names.isdisjoint(self._tables.leads), names & self._tables.indirect
        unrelated = not leads or (self._only and self._only.name not in names and not views)
        # A slip in a file is planned too, or it would pass for a statement with nothing to gain.
        if unrelated and not (statement.line and self._has_a_slip(body)):
            return "served" if calls_ours else "elsewhere"
        if "conflict" in names and (upserts := self._upserts(syntax())):
            return SlowStatement(*figures, upserts)
        calls = matching.calls(body, self._conditions) if calls_ours else {}
        visits, pruned = self._planner.visits(matching.marked(body, calls), path)
        wanted = [visit for visit in visits if self._only in (None, visit.table.name)]
        verdicts = list(filter(None, (self._remedy(visit, statement, calls) for visit in wanted)))
        if not verdicts:
            return "served" if calls_ours else "pruned" if wanted or pruned else "elsewhere"
        kept = tuple(dict.fromkeys(v.remedy if isinstance(v, Wish) else v for v in verdicts))
        if not (wishes := [verdict for verdict in verdicts if isinstance(verdict, Wish)]):
            return SlowStatement(*figures, kept)
        try:
            if mending.is_wrapped(tokens.of(text)):
                raise UnrewrittenError("it is inside another statement")
            return SlowStatement(
                *figures, kept, *self._to_paste(rewriting.of(syntax(), wishes), path)
            )
        except UnrewrittenError as why:
            return SlowStatement(*figures, kept, None, (f"it is not rewritten, as {why}",))

    def _to_paste(self, rewrite: Rewrite, path: str) -> tuple[str | None, tuple[str, ...]]:
        if not self._planner.accepts(rewrite.result(trial=True), path):
            return None, ("it is not rewritten, as PostgreSQL would refuse the call in that place",)
        text = to_paste(rewrite.result())
        notes = {
            f"put your own strings back where it has {HIDDEN}": HIDDEN in text,
            "pass its values again for the new placeholders": rewrite.repeats_a_value,
        }
        return text, (*rewrite.notes, *(note for note, applies in notes.items() if applies))

    def _upserts(self, syntax: Syntax) -> tuple[Remedy, ...]:
        def judge(insert: Node, table: Relation) -> Remedy | None:
            target = insert.on_conflict_clause.infer
            columns = [key.name for key in target.index_elems] if target else []
            found = self._session.transact(lambda: self._tables.get(table.oid), one_snapshot=True)
            return remedies.of_upsert(self._entries, found, columns)

        found = (
            judge(insert, table)
            for insert in syntax.nodes("InsertStmt")
            for table in self._tables.roots.values()
            if insert.on_conflict_clause and insert.relation.relname == table.name.name
            if insert.relation.schemaname in ((), table.name.schema)
            and self._only in (None, table.name)
        )
        return tuple(filter(None, found))

    def _remedy(
        self, visit: Visit, statement: Statement, calls: Mapping[int, matching.Call]
    ) -> Wish | Remedy | None:
        if not (own := [call for number, call in calls.items() if number in visit.marks]):
            return remedies.find(self._entries, visit, statement)
        session, first = self._session, own[0]
        whys = [call.obstacle(session, visit, str(statement.text), self._immutable) for call in own]
        if not any(whys) and first.function not in self._for_roles:
            about = visit.table.root.oid, first.stamp, str(first.function)
            self._for_roles[first.function] = session.transact(
                lambda: list(match.for_roles(session, *about)), one_snapshot=True
            )
        return remedies.of_calls(visit, own, whys)

    @cached_property
    def _immutable(self) -> set[str]:
        session = self._session
        rows = session.transact(lambda: session.rows("advise/immutable"), one_snapshot=True)
        return {row.proname for row in rows}

    def _has_a_slip(self, body: Sequence[Token]) -> bool:
        names = (token.name for before, token in pairwise(body) if before.word in _BEFORE_A_TABLE)
        return any(map(self._tables.is_misspelt, filter(None, names)))

    def _path(self, statement: Statement, names: set[str]) -> str:
        """The server does not record the application's, so this is the best that is known."""
        if self._search_path is not None:
            return self._search_path
        role = [spell(statement.role)] if statement.role else []
        if statement.search_path:
            first = [statement.search_path.replace('"$user"', (*role, '"$user"')[0])]
        else:
            first = [*role, *map(spell, self._session.schemas)]
        return ", ".join([*first, *map(spell, self._tables.homes(names))])
