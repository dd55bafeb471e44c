"""A run of migrations, as seen one statement at a time, and `migrating`, which makes one."""

import logging
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache, partial
from itertools import pairwise, takewhile
from typing import Any, TypeVar

import psycopg

from leafprobe.config import ConfigSource, Table, load
from leafprobe.database import Connector, Deadline, Session
from leafprobe.database.errors import diagnose, first_line
from leafprobe.errors import ConfigError, log
from leafprobe.migrations import published
from leafprobe.migrations.published import EntryKey, Published
from leafprobe.migrations.settlement import Backlog, Migration, Settlement, fitting, require_fit
from leafprobe.sqltext import tokens
from leafprobe.sqltext.names import Name

_T = TypeVar("_T")

TIMEOUT = 120

_CONTROL = {"ABORT", "BEGIN", "COMMIT", "END", "RELEASE", "ROLLBACK", "SAVEPOINT", "START"}
_INERT = {"LOCK", "RESET", "SET", "SHOW", *_CONTROL}
_LOCKING = {"LOCK", "RESET", "SET"}
_MAY_BREAK = {"ALTER", "CALL", "DO", "DROP", tokens.UNREADABLE}
# dependent_objects_still_exist, and the feature_not_supported of retyping a column in a trigger
_IN_THE_WAY = ("2BP01", "0A000")
# active_sql_transaction and invalid_transaction_termination
_NEEDS_AUTOCOMMIT = ("25001", "2D000")
# The first line of a script from `render`
_RENDERED = re.compile(
    r"^[ \t]*-- leafprobe: (?:(?:portable )?readers for|remove the functions and seals) ",
    re.MULTILINE,
)
_OLD_CURSOR = (
    "If an object of leafprobe's is in the way: migrating sees only what goes through "
    "connection.execute, or through a connection.cursor() that was made inside the block."
)


@contextmanager
def migrating(
    connection: psycopg.Connection[Any], config: ConfigSource = None, *, timeout: float = TIMEOUT
) -> Iterator[Migration]:
    """Let the block's DDL through, and have the readers right when it commits.

    With no config, the stamps say what is published. What this yields is filled in at the end.
    """
    if not isinstance(connection, psycopg.Connection):
        kind = type(connection)
        raise ConfigError(
            f"migrating takes a psycopg 3 Connection, not a {kind.__module__}.{kind.__name__}",
            "for Django and Alembic, see docs/migrations.md",
        )
    tables = () if config is None else load(config).tables
    connector = Connector(connection)
    run = MigrationRun(lambda: connector, tables, log, timeout)
    # Without joining, psycopg would take the block for the outermost one, and commit it.
    run.defers = not connector.join()
    with connection.transaction():
        # Our first look would fix the snapshot ahead of the block's LOCK TABLE, and a copy of that
        # table would then miss the rows of those who were still writing.
        late = not connector.rows("SHOW transaction_isolation")[0][0].startswith("read ")

        @cache
        def first_look() -> list[Table]:
            """Gives the entries that do not fit yet."""
            run.start(late=late)
            return run.transact(lambda session: [t for t in tables if not fitting(session, t)])

        if not late:
            first_look()
        with _watching(connection, run, first_look):
            yield run.done
        # An entry that fits neither before the block nor after it is a mistake.
        for table in first_look():
            run.transact(partial(require_fit, config=table))
        run.settle()
        run.publish_configured(if_stale=True)
    if run.defers:
        run.catch_up()


@contextmanager
def _watching(
    connection: psycopg.Connection[Any], run: "MigrationRun", first_look: Callable[[], object]
) -> Iterator[None]:
    theirs: Any = connection.cursor_factory
    watching = True

    class Cursor(theirs):  # type: ignore[misc]
        def execute(self, query: Any, *arguments: Any, **keywords: Any) -> Any:
            send = partial(super().execute, query, *arguments, **keywords)
            if not watching or connection.pgconn.pipeline_status:
                return send()
            text = text_of(query, connection)
            if not _is_inert(text):
                run.lock_first(text)
                first_look()
            return run.execute(text, send)

    connection.cursor_factory = Cursor
    try:
        yield
    except psycopg.Error as error:
        if error.sqlstate in _IN_THE_WAY:
            error.add_note(_OLD_CURSOR)
        raise
    finally:
        connection.cursor_factory, watching = theirs, False


