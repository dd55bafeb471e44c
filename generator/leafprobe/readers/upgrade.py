"""From a store of an older format to none. No reader of this release trusts one.

Its seals are replaced as broken ones are. What is left to do here is to disable the functions of
format 1, which could lend their owner's rights, and to drop the old parts.
"""

from typing import NamedTuple

from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.seals import read_triggers
from leafprobe.catalog.store import MARK, StorePart, StoreParts, read_stamp, stamp
from leafprobe.database import Session
from leafprobe.sqltext.names import some


class UnsafeFunction(NamedTuple):
    signature: str
    body: str
    is_trigger: bool
    may_change: bool


def unsafe_functions(session: Session, entry: LocatedEntry) -> list[UnsafeFunction]:
    """In the entry's schema, and this role's own in any."""
    start = f'-- {MARK}{{"format": 1,'
    found = session.read(UnsafeFunction, "upgrade/unsafe", entry.table.name.schema, start)
    return [function for function in found if read_stamp(function.body)]


def disable(session: Session, entry: LocatedEntry) -> list[str]:
    """Returns what to tell the user. The old readers see the change, and trust no seal."""
    tables = set()
    for function in unsafe_functions(session, entry):
        if function.may_change:
            old = read_stamp(function.body)
            given = {"function": function, "stamp": stamp(old["table"], old["prefix"])}
            session.run("upgrade/disable", **given)
            tables.add(old["table"])
    note = (
        f"the functions of the seals on {some(tables)} were made safe; misses visit every leaf "
        "until leafprobe seal or a watcher has made the seals anew"
    )
    return [note] if tables else []


def old_parts(parts: StoreParts) -> list[StorePart]:
    return [part for part in parts.ours if part.is_outdated]


def drop(session: Session, parts: StoreParts) -> list[str]:
    """Drop the old parts, once no leaf of ours has a trigger of theirs. Returns any warning."""
    if any(seal.outdated and seal.may_change for seal in read_triggers(session, parts)):
        return []
    if session.rows("upgrade/subscriptions", [part.oid for part in old_parts(parts)]):
        return [
            f"{parts.store.former_table} stays, as a subscription writes to it; run leafprobe seal "
            "on the publisher, refresh the subscription, and run it here again"
        ]
    for part in old_parts(parts):
        session.run("seals/drop", part=part)
    return []
