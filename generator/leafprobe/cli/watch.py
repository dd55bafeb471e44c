"""The `watch` command."""

import json
import logging
import signal
import time
from dataclasses import asdict

import click

import leafprobe
from leafprobe.cli.options import Options, command
from leafprobe.sqltext.names import some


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
