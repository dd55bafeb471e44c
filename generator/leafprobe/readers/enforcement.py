"""Whether `unique = "enforced"` holds, and checking the rows that its trigger has not seen."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.layout import read_layout
from leafprobe.codegen.kinds import EVERY_ROW, UNIQUE_CHECK, UNIQUE_IDS
from leafprobe.database import Session
from leafprobe.errors import BusyError, DatabaseError
from leafprobe.sqltext.names import parse_identifier
from leafprobe.sqltext.sqlfiles import macro, template

_PREFIX = "leafprobe "
_SEARCH = 200  # rows that a scan reads in the time of one sealed search
_MOST_BYTES = 16 << 20  # of an arbiter at rest


@dataclass(frozen=True)
class Enforcement:
    """The trigger and the arbiter have the name of the trigger function."""

    entry: LocatedEntry
    is_standby: bool
    is_armed: bool  # every leaf has the trigger, enabled
    is_whole: bool  # the arbiter is as it was made
    is_blind: bool  # row security hides rows from the trigger
    has_foreign: bool
    remark: str | None  # the arbiter's comment, which records the last check
    era: str  # a check holds for a leaf while this and the leaf's token stay the same
    tokens: dict[str, str]  # by a leaf's OID
    row_count: float  # an estimate

    @classmethod
    def read(cls, session: Session, entry: LocatedEntry) -> "Enforcement":
        name, config = UNIQUE_CHECK.name_for(entry), entry.config
        columns = [parse_identifier(column) for column in (config.id, *config.scope)]
        state = template("enforcement/state", name=name)
        (row,) = session.execute(state, entry.table.oid, str(name), columns)
        return cls(entry, **row._asdict())

    def damage(self) -> Iterator[str]:
        """What a publication mends."""
        name = UNIQUE_CHECK.name_for(self.entry)
        if not self.is_armed:
            yield f"the trigger {name.name} is missing or disabled"
        if not self.is_whole:
            yield f"the table {name} is missing or changed, or its function has another owner"

    def lapses(self, session: Session) -> list[str]:
        """Where the trigger has noted a row that it could not check, or a crash has lost that."""
        if self.is_standby or not self.is_whole:  # a standby reads no unlogged table
            return []
        return [row.place for row in session.peek(self.sql("lapses"), enable_seqscan="off")]

    def unchecked(self, lapses: list[str]) -> list[str]:
        """The leaves that may have rows which neither the trigger nor a check has seen."""
        try:
            record = json.loads((self.remark or "").removeprefix(_PREFIX))
            checked = set(record["checked"].split()) if record["era"] == self.era else set()
        except (ValueError, KeyError):
            checked = set()
        if lapses or self.has_foreign or not self.is_whole or self.is_blind:
            return list(self.tokens)
        return [leaf for leaf, token in self.tokens.items() if token not in checked]

    def new_remark(self) -> str:
        """What `unchecked` reads, once all these leaves are checked."""
        own = {"prefix": self.entry.prefix, "table": str(self.entry.table.name)}
        checked = " ".join(self.tokens.values())
        return _PREFIX + json.dumps({**own, "era": self.era, "checked": checked})

    @property
    def worth_searching(self) -> int:
        """For more new rows than this, it is quicker to read every leaf."""
        cost = _SEARCH if self.entry.config.seal else _SEARCH * len(self.tokens)
        return int(self.row_count / max(1, cost))

    def sql(self, statement: str, *arguments: object) -> str:
        arbiter = UNIQUE_CHECK.name_for(self.entry)
        return macro("enforcement/arbiter", statement)(arbiter, *arguments)


def check_rows(session: Session, entry: LocatedEntry) -> int:
    """Raises if ids repeat. Returns how many leaves it checked."""
    return session.deadline.retry(lambda: _check(session, entry))


def _check(session: Session, entry: LocatedEntry) -> int:
    with session.transaction():
        before = Enforcement.read(session, entry)
        if before.has_foreign:
            cause = f"{entry.table.name} has a foreign leaf, so its ids cannot be kept unique"
            raise DatabaseError(cause, 'detach it, or leave out unique = "enforced"')
        if before.is_blind:
            cause = f"row security is forced on {entry.table.name}, and hides rows from the trigger"
            raise DatabaseError(cause, "run leafprobe publish --force as a role with BYPASSRLS")
        for damage in before.damage():
            raise DatabaseError(f"the ids of {entry.table.name} are not kept unique: {damage}")
        lapses = before.lapses(session)
        due = before.unchecked(lapses)
        rows = _count_rows(session, before, due)
    if rows:
        _outlast_writers(session, before)
        _scan(session, before, due, rows)
    if due or lapses:
        with session.transaction():
            # A leaf that was rewritten under the scan's snapshot has looked empty.
            now = Enforcement.read(session, entry).tokens
            if any(now.get(leaf, token) != token for leaf, token in before.tokens.items()):
                raise BusyError("a leaf was rewritten while its ids were checked")
            session.execute(before.sql("record", before.new_remark(), lapses))
    with session.transaction(), session.briefly("20ms"):
        session.execute(before.sql("shrink", _MOST_BYTES))
    return len(due)


def _count_rows(session: Session, state: Enforcement, due: list[str]) -> int:
    """How many these leaves have, counted only as far as it decides how to check them."""
    wanted, found, most = set(map(int, due)), 0, state.worth_searching + 1
    for leaf in Catalog(session).tree(state.entry.table.oid).leaves() if due else ():
        if leaf.oid in wanted and found < most:
            statement = template("enforcement/count", leaf=leaf.name, most=most - found)
            found += session.peek(statement, row_security="off")[0].found
    return found


def _outlast_writers(session: Session, state: Enforcement) -> None:
    """Those under way may not have seen these rows, and the scan would not see theirs."""

    def writers() -> set[str]:
        with session.transaction():
            return {row.writer for row in session.execute(state.sql("writers"))}

    with session.transaction():
        session.set(enable_seqscan="off")
        session.execute(state.sql("fence"))
    waiting = writers()
    while waiting := waiting & writers():
        session.deadline.stop.wait(0.1)


def _scan(session: Session, state: Enforcement, due: list[str], rows: int) -> None:
    entry, by_row = state.entry, rows <= state.worth_searching
    ids, every_row = UNIQUE_IDS.name_for(entry), EVERY_ROW.name_for(entry)
    with session.transaction():
        layout = read_layout(Catalog(session), entry)
        leaves = due if by_row else list(state.tokens)
        given = {"ids": ids, "leaves": leaves, "every_row": by_row and every_row}
        session.set(row_security="off")
        session.run("enforcement/check", layout=layout, **given)
