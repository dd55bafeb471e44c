"""The store: the strays table of a set of readers, its runs, and the functions that guard it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from leafprobe.catalog import runs as catalog_runs
from leafprobe.catalog.entries import LocatedEntry, lock_key
from leafprobe.catalog.runs import Run
from leafprobe.database import Row, Session
from leafprobe.sqltext import names
from leafprobe.sqltext.names import Name, parse_identifier
from leafprobe.sqltext.sqlfiles import template

FORMAT = 2
RUN = "MATERIALIZED VIEW"
# The stamp is in each comment and starts each body, so that no one loss disowns a part.
_MARK = "leafprobe seals "


@dataclass(frozen=True)
class Store:
    schema: str
    prefix: str

    @classmethod
    def of(cls, entry: LocatedEntry) -> "Store":
        return cls(entry.table.name.schema, entry.prefix)

    @property
    def strays(self) -> Name:
        return self._name("")

    @property
    def add(self) -> Name:
        return self._name("_add")

    @property
    def find(self) -> Name:
        return self._name("_find")

    @property
    def done(self) -> Name:
        return self._name("_done")

    @property
    def keep(self) -> Name:
        return self._name("_keep")

    @property
    def feed(self) -> Name:
        """The function that runs are made from. It comes with the first of them."""
        return self._name("_feed")

    def run(self, tag: str) -> Name:
        return self._name("_" + tag)

    @property
    def functions(self) -> tuple[Name, ...]:
        return self.add, self.find, self.done, self.keep

    @property
    def trigger(self) -> str:
        return names.fit(f"leafprobe_{self.prefix}", "_seal")

    @property
    def lock_key(self) -> int:
        """Not the readers' lock: a long fill must not hold up a publication."""
        return lock_key(self.schema, f"{self.prefix}\0seals")

    def stamp(self, entry: LocatedEntry) -> str:
        return stamp(entry.config.name, self.prefix)

    def _name(self, suffix: str) -> Name:
        return Name(self.schema, names.fit(self.prefix, f"_strays{suffix}"))


@dataclass(frozen=True)
class StorePart:
    """A run, or a table or a function that has one of a store's names."""

    kind: str
    oid: int
    name: Name
    signature: str
    body: str | None
    owner: int
    may_change: bool
    usable: bool  # a table has its guards, and a reader may call a function
    definer: bool
    stamp: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.kind.lower()} {self.signature}"


class Intruders(NamedTuple):
    """A trigger on the strays runs with the rights of their owner."""

    grantees: list[str]  # who may make one, quoted by the server
    untrusted: list[
        str
    ]  # triggers with another role's function, or a condition that could call one
    trusted: list[str]


@dataclass(frozen=True)
class StoreParts:
    store: Store
    ours: tuple[StorePart, ...]
    foreign: tuple[StorePart, ...]

    @classmethod
    def read(cls, session: Session, store: Store) -> "StoreParts":
        wanted = [name.name for name in (store.strays, store.feed, *store.functions)]
        found = [_part(row) for row in session.rows("seals/objects", store.schema, wanted, _MARK)]
        # One that has been renamed is known by its stamp.
        found = [p for p in found if p.name.name in wanted or p.stamp.get("prefix") == store.prefix]
        vouched = any(part.stamp for part in found)
        ours = [p for p in found if p.stamp or (vouched and p.kind == "TABLE")]
        return cls(store, tuple(ours), tuple(part for part in found if part not in ours))

    @property
    def newer(self) -> bool:
        return any(part.stamp.get("format", 0) > FORMAT for part in self.ours)

    @property
    def older(self) -> bool:
        """Whether it still runs as an older release made it. Its seals cannot be judged here."""
        adders = (part for part in self.ours if part.name == self.store.add and part.definer)
        return any(_stamp_in(part.body).get("format", FORMAT) < FORMAT for part in adders)

    @property
    def table(self) -> str | None:
        """The one that it was made for."""
        return next((str(part.stamp["table"]) for part in self.ours if part.stamp), None)

    @property
    def renewable(self) -> bool:
        """Whether the table can stay, with its grants, while the rest is made again."""
        proper = {self.store.strays, self.store.feed, *self.store.functions}
        return (
            self.oid(self.store.strays) is not None
            and len({part.owner for part in self.ours}) == 1
            and all(part.name in proper or part.kind == RUN for part in self.ours)
        )

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        """Those that readers consult."""
        body = next((part.body for part in self.ours if part.name == self.store.find), None)
        return catalog_runs.parse(body or "", self.store.run)

    @property
    def relations(self) -> list[StorePart]:
        return [part for part in self.ours if part.kind != "FUNCTION"]

    def bodies(self, entry: LocatedEntry, runs: Sequence[Run] = ()) -> dict[Name, str]:
        """What the functions should hold."""
        store = self.store
        context = {
            "store": store,
            "stamp": store.stamp(entry),
            "id": parse_identifier(entry.config.id),
            "table": entry.table.oid,
            "strays": self.oid(store.strays) or 0,
        }
        files = {store.add: "add", store.done: "done", store.keep: "keep"}
        bodies = {
            name: template(f"seals/{file}", runs=(), **context) for name, file in files.items()
        }
        listed = {"listing": catalog_runs.listing(runs), "edition": catalog_runs.edition(runs)}
        return bodies | {store.find: template("seals/find", runs=runs, **listed, **context)}

    def intruders(self, session: Session) -> "Intruders":
        oid = self.oid(self.store.strays)
        rows = session.rows("seals/intruders", oid) if oid else []
        return Intruders(*rows[0]) if rows else Intruders([], [], [])

    def oid(self, name: Name) -> int | None:
        return next((part.oid for part in self.ours if part.name == name), None)

    def fit(self, entry: LocatedEntry) -> bool:
        """Whether all are there, and as this release would make them for this config."""
        if not self.renewable or not all(part.usable for part in self.ours):
            return False
        functions = [p for p in self.ours if p.body and (p.definer or p.name == self.store.keep)]
        return {part.name: part.body for part in functions} == self.bodies(entry, self.runs)


def stamp(table: str, prefix: str) -> str:
    return _MARK + json.dumps({"format": FORMAT, "table": table, "prefix": prefix})


def unsafe_functions(session: Session, schema: str) -> list[StorePart]:
    """Those of format 1 trust their caller to say which table is the store."""
    found = map(_part, session.rows("seals/unsafe", schema, f'-- {_MARK}{{"format": 1,'))
    return [part for part in found if part.stamp]


def all_stores(session: Session) -> list[Store]:
    found = map(_part, session.rows("seals/objects", None, None, _MARK))
    return list(dict.fromkeys(Store(p.name.schema, p.stamp["prefix"]) for p in found if p.stamp))


def _part(row: Row) -> StorePart:
    return StorePart(
        kind=row.kind,
        oid=row.oid,
        name=Name(row.nspname, row.object_name),
        signature=row.signature,
        body=row.body,
        owner=row.owner_oid,
        may_change=row.may_change,
        usable=row.usable,
        definer=row.definer,
        stamp=_stamp(row.remark or "") or _stamp_in(row.body),
    )


def _stamp_in(body: str | None) -> dict[str, Any]:
    return _stamp((body or "").removeprefix("-- "))


def _stamp(text: str) -> dict[str, Any]:
    if not text.startswith(_MARK):
        return {}
    try:
        fields = json.loads(text.removeprefix(_MARK).partition("\n")[0])
        return {"format": int(fields["format"]), **{k: str(fields[k]) for k in ("table", "prefix")}}
    except (ValueError, TypeError, KeyError, RecursionError):
        return {}
