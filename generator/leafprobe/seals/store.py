"""Making a store, and taking one down with its triggers, of any format, in nobody's way."""

import secrets
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

from psycopg import errors

from leafprobe.catalog import marks
from leafprobe.catalog.entries import LocatedEntry, existing_tables
from leafprobe.catalog.seals import Seal, Seals, read_fuse, read_triggers, read_words
from leafprobe.catalog.store import Store, StoreParts
from leafprobe.database import Session
from leafprobe.errors import BusyError, DatabaseError, DeadlineError, LeafprobeError, log
from leafprobe.sqltext.names import Name, parse_identifier, some
from leafprobe.sqltext.quoting import identifier

_T = TypeVar("_T")
_POLL = 0.25
_LONGEST_PAUSE = 8
# Whoever queues behind a change to a leaf's triggers waits this long at most.
BRIEFLY = "250ms"


def check_store(session: Session, entry: LocatedEntry, parts: StoreParts) -> None:
    """Raise unless the store is ours to make or to change."""
    if parts.foreign:
        raise LeafprobeError(
            f"{parts.foreign[0].signature} was not made by leafprobe",
            "rename it, or give the readers another prefix",
        )
    _check_ours(parts)
    owner = parts.table
    if owner not in (None, entry.config.name) and existing_tables(session, [str(owner)], "p"):
        raise LeafprobeError(
            f"{parts.ours[0].signature} belongs to the seals of {owner}",
            "give the readers of this table another prefix",
        )


def _check_ours(parts: StoreParts) -> None:
    if parts.newer:
        raise LeafprobeError(
            f"{parts.ours[0].signature} was made by a newer leafprobe", "upgrade leafprobe"
        )
    if theirs := [part for part in parts.ours if not part.may_change]:
        raise DatabaseError(
            f"permission denied: another role owns {theirs[0].signature}",
            "seal and unseal as the role that owns the table; if that has changed, give it the "
            "store's sequences, views and functions with ALTER ... OWNER TO, or seal once as a "
            "superuser",
        )


def create_store(session: Session, entry: LocatedEntry) -> None:
    """Make the store, or make what is there as new. That breaks every seal.

    No sequence is dropped, since a pg_dump that is under way would fail without it.
    """
    store = Store.of(entry)
    session.lock([store.lock_key])
    parts = StoreParts.read(session, store)
    if (seals := Seals.read(session, entry, parts)) and not seals.void:
        return  # another sealer was quicker
    check_store(session, entry, parts)
    session.set(lock_timeout=BRIEFLY)
    make_sequence(session, entry, parts, store.fuse, 2**61 + secrets.randbits(60))
    tag = read_fuse(session, store)
    for index in sorted({0, *parts.words}):
        make_sequence(session, entry, parts, store.word(index), marks.label(tag, index))
    maker = session.row("seals/maker", parts.oid(store.fuse))
    id_ = session.row("seals/id_column", entry.table.oid, parse_identifier(entry.config.id))
    body = StoreParts.read(session, store).body(entry, tag, maker.turn % 2**32, id_.attnum)
    session.run("seals/function", store=store, body=body, stamp=store.stamp(entry), maker=maker)


def make_sequence(
    session: Session, entry: LocatedEntry, parts: StoreParts, name: Name, value: int
) -> None:
    maker = session.row("seals/maker", parts.oid(parts.store.fuse))
    given = {"name": name, "old": parts.named(name), "is_fuse": name == parts.store.fuse}
    session.run("seals/sequence", value=value, maker=maker, **given)
    restamp(session, entry, "SEQUENCE", name, filenode=session.value("seals/filenode", str(name)))


def restamp(session: Session, entry: LocatedEntry, kind: str, name: Name, **fields: object) -> None:
    stamp = Store.of(entry).stamp(entry, **fields)
    session.run("seals/stamp", kind=kind, name=name, stamp=stamp)


def unmark(session: Session, parts: StoreParts) -> None:
    """Clear the marks of seals that have gone, so that others can have them.

    A reader that still goes by such a seal reads the marks first, and then finds it broken.
    """
    kept = {index: marks.LABEL for index in parts.words if index}
    for seal in read_triggers(session, parts):
        if seal.mark is not None and (index := marks.word_of(seal.mark)) in kept:
            kept[index] |= marks.mask(seal.mark)
    values, summary = read_words(session, parts), marks.LABEL
    for index, bits in kept.items():
        summary |= marks.mask(index - 1) if values[index] & bits > marks.LABEL else 0
    if any(values[index] & ~bits for index, bits in {0: summary, **kept}.items()):
        words = [(index, parts.words[index].oid, bits) for index, bits in kept.items()]
        given = {"store": parts.store, "summary": parts.words[0].oid, "kept": words}
        session.run("seals/unmark", marks=marks, **given)


