"""Getting each statement's plan, as cheaply as can be and without running it.

Planning takes time for every leaf. So a statement is first planned with one leaf in its table's
place, and of the statements that look alike there, only the first is planned on the table.
"""

import re
from bisect import bisect_left
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import NamedTuple

import psycopg
from psycopg import errors

from leafprobe.commands.advise import visits
from leafprobe.commands.advise.text import highest_parameter, number_of
from leafprobe.commands.advise.visits import KnownTables, Partitioned, Visit
from leafprobe.database import Session
from leafprobe.database.errors import is_mistake
from leafprobe.database.session import milliseconds
from leafprobe.explain.plan import NAME, PlanNode, Prepared, prepared
from leafprobe.sampling.survey import LockBudget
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
}

_UNITS = {"YEAR", "MONTH", "DAY", "HOUR", "MINUTE", "SECOND", "TO"}
_LONG_TYPES = re.compile(
    r"(TIME(STAMP)?( \( \))? WITH(OUT)? TIME ZONE|DOUBLE PRECISION|(CHARACTER|BIT) VARYING"
    r"|\S+ \( (, )?\)|\S+ \. \S+|\S+)$"
)
# No numeric and no float: one of those beside an integer column would cast the column.
_GUESSES = ("integer", "interval", "text", "timestamptz", "uuid", "bool", "uuid[]", "bigint[]")
_OF_TYPES = (errors.AmbiguousFunction, errors.UndefinedFunction, errors.DatatypeMismatch)
_NEAREST = 3  # parameters to guess types for


class PlanVisits(NamedTuple):
    visits: list[Visit]
    pruned: bool  # as the plan started, which may have left no visit to be seen


@dataclass(eq=False)
class UnplannedError(Exception):
    """The server refused, or the plan's locks would not fit its lock table."""

    cause: str
    sqlstate: str | None


@dataclass(frozen=True)
class _Preparable:
    """A recorded text, on its way to being fit to prepare.

    pg_stat_statements puts `$n` for every constant, also where the grammar allows no parameter,
    and it does not record their types. The server's errors say where to mend.
    """

    tokens: Sequence[Token]
    types: Mapping[int, str] = field(default_factory=dict)  # by parameter; others are inferred

    @classmethod
    def of(cls, given: Sequence[Token]) -> "_Preparable":
        found: list[Token] = []
        last = highest_parameter(given)
        for token in given:
            if token.kind == "more":
                last += 1
                found += tokens.of(f", ${last}")
            elif token.kind == "parameter" and [t.word for t in found[-2:]] == ["EXTRACT", "("]:
                found.append(Token("string", "'epoch'"))
            else:
                found.append(token)
        return cls(found)

    @property
    def declared(self) -> list[str]:
        """Each parameter's type. One that no longer occurs needs one too."""
        used = set(map(number_of, self.tokens))
        numbers = range(1, max(used) + 1)
        return [self.types.get(n, "unknown" if n in used else "text") for n in numbers]

    def place(self, error: psycopg.Error) -> int | None:
        """Which token the error of its PREPARE points at."""
        if not (position := error.diag.statement_position):
            return None
        head = len(template("plans/prepare", name=NAME, types=self.declared, sql="").rstrip("\n"))
        ends = accumulate(len(t.text) + bool(t.gap and n) for n, t in enumerate(self.tokens))
        return min(bisect_left(list(ends), int(position) - head), len(self.tokens) - 1)

    def mended(self, error: psycopg.Error, place: int | None) -> "_Preparable | None":
        """For an error that has one remedy."""
        if isinstance(error, errors.IndeterminateDatatype):
            named = re.search(r"\$(\d+)", error.diag.message_primary or "")
            return self.typed({int(named[1]): "text"}) if named else None
        if isinstance(error, errors.GroupingError | errors.InvalidColumnReference):
            return self._with_twins_joined()
        if place is None or self.tokens[place].kind != "parameter":
            return None
        if isinstance(error, errors.SyntaxError):
            return self._with_cast(place)
        if isinstance(error, errors.AmbiguousParameter):
            own = Token("parameter", f"${highest_parameter(self.tokens) + 1}")
            return replace(self, tokens=[*self.tokens[:place], own, *self.tokens[place + 1 :]])
        return None

    def guesses(self, error: psycopg.Error, place: int | None) -> Iterator["_Preparable"]:
        """Types for the parameters around an operator or a function that the server cannot find."""
        if place is None or not isinstance(error, _OF_TYPES):
            return
        spots = [(n, number_of(t)) for n, t in enumerate(self.tokens) if t.kind == "parameter"]
        spots.sort(key=lambda spot: (spot[0] - place) * (1 if spot[0] >= place else -3))
        near = [n for _, n in spots if n not in self.types][:_NEAREST]
        groups = [[n] for n in near] + [near[:n] for n in range(2, len(near) + 1)]
        for group in groups:
            for guess in _GUESSES:
                yield self.typed(dict.fromkeys(group, guess))

    def is_further(self, place: int | None, before: "_Preparable", former: int | None) -> bool:
        """Whether an error at `place` lies past the `former` one, and is not the guess's doing."""
        if place is None or place <= (former or 0):
            return False
        guessed = self.types.keys() - before.types.keys()
        return guessed.isdisjoint(map(number_of, self.tokens[place - 1 : place + 2]))

    def typed(self, types: Mapping[int, str]) -> "_Preparable":
        return replace(self, types={**self.types, **types})

    def _with_cast(self, place: int) -> "_Preparable | None":
        """`interval $1 day` becomes `CAST($1 AS interval)`."""
        before = [n for n in range(max(0, place - 8), place) if self.tokens[n].kind != "number"]
        named = _LONG_TYPES.search(" ".join(self.tokens[n].word or "?" for n in before))
        if not named or self.tokens[start := before[-len(named[0].split())]].name is None:
            return None
        end = place + 1
        while end < len(self.tokens) and self.tokens[end].word in _UNITS:
            end += 1
        cast = f" CAST({self.tokens[place].text} AS {tokens.joined(self.tokens[start:place])})"
        return replace(self, tokens=[*self.tokens[:start], *tokens.of(cast), *self.tokens[end:]])

    def _with_twins_joined(self) -> "_Preparable":
        """GROUP BY repeats an expression, whose constant is kept there or has another number."""

        def setting(place: int) -> tuple[str, ...]:
            return tuple(t.text.lower() for t in self.tokens[max(0, place - 2) : place])

        first: dict[tuple[str, ...], Token] = {}
        for kinds in ("string", "number"), ("parameter",):
            for place, token in enumerate(self.tokens):
                if token.kind in kinds:
                    first.setdefault(setting(place), token)
        found = [
            first[setting(place)]._replace(gap=" ") if token.kind == "parameter" else token
            for place, token in enumerate(self.tokens)
        ]
        return replace(self, tokens=found)


