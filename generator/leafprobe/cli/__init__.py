"""The command line."""

import click

from leafprobe.cli import demo, indexes, installing, operations, plans, readers, seals


@click.group(context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="leafprobe")
def main() -> None:
    """Fast reads by id from PostgreSQL tables that are partitioned by something else.

    \b
    Example:
      leafprobe publish --table app.task_history --id task_id
    """


for command in (
    readers.publish,
    readers.render,
    readers.status,
    operations.verify,
    operations.watch,
    indexes.index,
    plans.plans,
    seals.seal,
    seals.unseal,
    installing.install,
    installing.uninstall,
    demo.demo,
):
    main.add_command(command)
