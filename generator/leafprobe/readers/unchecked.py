"""Checking the rows that the trigger of an enforced id has not seen, while writes go on."""

from leafprobe.catalog import layout as catalog_layout
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.reading import Catalog
from leafprobe.codegen import kinds
from leafprobe.database import Session
from leafprobe.errors import BusyError, DatabaseError
from leafprobe.readers.enforcement import Enforcement, Leaf
from leafprobe.sqltext.names import Name
from leafprobe.sqltext.sqlfiles import template

_SEARCH = 200  # rows that a scan reads in the time of one sealed search
_MOST_BYTES = 16 << 20  # of an arbiter at rest


def check(session: Session, entry: LocatedEntry) -> int:
    """Raises if ids repeat. Returns how many leaves it checked."""
    return session.deadline.retry(lambda: _check(session, entry))


def _check(session: Session, entry: LocatedEntry) -> int:
    with session.transaction():
        before = Enforcement.read(session, entry)
        if before.facts.has_foreign:
            cause = f"{entry.table.name} has a foreign leaf, so its ids cannot be kept unique"
            raise DatabaseError(cause, 'detach it, or leave out unique = "enforced"')
        if before.facts.is_blind:
            cause = f"row security is forced on {entry.table.name}, and hides rows from the trigger"
            raise DatabaseError(cause, "run leafprobe publish --force as a role with BYPASSRLS")
        for damage in before.damage():
            raise DatabaseError(f"the ids of {entry.table.name} are not kept unique: {damage}")
        lapses = before.lapses(session)
        due = before.unchecked(lapses)
        rows = _rows(session, before, due)
    if rows:
        _outlast_writers(session, before)
        _scan(session, before, due, rows)
    if due or lapses:
        with session.transaction():
            # A leaf that was rewritten under the scan's snapshot has looked empty.
            files = {leaf.oid: leaf.file for leaf in Enforcement.read(session, entry).leaves}
            if any(files.get(leaf.oid, leaf.file) != leaf.file for leaf in before.leaves):
                raise BusyError("a leaf was rewritten while its ids were checked")
            session.execute(before.sql("record", before.remark(), lapses))
    with session.transaction(), session.briefly("20ms"):
        session.execute(before.sql("shrink", _MOST_BYTES))
    return len(due)


def _rows(session: Session, state: Enforcement, due: list[Leaf]) -> int:
    """How many these leaves have, counted only as far as it decides how to check them."""
    wanted, found = {leaf.oid for leaf in due}, 0
    most = _worth_searching(state) + 1
    for leaf in Catalog(session).tree(state.entry.table.oid).leaves() if due else ():
        if leaf.oid in wanted and found < most:
            with session.scratch(row_security="off"):
                statement = template("enforcement/count", leaf=leaf.name, most=most - found)
                found += session.execute(statement)[0].found
    return found


def _worth_searching(state: Enforcement) -> int:
    cost = _SEARCH if state.entry.config.seal else _SEARCH * len(state.leaves)
    return int(sum(leaf.rows for leaf in state.leaves) / max(1, cost))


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


def _scan(session: Session, state: Enforcement, due: list[Leaf], rows: int) -> None:
    entry, by_row = state.entry, rows <= _worth_searching(state)
    ids, every_row = (
        Name(entry.table.name.schema, kind.function_name(entry.prefix))
        for kind in (kinds.UNIQUE_IDS, kinds.EVERY_ROW)
    )
    with session.transaction():
        layout = catalog_layout.describe(Catalog(session), entry)
        leaves = [leaf.oid for leaf in (due if by_row else state.leaves)]
        given = {"ids": ids, "leaves": leaves, "every_row": by_row and every_row}
        session.set(row_security="off")
        session.execute(template("enforcement/check", layout=layout, **given))
