"""A PostgreSQL server in a temporary directory, reachable only through a socket in it."""

import os
import pwd
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

import psycopg
from psycopg.conninfo import make_conninfo

from leafprobe.database.session import OLDEST_SERVER
from leafprobe.errors import LeafprobeError

_PATIENCE = 120
_USUAL_PLACES = [
    ("/usr/lib/postgresql", "*/bin"),
    ("/usr", "pgsql-*/bin"),
    ("/opt/homebrew/opt", "postgresql*/bin"),
    ("/usr/local/opt", "postgresql*/bin"),
    # Where scripts/install-postgres puts conda-forge's build, for root and for others.
    ("/var/cache/leafprobe", "postgresql-*/bin"),
    ("~/.cache/leafprobe", "postgresql-*/bin"),
]


class Server:
    """Use it in a `with` block, which removes it again."""

    def __init__(self, programs: Path | None = None, **settings: str) -> None:
        self.programs = programs or _find_programs()
        self.settings = {"listen_addresses": "", "port": "5432", "fsync": "off", **settings}
        self._process: subprocess.Popen[bytes] | None = None

    def __enter__(self) -> Self:
        # TMPDIR can be too long for a socket's path, or closed to the server's user.
        self.directory = Path(tempfile.mkdtemp(prefix="leafprobe-", dir="/tmp"))
        self.data = self.directory / "data"
        try:
            if owner := self.owner():
                os.chown(self.directory, owner["user"], owner["group"])
            self.initialise()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(signal.SIGQUIT)
        shutil.rmtree(self.directory, ignore_errors=True)

    def dsn(self, dbname: str = "postgres", user: str = "postgres") -> str:
        host, port = str(self.directory), self.settings["port"]
        return make_conninfo(host=host, port=port, dbname=dbname, user=user)

    def initialise(self) -> None:
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C"]
        self.run("initdb", *options, "--no-sync", str(self.data))

    def start(self) -> None:
        settings = {**self.settings, "unix_socket_directories": str(self.directory)}
        command = [str(self.programs / "postgres"), "-D", str(self.data)]
        command += [f"--{name}={value}" for name, value in settings.items()]
        log = self.directory / "log"
        with log.open("ab") as sink:
            self._process = subprocess.Popen(command, stdout=sink, stderr=sink, **self.launch())
        end = time.monotonic() + _PATIENCE
        while self._process.poll() is None and time.monotonic() < end:
            try:
                psycopg.connect(self.dsn(), connect_timeout=5).close()
                return
            except psycopg.OperationalError:
                time.sleep(0.05)
        raise LeafprobeError(f"the throwaway server did not start:\n{log.read_text()[-1000:]}")

    def stop(self, how: signal.Signals = signal.SIGINT) -> None:
        if self._process:
            self._process.send_signal(how)
            self._process.wait(_PATIENCE)

    def run(self, program: str, *arguments: str) -> str:
        """Run one of PostgreSQL's programs as the server's user."""
        command = [str(self.programs / program), *arguments]
        try:
            done = subprocess.run(
                command, capture_output=True, text=True, timeout=_PATIENCE, **self.launch()
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise LeafprobeError(f"cannot run {program}: {error}") from error
        if done.returncode:
            raise LeafprobeError(f"{program} failed: {done.stderr or done.stdout}")
        return str(done.stdout)

    def launch(self) -> dict[str, Any]:
        """Arguments for subprocess, such that no PG* variable can point a program elsewhere."""
        env = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        return {"cwd": self.directory, "env": env | {"LC_ALL": "C"}, **self.owner()}

    @staticmethod
    def owner() -> dict[str, Any]:
        """PostgreSQL refuses to run as root."""
        if os.geteuid() != 0:
            return {}
        nobody = pwd.getpwnam("nobody")
        return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


def _find_programs() -> Path:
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
