"""`advise`: going through the statements, the costliest first, for as long as there is time."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise

from psycopg.errors import InvalidParameterValue

from leafprobe.catalog.entries import find_table
from leafprobe.codegen import stamps
from leafprobe.commands.advise import statements
from leafprobe.commands.advise.calls import OwnCalls, with_marks
from leafprobe.commands.advise.planner import MARGIN, Planner, UnplannedError
from leafprobe.commands.advise.remedies import AdvisedEntries, Remedies, Remedy
from leafprobe.commands.advise.rewrites import Rewrite, Syntax, UnrewrittenError, with_calls
from leafprobe.commands.advise.statements import GivenStatement
from leafprobe.commands.advise.text import HIDDEN, numbered, positionals, query_in, shown, to_paste
from leafprobe.commands.advise.visits import KnownTables
from leafprobe.config import Table
from leafprobe.database import Deadline, Session, connect
from leafprobe.errors import BusyError, ConfigError, DeadlineError, log
from leafprobe.proposal import toml
from leafprobe.proposal.propose import no_table_error
from leafprobe.sqltext import tokens
from leafprobe.sqltext.names import spell
from leafprobe.sqltext.tokens import Token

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
    given = None if file is None else statements.of_file(file, deadline)
    with connect(dsn, deadline) as session:
        review = session.transact(lambda: _Review(session, table, search_path), one_snapshot=True)
        if given is None:
            given = session.transact(lambda: statements.recorded(session), one_snapshot=True)
        advice = review.advice(statements.costliest_first(given))
    judged = advice.statements or advice.left_out.keys() - {"utility"}
    if file is not None and advice.skipped and not judged:
        causes = "; ".join(f"{n:,}: {SKIPPED[reason]}" for reason, n in advice.skipped.items())
        message = f"no statement in the file could be judged ({causes})"
        raise ConfigError(message, "-v names each one")
    return advice


def _schemas(session: Session, search_path: str) -> list[str]:
    if all(token.name or token.word in (",", "$") for token in tokens.of(search_path)):
        with suppress(InvalidParameterValue), session.scratch(search_path=search_path):
            return list(session.row("session/search_path").schema_names)
    raise ConfigError("--search-path is not a list of schemas", "write it as app,public")


class _Review:
    def __init__(self, session: Session, table: str | None, search_path: str | None) -> None:
        self._session = session
        if search_path is not None:
            session.schemas = [*_schemas(session, search_path), *session.schemas]
        self._only = find_table(session, table, "p").name if table else None
        self._tables = KnownTables(session)
        if not self._tables.roots:
            raise no_table_error(session)
        if self._only and self._only not in (root.name for root in self._tables.roots.values()):
            raise ConfigError(f"{self._only} is a partition", "name the table that it is part of")
        self._search_path = search_path
        self._planner = Planner(session, self._tables)
        functions = stamps.read_all(session)
        self._own_names = {function.name for function in functions}
        self._calls = OwnCalls(session, functions)
        self._entries = AdvisedEntries(session, (f.stamp for f in functions if f.stamp))

    def advice(self, given: Sequence[GivenStatement]) -> Advice:
        outcomes = list(map(self._outcome, given))
        found = [each for each in outcomes if isinstance(each, SlowStatement)]
        counts = Counter(each for each in outcomes if isinstance(each, str))
        entries = self._entries.new
        cramped = (
            f"{table}: judged by plans for one of its leaves, as {room}"
            for table, room in self._planner.cramped.items()
        )
        return Advice(
            tuple(sorted(found, key=lambda each: not any(r.misuse for r in each.remedies))),
            tuple(entry.config for entry in entries),
            "\n".join(toml.advised_text(e.config, e.proposal, bool(e.published)) for e in entries),
            len(given),
            {reason: counts[reason] for reason in LEFT_OUT if counts[reason]},
            {reason: counts[reason] for reason in SKIPPED if counts[reason]},
            (*cramped, *(text for texts in self._calls.warnings.values() for text in texts)),
        )

    def _outcome(self, statement: GivenStatement) -> SlowStatement | str:
        """A key of `LEFT_OUT` or `SKIPPED` for one that is not listed."""
        if statement.hidden:
            return "hidden"
        if statement.text is None:
            return "no_text"
        if self._session.deadline.remaining < 2 * MARGIN:
            return "timeout"
        given = tokens.of(statement.text)
        given = numbered(given) if statement.has_placeholders else given
        if not (query := query_in(given)):
            return "utility"
        try:
            return self._judged(statement, given, Syntax(query))
        except UnplannedError as error:
            otherwise = "nested" if statement.nested else "unplannable"
            reason, cause = _BY_SQLSTATE.get(error.sqlstate or "", otherwise), error.cause
            reason = otherwise if statement.nested and reason == "unknown_name" else reason
        except DeadlineError as error:
            reason, cause = "locked" if isinstance(error, BusyError) else "timeout", error.message
        place = f" line {statement.line}" if statement.line else ""
        log.debug("skipped%s (%s): %s", place, cause, shown(query))
        return reason

    def _judged(
        self, statement: GivenStatement, given: Sequence[Token], syntax: Syntax
    ) -> SlowStatement | str:
        """`syntax` is of the query that `given` is, or wraps."""
        text = tokens.joined(given) if statement.has_placeholders else str(statement.text)
        query, names = syntax.tokens, {name for token in syntax.tokens if (name := token.name)}
        if _OWN.search(text) and (statement.nested or "pg_catalog." in text):
            return "served"
        if statement.nested and text.startswith('PREPARE "leafprobe_'):
            return "utility"  # with track = all, an earlier run's EXPLAIN is recorded so
        calls_ours = not names.isdisjoint(self._own_names)
        misuses, meant = self._calls.misuses(syntax) if calls_ours else ([], None)
        # A slip in a file is planned too, or it would pass for a statement with nothing to gain.
        if not (misuses or self._may_reach(names) or (statement.line and self._has_a_slip(query))):
            return "served" if calls_ours else "elsewhere"
        figures = shown(query), statement.calls, statement.total_ms, statement.rows, statement.line
        with self._planner.transaction(self._path(statement, names)):
            if misuses:
                pasted = self._to_paste(statement, meant) if meant else (None, ())
                return SlowStatement(*figures, tuple(misuses), *pasted)
            remedies = Remedies(self._entries, statement, given)
            if "conflict" in names and (upserts := tuple(self._upserts(syntax, remedies))):
                return SlowStatement(*figures, upserts)
            if not names.isdisjoint(self._calls.condition_names) and not syntax.tree:
                return "served"  # it is too long or too deep for its conditions to be judged
            calls = self._calls.conditions(syntax) if calls_ours else {}
            visits, pruned = self._planner.visits(with_marks(syntax, calls))
            wanted = [visit for visit in visits if self._only in (None, visit.table.name)]
            verdicts = []
            for visit in wanted:
                own = [call for number, call in calls.items() if number in visit.marks]
                verdicts.append(
                    self._calls.of_conditions(visit, own, text) if own else remedies.of_visit(visit)
                )
            if not (kept := tuple(dict.fromkeys(filter(None, verdicts)))):
                return "served" if calls_ours else "pruned" if wanted or pruned else "elsewhere"
            if not remedies.wanted:
                return SlowStatement(*figures, kept)
            try:
                if len(query) < len(given) - (given[-1].word == ";"):
                    raise UnrewrittenError("it is inside another statement")
                pasted = self._to_paste(statement, with_calls(syntax, remedies.wanted))
            except UnrewrittenError as why:
                pasted = None, (f"it is not rewritten, as {why}",)
            return SlowStatement(*figures, kept, *pasted)

    def _to_paste(
        self, statement: GivenStatement, rewrite: Rewrite
    ) -> tuple[str | None, tuple[str, ...]]:
        if not self._planner.accepts(rewrite.result(trial=True)):
            return None, ("it is not rewritten, as PostgreSQL would refuse the call in that place",)
        result, notes = rewrite.result(), list(rewrite.notes)
        text = to_paste(result, is_own=statement.is_own)
        if HIDDEN in text:
            notes.append(f"put your own strings back where it has {HIDDEN}")
        if positionals(result) > positionals(rewrite.syntax.tokens):
            notes.append("pass its values again for the new placeholders")
        return text, tuple(notes)

    def _upserts(self, syntax: Syntax, remedies: Remedies) -> Iterator[Remedy]:
        tables = [root for root in self._tables.roots.values() if self._only in (None, root.name)]
        for insert in syntax.nodes("InsertStmt"):
            target = insert.on_conflict_clause and insert.on_conflict_clause.infer
            given = insert.relation.schemaname, insert.relation.relname
            for table in tables if target else ():
                if given in (table.name, ((), table.name.name)):
                    columns = [key.name for key in target.index_elems]
                    if remedy := remedies.of_upsert(self._tables.get(table.oid), columns):
                        yield remedy

    def _may_reach(self, names: set[str]) -> bool:
        leads = self._tables.indirect | {self._only.name} if self._only else self._tables.leads
        return not names.isdisjoint(leads)

    def _has_a_slip(self, query: Sequence[Token]) -> bool:
        names = (token.name for before, token in pairwise(query) if before.word in _BEFORE_A_TABLE)
        return any(map(self._tables.is_misspelt, filter(None, names)))

    def _path(self, statement: GivenStatement, names: set[str]) -> str:
        """The server does not record the application's, so this is the best that is known."""
        if self._search_path is not None:
            return self._search_path
        role = [spell(statement.role)] if statement.role else []
        if statement.search_path:
            first = [statement.search_path.replace('"$user"', (*role, '"$user"')[0])]
        else:
            first = [*role, *map(spell, self._session.schemas)]
        return ", ".join([*first, *map(spell, self._tables.homes(names))])
