"""Replacing the functions of a format 1 store, which could lend their owner's rights."""

from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.store import StoreParts
from leafprobe.database import Session
from leafprobe.sqltext.sqlfiles import template


def secure(session: Session, entry: LocatedEntry, parts: StoreParts) -> str:
    """Takes no lock that a reader or a writer waits for. Returns what to tell the user."""
    store = parts.store
    bodies = parts.bodies(entry) if parts.table == entry.config.name else {}
    unsafe = [part for part in parts.unsafe if part.may_change]
    replaced = {part.name: bodies[part.name] for part in unsafe if part.name in bodies}
    if replaced:
        stamp = store.stamp(entry)
        session.execute(template("seals/functions", store=store, bodies=replaced, stamp=stamp))
    # One that was renamed, or serves some other table, just loses its owner's rights.
    for part in unsafe:
        if part.name not in replaced:
            session.execute(template("seals/disown", part=part))
    return (
        f"the functions that guard {store.strays} were replaced by safe ones, which broke the "
        "seals; misses visit every leaf until leafprobe seal or a watcher has made them anew"
    )
