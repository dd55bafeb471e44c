"""Taking over the stores of format 1, whose functions could lend their owner's rights."""

from collections.abc import Iterator
from contextlib import suppress

from psycopg.errors import LockNotAvailable

from leafprobe.catalog import seals as catalog_seals
from leafprobe.catalog import store as catalog_store
from leafprobe.catalog.entries import LocatedEntry, locate
from leafprobe.catalog.store import Store, StorePart, StoreParts
from leafprobe.codegen import stamps
from leafprobe.database import Session
from leafprobe.errors import ConfigError
from leafprobe.sqltext.names import Name, parse_identifier, some
from leafprobe.sqltext.quoting import identifier
from leafprobe.sqltext.sqlfiles import template


def secure(session: Session, entry: LocatedEntry) -> str | None:
    """Replace the unsafe functions in the entry's schema. Returns what to tell the user."""
    unsafe = _unsafe(session, entry)
    if not unsafe:
        return None
    inherited = {
        (each.config.name, each.prefix)
        for each in (entry, *_neighbours(session, entry))
        if _replace(session, each, unsafe)
    }
    # The others may have no config any more, as after a rename. They lose their owner's rights.
    for part in _unsafe(session, entry):
        stamp = catalog_store.stamp(part.stamp["table"], part.stamp["prefix"])
        session.execute(template("seals/disown", part=part, stamp=stamp))
    stores = {(part.stamp["table"], part.stamp["prefix"]) for part in unsafe}
    note = f"the functions of the seals on {some({table for table, _ in stores})} were made safe"
    if broken := {table for table, _ in stores - inherited}:
        return (
            f"{note}, which broke the seals of {some(broken)}; misses visit every leaf until "
            "leafprobe seal or a watcher has made them anew"
        )
    return f"{note}; the seals serve on until leafprobe seal or a watcher has made them anew"


def secure_if_needed(session: Session, entry: LocatedEntry) -> None:
    """In a transaction of its own."""

    def work() -> None:
        if _unsafe(session, entry):
            session.lock([entry.lock_key])
            secure(session, entry)

    session.transact(work)


def _unsafe(session: Session, entry: LocatedEntry) -> list[StorePart]:
    found = catalog_store.unsafe_functions(session, entry.table.name.schema)
    return [part for part in found if part.may_change]


def _neighbours(session: Session, entry: LocatedEntry) -> Iterator[LocatedEntry]:
    """The other sealed entries of its schema, as their stamps say."""
    schema = entry.table.name.schema
    stamped = (f.stamp for f in stamps.read_all(session) if f.schema == schema and f.stamp)
    for config in {stamp.config.prefix: stamp.config for stamp in stamped}.values():
        with suppress(ConfigError):
            if config.seal and config.prefix != entry.config.prefix:
                yield locate(session, config)


def _replace(session: Session, entry: LocatedEntry, unsafe: list[StorePart]) -> bool:
    """Whether the entry's seals have outlasted it."""
    parts = StoreParts.read(session, Store.of(entry))
    own = [part for part in parts.ours if part.oid in {p.oid for p in unsafe}]
    if not own or parts.table != entry.config.name:
        return False
    if _is_whole(entry, parts):
        # The guards wait for the writers of strays, and safety does not.
        with suppress(LockNotAvailable), session.connection.transaction(), session.briefly("250ms"):
            _inherit(session, entry, parts)
            return True
    bodies = parts.bodies(entry)
    _make_functions(session, entry, {p.name: bodies[p.name] for p in own if p.name in bodies})
    return False


def _is_whole(entry: LocatedEntry, parts: StoreParts) -> bool:
    """Whether it is all there, and was made for this id."""
    store, id_ = parts.store, identifier(parse_identifier(entry.config.id))
    bodies = {part.name: part.body or "" for part in parts.ours}
    return (
        parts.renewable
        and not parts.foreign
        and bodies.keys() == {store.strays, store.add, store.find, store.done}
        and f"ROW(NEW.{id_})" in bodies[store.add]
    )


def _inherit(session: Session, entry: LocatedEntry, parts: StoreParts) -> None:
    store, former = parts.store, catalog_seals.former_ground(session, entry, parts)
    _make_functions(session, entry, parts.bodies(entry))
    session.execute(template("seals/guards", store=store, stamp=store.stamp(entry)))
    owner = session.row("seals/size", parts.oid(store.strays)).owner_name
    session.execute(template("seals/grants", store=store, grantees=[], owner=owner))
    ground = catalog_seals.ground(session, entry, StoreParts.read(session, store))
    id_, under = parse_identifier(entry.config.id), catalog_seals.hashed(ground)
    noted = catalog_seals.Inheritance(entry.table.oid, id_, former, under)
    session.execute(template("seals/inherit", store=store, remark=noted.remark()))


def _make_functions(session: Session, entry: LocatedEntry, bodies: dict[Name, str]) -> None:
    store = Store.of(entry)
    session.execute(
        template("seals/functions", store=store, bodies=bodies, stamp=store.stamp(entry))
    )
