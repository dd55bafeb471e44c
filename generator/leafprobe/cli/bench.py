"""The `bench` command."""

import click

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import Options, command


@command
@click.option("--seconds", type=float, default=5, help="How long to time each table. Default: 5.")
def bench(options: Options, seconds: float) -> None:
    """Time your own table, read-only: the reader beside the parent query.

    \b
    Example:
      leafprobe bench --table app.events --id id
    """
    results = leafprobe.bench(
        options.dsn, options.config(), seconds=seconds, timeout=options.timeout
    )
    for result in results:
        show_benchmark(result)
        output.warnings(result.label, result.warnings)
    output.as_json({"tables": results})


def show_benchmark(result: leafprobe.Benchmark) -> None:
    verdict, *details = result.verdict
    output.headline(f"{result.label} ({output.leaves(result.leaves)})", verdict, bool(result.helps))
    if result.timings:
        output.table(
            ["  median", "hit", "locks", "miss", "locks"],
            [
                (f"  {t.name}", *_cells(t.hit, t.hit_locks), *_cells(t.miss, t.miss_locks))
                for t in result.timings
            ],
        )
    output.items(details)


def _cells(microseconds: float | None, locks: int | None) -> tuple[str, str]:
    return ("-", "-") if microseconds is None else (f"{microseconds / 1000:,.2f} ms", f"{locks:,}")
