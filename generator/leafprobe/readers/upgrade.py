"""From a store of an older format to none. No reader of this release trusts one.

Its seals are replaced as broken ones are. What is left to do here is to disable the functions of
format 1, which could lend their owner's rights, and to drop the old parts.
"""

from leafprobe.catalog import store as catalog_store
from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.store import Store, StoreParts
from leafprobe.database import Row, Session
from leafprobe.sqltext.names import some
from leafprobe.sqltext.sqlfiles import template


def unsafe_functions(session: Session, entry: LocatedEntry) -> list[Row]:
    """In the entry's schema, and this role's own in any."""
    start = f'-- {catalog_store.MARK}{{"format": 1,'
    found = session.rows("upgrade/unsafe", entry.table.name.schema, start)
    return [function for function in found if catalog_store.read_stamp(function.body)]


def disable(session: Session, entry: LocatedEntry) -> list[str]:
    """Returns what to tell the user. The old readers see the change, and trust no seal."""
    tables = set()
    for function in unsafe_functions(session, entry):
        if function.may_change:
            old = catalog_store.read_stamp(function.body)
            given = {"function": function, "first_line": function.body.partition("\n")[0]}
            stamp = catalog_store.stamp(old["table"], old["prefix"])
            session.execute(template("upgrade/disable", stamp=stamp, **given))
            tables.add(old["table"])
    note = (
        f"the functions of the seals on {some(tables)} were made safe; misses visit every leaf "
        "until leafprobe seal or a watcher has made the seals anew"
    )
    return [note] if tables else []


def drop(session: Session, store: Store) -> list[str]:
    """Drop the old parts, once no leaf of ours has a trigger of theirs. Returns why they stay."""
    old = [part for part in StoreParts.read(session, store).ours if part.is_outdated]
    if session.rows("upgrade/subscriptions", [part.oid for part in old]):
        return [
            f"{store.former_table} stays, as a subscription writes to it; run leafprobe seal on "
            "the publisher, refresh the subscription, and run it here again"
        ]
    for part in old:
        session.execute(template("seals/drop", part=part))
    return []
