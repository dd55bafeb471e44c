"""The `render` command."""

import click

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import Options, command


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
