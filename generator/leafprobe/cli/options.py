"""What all commands share: their options, their log, and how they fail."""

import functools
import logging
import os
import re
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import click

from leafprobe.cli import published
from leafprobe.config import Config, Table, load
from leafprobe.database.deadline import TimeLeft
from leafprobe.database.dsn import holds_password
from leafprobe.errors import ConfigError, LeafprobeError

FOUND_SOMETHING = 3

_OPTIONS = [
    click.option(
        "--config",
        "path",
        metavar="FILE",
        help="The config. Default: leafprobe.toml, else pyproject.toml.",
    ),
    click.option(
        "--dsn", metavar="DSN", help="The database. Default: LEAFPROBE_DSN, DATABASE_URL, then PG*."
    ),
    click.option("--table", metavar="T", help="One table, in place of a config."),
    click.option("--id", "id_", metavar="C", help="Its id column."),
    click.option("--prefix", metavar="P", help="Its readers' prefix. Default: the table's name."),
    click.option(
        "--timeout",
        "given_timeout",
        type=float,
        metavar="SECONDS",
        help="Give up after this long. Default: 120, and 6 hours for index, seal and unseal.",
    ),
    click.option("--json", "as_json", is_flag=True, help="Print JSON."),
    click.option("-v", "--verbose", is_flag=True, help="Show each step, and tracebacks."),
]


@dataclass(frozen=True)
class Options:
    path: str | None
    dsn: str | None
    table: str | None
    id_: str | None
    prefix: str | None
    given_timeout: float | None
    as_json: bool
    verbose: bool
    started: float = field(init=False, default_factory=time.monotonic)

    @property
    def timeout(self) -> float:
        return self.within(120)

    def within(self, default: float) -> float:
        """The seconds left for the command's next step, as all steps share one deadline."""
        total = default if self.given_timeout is None else self.given_timeout
        return TimeLeft.of(total, time.monotonic() - self.started)

    def config(self, *, until: Callable[[], object] | None = None) -> Config:
        """The config to work by. With `until`, an absent server is waited for until that holds."""
        config = self.given_config()
        if self.table is None:
            return config
        return Config([published.settings(self.dsn, config.tables[0], self.timeout, until)])

    def given_config(self) -> Config:
        if self.table is None and self.id_ is None and self.prefix is None:
            return load(self.path)
        if self.path is not None:
            raise ConfigError("--config cannot go with --table, --id or --prefix", "use one way")
        if self.table is None or self.id_ is None:
            raise ConfigError("--table and --id go together", "as in --table app.events --id id")
        return Config([Table(self.table, self.id_, self.prefix)])


def command(run: Callable[..., None]) -> click.Command:
    """Make a command of a function that takes `Options`, and then its own options."""

    @functools.wraps(run)
    def guarded(**given: Any) -> None:
        # click's own message would quote it, password and all.
        if click.get_current_context().args:
            raise click.UsageError(
                "Got an unexpected extra argument. Each value follows its option, and one with "
                'spaces needs quotes, as in --dsn "host=localhost dbname=app".'
            )
        options = Options(**{f.name: given.pop(f.name) for f in fields(Options) if f.init})
        _log_to_stderr(options.verbose)
        try:
            run(options, **given)
        except LeafprobeError as error:
            if options.verbose:
                traceback.print_exc()
            click.echo(f"error: {error}", err=True)
            sys.exit(error.exit_code)

    decorated: Callable[..., None] = guarded
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    # click would cut it off to fit one line.
    summary = (run.__doc__ or "").partition("\n")[0].partition(". ")[0].removesuffix(".")
    settings = {"allow_extra_args": True}
    return click.command(cls=DiscreetCommand, short_help=f"{summary}.", context_settings=settings)(
        decorated
    )


def _log_to_stderr(verbose: bool) -> None:
    log = logging.getLogger("leafprobe")
    log.handlers = [logging.StreamHandler()]
    log.setLevel(logging.DEBUG if verbose else logging.INFO)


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
