"""The constants in which the condition looks up what to say of the partition key."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from leafprobe.catalog.bounds import Values
from leafprobe.catalog.seals import hashed
from leafprobe.catalog.tree import KeyPart
from leafprobe.probing.probes import Others
from leafprobe.probing.regions import Region, Regions, Stretch


@dataclass(frozen=True)
class RegionTables:
    """Regions are numbered from 0, so that neighbours on the key follow one another."""

    regions: Regions

    @property
    def part(self) -> KeyPart:
        return self.regions.key.parts[0]

    @property
    def token(self) -> int:
        """A plan that was made under one publication must not be read for another key."""
        return hashed(self.regions.key)

    @property
    def has_stretches(self) -> bool:
        return any(isinstance(region, Stretch) for region in self._numbers)

    @property
    def has_lists(self) -> bool:
        return any(
            isinstance(r, Others) or (isinstance(r, Values) and r.values) for r in self._numbers
        )

    @property
    def described(self) -> str:
        return _json(_described(region) for region in self._numbers)

    @property
    def of_statements(self) -> list[str | None]:
        return [
            None if group is None else self._numbered(group) for group in self.regions.of_statements
        ]

    @property
    def current(self) -> list[str]:
        return [self._numbered(group) for group in self.regions.current]

    def _numbered(self, group: Iterable[Region]) -> str:
        return "{" + ",".join(str(n) for n in sorted(map(self._numbers.__getitem__, group))) + "}"

    @cached_property
    def _numbers(self) -> dict[Region, int]:
        return {region: n for n, region in enumerate(self.regions.in_order)}


def _described(region: Region) -> dict[str, object]:
    match region:
        case Stretch(low, high, is_gap):
            return {"low": low, "high": high} | ({"gap": True} if is_gap else {})
        case Values(values, null):
            return {"listed": values} | ({"null": True} if null else {})
        case Others(bounds):
            taken = [value for b in bounds if isinstance(b, Values) for value in b.values]
            return {"unlisted": taken, "null": True}


def _json(items: Iterable[object]) -> str:
    return json.dumps(list(items), ensure_ascii=False, separators=(",", ":"))