def store_contents(session: Session, store: Store) -> tuple[StoreParts, list[Seal]]:
    """All that there is to remove."""
    parts = StoreParts.read(session, store)
    _check_ours(parts)
    return parts, read_triggers(session, parts)


def take_down(session: Session, store: Store) -> None:
    """One short transaction for each leaf. Readers sweep from the first one on."""

    def release(parts: StoreParts, seal: Seal) -> None:
        session.lock([store.lock_key])
        session.set(lock_timeout=BRIEFLY)
        disarm(session, parts, seal.oid)

    def drop_unless_in_use() -> tuple[StoreParts, list[Seal]]:
        session.lock([store.lock_key])
        parts, found = store_contents(session, store)
        seals = [seal for seal in found if seal.may_change]
        session.set(lock_timeout=BRIEFLY)
        for part in () if seals else parts.ours:
            session.run("seals/drop", part=part)
        return parts, seals

    parts, _ = session.transact(partial(store_contents, session, store))
    relations = [part.oid for part in parts.relations]
    while True:
        parts, seals = transact_when_free(session, drop_unless_in_use, relations)
        if not seals:
            return
        for seal in seals:
            transact_when_free(session, partial(release, parts, seal), [seal.oid])


def disarm(session: Session, parts: StoreParts, leaf: int) -> None:
    """Drop our triggers from a leaf, and no other that takes one of their names meanwhile."""
    look = partial(session.rows, "seals/own_triggers", parts.trigger_functions, leaf)
    for own in look():
        name = Name(own.nspname, own.relname)
        changed = f"{name} or its trigger was renamed or replaced while its seal was removed"
        try:
            # DROP TRIGGER would wait with a weaker lock in hand, and deadlock a reader that goes on
            # to drop the leaf. An owner that has given up its right to write cannot avoid that.
            if own.may_lock:
                session.run("seals/lock_table", table=identifier(name))
            held = session.row("seals/hold_trigger", own.oid, own.tgfoid, *name, own.tgname)
        except (errors.InvalidSchemaName, errors.UndefinedTable, errors.UndefinedObject):
            raise BusyError(changed) from None
        if not held.is_held:
            raise BusyError(changed)
        # One that has been given another function is no longer ours.
        if held.is_ours:
            session.run("seals/disarm", leaf=name, trigger=own.tgname)
            # Nobody else could drop it, so if it is gone, DROP took the right one.
            if own.oid in (left.oid for left in look()):
                raise BusyError(changed)


class _Holder(NamedTuple):
    virtualtransaction: str
    pid: int | None
    known: str  # its role, program and state
    relation: str

    def __str__(self) -> str:
        who = f"the server process {self.pid}" if self.pid else "a prepared transaction"
        return f"{who}{self.known and f' ({self.known})'}, which holds {self.relation}"


def transact_when_free(session: Session, work: Callable[[], _T], relations: Sequence[int]) -> _T:
    """Like `Session.transact`, but it tries again only once those in its way have ended."""
    cause, pause = "", _POLL

    def holders() -> list[_Holder]:
        return session.transact(lambda: session.read(_Holder, "seals/holders", list(relations)))

    try:
        while True:
            try:
                with session.transaction():
                    return work()
            except BusyError as error:
                cause = cause or error.message
            first = {holder.virtualtransaction for holder in holders()}
            session.deadline.sleep(_POLL)
            while left := {str(h) for h in holders() if h.virtualtransaction in first}:
                if (now := f"waiting for {some(left)}") != cause:
                    cause = now
                    log.warning("%s", cause)
                session.deadline.sleep(_POLL)
            session.deadline.sleep(pause - _POLL)
            pause = min(2 * pause, _LONGEST_PAUSE)
    except DeadlineError as error:
        if not cause:
            raise
        raise BusyError(
            f"{error.message}: {cause}", "end that transaction, or allow more with --timeout"
        ) from error
