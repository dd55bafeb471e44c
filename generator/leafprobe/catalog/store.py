"""The store: the sequences, runs and functions that the seals of one entry share."""

import json
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

from leafprobe.catalog import marks
from leafprobe.catalog.entries import LocatedEntry, lock_key
from leafprobe.database import Session
from leafprobe.sqltext import names
from leafprobe.sqltext.names import Name, parse_identifier
from leafprobe.sqltext.sqlfiles import template

FORMAT = 3
RUN = "MATERIALIZED VIEW"
# The stamp is in each comment and starts each body, so that no one loss disowns a part.
MARK = "leafprobe seals "
TAG_LENGTH = 8  # of a run's
_DIGITS = 6  # of a word's index, at most


@dataclass(frozen=True)
class Store:
    schema: str
    prefix: str

    # Triggers fire in the order of their names.
    LAST: ClassVar[str] = "~leafprobe_"

    @classmethod
    def of(cls, entry: LocatedEntry) -> "Store":
        return cls(entry.table.name.schema, entry.prefix)

    @property
    def fuse(self) -> Name:
        return self._name("_seal_fuse")

    @property
    def reopen(self) -> Name:
        return self._name("_seal_reopen")

    @property
    def feed(self) -> Name:
        """The function that runs are made from. It comes with the first of them."""
        return self._name("_seal_feed")

    @property
    def word_stem(self) -> str:
        return names.fit(self.prefix, "_seal_marks_" + "0" * _DIGITS)[:-_DIGITS]

    @property
    def gate_stem(self) -> str:
        return self.gate("0" * TAG_LENGTH).name[:-TAG_LENGTH]

    def word(self, index: int) -> Name:
        return Name(self.schema, f"{self.word_stem}{index}")

    def index_of(self, name: Name) -> int | None:
        """Of the word with this name."""
        found = re.fullmatch(rf"{re.escape(self.word_stem)}(0|[1-9][0-9]*)", name.name)
        return int(found[1]) if found and name.schema == self.schema else None

    def run(self, tag: str) -> Name:
        return self._name(f"_seal_run_{tag}")

    def gate(self, tag: str) -> Name:
        return self._name(f"_seal_gate_{tag}")

    @property
    def former_table(self) -> Name:
        """Older formats have one, which only its name may give away."""
        return self._name("_strays")

    @property
    def triggers(self) -> dict[tuple[str, str], str]:
        return {
            (timing, event): names.fit(f"{start}{self.prefix}", end)
            for timing, start in (("BEFORE", self.LAST), ("AFTER", "leafprobe_"))
            for event, end in (("INSERT", "_seal"), ("UPDATE", "_seal_update"))
        }

    @property
    def lock_key(self) -> int:
        """Not the readers' lock: a long fill must not hold up a publication."""
        return lock_key(self.schema, f"{self.prefix}\0seals")

    @property
    def marks_lock_key(self) -> int:
        return lock_key(self.schema, f"{self.prefix}\0marks")

    def stamp(self, entry: LocatedEntry, **fields: object) -> str:
        return stamp(entry.config.name, self.prefix, **fields)

    def _name(self, suffix: str) -> Name:
        return Name(self.schema, names.fit(self.prefix, suffix))


@dataclass(frozen=True)
class StorePart:
    """A relation or a function that has a store's stamp, or one of its names."""

    kind: str
    oid: int
    nspname: str
    object_name: str
    signature: str
    remark: str | None
    body: str | None
    owner_oid: int
    may_change: bool
    readable: bool  # by PUBLIC or, for a run, by its owner
    definer: bool
    filenode: int
    unlogged: bool
    made: int | None  # the version of a function's body, or of the fuse's owner and grants

    @property
    def name(self) -> Name:
        return Name(self.nspname, self.object_name)

    @cached_property
    def stamp(self) -> dict[str, Any]:
        return read_stamp(self.remark) or read_stamp(self.body)

    @property
    def is_trigger_function(self) -> bool:
        return self.kind == "FUNCTION" and self.signature.endswith("()")

    @property
    def is_outdated(self) -> bool:
        """Whether it belongs to a store of an older format."""
        own = read_stamp(self.body) or self.stamp
        return self.kind == "TABLE" or own.get("format", FORMAT) < FORMAT

    def __str__(self) -> str:
        return f"{self.kind.lower()} {self.signature}"


