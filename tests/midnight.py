"""A run that crosses midnight UTC.

Tables are laid out around the day on which the run began, while the server's clock decides which
leaves are closed. So a test that fails after that day has to pass in a process of the new day.
A failure before midnight stands.
"""

import subprocess
import sys
from datetime import UTC, datetime

import pytest

from tests.support import day


class Midnight:
    def __init__(self):
        self.were_late = []

    def pytest_runtest_logreport(self, report):
        if report.failed:
            self.were_late.append(datetime.now(UTC) >= day(1))

    pytest_collectreport = pytest_runtest_logreport

    def settle(self, config, status):
        """The exit status of the whole run."""
        if status != pytest.ExitCode.TESTS_FAILED or set(self.were_late) != {True}:
            return status
        print("The day changed before these tests failed, so they run again.", flush=True)
        given = config.invocation_params
        command = [sys.executable, "-m", "pytest", *given.args, "--last-failed"]
        return subprocess.call(command, cwd=given.dir)
