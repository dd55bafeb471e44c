"""The command line."""

from importlib import import_module
from typing import Any

import click

from leafprobe.database.dsn import holds_password

# In their order of use. Each is the function of that name in the module of that name.
_COMMANDS = """
    advise init publish bench render status stats verify watch index plans seal
    unseal install uninstall demo
"""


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


for name in _COMMANDS.split():
    main.add_command(getattr(import_module(f"{__name__}.{name}"), name))
