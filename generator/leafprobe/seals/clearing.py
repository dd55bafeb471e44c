"""Taking rows out of the strays table, without stalling a subscriber or wasting their room."""

from collections.abc import Callable, Collection
from functools import partial

import psycopg

from leafprobe.catalog.runs import Run
from leafprobe.catalog.store import StoreParts
from leafprobe.database import Session
from leafprobe.errors import BusyError
from leafprobe.seals import building
from leafprobe.sqltext.names import some
from leafprobe.sqltext.sqlfiles import template

# More than this leave the indexes bloated, and write more WAL than a new table does.
_MOST_DELETED = 10_000
# A subscriber may scan its whole table for each row that is deleted.
_MOST_COMPARED = 2_000_000
# Readers wait while this many rows are put back, or copied to an unlogged table.
_MOST_KEPT = 30_000
_MOST_COPIED = 100_000
_SLACK_BYTES = 2_000_000
_ROOMY_BYTES_PER_ROW = 400


def clear(
    session: Session,
    parts: StoreParts,
    live: Collection[int],
    warn: Callable[[str], object],
    folded: Run | None = None,
    horizon: str = "",
) -> int:
    """Keep only the `live` seals' rows, less those in `folded`. Returns how many strays went."""
    strays = parts.store.strays
    render = partial(template, store=parts.store, live=sorted(live), folded=folded, horizon=horizon)
    (rows,) = session.execute(render("seals/spent"))
    table = session.row("seals/size", parts.oid(strays))
    may_delete = not table.publications or rows.spent * rows.total <= _MOST_COMPARED
    bloated = table.bytes > _SLACK_BYTES + _ROOMY_BYTES_PER_ROW * rows.total
    # A table that a publication names cannot be made unlogged.
    unsent = bool(table.publications) and not table.named and rows.total <= _MOST_COPIED
    sent = bool(table.publications) and not unsent
    worth_it = not may_delete or (not sent and (bloated or rows.spent > _MOST_DELETED))
    if worth_it and rows.total - rows.spent <= _MOST_KEPT:
        try:
            with session.connection.transaction(), session.briefly(building.BRIEFLY):
                session.set(enable_seqscan="off")
                session.execute(render("seals/rewrite", unsent=unsent))
        except psycopg.errors.LockNotAvailable:
            pass
        else:
            if sent:
                warn(
                    f"{strays} was truncated to clear out old rows, and is in the publication "
                    f"{some(table.publications)}; run leafprobe seal on the subscribers"
                )
            return int(rows.strays)
    if not may_delete:
        raise BusyError(
            f"{strays} cannot be emptied just now, and deleting {rows.spent:,} rows one by one "
            f"would stall the subscribers of {some(table.publications)}"
        )
    if rows.spent:
        session.execute(render("seals/forget"))
    return int(rows.strays)
