"""The command line."""

import click

from leafprobe.cli import demo, first_steps, indexes, installing, operations, plans, readers, seals


class _InOrderOfUse(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


@click.group(
    cls=_InOrderOfUse,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="leafprobe")
def main() -> None:
    """Fast reads by id from PostgreSQL tables that are partitioned by something else.

    \b
    Example:
      export DATABASE_URL=postgresql://app@localhost/app
      leafprobe init && leafprobe publish && leafprobe bench
    """


for command in (
    first_steps.init,
    readers.publish,
    first_steps.bench,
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
