"""The `install` command."""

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
        output.text(*paths)
        output.as_json({"files": paths})
        return
    result = leafprobe.install(options.dsn, event_trigger=event_trigger, timeout=options.timeout)
    output.as_json(result)
    detail = f" (version {result.version}{', with the event trigger' * result.event_trigger})"
    subject = "extension leafprobe" if result.extension else "schema leafprobe"
    if result.version < VERSION:
        output.headline(subject, "outdated", False, detail)
        output.items(
            ["next: install the new extension files, and ALTER EXTENSION leafprobe UPDATE"]
        )
    else:
        output.headline(subject, "installed" if result.changed else "current", True, detail)
