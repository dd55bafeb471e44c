"""The commands that add the optional schema, and remove everything."""

from pathlib import Path

import click

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import Options, command
from leafprobe.commands.install import VERSION, write_extension


@command
@click.option("--event-trigger", is_flag=True, help="Also wake watchers on DDL. Takes a superuser.")
@click.option(
    "--extension-files",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Only write the files for CREATE EXTENSION there.",
)
def install(options: Options, event_trigger: bool, extension_files: Path | None) -> None:
    """Create the optional leafprobe schema, with its status view. Readers work without it.

    \b
    Example:
      leafprobe install --event-trigger
    """
    if extension_files:
        paths = [str(path) for path in write_extension(extension_files)]
        if options.as_json:
            output.as_json({"files": paths})
        else:
            click.echo("\n".join(paths))
        return
    result = leafprobe.install(options.dsn, event_trigger=event_trigger, timeout=options.timeout)
    if options.as_json:
        output.as_json(result)
        return
    detail = f" (version {result.version}{', with the event trigger' * result.event_trigger})"
    subject = "extension leafprobe" if result.extension else "schema leafprobe"
    if result.version < VERSION:
        output.headline(subject, "outdated", False, detail)
        output.items(
            ["next: install the new extension files, and ALTER EXTENSION leafprobe UPDATE"]
        )
    else:
        output.headline(subject, "installed" if result.changed else "current", True, detail)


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
    if options.as_json:
        output.as_json(result)
        return
    verb = "would remove" if dry_run else "removed"
    click.echo("\n".join(f"{verb} {what}" for what in result.removed) or "nothing to remove")
    for note in result.notes:
        click.echo(f"note: {note}", err=True)