def text_of(statement: Any, connection: Any) -> str:
    """Of anything that psycopg 3 or psycopg2 takes for a statement."""
    if hasattr(statement, "as_string"):
        return str(statement.as_string(connection))
    if isinstance(statement, bytes):
        return statement.decode(errors="replace")
    # A template string has its keywords in its fixed parts.
    return " ".join(statement.strings) if hasattr(statement, "strings") else str(statement)


def _is_inert(text: str) -> bool:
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
        self,
        connector: Callable[[], Connector],  # a migration may connect again
        tables: Sequence[Table],
        log: logging.Logger,
        timeout: float = TIMEOUT,
    ) -> None:
        self.done = Migration()
        self.defers = False
        self._connector, self._tables, self._log, self._timeout = connector, tables, log, timeout
        self._active = False  # whether any statement has come that could change something
        self._before: dict[EntryKey, Published] | None = None
        self._unseen: set[EntryKey] = set()
        self._backlog = Backlog()

    def transact(self, work: Callable[[Session], _T], *, keep: bool = False) -> _T:
        session = self._session()
        return session.transact(lambda: work(session), rollback=not keep)

    def start(self, *, late: bool = False) -> None:
        """Note what is published, unless that has been done since the last `settle`.

        If it is `late`, statements may have passed unseen, so `settle` is to look at every entry.
        """
        self._active = True
        if self._before is None:
            self._before = self.transact(published.all_published)
        if late:
            self._unseen = set(self._before)

    def lock_first(self, text: str) -> None:
        """Send the LOCKs at a script's head before our first look, which may fix the snapshot."""
        if self._before is not None:
            return
        pieces = ((piece, tokens.words(piece)[0][0]) for piece in tokens.split(text))
        # With the settings that they may rely on. A piece with a placeholder cannot be sent alone.
        head = list(takewhile(lambda each: each[1] in _LOCKING and "%" not in each[0], pieces))
        if any(verb == "LOCK" for _, verb in head) and self._connector().join():
            for piece, _ in head:
                self._connector().rows(piece)

    def notice(self, text: str) -> bool:
        """Call this before a statement is sent. False if it needs no more of our attention."""
        if _is_inert(text):
            return False
        self._after_own_commit()
        self.lock_first(text)
        self.start()
        if _RENDERED.search(text):
            return True
        # Nothing can stop a new enum label, and one that a savepoint added cannot be used yet.
        parsed = [words for words in tokens.words(text) if not _adds_a_label(words)]
        verbs = {words[0] for words in parsed}
        # A SELECT with no FROM is there to call a function, which may run DDL.
        calls = any(words[0] == "SELECT" and "FROM" not in words for words in parsed)
        if self._backlog.displaced and "CREATE" in verbs:
            return True  # it may bring a table back
        return bool((calls or verbs & _MAY_BREAK) and (self._before or self._backlog.displaced))

    def execute(self, text: str, send: Callable[[], _T], *, may_commit: bool = False) -> _T:
        """`send` sends `text`. With `may_commit`, a commit could come with no `settle` first."""
        if not self.notice(text):
            return send()
        if _RENDERED.search(text):
            send = partial(self._obey, send)
        if any(words[0] in _CONTROL for words in tokens.words(text)):
            result = send()  # it would end our savepoint
        elif self._connector().join():
            result = self._insist(send)
        else:
            result = self._alone(send)
            self._after_own_commit()
            return result
        if may_commit or not self._connector().in_transaction:
            self.settle(halfway=True)
        return result

    def settle(self, *, halfway: bool = False) -> None:
        """Make the readers right. `halfway`, more of the same migration may follow the commit."""
        before = self._before
        if before is not None and (before or self._backlog.displaced):
            self._carry_out(lambda settlement: settlement.settle(before, self._unseen, halfway))
        self._before = None
        if not (halfway or self.defers):
            self.catch_up()

    def catch_up(self, *, last: bool = True, transaction: Callable[[], Any] = nullcontext) -> None:
        """Make the readers quick. They are right already, so a failure is only noted.

        Until the `last` call, a change of leaves waits, lest each migration cost a publication.
        """

        def attempt(what: str, work: Callable[[Settlement], None]) -> None:
            try:
                with transaction():
                    self._carry_out(work, catching_up=True)
            except Exception as error:
                note = f"{what} are right, but stale until leafprobe publish: {first_line(error)}"
                self._record(Migration(notes=[note]))

        if keys := [key for key in self._backlog.unchecked if last or key in self._backlog.stale]:
            attempt("the readers", lambda settlement: settlement.check(keys))
        stale, self._backlog.stale = sorted(self._backlog.stale), set()
        for key in stale:
            attempt(f"the readers {Name(*key)}_*", partial(Settlement.renew, key=key))

    def abandon(self) -> None:
        """Forget what was noted for a migration that has ended, perhaps in a rollback."""
        self._before = None

    def publish_configured(self, *, if_stale: bool = False) -> None:
        if self._tables and self._active:
            self._carry_out(lambda s: s.publish_configured(if_stale=if_stale))

    def _after_own_commit(self) -> None:
        """A migration that commits as it goes may run for hours, and portable readers are slow."""
        if self._backlog.stale and not self._connector().join():
            self.settle(halfway=True)
            self.catch_up(last=False)

    def _session(self) -> Session:
        """Each of our steps has its own deadline. The migration's statements have none of ours."""
        return Session(self._connector(), Deadline(self._timeout))

    def _carry_out(self, work: Callable[[Settlement], None], *, catching_up: bool = False) -> None:
        session, locked = self._session(), self._connector().in_transaction
        portable = locked and self.defers and not catching_up

        def attempt() -> Settlement:
            settlement = Settlement(session, self._tables, self._backlog.copy(), portable)
            with session.transaction():
                work(settlement)
            return settlement

        # Queries wait for the migration's locks meanwhile, so speed is not worth a retry.
        settlement = attempt() if locked and catching_up else session.deadline.retry(attempt)
        self._backlog = settlement.backlog
        self._record(settlement.done)

    def _record(self, done: Migration) -> None:
        for publication in done.publications:
            level = logging.WARNING if publication.warnings else logging.INFO
            self._log.log(level, "%s", publication.summary())
        for note in done.notes:
            self._log.warning("%s", note)
        self.done.publications.extend(done.publications)
        self.done.notes.extend(done.notes)

    def _obey(self, send: Callable[[], _T]) -> _T:
        """What a rendered script removes stays away, and what it installs is looked after."""
        had = self.transact(published.all_readers)
        result = send()
        now = self.transact(published.all_published)
        self._before = now | (self._before or {})
        for key in had.keys() - now.keys():
            self._before.pop(key, None)
            self._backlog.displaced.pop(key, None)
        return result

    def _insist(self, send: Callable[[], _T]) -> _T:
        """Each round removes something, so this ends. A failure leaves the transaction failed."""
        while True:
            savepoint = self._connector().savepoint()
            try:
                result = send()
            except Exception as error:
                sqlstate, detail, *_ = diagnose(error)
                if sqlstate not in _IN_THE_WAY or not detail:
                    raise
            else:
                self._connector().command(f"RELEASE {savepoint}")
                return result
            self._connector().undo(savepoint)
            if not self.transact(partial(self._clear, detail), keep=True):
                return send()

    def _clear(self, detail: str, session: Session) -> bool:
        now = published.all_readers(session).values()
        self._before = {key: old.regranted(now) for key, old in (self._before or {}).items()}
        return published.take_down_blamed(session, detail)

    def _alone(self, send: Callable[[], _T]) -> _T:
        """In autocommit, a statement commits together with the readers that it calls for."""
        try:
            with self._connector().transaction():
                result = self._insist(send)
                self.settle(halfway=True)
                return result
        except Exception as error:
            if diagnose(error).sqlstate not in _NEEDS_AUTOCOMMIT:
                raise
        result = send()
        self.settle(halfway=True)
        return result
