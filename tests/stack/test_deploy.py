"""The command lines in examples/deploy/ publish, and stop cleanly on the signal that each names."""

import json
import os
import shlex
import signal
import subprocess
import sys
from configparser import ConfigParser
from pathlib import Path

import pytest

from tests.support import eventually

DEPLOY = Path(__file__).parents[2] / "examples/deploy"


def unit():
    parser = ConfigParser(interpolation=None)
    parser.read_string((DEPLOY / "leafprobe.service").read_text())
    return shlex.split(parser["Service"]["ExecStart"]), parser["Service"]["KillSignal"]


def container():
    lines = (DEPLOY / "Containerfile").read_text().splitlines()
    given = dict(line.split(" ", 1) for line in lines if line[:1].isupper())
    # Anything but JSON would be run by a shell, which does not pass the signal on.
    return json.loads(given["ENTRYPOINT"]) + json.loads(given["CMD"]), given["STOPSIGNAL"]


@pytest.mark.parametrize("deployment", [unit, container])
def test_it_publishes_and_stops(db, tmp_path, deployment):
    db.history()
    config, log = tmp_path / "watched.toml", tmp_path / "log"
    config.write_text('[[table]]\nname = "app.history"\nid = "id"\n')
    here = {
        "/opt/leafprobe/bin/leafprobe": Path(sys.executable).with_name("leafprobe"),
        "/etc/leafprobe/leafprobe.toml": config,
    }
    words, stop = deployment()
    with log.open("w") as sink:
        process = subprocess.Popen(
            [here.get(word, word) for word in words],
            env=os.environ | {"LEAFPROBE_DSN": db.dsn},
            stderr=sink,
        )
    try:
        eventually(lambda: "history: published" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        assert db.status(config).state == "current"
        process.send_signal(signal.Signals[stop])
        # Both systemd and a container engine would kill it after this long.
        assert process.wait(10) == 0, log.read_text()
    finally:
        process.kill()
        process.wait(10)
