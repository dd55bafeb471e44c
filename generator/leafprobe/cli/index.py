"""The `index` command."""

import sys

import click

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import Options, command
from leafprobe.indexes.index import TIMEOUT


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
        timeout=options.within(TIMEOUT),
    )
    if options.as_json:
        output.as_json(result)
    else:
        for action in result.actions:
            click.echo(f"{action.sql};" if dry_run else action.summary())
        if not result.actions:
            click.echo("-- " * dry_run + "all indexes are in place")
    output.warnings("indexes", result.warnings)
    if not result.ok:
        failed = sum(action.outcome == "failed" for action in result.actions)
        click.echo(f"error: {output.count(failed, 'step', 'steps')} failed", err=True)
        sys.exit(1)
