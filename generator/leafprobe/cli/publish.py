"""The `publish` command."""

import click

import leafprobe
from leafprobe import Outcome
from leafprobe.cli import output
from leafprobe.cli.options import Options, command
from leafprobe.readers.publish import PLAIN

NEWER = "left alone, as a newer leafprobe published them"


@command
@click.option("--dry-run", is_flag=True, help="Do every step, and then roll back.")
@click.option("--force", is_flag=True, help="Publish even when current, to renew the id ranges.")
def publish(options: Options, dry_run: bool, force: bool) -> None:
    """Render, lint, install and try the readers, in one transaction.

    \b
    Example:
      leafprobe publish --dsn postgresql://app@localhost/app --table app.events --id id
    """
    results = leafprobe.publish(
        options.dsn, options.config(), dry_run=dry_run, force=force, timeout=options.timeout
    )
    for result in results:
        verdict = NEWER if result.outcome is Outcome.NEWER else result.outcome
        output.headline(result.label, verdict, True, size_detail(result))
        output.items(result.readers if result.outcome is not Outcome.CURRENT else ())
        output.warnings(result.label, result.warnings)
    output.as_json({"tables": results})


def size_detail(result: leafprobe.Publication | leafprobe.Status) -> str:
    return f" ({PLAIN if result.plain else output.leaves(result.leaves)})"
