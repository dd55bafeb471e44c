"""One generation of leafprobe, run in a process of its own."""

import os
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

CONFIG = Path(__file__).with_name("leafprobe.toml")
_PATIENCE = 120


class Program:
    def __init__(self, directory):
        self.directory = directory
        # The checkout is installed too, and must not stand in for the release.
        found = self.python(None, "-c", "import leafprobe; print(leafprobe.__file__)").stdout
        assert Path(found.strip()) == directory / "leafprobe/__init__.py"

    def __call__(self, db, *arguments, exits=0):
        return self.python(db, "-m", "leafprobe", *arguments, exits=exits)

    def python(self, db, *arguments, exits=0):
        done = subprocess.run(
            **self._launch(db, arguments), capture_output=True, text=True, timeout=_PATIENCE
        )
        assert done.returncode == exits, done.stdout + done.stderr
        return done

    @contextmanager
    def watching(self, db, log):
        with log.open("w") as sink:
            launch = self._launch(db, ["-m", "leafprobe", "watch", "--interval", "0.1"])
            process = subprocess.Popen(**launch, stdout=sink, stderr=sink)
        try:
            yield
            process.terminate()
            assert process.wait(_PATIENCE) == 0, log.read_text()
        finally:
            process.kill()
            process.wait(_PATIENCE)

    def _launch(self, db, arguments):
        # This may run before the fixture that hides the shell's own database.
        env = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
        env["LEAFPROBE_DSN"] = db.dsn if db else "host=/nonexistent"
        env["PYTHONPATH"] = str(self.directory)
        return {"args": [sys.executable, "-P", *arguments], "cwd": CONFIG.parent, "env": env}
