"""Replacing the functions of a format 1 store, which could lend their owner's rights."""

from leafprobe.catalog.site import Site
from leafprobe.catalog.store import Parts
from leafprobe.database import Session
from leafprobe.sqlfiles import template


def secure(session: Session, site: Site, parts: Parts) -> str:
    """Takes no lock that a reader or a writer waits for. Returns what to tell the user."""
    store = parts.store
    bodies = parts.bodies(site) if parts.table == site.config.name else {}
    unsafe = [part for part in parts.unsafe if part.may_change]
    replaced = {part.name: bodies[part.name] for part in unsafe if part.name in bodies}
    if replaced:
        stamp = store.stamp(site)
        session.execute(template("seals/functions", store=store, bodies=replaced, stamp=stamp))
    # One that was renamed, or serves some other table, just loses its owner's rights.
    for part in unsafe:
        if part.name not in replaced:
            session.execute(template("seals/disown", part=part))
    return (
        f"the functions that guard {store.strays} were replaced by safe ones, which broke the "
        "seals; misses visit every leaf until leafprobe seal or a watcher has made them anew"
    )
