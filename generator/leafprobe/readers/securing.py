"""Replacing the functions of format 1 stores, which could lend their owner's rights."""

from leafprobe.catalog import store as catalog_store
from leafprobe.database import Session
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.sqltext.names import some
from leafprobe.sqltext.sqlfiles import template


def secure(session: Session, installed: InstalledReaders) -> str:
    """Takes no lock that a reader or a writer waits for. Returns what to tell the user."""
    entry, parts = installed.entry, installed.store
    bodies = parts.bodies(entry) if parts.table == entry.config.name else {}
    unsafe = [part for part in installed.unsafe if part.may_change]
    replaced = {part.name: bodies[part.name] for part in unsafe if part.name in bodies}
    if replaced:
        stamp = parts.store.stamp(entry)
        session.execute(
            template("seals/functions", store=parts.store, bodies=replaced, stamp=stamp)
        )
    # The others may have no config any more, as after a rename. They lose their owner's rights.
    for part in unsafe:
        if part.name not in replaced:
            stamp = catalog_store.stamp(part.stamp["table"], part.stamp["prefix"])
            session.execute(template("seals/disown", part=part, stamp=stamp))
    return (
        f"the functions of the seals on {some({part.stamp['table'] for part in unsafe})} were made "
        "safe, which broke those seals; misses visit every leaf until leafprobe seal or a watcher "
        "has made them anew"
    )
