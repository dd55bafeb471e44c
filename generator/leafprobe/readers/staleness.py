"""Whether a table's readers are current and, if not, why."""

import dataclasses
import enum
from collections.abc import Iterator
from dataclasses import dataclass

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import CatalogFacts, LocatedEntry, read_facts
from leafprobe.catalog.seals import Seals
from leafprobe.catalog.store import Store, StoreParts
from leafprobe.codegen import kinds, stamps
from leafprobe.codegen.stamps import InstalledFunction, Stamp
from leafprobe.config import Table
from leafprobe.database import Session
from leafprobe.readers import upgrade
from leafprobe.readers.enforcement import Enforcement
from leafprobe.sqltext.names import some, spell

UNUSED_SEALS = (
    "the readers do not use the seals, as no short list of probes covers the other leaves; "
    "misses visit every leaf"
)
PORTABLE = "they are portable: they list no leaves, so they cost what the plain query does"


class State(enum.StrEnum):
    CURRENT = "current"
    STALE = "stale"
    MISSING = "missing"
    NEWER = "newer"  # published by a later release, which this one leaves alone


@dataclass(frozen=True)
class Reason:
    code: str
    text: str


@dataclass(frozen=True)
class InstalledReaders:
    """The installed readers beside what the catalog and the config say now."""

    entry: LocatedEntry
    facts: CatalogFacts
    functions: list[InstalledFunction]
    store: StoreParts
    seals: Seals | None
    unsafe: list[upgrade.UnsafeFunction]
    enforcement: Enforcement | None

    @classmethod
    def read(cls, session: Session, entry: LocatedEntry) -> "InstalledReaders":
        store = StoreParts.read(session, Store.of(entry))
        seals = Seals.read(session, entry, store) if entry.config.seal else None
        facts = read_facts(session, entry)
        unsafe = upgrade.unsafe_functions(session, entry)
        enforcement = Enforcement.read(session, entry) if entry.config.enforced else None
        return cls(entry, facts, stamps.read(session, entry), store, seals, unsafe, enforcement)

    @property
    def dangers(self) -> list[str]:
        return [
            f"{function.signature} is unsafe: a role that may execute it can run code as its "
            "owner; run leafprobe seal or leafprobe publish as that owner"
            for function in self.unsafe[:1]
        ]

    @property
    def can_secure(self) -> bool:
        return any(function.may_change for function in self.unsafe)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What a publication by this role would not mend."""
        helper = kinds.SEAL_PROBES.function_name(self.entry.prefix)
        stamp = self.stamp
        unused = stamp and stamp.seals and helper not in stamp.functions
        return (*self.dangers, *([UNUSED_SEALS] if unused else []))

    @property
    def stamp(self) -> Stamp | None:
        return next((function.stamp for function in self.functions if function.stamp), None)

    @property
    def readers(self) -> tuple[str, ...]:
        present = {function.name for function in self.functions if function.ours}
        names = (kind.name_for(self.entry) for kind in kinds.PUBLIC)
        return tuple(str(name) for name in names if name.name in present)

    @property
    def state(self) -> State:
        if any(function.newer for function in self.functions):
            return State.NEWER
        if not any(function.ours for function in self.functions):
            return State.MISSING
        return State.STALE if self.reasons() else State.CURRENT

    @property
    def is_unvouched_and_new(self) -> bool:
        """Whether ids that repeat should stop the publication. Later on, programs rely on it."""
        return self.state is State.MISSING and self.entry.config.unique is None

    @property
    def usable(self) -> bool:
        """Whether a program written for this config gets right answers from what is installed."""
        stamp = self.stamp
        if stamp is None:
            return any(function.ours for function in self.functions) and not self._absent()
        broken = any(reason.code in ("column", "enum") for reason in self.reasons())
        return serves(stamp.config, self.entry.config) and not broken and not self._absent()

    @property
    def columns_changed(self) -> bool:
        return self.state is State.STALE and any(r.code == "column" for r in self.reasons())

    def reasons(self) -> list[Reason]:
        found = list(self._of_functions())
        if stamp := self.stamp:
            if stamp.revision < stamps.REVISION:
                found.append(Reason("release", "an older leafprobe published them"))
            old, new = vars(stamp.config), vars(self.entry.config)
            if keys := [key for key in new if old[key] != new[key]]:
                found.append(Reason("config", f"the config has changed: {', '.join(keys)}"))
            found += _of_columns(stamp, self.facts, self.entry.config)
            if self.enforcement and stamp.config.enforced:
                found += (Reason("enforcement", text) for text in self.enforcement.damage())
            if stamp.portable:
                found.append(Reason("portable", PORTABLE))
            else:
                found += _of_tree(stamp.facts, self.facts)
            if not found and stamp.seals != (self.seals.digest if self.seals else ""):
                found.append(Reason("seals", "the seals have changed"))
        return found

    def explain(self, catalog: Catalog) -> list[Reason]:
        """The reasons, with leaves named where the publication listed its own."""
        reasons = self.reasons()
        lists = [f.leaves for f in self.functions if f.leaves is not None]
        if not lists or all(reason.code != "tree" for reason in reasons):
            return reasons
        present = {str(leaf.name) for leaf in catalog.tree(self.entry.table.oid).leaves()}
        named = list(_of_leaves(set(map(str, lists[0])), present))
        return [reason for reason in reasons if not named or reason.code != "tree"] + named

    def _wanted(self) -> set[str]:
        if self.stamp:
            return set(self.stamp.functions)
        return {kind.function_name(self.entry.prefix) for kind in kinds.wanted(self.entry.config)}

    def _absent(self) -> list[str]:
        return sorted(self._wanted() - {f.name for f in self.functions if f.ours})

    def _of_functions(self) -> Iterator[Reason]:
        helpers = kinds.helper_names(self.entry.prefix)
        for function in self.functions:
            if not function.ours:
                if function.name in self._wanted():
                    yield Reason("foreign", f"{function.signature} was not made by leafprobe")
            elif function.edited:
                yield Reason("edited", f"{function.signature} was edited by hand")
            elif function.stamp is None or function.stamp != self.stamp:
                yield Reason("stamp", f"{function.signature} has lost its stamp")
            elif function.name in helpers and not function.open_to_all:
                yield Reason("grant", f"PUBLIC may not execute the helper {function.signature}")
        if any(function.ours for function in self.functions):
            for name in self._absent():
                yield Reason("dropped", f"the function {spell(name)} is missing")


def serves(installed: Table, wanted: Table) -> bool:
    """Whether readers made for one config have all that another asks for."""
    return (
        (installed.name, installed.id, installed.scope) == (wanted.name, wanted.id, wanted.scope)
        and (installed.live, installed.one_row) == (wanted.live, wanted.one_row)
        and installed.vouched <= wanted.vouched
        and installed.enforced >= wanted.enforced
        and installed.write >= wanted.write
        and wanted.list in (None, installed.list)
        and set(installed.lookup) >= set(wanted.lookup)
        and set(installed.provenance) >= set(wanted.provenance)
    )


def _of_leaves(listed: set[str], present: set[str]) -> Iterator[Reason]:
    for code, names in ("added", present - listed), ("gone", listed - present):
        if names:
            count = "a leaf" if len(names) == 1 else f"{len(names)} leaves"
            yield Reason(code, f"{count} {code}: {some(names)}")


def _of_columns(stamp: Stamp, new: CatalogFacts, config: Table) -> Iterator[Reason]:
    old = stamp.facts
    # The facts cover the columns that their own config names.
    nameless = {
        key: getattr(stamp.config, key) for key in ("skew", "seal", "seal_after", "unique", "write")
    }
    same_names = dataclasses.replace(config, **nameless) == stamp.config
    for what, before, after in [
        ("the column", old.columns, new.columns),
        ("the live table's column", old.live_columns, new.live_columns),
    ]:
        for name, type_ in before.items():
            if after.get(name, type_) != type_:
                yield Reason("column", f"{what} {spell(name)} was {type_} and is now {after[name]}")
            elif name not in after and same_names:
                yield Reason("column", f"{what} {spell(name)} was renamed or dropped")
    if same_names:
        for name in sorted(new.live_columns.keys() - old.live_columns.keys()):
            yield Reason("live", f"the live table has gained the column {spell(name)}")


def _of_tree(old: CatalogFacts, new: CatalogFacts) -> Iterator[Reason]:
    for label in old.enum_labels:
        if label not in new.enum_labels:
            yield Reason("enum", f"the enum label {label!r} was renamed")
    for name in new.detaching:
        if name not in old.detaching:
            yield Reason("detach", f"{name} has a detach pending")
    if old.tree != new.tree:
        yield Reason(
            "tree", f"the partitions have changed: {old.leaves} leaves then, {new.leaves} now"
        )
    if old.row_security != new.row_security:
        yield Reason(
            "rls", f"row-level security was switched {'on' if new.row_security else 'off'}"
        )
    if old.rival_index != new.rival_index:
        yield Reason("index", "a change of indexes calls for another form of probe")