class Planner:
    def __init__(self, session: Session, tables: KnownTables) -> None:
        self._session = session
        self._tables = tables
        may_hide = session.row("advise/extension").may_hide
        self._plain = _PLAIN | ({"pg_stat_statements.track": "none"} if may_hide else {})
        self._search_path = ""
        self._known: dict[object, PlanVisits] = {}
        self._waits = 0
        self.cramped: dict[str, str] = {}  # the tables that were judged by their stand-ins

    @contextmanager
    def transaction(self, search_path: str) -> Iterator[None]:
        """For all that is asked of the server about one statement."""
        self._search_path = search_path
        wait = _LOCK_WAIT if self._waits < _LOCK_WAITS else 0
        with self._session.transaction(one_snapshot=True):
            try:
                self._session.set(lock_timeout=milliseconds(wait))
                yield
            except psycopg.Error as error:
                if self._session.connection.broken:
                    raise
                self._waits += isinstance(error, errors.LockNotAvailable)
                # The message is not kept, as it may quote a password.
                raise UnplannedError(type(error).__name__, error.sqlstate) from None

    def visits(self, given: Sequence[Token]) -> PlanVisits:
        key = _outline(given), self._search_path
        if key not in self._known:
            self._known[key] = self._visits(_Preparable.of(given))
        return self._known[key]

    def accepts(self, given: Sequence[Token]) -> bool:
        with _unless_refused():
            return bool(self._mended(_Preparable.of(given)))
        return False

    def _visits(self, given: _Preparable) -> PlanVisits:
        # Most statements are like an earlier one, and need not be prepared on the table at all.
        named = self._tables.named([token.name for token in given.tokens])
        small = self._on_stand_ins(given, named, alone=True) if named else None
        if named and small and (known := self._known.get(visits.likeness(small, named))):
            return known
        query, roots = self._mended(given)
        tables = [self._tables.get(oid) for oid in roots if oid in self._tables.roots]
        needed = sum(table.locks for table in tables)
        if not self._tables.functions.isdisjoint(token.name for token in query.tokens):
            # A function's body joins the statement only as that is planned.
            tables = [self._tables.get(oid) for oid in self._tables.roots]
            return self._planned(query, tables, needed + max(table.locks for table in tables))
        if not tables:
            return PlanVisits([], pruned=False)
        if named != tables or query != given:
            small = self._on_stand_ins(query, tables, alone=False)
        if not small:
            return self._planned(query, tables, needed)
        key = visits.likeness(small, tables)
        if key not in self._known:
            try:
                found = self._planned(query, tables, needed)
                if not (found.visits or found.pruned):
                    return found  # a constraint refutes its constants, and maybe not others'
                self._known[key] = found
            except UnplannedError as no_room:
                self.cramped.update({str(table.name): no_room.cause for table in tables})
                self._known[key] = PlanVisits(visits.of_stand_ins(small, tables), pruned=False)
        return self._known[key]

    def _planned(
        self, query: _Preparable, tables: Collection[Partitioned], locks: int
    ) -> PlanVisits:
        if not (room := LockBudget.of(self._session, locks)).fits:
            raise UnplannedError(str(room), errors.OutOfMemory.sqlstate)
        with self._preparing(query) as statement:
            plan = statement.plan([None] * highest_parameter(query.tokens))
            found = visits.of_plan(plan, tables)
            # NULLs that prune one level leave nothing to be seen of the others.
            if plan.removed and not found and any(len(table.keys) > 1 for table in tables):
                found = visits.of_plan(statement.generic()[0], tables, pruned=True)
            return PlanVisits(found, pruned=bool(plan.removed))

    def _on_stand_ins(
        self, query: _Preparable, tables: Collection[Partitioned], *, alone: bool
    ) -> PlanNode | None:
        """With `alone`, it is known to reach no other partitioned table, as through a view."""
        names = {table.name.name: table.stand_in.name for table in tables if table.stand_in}
        renamed = [
            Token("quoted", identifier(names[token.name]), token.gap)
            if token.name in names
            else token
            for token in query.tokens
        ]
        if len(names) < len(tables) or renamed == query.tokens:
            return None
        with _unless_refused(), self._preparing(replace(query, tokens=renamed)) as statement:
            if alone or not self._session.row("advise/prepared", NAME).roots:
                return statement.plan([None] * highest_parameter(renamed))
        return None

    def _mended(self, query: _Preparable) -> tuple[_Preparable, list[int]]:
        """A query that the server accepts, and the partitioned tables that it reaches."""
        # Each option comes with the query and the place of the error that it is a guess for.
        options: list[tuple[_Preparable, tuple[_Preparable, int | None] | None]] = [(query, None)]
        failures: list[psycopg.Error] = []
        while options and len(failures) < _ATTEMPTS:
            option, guess_for = options.pop()
            try:
                with self._preparing(option):
                    row = self._session.row("advise/prepared", NAME)
                    # A domain may refuse the NULL that stands for each value.
                    return option.typed({int(n): base for n, base in row.domains}), row.roots
            except psycopg.Error as error:
                if not is_mistake(error):
                    raise
                failures.append(error)
                place = option.place(error)
                if (mended := option.mended(error, place)) and mended != option:
                    options.append((mended, None))
                elif not guess_for or option.is_further(place, *guess_for):
                    guesses = list(option.guesses(error, place))
                    options += [(guess, (option, place)) for guess in reversed(guesses)]
        raise failures[-1]

    def _preparing(self, query: _Preparable) -> AbstractContextManager[Prepared]:
        """PREPARE takes only one query, and locks only the relations that it names."""
        session = self._session
        longest = milliseconds(max(min(_LONGEST, session.deadline.remaining - MARGIN), MARGIN / 2))
        settings = self._plain | {"search_path": self._search_path, "statement_timeout": longest}
        return prepared(session, tokens.joined(query.tokens), query.declared, settings)


@contextmanager
def _unless_refused() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        if not (is_mistake(error) or isinstance(error, errors.InsufficientPrivilege)):
            raise


def _outline(given: Sequence[Token]) -> str:
    """Equal for texts that differ only in their parameters' numbers and their lists' lengths."""
    text = " ".join("\0" if token.kind == "parameter" else token.text for token in given)
    return re.sub(r"((?:\b[Ii][Nn] \(|ARRAY \[) (\0(?: :: \w+)?) , )(?:\2 , )+", r"\1", text)
