"""The command line."""

from typing import Any

import click

from leafprobe.cli import (
    advise,
    demo,
    first_steps,
    indexes,
    installing,
    operations,
    plans,
    readers,
    seals,
    stats,
)
from leafprobe.database.dsn import holds_password


class _InOrderOfUse(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        # click's own message would quote it.
        if holds_password(args[0]):
            ctx.fail("A command comes first, and a connection string follows --dsn.")
        return super().resolve_command(ctx, args)


@click.group(
    cls=_InOrderOfUse,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="leafprobe")
def main() -> None:
    """Fast reads and writes by id in PostgreSQL tables that are partitioned by something else.

    \b
    Example:
      export DATABASE_URL=postgresql://app@localhost/app
      leafprobe init && leafprobe publish && leafprobe bench
    """


for command in (
    advise.advise,
    first_steps.init,
    readers.publish,
    first_steps.bench,
    readers.render,
    readers.status,
    stats.stats,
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
