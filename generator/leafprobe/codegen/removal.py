"""The SQL text that removes the functions and seals of some entries."""

from collections.abc import Sequence
from dataclasses import dataclass

from leafprobe.catalog.entries import lock_key
from leafprobe.catalog.store import Store
from leafprobe.codegen import kinds, stamps
from leafprobe.sqltext.names import Name, spell
from leafprobe.sqltext.sqlfiles import template


@dataclass(frozen=True)
class Target:
    """An entry by its names alone, as its table may be gone."""

    table: Name
    prefix: str

    @property
    def store(self) -> Store:
        return Store(self.table.schema, self.prefix)

    @property
    def spelt_prefix(self) -> str:
        return spell(self.prefix)

    @property
    def known_names(self) -> list[str]:
        return kinds.all_names(self.prefix)


def of_function(signature: str) -> str:
    """A trigger function takes its trigger and its arbiter with it."""
    return template("install/drop_function", signature=signature, mark=stamps.MARK)


def sql(targets: Sequence[Target]) -> str:
    lock_keys = [
        *sorted(target.store.lock_key for target in targets),
        *sorted(lock_key(target.table.schema, target.prefix) for target in targets),
    ]
    return template("install/remove", targets=targets, lock_keys=lock_keys, mark=stamps.MARK)
