"""Taking down those objects of ours that stopped a statement, and no others."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial

import psycopg

from leafprobe.codegen import removal
from leafprobe.database import Session
from leafprobe.errors import DatabaseError
from leafprobe.migrations.published import Readers, StampedFunction, all_readers
from leafprobe.seals.unseal import give_way
from leafprobe.sqltext.quoting import identifier

# dependent_objects_still_exist, and the feature_not_supported of retyping a column in a trigger
IN_THE_WAY = ("2BP01", "0A000")


def clear(session: Session, detail: str) -> bool:
    """False if the error's detail names nothing of ours."""
    everything = all_readers(session)
    # A script may have set a search_path of its own. A bare name then has to be unambiguous.
    prefixes = Counter(prefix for _, prefix in everything)
    shared = {schema for schema, prefix in everything if prefixes[prefix] > 1}
    schemas = sorted({schema for schema, _ in everything} - shared)
    for path in (None, "pg_catalog", *map(identifier, schemas)):
        blamed = partial(_blamed, session, detail, path)
        found = False
        for readers in everything.values():
            if not readers.newer and (named := blamed("pg_proc", list(readers.oids))):
                drop(session, readers, [f for f in readers.functions if f.oid in named])
                found = True
        if give_way(session, blamed) or found:
            return True
    return False


def drop(session: Session, readers: Readers, functions: Iterable[StampedFunction]) -> None:
    session.lock([readers.lock_key])
    for function in functions:
        try:
            session.execute(removal.of_function(function.signature))
        except psycopg.errors.DependentObjectsStillExist as error:
            raise DatabaseError(
                f"{function.signature} has to be dropped, but {error.diag.message_detail}",
                "drop that earlier in the migration, and create it again afterwards",
            ) from error


def _blamed(
    session: Session, detail: str, path: str | None, catalog: str, oids: Sequence[int]
) -> list[int]:
    with session.scratch():
        if path:
            session.set(search_path=path)
        rows = session.rows("migrations/blamed", f"pg_catalog.{catalog}", list(oids), detail)
    return [row.oid for row in rows]
