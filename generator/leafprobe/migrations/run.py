"""A run of migrations, as seen one statement at a time."""

import logging
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import pairwise, takewhile
from typing import TypeVar

from leafprobe.config import Table
from leafprobe.database import Deadline, Session
from leafprobe.database.borrowed import BorrowedSession, Driver, diagnose
from leafprobe.database.errors import first_line
from leafprobe.migrations import published, removal
from leafprobe.migrations.published import Key, Published
from leafprobe.migrations.settlement import Migration, Settlement
from leafprobe.sqltext import tokens
from leafprobe.sqltext.names import Name

_T = TypeVar("_T")

TIMEOUT = 120

_CONTROL = {"ABORT", "BEGIN", "COMMIT", "END", "RELEASE", "ROLLBACK", "SAVEPOINT", "START"}
_INERT = {"LOCK", "RESET", "SET", "SHOW", *_CONTROL}
_LOCKING = {"LOCK", "RESET", "SET"}
_MAY_BREAK = {"ALTER", "CALL", "DO", "DROP", tokens.UNREADABLE}
# active_sql_transaction and invalid_transaction_termination
_NEEDS_AUTOCOMMIT = ("25001", "2D000")
# The first line of a script from `render`
_RENDERED = re.compile(
    r"^[ \t]*-- leafprobe: (?:(?:portable )?readers for|remove the functions and seals) ",
    re.MULTILINE,
)


def is_inert(text: str) -> bool:
    """Such statements change no object, and take no snapshot."""
    return all(words[0] in _INERT for words in tokens.words(text))


def _adds_a_label(words: list[str]) -> bool:
    return words[:2] == ["ALTER", "TYPE"] and ("ADD", "VALUE") in pairwise(words)


