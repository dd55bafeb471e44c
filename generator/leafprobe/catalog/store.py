"""The store: the strays table of a set of readers, and the three functions that guard it."""

import json
from dataclasses import dataclass
from typing import Any

from leafprobe import names
from leafprobe.catalog.site import Site, lock_key
from leafprobe.database import Row, Session
from leafprobe.names import Name, parse_identifier
from leafprobe.sqlfiles import template

FORMAT = 1
# The stamp is in each comment and starts each body, so that no one loss disowns a part.
_MARK = "leafprobe seals "


@dataclass(frozen=True)
class Store:
    schema: str
    prefix: str

    @classmethod
    def of(cls, site: Site) -> "Store":
        return cls(site.table.name.schema, site.prefix)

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
    def functions(self) -> tuple[Name, ...]:
        return self.add, self.find, self.done

    @property
    def trigger(self) -> str:
        return names.fit(f"leafprobe_{self.prefix}", "_seal")

    @property
    def lock_key(self) -> int:
        """Not the readers' lock: a long fill must not hold up a publication."""
        return lock_key(self.schema, f"{self.prefix}\0seals")

    def stamp(self, site: Site) -> str:
        fields = {"format": FORMAT, "table": site.config.name, "prefix": self.prefix}
        return _MARK + json.dumps(fields)

    def bodies(self, site: Site) -> dict[Name, str]:
        context = {"store": self, "stamp": self.stamp(site), "id": parse_identifier(site.config.id)}
        files = {self.add: "add", self.find: "find", self.done: "done"}
        return {name: template(f"seals/{file}", **context) for name, file in files.items()}

    def _name(self, suffix: str) -> Name:
        return Name(self.schema, names.fit(self.prefix, f"_strays{suffix}"))


@dataclass(frozen=True)
class Part:
    """A table or a function that has one of a store's names."""

    kind: str
    oid: int
    name: Name
    signature: str
    body: str | None
    owner: int
    may_change: bool
    usable: bool
    stamp: dict[str, Any]

    def __str__(self) -> str:
        return f"{self.kind.lower()} {self.signature}"


@dataclass(frozen=True)
class Parts:
    store: Store
    ours: tuple[Part, ...]
    foreign: tuple[Part, ...]

    @classmethod
    def read(cls, session: Session, store: Store) -> "Parts":
        wanted = [name.name for name in (store.strays, *store.functions)]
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
    def table(self) -> str | None:
        """The one that it was made for."""
        return next((str(part.stamp["table"]) for part in self.ours if part.stamp), None)

    def oid(self, name: Name) -> int | None:
        return next((part.oid for part in self.ours if part.name == name), None)

    def fit(self, site: Site) -> bool:
        """Whether all are there, and as this release would make them for this config."""
        if not self.oid(self.store.strays) or len({part.owner for part in self.ours}) > 1:
            return False
        bodies = {part.name: part.body for part in self.ours if part.body and part.usable}
        return bodies == self.store.bodies(site)


def all_stores(session: Session) -> list[Store]:
    found = map(_part, session.rows("seals/objects", None, None, _MARK))
    return list(dict.fromkeys(Store(p.name.schema, p.stamp["prefix"]) for p in found if p.stamp))


def _part(row: Row) -> Part:
    return Part(
        kind=row.kind,
        oid=row.oid,
        name=Name(row.nspname, row.object_name),
        signature=row.signature,
        body=row.body,
        owner=row.owner_oid,
        may_change=row.may_change,
        usable=row.usable,
        stamp=_stamp(row.remark or "") or _stamp((row.body or "").removeprefix("-- ")),
    )


def _stamp(text: str) -> dict[str, Any]:
    if not text.startswith(_MARK):
        return {}
    try:
        fields = json.loads(text.removeprefix(_MARK).partition("\n")[0])
        return {"format": int(fields["format"]), **{k: str(fields[k]) for k in ("table", "prefix")}}
    except (ValueError, TypeError, KeyError):
        return {}
