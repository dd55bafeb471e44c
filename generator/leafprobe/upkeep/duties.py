"""The entry points by which `watch`, `status` and `uninstall` reach seals and indexes alike."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from leafprobe.catalog.entries import LocatedEntry
from leafprobe.catalog.reading import Catalog
from leafprobe.config import Config
from leafprobe.database import Session
from leafprobe.readers.publish import Publication
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.upkeep.chores import Chore


@dataclass(frozen=True)
class Watching:
    """What a watcher was asked to do."""

    dsn: str | None
    config: Config
    stop: threading.Event
    timeout: float  # for a publication
    indexes: bool
    announce: Callable[[Publication], object]


class Watched(NamedTuple):
    """A change to any of these wakes the chores. Names also catch what does not exist yet."""

    relations: Sequence[int] = ()
    table_names: Sequence[str] = ()
    function_names: Sequence[str] = ()


@dataclass(frozen=True)
class Uninstalling:
    """What `uninstall` was asked to do."""

    dsn: str | None
    config: Config | None  # None for everything in the database
    drop_indexes: bool
    dry_run: bool


@dataclass(frozen=True)
class Removal:
    removed: tuple[str, ...]
    notes: tuple[str, ...]


class Upkeep(Protocol):
    """`seals.upkeep` and `indexes.upkeep` are each one of these."""

    def chore(self, asked: Watching) -> Chore | None:
        """The work to do in a thread beside the watcher, if there is any."""

    def watched(self, session: Session, config: Config, entries: Sequence[LocatedEntry]) -> Watched:
        """`entries` are those of the config's tables that exist."""

    def status(
        self, catalog: Catalog, config: Config, readers: Sequence[InstalledReaders]
    ) -> Sequence[object]:
        """Its part of the report."""

    def removal(self, session: Session, asked: Uninstalling) -> Callable[[], Removal]:
        """Looks, in the transaction that drops the readers. What it returns acts, after that."""
