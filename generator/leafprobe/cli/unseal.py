"""The `unseal` command."""

import dataclasses

import click

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import Options, command


@command
@click.option("--dry-run", is_flag=True, help="Say what would go, and change nothing.")
def unseal(options: Options, dry_run: bool) -> None:
    """Remove the seals and their strays. The readers stay.

    \b
    Example:
      leafprobe unseal --table app.events --id id
    """
    config = options.config()
    results = leafprobe.unseal(options.dsn, config, dry_run=dry_run, timeout=options.long_timeout)
    if options.table and config.tables[0].seal and not dry_run:
        # With no file to take seal = true out of, later commands would go on asking for seals.
        unsealed = leafprobe.Config([dataclasses.replace(config.tables[0], seal=False)])
        leafprobe.publish(options.dsn, unsealed, timeout=options.long_timeout)
    for table, result in zip(config.tables, results, strict=True):
        verdict = f"{'would unseal' if dry_run else 'unsealed'} {output.leaves(result.leaves)}"
        output.headline(result.label, verdict if result.removed else "has no seals", True)
        output.items(result.removed)
        if table.seal and not options.table:
            output.warnings(result.label, ["a watcher seals it again while it has seal = true"])
    output.as_json({"tables": results})
