"""The `watch` command."""

import json
import logging
import signal
import sys
import time
from dataclasses import asdict, replace

import click

import leafprobe
from leafprobe.cli.options import Options, command
from leafprobe.errors import log
from leafprobe.sqltext.names import some
from leafprobe.watch.watcher import Backoff

_STOPS = (signal.SIGTERM, signal.SIGINT)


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
    for number in _STOPS:
        signal.signal(number, _leave)
    log.handlers[0].setFormatter(logging.Formatter("%(asctime)s %(message)s"))
    # Read first: this timeout is for each publication, and a wait for the server takes none of it.
    timeout = options.timeout
    config = _awaited_config(options)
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
    try:
        watcher.start()
        # A signal that lands in another thread is handled only when this one wakes.
        while True:
            time.sleep(0.1)
    finally:
        watcher.stop(timeout=3)


def _leave(*_: object) -> None:
    # A second signal must not cut the watcher's stop short.
    for number in _STOPS:
        signal.signal(number, signal.SIG_IGN)
    sys.exit(0)


def _awaited_config(options: Options) -> leafprobe.Config:
    """With --table it takes the server. To go on without it would replace the readers."""
    backoff = Backoff("the connection")
    while True:
        try:
            return replace(options).config()  # a copy, whose timeout starts now
        except leafprobe.DatabaseError as error:
            backoff.failed(error)
        while time.monotonic() < backoff.due:
            time.sleep(0.1)
