"""Making a store, and taking one down."""

from functools import partial

import psycopg

from leafprobe.catalog import seals as catalog_seals
from leafprobe.catalog.columns import Column
from leafprobe.catalog.entries import LocatedEntry, find
from leafprobe.catalog.seals import Seal
from leafprobe.catalog.store import Store, StoreParts
from leafprobe.database import Session
from leafprobe.errors import ConfigError, DatabaseError, LeafprobeError
from leafprobe.seals import patience
from leafprobe.seals.disarming import disarm
from leafprobe.sqltext.names import some, spell
from leafprobe.sqltext.sqlfiles import template

# Whoever queues behind a change to a leaf's triggers waits this long at most.
BRIEFLY = "250ms"


def unsealable(session: Session, table_oid: int, id_: Column) -> str | None:
    """Why this column can have no seals, if it cannot."""
    column = session.row("seals/id_column", table_oid, id_.name)
    try:
        with session.scratch():
            session.execute(template("seals/hashable", id=id_))
    except psycopg.errors.UndefinedFunction:
        return f"its type, {id_.type_text}, has no hash function"
    if column.is_generated:
        return "it is a generated column, which can change without a trigger firing"
    if id_.category in "AC" or (id_.category == "R" and not id_.builtin):
        return f"its type, {id_.type_text}, is made of others, and its hashes could change"
    return "its collation is not deterministic" if column.is_loose else None


def check_id(session: Session, entry: LocatedEntry, id_: Column) -> None:
    if cause := unsealable(session, entry.table.oid, id_):
        raise ConfigError(
            f"{entry.table.name} cannot be sealed on {spell(id_.name)}: {cause}",
            "leave out seal = true; the readers work without it",
        )


def check_store(session: Session, entry: LocatedEntry, parts: StoreParts) -> None:
    """Raise unless the store is ours to make or to change."""
    if parts.foreign:
        raise LeafprobeError(
            f"{parts.foreign[0].signature} was not made by leafprobe",
            "rename it, or give the readers another prefix",
        )
    _check_ours(parts)
    if parts.table not in (None, entry.config.name) and _exists(session, str(parts.table)):
        raise LeafprobeError(
            f"{parts.store.strays} belongs to the seals of {parts.table}",
            "give the readers of this table another prefix",
        )


def create(session: Session, entry: LocatedEntry) -> None:
    """Make the store, or renew what is there. That breaks every seal."""
    store = Store.of(entry)
    # A publication may be replacing the functions too.
    session.lock([store.lock_key, entry.lock_key])
    parts = StoreParts.read(session, store)
    if parts.fit(entry):
        return  # another sealer was quicker
    check_store(session, entry, parts)
    if new := not parts.ours:
        session.execute(template("seals/store", store=store, stamp=store.stamp(entry)))
        parts = StoreParts.read(session, store)
    context = {"store": store, "stamp": store.stamp(entry), "bodies": parts.bodies(entry)}
    session.set(lock_timeout=BRIEFLY)
    for step in ("functions", "guards"):
        session.execute(template(f"seals/{step}", **context))
    grantees = [row.grantee for row in session.rows("seals/grantees")] if new else []
    owner = session.row("seals/size", parts.oid(store.strays)).owner_name
    session.execute(template("seals/grants", store=store, grantees=grantees, owner=owner))


def shut_out_intruders(session: Session, parts: StoreParts) -> None:
    grantees, triggers, _ = parts.intruders(session)
    if triggers:
        raise LeafprobeError(
            f"the trigger {some(triggers)} on {parts.store.strays} may not be its owner's",
            "drop it",
        )
    if grantees:
        session.execute(template("seals/revoke_trigger", store=parts.store, grantees=grantees))


def unguard(session: Session, number: int | None) -> None:
    """Let this transaction complete the seal, or delete its strays."""
    session.set(**{"leafprobe.seal": str(number)})


def inventory(session: Session, store: Store) -> tuple[StoreParts, list[Seal]]:
    """All that there is to remove."""
    parts = StoreParts.read(session, store)
    _check_ours(parts)
    return parts, catalog_seals.triggers(session, parts, [])


def take_down(session: Session, store: Store) -> None:
    """One short transaction for each leaf. Readers sweep from the first one on."""

    def release(parts: StoreParts, seal: Seal) -> None:
        session.lock([store.lock_key])
        session.set(lock_timeout=BRIEFLY)
        disarm(session, parts, seal.oid)

    def drop_unless_in_use() -> tuple[StoreParts, list[Seal]]:
        session.lock([store.lock_key])
        parts, found = inventory(session, store)
        seals = [seal for seal in found if seal.may_change]
        session.set(lock_timeout=BRIEFLY)
        for part in () if seals else parts.ours:
            session.execute(template("seals/drop", part=part))
        return parts, seals

    parts, _ = session.transact(partial(inventory, session, store))
    relations = [part.oid for part in parts.relations]
    while True:
        parts, seals = patience.transact(session, drop_unless_in_use, relations)
        if not seals:
            return
        for seal in seals:
            patience.transact(session, partial(release, parts, seal), [seal.oid])


def _check_ours(parts: StoreParts) -> None:
    if parts.newer:
        raise LeafprobeError(
            f"{parts.store.strays} was made by a newer leafprobe", "upgrade leafprobe"
        )
    if theirs := [part for part in parts.ours if not part.may_change]:
        raise DatabaseError(
            f"permission denied: another role owns {theirs[0].signature}",
            "seal and unseal as the role that owns the table; if that has changed, give it the "
            "store's table, materialized views and functions with ALTER ... OWNER TO, or seal "
            "once as a superuser",
        )


def _exists(session: Session, table: str) -> bool:
    try:
        return bool(find(session, table, "p"))
    except ConfigError:
        return False
