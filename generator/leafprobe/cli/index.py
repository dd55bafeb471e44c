"""The `index` command."""

import click

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import Options, command


@command
@click.option("--dry-run", is_flag=True, help="Print the DDL, and run none of it.")
@click.option("--prune", is_flag=True, help="Also drop our indexes that are no longer declared.")
@click.option("--all", "everywhere", is_flag=True, help="With --prune: on any table at all.")
def index(options: Options, dry_run: bool, prune: bool, everywhere: bool) -> None:
    """Build and repair the required and the declared indexes, without blocking writes.

    \b
    Example:
      leafprobe index --dry-run
    """
    result = leafprobe.index(
        options.dsn,
        options.config(),
        dry_run=dry_run,
        prune=prune,
        everywhere=everywhere,
        timeout=options.long_timeout,
    )
    lines = [f"{action.sql};" if dry_run else action.summary() for action in result.actions]
    output.text("\n".join(lines) or "-- " * dry_run + "all indexes are in place")
    output.as_json(result)
    output.warnings("indexes", result.warnings)
    if not result.ok:
        failed = sum(action.outcome == "failed" for action in result.actions)
        raise leafprobe.LeafprobeError(f"{output.count(failed, 'step', 'steps')} failed")
