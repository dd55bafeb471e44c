"""Whether `unique = "enforced"` holds: the trigger, the arbiter, and which leaves were checked."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from leafprobe.catalog.entries import LocatedEntry
from leafprobe.codegen import kinds
from leafprobe.database import Row, Session
from leafprobe.sqltext.names import Name, parse_identifier
from leafprobe.sqltext.sqlfiles import macro, template

_PREFIX = "leafprobe "


class Leaf(NamedTuple):
    oid: int
    token: str
    file: int
    rows: float


@dataclass(frozen=True)
class Enforcement:
    entry: LocatedEntry
    facts: Row
    leaves: list[Leaf]

    @classmethod
    def read(cls, session: Session, entry: LocatedEntry) -> "Enforcement":
        name, config = name_of(entry), entry.config
        columns = [parse_identifier(column) for column in (config.id, *config.scope)]
        state = template("enforcement/state", name=name)
        (facts,) = session.execute(state, entry.table.oid, str(name), columns)
        return cls(entry, facts, [Leaf(*leaf) for leaf in facts.leaves or ()])

    def damage(self) -> Iterator[str]:
        """What a publication mends."""
        name = name_of(self.entry)
        if not self.facts.is_armed:
            yield f"the trigger {name.name} is missing or disabled"
        if not self.facts.is_whole:
            yield f"the table {name} is missing or changed, or its function has another owner"

    def lapses(self, session: Session) -> list[str]:
        """Where the trigger has noted a row that it could not check, or a crash has lost that."""
        if self.facts.is_standby or not self.facts.is_whole:  # a standby reads no unlogged table
            return []
        with session.scratch(enable_seqscan="off"):
            return [row.place for row in session.execute(self.sql("lapses"))]

    def unchecked(self, lapses: list[str]) -> list[Leaf]:
        """The leaves that may have rows which neither the trigger nor a check has seen."""
        try:
            record = json.loads((self.facts.remark or "").removeprefix(_PREFIX))
            checked = set(record["checked"].split()) if record["era"] == self.facts.era else set()
        except (ValueError, KeyError):
            checked = set()
        if lapses or self.facts.has_foreign or not self.facts.is_whole or self.facts.is_blind:
            return self.leaves
        return [leaf for leaf in self.leaves if leaf.token not in checked]

    def remark(self) -> str:
        """The arbiter's comment, once all these leaves are checked."""
        own = {"prefix": self.entry.prefix, "table": str(self.entry.table.name)}
        checked = " ".join(leaf.token for leaf in self.leaves)
        return _PREFIX + json.dumps({**own, "era": self.facts.era, "checked": checked})

    def sql(self, statement: str, *arguments: object) -> str:
        return macro("enforcement/arbiter", statement)(name_of(self.entry), *arguments)


def name_of(entry: LocatedEntry) -> Name:
    """Of the trigger, its function and the arbiter."""
    return Name(entry.table.name.schema, kinds.UNIQUE_CHECK.function_name(entry.prefix))
