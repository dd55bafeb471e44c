"""The `demo` command."""

import contextlib
import shlex
import signal
import sys

import click

from leafprobe.cli import output
from leafprobe.cli.bench import show_benchmark
from leafprobe.cli.options import Options, command
from leafprobe.demo import tour
from leafprobe.demo.tour import Comparison, serving


@command
@click.option(
    "--days", type=click.IntRange(1, 600), help="Days of history. Default: 170, or 365 to serve."
)
@click.option("--rows", type=click.IntRange(100), default=200_000, help="Rows in the history.")
@click.option("--serve", is_flag=True, help="Keep a server up, with the tutorial's slow table.")
def demo(options: Options, days: int | None, rows: int, serve: bool) -> None:
    """Show it all on a throwaway server. Your own database and config are not used.

    \b
    Example:
      leafprobe demo --days 30
    """
    # Unwind when told to stop or when the terminal closes, so that the server is stopped too.
    for stop in signal.SIGTERM, signal.SIGHUP:
        signal.signal(stop, lambda *_: sys.exit(1))
    if serve:
        _serve(days or 365, rows)
        return
    result = tour.run(days or 170, rows)
    output.as_json(result)
    for shown in result.queries:
        output.text("", click.style(shown.sql, bold=True))
        output.items(f"{column:<12} {value}" for column, value in shown.row.items())
    output.text("")
    show_benchmark(result.benchmark)
    for comparison in result.comparisons:
        _show_comparison(comparison)


def _serve(days: int, rows: int) -> None:
    with serving(days, rows) as url, contextlib.suppress(KeyboardInterrupt):
        click.echo("ready: paste this into another terminal, and end with Ctrl-C here", err=True)
        output.text(f"export DATABASE_URL={shlex.quote(url)}")
        output.as_json({"url": url})
        signal.pause()


def _show_comparison(comparison: Comparison) -> None:
    gain = comparison.plain.microseconds / comparison.leafprobe.microseconds
    verdict = f"{gain:.1f} times faster" if gain >= 1 else f"{1 / gain:.1f} times slower"
    output.text("")
    output.headline(comparison.what, verdict, gain >= 1)
    output.items(
        f"{timed.microseconds / 1000:6.2f} ms  {timed.sql}"
        for timed in (comparison.plain, comparison.leafprobe)
    )
    rows = [", ".join(row.values()) for row in comparison.rows] or ["no row"]
    output.items(f"{'both give' if n == 0 else '':9}  {row}" for n, row in enumerate(rows))
