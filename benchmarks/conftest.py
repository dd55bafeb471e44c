import os
import platform
from contextlib import ExitStack
from functools import cache
from statistics import median

import pytest

from benchmarks.datasets import Dataset
from benchmarks.racing import CORES, Client, race, warm
from leafprobe.demo.server import Server

REPORT = pytest.StashKey[list]()


class Report:
    """Figures beside their targets. A missed target is a result, and fails nothing."""

    def __init__(self, lines):
        self.lines = lines

    def figure(self, what, value, unit):
        self.lines.append(f"{what:<72} {value:>12,.1f} {unit}")

    def target(self, what, value, unit="x", *, most=None, least=None):
        met = value <= most if least is None else value >= least
        bound = f"at most {most:g}" if least is None else f"at least {least:g}"
        verdict = "met" if met else "MISSED"
        self.lines.append(f"{what:<72} {value:>12,.2f} {unit:<3} {verdict}: {bound}")


@pytest.fixture(scope="session")
def report(request):
    return Report(request.config.stash.setdefault(REPORT, []))


@pytest.fixture(scope="session")
def dataset(report):
    """Builds each table when it is first asked for, on a server of its own."""
    servers = []

    @cache
    def get(ids, leaves):
        os.sched_setaffinity(0, CORES)
        server = Server(shared_buffers="1GB", autovacuum="off").__enter__()
        servers.append(server)
        if len(servers) == 1:
            version = server.run("postgres", "--version").strip()
            report.lines.append(f"{version}, {platform.machine()}, {len(CORES)} cores")
        built = Dataset(server, ids, leaves)
        # Publishing runs with the default lock table. The parent query does not fit in it.
        built.build()
        server.stop()
        server.settings["max_locks_per_transaction"] = "512"
        server.start()
        return built

    yield get
    for server in servers:
        server.__exit__()


@pytest.fixture
def medians(benchmark, report):
    """Races `entries` of name: (contender, arguments), and gives microseconds by name."""

    def run(title, entries, rounds, warm=warm):
        with ExitStack() as stack:
            ready = {
                name: (stack.enter_context(Client(contender)), arguments)
                for name, (contender, arguments) in entries.items()
            }
            for client, arguments in ready.values():
                warm(client, arguments)
            samples = benchmark.pedantic(race, (ready, rounds))
        benchmark.extra_info.update({name: median(s) * 1e6 for name, s in samples.items()})
        for name, microseconds in benchmark.extra_info.items():
            report.figure(f"{title}: {name}", microseconds, "us")
        return benchmark.extra_info

    return run


def pytest_terminal_summary(terminalreporter, config):
    terminalreporter.section("figures and targets")
    for line in config.stash.get(REPORT, []):
        terminalreporter.line(line)
