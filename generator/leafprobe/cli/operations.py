"""The commands that keep readers current, and check them."""

import json
import logging
import signal
import sys
import time
from dataclasses import asdict

import click

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import FOUND_SOMETHING, Options, command
from leafprobe.sqltext.names import some

_SHOWN = 10


@command
@click.option("--interval", type=float, default=5, metavar="SECONDS", help="Default: 5.")
@click.option("--no-indexes", is_flag=True, help="Do not build missing indexes.")
def watch(options: Options, interval: float, no_indexes: bool) -> None:
    """Keep readers, indexes and seals current as partitions change, until SIGTERM or Ctrl-C.

    It also logs a warning when sweeps jump.

    \b
    Example:
      leafprobe watch --interval 10
    """
    received: list[int] = []
    for number in signal.SIGTERM, signal.SIGINT:
        signal.signal(number, lambda number, _: received.append(number))
    log = logging.getLogger("leafprobe")
    log.handlers[0].setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    # Read first: this timeout is for each publication, and a wait for the server takes none of it.
    timeout = options.timeout
    config = options.config(until=lambda: received)
    watcher = leafprobe.Watcher(
        options.dsn,
        config,
        interval=interval,
        indexes=not no_indexes,
        timeout=timeout,
        on_publish=(lambda p: click.echo(json.dumps(asdict(p)))) if options.as_json else None,
    )
    names = {table.name for table in config.tables} | {entry.table for entry in config.indexes}
    log.info("watching %s every %g s", some(names), interval)
    watcher.start()
    # A signal that lands in another thread is handled only when this one wakes.
    while not received:
        time.sleep(0.1)
    watcher.stop(timeout=3)


@command
@click.option("--sample", type=int, default=200, metavar="N", help="Ids to sample. Default: 200.")
def verify(options: Options, sample: int) -> None:
    """Compare the readers with the parent query. Exits with 3 on a mismatch or a duplicated id.

    \b
    Example:
      leafprobe verify --sample 1000
    """
    results = leafprobe.verify(
        options.dsn, options.config(), sample=sample, timeout=options.timeout
    )
    if options.as_json:
        output.as_json({"tables": results})
    for result in results:
        if not options.as_json:
            _show(result)
        output.warnings(result.label, result.warnings)
    if not all(result.ok for result in results):
        sys.exit(FOUND_SOMETHING)


def _show(result: leafprobe.Verification) -> None:
    faults = ["differs from the parent"] if result.mismatches else []
    faults += ["leaves rows out, because ids repeat"] if result.duplicates else []
    rows = sum(count for kind, count in result.compared.items() if kind != "absent")
    blind = bool(result.warnings) and not rows
    verdict = ", and ".join(faults) or ("compared on no row" if blind else "agrees with the parent")
    counts = ", ".join(f"{count} {kind}" for kind, count in result.compared.items() if count)
    detail = f" (ids: {counts or 'none'})"
    output.headline(result.label, verdict, result.ok and not blind, detail)
    for findings in (
        [f"{m.reader}{f'({m.id})' if m.id else ''} {m.problem}" for m in result.mismatches],
        [
            f"the id {d.id} is duplicated: {len(d.leaves):,} rows, in {some(set(d.leaves))}"
            for d in result.duplicates
        ],
    ):
        output.items(findings[:_SHOWN])
        output.items([f"and {len(findings) - _SHOWN} more"] if findings[_SHOWN:] else [])
    if result.shares:
        output.table(
            ["stage", "probes", "hits", "share"],
            [(s.stage, str(s.probes), str(s.hits), f"{s.share:.1%}") for s in result.shares],
        )
