"""Getting each statement's plan, as cheaply as can be and without running it.

Planning takes time for every leaf. So a statement is first planned with one leaf in its table's
place, and of the statements that look alike there, only the first is planned on the table.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import NamedTuple

import psycopg

from leafprobe.commands.advise import mending, visits
from leafprobe.commands.advise.mending import Draft
from leafprobe.commands.advise.tables import Partitioned, Tables
from leafprobe.commands.advise.visits import Visit
from leafprobe.database import Row, Session
from leafprobe.database.errors import is_mistake
from leafprobe.database.session import milliseconds
from leafprobe.explain.locks import LockBudget
from leafprobe.explain.nodes import PlanNode
from leafprobe.explain.prepared import PLAN, Prepared, deallocating, new_name
from leafprobe.sqltext import tokens
from leafprobe.sqltext.quoting import identifier
from leafprobe.sqltext.sqlfiles import template
from leafprobe.sqltext.tokens import Token

MARGIN = 0.3  # seconds before the deadline, in which to deallocate and roll back
_LONGEST = 10  # seconds, for one statement's plan
_LOCK_WAIT = 0.25
_LOCK_WAITS = 8  # after so many in vain, no lock is waited for any more
_ATTEMPTS = 100
# The first three would only make a plan harder to read.
_PLAIN = {
    "max_parallel_workers_per_gather": "0",
    "enable_partitionwise_join": "off",
    "enable_partitionwise_aggregate": "off",
    "enable_partition_pruning": "on",
    "plan_cache_mode": "force_generic_plan",
}


class Reading(NamedTuple):
    visits: list[Visit]
    pruned: bool  # as the plan started, which may have left no visit to be seen


class NoRoomError(Exception):
    """The plan's locks do not fit the lock table."""