@dataclass(frozen=True)
class StoreParts:
    store: Store
    ours: tuple[StorePart, ...]  # of any format, in an order in which they can be dropped
    foreign: tuple[StorePart, ...]

    @classmethod
    def read(cls, session: Session, store: Store) -> "StoreParts":
        wanted = [store.fuse, store.reopen, store.feed]
        spelt = [name.name for name in (*wanted, store.former_table)]
        # A part that was moved to another schema still names this one in its stamp.
        start = stamp(f"{names.spell(store.schema)}.", "").partition('", "prefix"')[0]
        stems = store.word_stem, store.gate_stem, start, store.reopen.name
        found = session.read(StorePart, "seals/objects", store.schema, spelt, MARK, *stems)
        stamped = {part.oid: part for part in found if part.stamp.get("prefix") == store.prefix}
        named = [p for p in found if p.name in wanted or store.index_of(p.name) is not None]
        # What has lost its comment is vouched for by the other parts of its format.
        vouched = {part.is_outdated for part in stamped.values()}
        bare = [p for p in named if p.kind == "SEQUENCE" and False in vouched]
        runs = (p.object_name[-TAG_LENGTH:] for p in stamped.values() if p.kind == RUN)
        gates = set(map(store.gate, runs))
        bare += [p for p in found if p.kind == "VIEW" and p.name in gates]
        bare += [p for p in found if p.name == store.former_table and True in vouched]
        ours = [p for p in found if p.oid in stamped or (p in bare and not p.stamp)]
        return cls(store, tuple(ours), tuple(part for part in named if part not in ours))

    @property
    def newer(self) -> bool:
        return any(part.stamp.get("format", 0) > FORMAT for part in self.ours)

    @property
    def table(self) -> str | None:
        """The one that it was made for."""
        return next((str(part.stamp["table"]) for part in self.ours if part.stamp), None)

    @property
    def renewable(self) -> bool:
        """Whether its sequences and functions have their names, so that they can be made as new."""
        store = self.store
        return all(
            part.name in (store.fuse, store.reopen, store.feed) or part in self.words.values()
            for part in self.ours
            if part.kind in ("SEQUENCE", "FUNCTION") and not part.is_outdated
        )

    @cached_property
    def words(self) -> dict[int, StorePart]:
        found = ((self.store.index_of(part.name), part) for part in self.ours)
        return {index: part for index, part in found if index is not None}

    @property
    def sequences(self) -> list[StorePart]:
        return [part for part in self.ours if part.kind == "SEQUENCE"]

    @property
    def relations(self) -> list[StorePart]:
        return [part for part in self.ours if part.kind != "FUNCTION"]

    @property
    def trigger_functions(self) -> list[int]:
        return [part.oid for part in self.ours if part.is_trigger_function]

    @property
    def tag(self) -> int:
        """A random number, which is new each time that the store is made as new."""
        return self._noted("tag")

    @property
    def made(self) -> int:
        """The version that the transaction which did so gave to catalog rows."""
        return self._noted("made")

    @property
    def column(self) -> int:
        """The number in the table of the id that it was made for."""
        return self._noted("column")

    def named(self, name: Name) -> StorePart | None:
        return self._by_name.get(name)

    def oid(self, name: Name) -> int | None:
        return part.oid if (part := self.named(name)) else None

    def body(self, entry: LocatedEntry, tag: int, made: int, column: int) -> str:
        """What the trigger function should hold."""
        stamp = self.store.stamp(entry, oid=entry.table.oid, column=column, tag=tag, made=made)
        given = {"table": entry.table.oid, "tag": tag, "made": made, "stamp": stamp}
        return template("seals/reopen", parts=self, marks=marks, **given)

    def fit(self, session: Session, entry: LocatedEntry) -> bool:
        """Whether the catalog has it as it was made, and for this config."""
        function, fuse = self.named(self.store.reopen), self.named(self.store.fuse)
        if not (function and function.definer and fuse and 0 in self.words and self.renewable):
            return False
        id_ = session.rows("seals/id_column", entry.table.oid, parse_identifier(entry.config.id))
        return (
            bool(id_)
            and function.body == self.body(entry, self.tag, self.made, id_[0].attnum)
            and function.made == fuse.made == self.made
            and all(
                part.readable
                and part.owner_oid == function.owner_oid
                and part.stamp.get("filenode") == part.filenode
                for part in self.sequences
            )
        )

    @cached_property
    def _by_name(self) -> dict[Name, StorePart]:
        return {part.name: part for part in self.ours}

    def _noted(self, field: str) -> int:
        function = self.named(self.store.reopen)
        value = read_stamp(function.body if function else None).get(field)
        return value if isinstance(value, int) else 0


def stamp(table: str, prefix: str, /, **fields: object) -> str:
    return MARK + json.dumps({"format": FORMAT, "table": table, "prefix": prefix, **fields})


def read_stamp(text: str | None) -> dict[str, Any]:
    """That of a comment, or of a body's first line."""
    line = (text or "").removeprefix("-- ").partition("\n")[0]
    if not line.startswith(MARK):
        return {}
    try:
        fields = json.loads(line.removeprefix(MARK))
        known = {key: str(fields[key]) for key in ("table", "prefix")}
        return {**fields, **known, "format": int(fields["format"])}
    except (ValueError, TypeError, KeyError, RecursionError):
        return {}


def all_stores(session: Session) -> list[Store]:
    found = session.read(StorePart, "seals/objects", None, None, MARK, *[None] * 4)
    return list(dict.fromkeys(Store(p.nspname, p.stamp["prefix"]) for p in found if p.stamp))
