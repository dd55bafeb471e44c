"""The `demo` command."""

import signal
import sys
from itertools import groupby

import click

from leafprobe.cli import output
from leafprobe.cli.first_steps import show
from leafprobe.cli.options import Options, command
from leafprobe.demo import tour


@command
@click.option("--days", type=click.IntRange(1, 600), default=170, help="Days of history.")
@click.option("--rows", type=click.IntRange(100), default=200_000, help="Tasks in the history.")
def demo(options: Options, days: int, rows: int) -> None:
    """Show it all on a throwaway server. Your own database and config are not used.

    \b
    Example:
      leafprobe demo --days 30
    """
    # Unwind on SIGTERM too, so that the server is stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    result = tour.run(days, rows)
    if options.as_json:
        output.as_json(result)
        return
    for sql, returned in groupby(result.queries, lambda shown: shown.sql):
        click.secho(f"\n{sql}", bold=True)
        for shown in returned:
            output.items(f"{column:<12} {value}" for column, value in shown.row.items())
    click.echo()
    show(result.benchmark)
