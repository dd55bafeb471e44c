"""Finding PostgreSQL's server programs. Run as a module, it prints their directory."""

import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from leafprobe.database.session import OLDEST_SERVER
from leafprobe.errors import LeafprobeError

_USUAL_PLACES = [
    ("/usr/lib/postgresql", "*/bin"),
    ("/usr", "pgsql-*/bin"),
    ("/opt/homebrew/opt", "postgresql*/bin"),
    ("/usr/local/opt", "postgresql*/bin"),
    # Where scripts/install-postgres puts conda-forge's build, for root and for others.
    ("/var/cache/leafprobe", "postgresql-*/bin"),
    ("~/.cache/leafprobe", "postgresql-*/bin"),
]


def find() -> Path:
    for directory in _candidates():
        if all(os.access(directory / program, os.X_OK) for program in ("postgres", "initdb")):
            return directory
    chosen = os.environ.get("LEAFPROBE_PG_BIN")
    raise LeafprobeError(
        f"found no PostgreSQL server programs{f' in {chosen}' if chosen else ''}",
        f"install PostgreSQL {OLDEST_SERVER} or later, or set LEAFPROBE_PG_BIN to where initdb is",
    )


def _candidates() -> Iterator[Path]:
    if chosen := os.environ.get("LEAFPROBE_PG_BIN"):
        yield Path(chosen)
        return
    if on_path := shutil.which("postgres"):
        yield Path(on_path).resolve().parent
    for root, pattern in _USUAL_PLACES:
        found = sorted(Path(root).expanduser().glob(pattern), key=_version, reverse=True)
        yield from (directory for directory in found if _version(directory) >= OLDEST_SERVER)


def _version(directory: Path) -> int:
    match = re.search(r"\d+", directory.parent.name)
    return int(match[0]) if match else OLDEST_SERVER


if __name__ == "__main__":
    try:
        print(find())
    except LeafprobeError as error:
        sys.exit(str(error))
