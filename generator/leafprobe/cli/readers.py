"""The commands that publish and inspect readers."""

import sys

import click

import leafprobe
from leafprobe import Outcome, State
from leafprobe.cli import indexes, output, seals
from leafprobe.cli.options import FOUND_SOMETHING, Options, command
from leafprobe.commands.status import with_indexes
from leafprobe.readers.publish import PLAIN

_NEWER = "left alone, as a newer leafprobe published them"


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
        if not options.as_json:
            verdict = _NEWER if result.outcome is Outcome.NEWER else result.outcome
            output.headline(result.label, verdict, True, _size(result))
            output.items(result.readers if result.outcome is not Outcome.CURRENT else ())
        output.warnings(result.label, result.warnings)
    if options.as_json:
        output.as_json({"tables": results})


@command
@click.option("--portable", is_flag=True, help="List no leaves: short SQL for any database.")
@click.option("--remove", is_flag=True, help="Print SQL that removes the functions and seals.")
def render(options: Options, portable: bool, remove: bool) -> None:
    """Print the SQL that publish would run, for psql or a migration tool.

    \b
    Example:
      leafprobe render --portable > V2__readers.sql
    """
    # Looking up the published settings takes a database, and a removal has no use for them.
    config = options.given_config() if remove else options.config()
    sql = leafprobe.render(
        options.dsn, config, timeout=options.timeout, portable=portable, remove=remove
    )
    if options.as_json:
        output.as_json({"sql": sql})
    else:
        click.echo(sql.encode(), nl=False)


@command
def status(options: Options) -> None:
    """Say what is current, stale or missing, and why. Exits with 3 unless all is current.

    \b
    Example:
      leafprobe status --json
    """
    results, covered = with_indexes(options.dsn, options.config(), options.timeout)
    fine = (State.CURRENT, State.NEWER)
    for result in results:
        if not options.as_json:
            verdict = _NEWER if result.state is State.NEWER else result.state
            output.headline(result.label, verdict, result.state in fine, _size(result))
            output.items(reason.text for reason in result.reasons)
            output.items([] if result.state in fine else ["next: leafprobe publish"])
            if result.seals:
                seals.show(result.label, result.seals)
        output.warnings(result.label, result.warnings)
    for coverage in covered:
        if not options.as_json:
            indexes.show(coverage)
        output.warnings(coverage.table, coverage.warnings)
    if options.as_json:
        output.as_json({"tables": results, "indexes": covered})
    current = all(
        r.state in fine and not (r.unsafe or r.unchecked) and (not r.seals or r.seals.ok)
        for r in results
    )
    if not (current and all(coverage.ok for coverage in covered)):
        sys.exit(FOUND_SOMETHING)


def _size(result: leafprobe.Publication | leafprobe.Status) -> str:
    return f" ({PLAIN if result.plain else output.leaves(result.leaves)})"
