"""The `uninstall` command."""

import click

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import Options, command


@command
@click.option("--all", "everything", is_flag=True, help="All readers in the database; no config.")
@click.option("--drop-indexes", is_flag=True, help="Also drop the indexes that leafprobe built.")
@click.option("--dry-run", is_flag=True, help="Say what would go, and roll back.")
@click.option("--at-once", is_flag=True, help="Do not wait for ORMs to forget the functions.")
def uninstall(
    options: Options, everything: bool, drop_indexes: bool, dry_run: bool, at_once: bool
) -> None:
    """Remove the readers, their seals and, with the last of them, the leafprobe schema.

    \b
    Example:
      leafprobe uninstall --dry-run
    """
    config = options.given_config() if not everything or options.path or options.table else None
    result = leafprobe.uninstall(
        options.dsn,
        config,
        everything=everything,
        drop_indexes=drop_indexes,
        dry_run=dry_run,
        at_once=at_once,
        timeout=options.timeout,
    )
    output.as_json(result)
    verb = "would remove" if dry_run else "removed"
    output.text("\n".join(f"{verb} {what}" for what in result.removed) or "nothing to remove")
    for note in () if options.as_json else result.notes:
        click.echo(f"note: {note}", err=True)
