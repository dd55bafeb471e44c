"""Prefixes for the entries that cannot have their table's name."""

from dataclasses import dataclass, field
from functools import cached_property

from leafprobe.catalog.store import Store
from leafprobe.codegen import kinds, stamps
from leafprobe.commands.init import id_columns
from leafprobe.database import Session
from leafprobe.sqltext.names import Name, fit, spell


@dataclass
class Prefixes:
    session: Session
    _taken: dict[str, set[str]] = field(default_factory=dict)  # by schema

    def claim(self, table: Name, column: str) -> str:
        """`run_events` for run_id of events, unless one of its names is or may come to be taken."""
        if published := self._published.get((str(table), spell(column))):
            return published
        return self.fresh(table, column)

    def fresh(self, table: Name, column: str) -> str:
        """The same for a further entry, which may not share a published one's prefix."""
        taken = self._taken_in(table.schema)
        stem = id_columns.stem(column)
        wish = f"{stem}_{table.name}" if stem else f"{table.name}_by_{column.lower()}"
        prefix, number = fit(wish), 1
        while not taken.isdisjoint(_names(table.schema, prefix)):
            number += 1
            prefix = fit(wish, f"_{number}")
        taken |= _names(table.schema, prefix)
        return spell(prefix)

    @cached_property
    def _published(self) -> dict[tuple[str, str], str]:
        """A second run must not rename functions that programs already call."""
        configs = (f.stamp.config for f in stamps.read_all(self.session) if f.stamp)
        return {
            (config.name, config.id): config.prefix
            for config in configs
            if config.prefix
            and not config.one_row
            and not config.name.endswith(f".{config.prefix}")
        }

    def _taken_in(self, schema: str) -> set[str]:
        if schema not in self._taken:
            rows = self.session.rows("init/names", schema)
            prefixes = [row.taken for row in rows if row.is_prefix]
            self._taken[schema] = {row.taken for row in rows}.union(
                *(_names(schema, prefix) for prefix in prefixes)
            )
        return self._taken[schema]


def _names(schema: str, prefix: str) -> set[str]:
    store = Store(schema, prefix)
    of_seals = (name.name for name in (store.fuse, store.reopen, store.feed, store.word(0)))
    return {prefix, *kinds.all_names(prefix), *of_seals}
