"""Readers that are right for any tree, because they know none."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.facts import CatalogFacts
from leafprobe.catalog.layout import TableLayout
from leafprobe.codegen.rendering import ReaderScript
from leafprobe.codegen.signatures import Function
from leafprobe.probing.plan import NO_PROBES
from leafprobe.sqltext.names import parse_identifier


@dataclass(frozen=True)
class PortableScript(ReaderScript):
    """Of the tree, only its key columns show, as `P_lookup` returns them."""

    portable: ClassVar[bool] = True

    @classmethod
    def of(
        cls, entry: LocatedEntry, layout: TableLayout, facts: CatalogFacts, taken: frozenset[str]
    ) -> "PortableScript":
        named = {parse_identifier(text) for text in (entry.config.id, *entry.config.columns)}
        # A column may be a key here and none on a database that has no branches yet.
        columns = {name: type_ for name, type_ in facts.columns.items() if name in named}
        anywhere = CatalogFacts(
            leaves=0,
            detaching=[],
            tree="",
            columns=columns,
            live_columns=facts.live_columns,
            enum_labels=[],
            row_security=False,
            rival_index=False,
        )
        return cls(entry, layout, anywhere, NO_PROBES, None, taken)

    @cached_property
    def expressions(self) -> set[str]:
        return set()

    @cached_property
    def branches(self) -> list[int]:
        return []

    @cached_property
    def ordered_search(self) -> bool:
        return False

    def settings(self, function: Function) -> dict[str, str]:
        """How best to steer the planner depends on the tree, so it plans as for the plain query."""
        return {
            name: "auto" if name == "plan_cache_mode" else value
            for name, value in super().settings(function).items()
            if not name.startswith("enable_")
        }

    def leaf_list(self) -> str:
        return "{}"