class MigrationRun:
    """Its owner passes each statement to `execute`, and calls `settle` before each commit.

    An owner that learns of the commit sets `defers`, and calls `catch_up` after it. For any other,
    `settle` does that work too.
    """

    def __init__(
        self, tables: Sequence[Table], log: logging.Logger, timeout: float = TIMEOUT
    ) -> None:
        self.tables = tables
        self.done = Migration()
        self.active = False  # whether any statement has come that could change something
        self.defers = False
        self._log = log
        self._timeout = timeout
        self._before: dict[Key, Published] | None = None
        self._displaced: Mapping[Key, Published] = {}
        self._unchecked: dict[Key, Published] = {}
        self._stale: set[Key] = set()
        self._unseen: frozenset[Key] = frozenset()

    def transact(self, driver: Driver, work: Callable[[Session], _T], *, keep: bool = True) -> _T:
        """Each of our steps has its own deadline. The migration's statements have none of ours."""
        session = BorrowedSession(driver, Deadline(self._timeout))
        return session.transact(lambda: work(session), rollback=not keep)

    def start(self, driver: Driver) -> None:
        """Note what is published, unless that has been done since the last `settle`."""
        self.active = True
        if self._before is None:
            self._before = self.transact(driver, published.read_all, keep=False)

    def start_late(self, driver: Driver) -> None:
        """Statements may have passed unseen, so `settle` is to look at every entry."""
        self.start(driver)
        self._unseen = frozenset(self._before or ())

    def lock_first(self, driver: Driver, text: str) -> None:
        """Send the LOCKs at a script's head before our first look, which may fix the snapshot."""
        if self._before is not None:
            return
        pieces = ((piece, tokens.words(piece)[0][0]) for piece in tokens.split(text))
        # With the settings that they may rely on. A piece with a placeholder cannot be sent alone.
        head = list(takewhile(lambda each: each[1] in _LOCKING and "%" not in each[0], pieces))
        if any(verb == "LOCK" for _, verb in head) and driver.join():
            for piece, _ in head:
                driver.rows(piece)

    def notice(self, driver: Driver, text: str) -> bool:
        """Call this before a statement is sent. False if it needs no more of our attention."""
        if is_inert(text):
            return False
        self._after_own_commit(driver)
        self.lock_first(driver, text)
        self.start(driver)
        if _RENDERED.search(text):
            return True
        # Nothing can stop a new enum label, and one that a savepoint added cannot be used yet.
        parsed = [words for words in tokens.words(text) if not _adds_a_label(words)]
        verbs = {words[0] for words in parsed}
        # A SELECT with no FROM is there to call a function, which may run DDL.
        calls = any(words[0] == "SELECT" and "FROM" not in words for words in parsed)
        if self._displaced and "CREATE" in verbs:
            return True  # it may bring a table back
        return bool((calls or verbs & _MAY_BREAK) and (self._before or self._displaced))

    def execute(
        self, driver: Driver, text: str, send: Callable[[], _T], *, may_commit: bool = False
    ) -> _T:
        """`send` sends `text`. With `may_commit`, a commit could come with no `settle` first."""
        if not self.notice(driver, text):
            return send()
        if _RENDERED.search(text):
            send = partial(self._obey, driver, send)
        if any(words[0] in _CONTROL for words in tokens.words(text)):
            result = send()  # it would end our savepoint
        elif driver.join():
            result = self._insist(driver, send)
        else:
            result = self._alone(driver, send)
            self._after_own_commit(driver)
            return result
        if may_commit or not driver.in_transaction:
            self.settle(driver, halfway=True)
        return result

    def settle(self, driver: Driver, *, halfway: bool = False) -> None:
        """Make the readers right. `halfway`, more of the same migration may follow the commit."""
        before = self._before
        if before is not None and (before or self._displaced):
            self._carry_out(driver, lambda settlement: settlement.settle(before), halfway=halfway)
        self._before = None
        if not (halfway or self.defers):
            self.catch_up(driver)

    def catch_up(
        self,
        driver: Driver,
        *,
        last: bool = True,
        transaction: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """Make the readers quick. They are right already, so a failure is only noted.

        Until the `last` call, a change of leaves waits, lest each migration cost a publication.
        """

        def attempt(what: str, work: Callable[[Settlement], None]) -> None:
            try:
                with transaction():
                    self._carry_out(driver, work, catching_up=True)
            except Exception as error:
                note = f"{what} are right, but stale until leafprobe publish: {first_line(error)}"
                self._record(Migration(notes=[note]))

        if keys := [key for key in self._unchecked if last or key in self._stale]:
            attempt("the readers", lambda settlement: settlement.check(keys))
        stale, self._stale = sorted(self._stale), set()
        for key in stale:
            attempt(f"the readers {Name(*key)}_*", partial(Settlement.renew, key=key))

    def abandon(self) -> None:
        """Forget what was noted for a migration that has ended, perhaps in a rollback."""
        self._before = None

    def publish_configured(self, driver: Driver, *, if_stale: bool = False) -> None:
        if self.tables and self.active:
            self._carry_out(driver, lambda s: s.publish_configured(if_stale=if_stale))

    def _after_own_commit(self, driver: Driver) -> None:
        """A migration that commits as it goes may run for hours, and portable readers are slow."""
        if self._stale and not driver.join():
            self.settle(driver, halfway=True)
            self.catch_up(driver, last=False)

    def _carry_out(
        self,
        driver: Driver,
        work: Callable[[Settlement], None],
        *,
        halfway: bool = False,
        catching_up: bool = False,
    ) -> None:
        locked = driver.in_transaction
        portable = locked and self.defers and not catching_up

        def attempt(session: Session) -> Settlement:
            owed = dict(self._unchecked), set(self._stale)
            settlement = Settlement(
                session, self.tables, self._displaced, halfway, portable, *owed, self._unseen
            )
            work(settlement)
            return settlement

        if locked and catching_up:
            # Queries wait for the migration's locks meanwhile, so speed is not worth a retry.
            session = BorrowedSession(driver, Deadline(self._timeout))
            with session.transaction():
                settlement = attempt(session)
        else:
            settlement = self.transact(driver, attempt)
        self._displaced = settlement.displaced
        self._unchecked, self._stale = settlement.unchecked, settlement.stale
        self._record(settlement.done)

    def _record(self, done: Migration) -> None:
        for publication in done.publications:
            level = logging.WARNING if publication.warnings else logging.INFO
            self._log.log(level, "%s", publication.summary())
        for note in done.notes:
            self._log.warning("%s", note)
        self.done.publications.extend(done.publications)
        self.done.notes.extend(done.notes)

    def _obey(self, driver: Driver, send: Callable[[], _T]) -> _T:
        """What a rendered script removes stays away, and what it installs is looked after."""
        had = self.transact(driver, published.all_readers, keep=False)
        result = send()
        now = self.transact(driver, published.read_all, keep=False)
        gone = had.keys() - now.keys()
        self._before = {k: v for k, v in (now | (self._before or {})).items() if k not in gone}
        self._displaced = {k: v for k, v in self._displaced.items() if k not in gone}
        return result

    def _insist(self, driver: Driver, send: Callable[[], _T]) -> _T:
        """Each round removes something, so this ends. A failure leaves the transaction failed."""
        while True:
            savepoint = driver.savepoint()
            try:
                result = send()
            except Exception as error:
                sqlstate, detail, *_ = diagnose(error)
                if sqlstate not in removal.IN_THE_WAY or not detail:
                    raise
            else:
                driver.command(f"RELEASE {savepoint}")
                return result
            driver.roll_back_to(savepoint)
            if not self._clear(driver, detail):
                return send()

    def _clear(self, driver: Driver, detail: str) -> bool:
        def clear(session: Session) -> bool:
            now = published.all_readers(session).values()
            self._before = {key: old.regranted(now) for key, old in (self._before or {}).items()}
            return removal.clear(session, detail)

        return self.transact(driver, clear)

    def _alone(self, driver: Driver, send: Callable[[], _T]) -> _T:
        """In autocommit, a statement commits together with the readers that it calls for."""
        try:
            with driver.transaction():
                result = self._insist(driver, send)
                self.settle(driver, halfway=True)
                return result
        except Exception as error:
            if diagnose(error).sqlstate not in _NEEDS_AUTOCOMMIT:
                raise
        result = send()
        self.settle(driver, halfway=True)
        return result