class Planner:
    def __init__(self, session: Session, tables: Tables) -> None:
        self._session = session
        self._tables = tables
        # One name for all: pg_stat_statements records each EXPLAIN, and evicts others for it.
        self._name = new_name()
        may_hide = session.row("advise/extension").may_hide
        self._quiet = {"pg_stat_statements.track": "none"} if may_hide else {}
        self._settings: dict[str, str] = {}
        self._known: dict[object, Reading] = {}
        self._waits = 0
        self.cramped: dict[str, LockBudget] = {}  # the tables that were judged by their stand-ins

    def visits(self, given: Sequence[Token], search_path: str) -> Reading:
        key = mending.outline(given), search_path
        if key not in self._known:
            with self._asking(search_path):
                self._known[key] = self._visits(Draft.of(given))
        return self._known[key]

    def accepts(self, given: Sequence[Token], search_path: str) -> bool:
        try:
            with self._asking(search_path):
                return bool(self._mended(Draft.of(given)))
        except UnplannedError:
            return False

    @contextmanager
    def _asking(self, search_path: str) -> Iterator[None]:
        wait = _LOCK_WAIT if self._waits < _LOCK_WAITS else 0
        longest = min(_LONGEST, self._session.deadline.remaining - MARGIN)
        self._settings = {
            **_PLAIN,
            **self._quiet,
            "search_path": search_path,
            "lock_timeout": milliseconds(wait),
            "statement_timeout": milliseconds(max(longest, MARGIN / 2)),
        }
        self._tables.lock_timeout = self._settings["lock_timeout"]
        with self._session.transaction(one_snapshot=True):
            try:
                yield
            except psycopg.Error as error:
                if self._session.connection.broken:
                    raise
                self._waits += isinstance(error, psycopg.errors.LockNotAvailable)
                raise UnplannedError(error) from None

    def _visits(self, given: Draft) -> Reading:
        # Most statements are like an earlier one, and need not be prepared on the table at all.
        named = self._tables.named([token.name for token in given.tokens])
        small = self._on_stand_ins(given, named, alone=True) if named else None
        if named and small and (known := self._known.get(visits.likeness(small, named))):
            return known
        draft, row = self._mended(given)
        tables = [self._tables.get(oid) for oid in row.roots if oid in self._tables.roots]
        needed = sum(table.locks for table in tables)
        if not self._tables.functions.isdisjoint(token.name for token in draft.tokens):
            # A function's body joins the statement only as that is planned.
            tables = [self._tables.get(oid) for oid in self._tables.roots]
            return self._planned(draft, tables, needed + max(table.locks for table in tables))
        if not tables:
            return Reading([], pruned=False)
        if named != tables or draft != given:
            small = self._on_stand_ins(draft, tables, alone=False)
        if not small:
            return self._planned(draft, tables, needed)
        key = visits.likeness(small, tables)
        if key not in self._known:
            try:
                reading = self._planned(draft, tables, needed)
                if not (reading.visits or reading.pruned):
                    return reading  # a constraint refutes its constants, and maybe not others'
                self._known[key] = reading
            except NoRoomError as error:
                self.cramped.update({str(table.name): error.args[0] for table in tables})
                self._known[key] = Reading(visits.of_stand_ins(small, tables), pruned=False)
        return self._known[key]

    def _planned(self, draft: Draft, tables: Collection[Partitioned], locks: int) -> Reading:
        if not (room := LockBudget.for_locks(self._session, locks)).fits:
            raise NoRoomError(room)
        with self._preparing(draft):
            count = mending.highest(draft.tokens)
            statement = Prepared(self._session, self._name, count, self._settings)
            plan = statement.at_start()
            found = visits.find(plan, tables)
            # NULLs that prune one level leave nothing to be seen of the others.
            if plan.removed and not found and any(len(table.keys) > 1 for table in tables):
                found = visits.find(statement.generic()[0], tables, pruned=True)
            return Reading(found, pruned=bool(plan.removed))

    def _on_stand_ins(
        self, draft: Draft, tables: Collection[Partitioned], *, alone: bool
    ) -> PlanNode | None:
        """With `alone`, it is known to reach no other partitioned table, as through a view."""
        names = {table.name.name: table.stand_in.name for table in tables if table.stand_in}
        renamed = [
            Token("quoted", identifier(names[token.name]), token.gap)
            if token.name in names
            else token
            for token in draft.tokens
        ]
        if len(names) < len(tables) or renamed == draft.tokens:
            return None
        try:
            with self._preparing(replace(draft, tokens=renamed)):
                if not alone and self._session.row("advise/prepared", self._name).roots:
                    return None
                nulls = [None] * mending.highest(renamed)
                sql = template("plans/explain", name=self._name, options=PLAN, values=nulls)
                return PlanNode(self._session.execute(sql)[0][0][0]["Plan"])
        except psycopg.Error as error:
            if is_mistake(error) or isinstance(error, psycopg.errors.InsufficientPrivilege):
                return None
            raise

    def _mended(self, draft: Draft) -> tuple[Draft, Row]:
        """A draft that the server accepts, and what it says of that."""
        # Each option comes with the draft and the place of the error that it is a guess for.
        options: list[tuple[Draft, tuple[Draft, int | None] | None]] = [(draft, None)]
        failures: list[psycopg.Error] = []
        while options and len(failures) < _ATTEMPTS:
            option, guess_for = options.pop()
            try:
                with self._preparing(option):
                    row = self._session.row("advise/prepared", self._name)
                    # A domain may refuse the NULL that stands for each value.
                    return option.typed({int(n): base for n, base in row.domains}), row
            except psycopg.Error as error:
                if not is_mistake(error):
                    raise
                failures.append(error)
                place = self._place(option, error)
                if (mended := option.mended(error, place)) and mended != option:
                    options.append((mended, None))
                elif not guess_for or option.is_further(place, *guess_for):
                    guesses = list(option.guesses(error, place))
                    options += [(guess, (option, place)) for guess in reversed(guesses)]
        raise failures[-1]

    def _place(self, draft: Draft, error: psycopg.Error) -> int | None:
        if not (position := error.diag.statement_position):
            return None
        head = len(self._sql(draft).rstrip()) - len(tokens.joined(draft.tokens))
        return draft.place(int(position) - 1 - head)

    def _sql(self, draft: Draft) -> str:
        sql = tokens.joined(draft.tokens)
        return template("advise/prepare", name=self._name, types=draft.declared, sql=sql)

    @contextmanager
    def _preparing(self, draft: Draft) -> Iterator[None]:
        """PREPARE takes only one query, and locks only the relations that it names."""
        session = self._session
        with ExitStack() as afterwards, session.connection.transaction(force_rollback=True):
            session.set(**self._settings)
            session.execute_one(self._sql(draft))
            afterwards.enter_context(deallocating(session, self._name))
            yield


class UnplannedError(Exception):
    """The server refused. Its message is not kept, as that may quote a password."""

    def __init__(self, error: psycopg.Error) -> None:
        super().__init__(type(error).__name__)
        self.sqlstate = error.sqlstate or ""
