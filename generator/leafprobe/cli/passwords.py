"""Keeping a connection string that was given to the wrong option out of error messages."""

import os
import re
from collections.abc import Mapping

import click

from leafprobe.database.dsn import holds_password


class DiscreetCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            rest = super().parse_args(ctx, args)
        except click.BadParameter as error:
            if not holds_password(error.message):
                raise
            wrong = error.param
        else:
            if not (wrong := self._given_a_password(ctx.params)):
                return rest
        # Raised out here, it does not carry click's own message along, which quotes the value.
        raise click.BadParameter("that is a connection string, which follows --dsn.", ctx, wrong)

    def _given_a_password(self, values: Mapping[str, object]) -> click.Parameter | None:
        others = (param for param in self.params if param.name and param.name != "dsn")
        return next((p for p in others if _misplaced(str(values.get(p.name or "")))), None)


def _misplaced(text: str) -> bool:
    # Any text can be the name of a file or, in double quotes, of a column.
    quoted_name = '"' in text and not re.search(":/|host=", text)
    # os.path.exists, because Path.exists raises on a name that is too long.
    return holds_password(text) and not quoted_name and not os.path.exists(text)  # noqa: PTH110
