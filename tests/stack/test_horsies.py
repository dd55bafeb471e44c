"""Beside a real horsies worker, which manages the partitions and has readers of its own."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

import leafprobe
from tests.support import UNKNOWN, day, eventually, uuid4, uuid7

ROOT = Path(__file__).parents[2]
CONFIG = ROOT / "examples/horsies.toml"
APP = Path(__file__).with_name("horsies_app.py")
STARTED = "Worker started"

_FINGERPRINT = "location, task_id, {}, command_fingerprint"
_ENDING = "status, terminal_at, terminalization_kind"
# Ours, and theirs. They report absence in a column, and give no status for a live task.
SAME_ANSWERS = [
    (
        f"{_FINGERPRINT.format('command_fingerprint_version')} FROM leafprobe_task_lookup($1)",
        f"{_FINGERPRINT.format('fingerprint_version')} FROM horsies_task_lookup_staged($1) WHERE found",
    ),
    (
        "location FROM leafprobe_task_provenance($1)",
        "location FROM horsies_task_provenance_staged($1) WHERE found",
    ),
    (
        f"location, {_ENDING} FROM leafprobe_task_provenance($1, false)",
        f"location, {_ENDING} FROM horsies_task_provenance_staged($1, false) WHERE found",
    ),
    (
        "location, history::text FROM leafprobe_task_record($1)",
        "location, task_row::text FROM horsies_task_detail_staged($1)",
    ),
    (
        "d::text FROM leafprobe_task_detail($1) d",
        "task_row::text FROM horsies_task_detail_staged($1) WHERE location = 'HISTORY'",
    ),
]
COPY_TO_THE_PAST = """
INSERT INTO horsies_task_history
SELECT (jsonb_populate_record(h, jsonb_build_object(
    'task_id', id, 'terminal_at', $3::timestamptz, 'retention_anchor_at', $3::timestamptz))).*
FROM horsies_task_history h, unnest($2::uuid[]) id WHERE h.task_id = $1
"""


class Queue:
    def __init__(self, db, programs, directory):
        self.db, self.programs, self.log = db, programs, directory / "worker.log"
        url = f"postgresql+psycopg://owner@/{db.name}?host={db.server.directory}&port=5432"
        self.env = os.environ | {
            "QUEUE_URL": url,
            "QUEUE_DAYS_AHEAD": "2",
            "PYTHONPATH": str(APP.parent),
            "PYTHONDONTWRITEBYTECODE": "1",
        }

    def __call__(self, *chore):
        command = [self.programs / "python", APP, *map(str, chore)]
        done = subprocess.run(command, env=self.env, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr + self.log.read_text()
        return json.loads(done.stdout.splitlines()[-1])

    @contextmanager
    def worker(self, days_ahead=2):
        """A worker migrates and checks its schema as it starts, and then maintains the leaves."""
        command = [self.programs / "horsies", "worker", f"{APP.stem}:app", "--processes=1"]
        env = self.env | {"QUEUE_DAYS_AHEAD": str(days_ahead)}
        with self.log.open("w") as log:
            process = subprocess.Popen(
                command, env=env, cwd=self.log.parent, stdout=log, stderr=log, process_group=0
            )
        try:
            eventually(lambda: process.poll() is not None or STARTED in self.log.read_text(), 60)
            assert process.poll() is None
            yield
            process.terminate()
            assert process.wait(30) == 0
            assert "ERROR" not in self.log.read_text()
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait(30)
            print(self.log.read_text())

    def backdate(self, task, n, ids):
        """Copies of a finished task that ended n days from today."""
        self.db(COPY_TO_THE_PAST, task, ids, day(n, 12))
        return ids

    def functions(self, prefix):
        return self.db(
            "SELECT oid, xmin::text, proname, obj_description(oid, 'pg_proc') FROM pg_proc "
            "WHERE starts_with(proname, $1) ORDER BY oid",
            prefix,
        )

    def assert_same_answers(self, live, finished, absent):
        for location, ids in [(["LIVE"], live), (["HISTORY"], finished), ([], absent)]:
            for id_ in ids:
                assert self.db.column(f"SELECT {SAME_ANSWERS[0][0]}", id_) == location
                for ours, theirs in SAME_ANSWERS:
                    assert self.db(f"SELECT {ours}", id_) == self.db(f"SELECT {theirs}", id_)
        assert leafprobe.verify(self.db.dsn, CONFIG)[0].ok


@pytest.fixture
def queue(db, tmp_path):
    programs = subprocess.check_output([ROOT / "scripts/install-horsies"], text=True, timeout=280)
    return Queue(db, Path(programs.strip()), tmp_path)


def test_beside_a_worker(db, queue):
    with queue.worker():
        finished, live = queue("finish"), queue("postpone")
    # A worker keeps leaves for 30 days, so the next one drops the first of these.
    expired_leaf, *_ = queue("add_leaves", day(-40), day(-3), day(-2))
    task = finished[0]
    expired = queue.backdate(task, -40, [uuid7(day(-40, 11))])
    finished += queue.backdate(task, -3, [uuid7(day(-3, seconds=s)) for s in range(40)])[::13]
    finished += queue.backdate(task, -2, [uuid7(day(-9)), uuid7(day(1)), uuid4(1)])
    absent = [uuid7(day(n, 5), 1) for n in (-99, -3, 0, 99)] + [UNKNOWN, None]

    theirs = queue.functions("horsies")
    assert theirs
    db.publish(CONFIG)
    queue.assert_same_answers(live, finished + expired, absent)
    assert leafprobe.index(db.dsn, CONFIG).ok
    assert db.seal(CONFIG).ok
    seals = db.status(CONFIG).seals
    assert (seals.sealed, seals.directories) == (3, 2)
    queue.assert_same_answers(live, finished + expired, absent)
    assert queue.functions("horsies") == theirs

    # It migrates, and creates, detaches and drops leaves, under our readers, indexes and seals.
    # With its version on record, it would skip the migrations.
    db("DELETE FROM horsies_schema_version")
    ours = queue.functions("leafprobe")
    with queue.worker(days_ahead=4):
        eventually(lambda: db.value("SELECT to_regclass($1) IS NULL", expired_leaf))
        finished += queue("finish")
        finished += queue.backdate(task, 4, [uuid7(day(4, 11))])
        finished += queue.backdate(task, -3, [uuid4(2)])
        absent += expired
        assert {reason.code for reason in db.status(CONFIG).reasons} >= {"added", "gone"}
        queue.assert_same_answers(live, finished, absent)
        assert queue.functions("leafprobe") == ours

        # We catch up, and leave again, while it works.
        theirs = queue.functions("horsies")
        assert leafprobe.index(db.dsn, CONFIG).ok
        assert db.seal(CONFIG).ok
        assert db.status(CONFIG).state == "current"
        finished += queue("finish")
        queue.assert_same_answers(live, finished, absent)
        leafprobe.uninstall(db.dsn, CONFIG, drop_indexes=True)
        queue("finish")
        assert queue.functions("horsies") == theirs
