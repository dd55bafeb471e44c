"""What all commands share: their options, their log, and how they fail."""

import logging
import os
import re
import sys
import time
import traceback
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from functools import partial

import click

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, existing_tables, locate
from leafprobe.codegen import kinds, stamps
from leafprobe.config import Config, Table, load
from leafprobe.database import LONG_TIMEOUT, Deadline, Session, transact
from leafprobe.database.deadline import TimeLeft
from leafprobe.database.dsn import holds_password
from leafprobe.errors import ConfigError, LeafprobeError, log
from leafprobe.sqltext.names import parse_identifier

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
        return self._left_of(120)

    @property
    def long_timeout(self) -> float:
        return self._left_of(LONG_TIMEOUT)

    def _left_of(self, default: float) -> float:
        """The seconds left for the command's next step, as all steps share one deadline."""
        total = default if self.given_timeout is None else self.given_timeout
        return TimeLeft.of(total, time.monotonic() - self.started)

    def config(self) -> Config:
        config = self.given_config()
        if self.table is None:
            return config
        published = partial(_as_published, named=config.tables[0])
        return Config([transact(self.dsn, Deadline(self.timeout), published)])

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
    for option in reversed(_OPTIONS):
        run = option(run)
    # click would cut it off to fit one line.
    summary = (run.__doc__ or "").partition("\n")[0].partition(". ")[0].removesuffix(".")
    return click.command(cls=_Subcommand, short_help=f"{summary}.")(run)


class _Subcommand(click.Command):
    """It refuses a stray argument or connection string itself, as click would quote a password."""

    allow_extra_args = True

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            rest = super().parse_args(ctx, args)
        except click.BadParameter as error:
            if not holds_password(error.message):
                raise
            wrong = error.param
        else:
            others = (p for p in self.params if p.name != "dsn")
            wrong = next((p for p in others if _misplaced(str(ctx.params.get(p.name or "")))), None)
            if not wrong:
                return rest
        # Raised out here, it does not carry click's own message along.
        raise click.BadParameter("that is a connection string, which follows --dsn.", ctx, wrong)

    def invoke(self, ctx: click.Context) -> None:
        if ctx.args:
            ctx.fail(
                "Got an unexpected extra argument. Each value follows its option, and one with "
                'spaces needs quotes, as in --dsn "host=localhost dbname=app".'
            )
        own = dict(ctx.params)
        options = Options(**{f.name: own.pop(f.name) for f in fields(Options) if f.init})
        log.handlers = [logging.StreamHandler()]
        log.setLevel(logging.DEBUG if options.verbose else logging.INFO)
        assert self.callback
        try:
            ctx.invoke(self.callback, options, **own)
        except LeafprobeError as error:
            if options.verbose:
                traceback.print_exc()
            click.echo(f"error: {error}", err=True)
            sys.exit(error.exit_code)


def _misplaced(text: str) -> bool:
    # Any text can be the name of a file or, in double quotes, of a column.
    quoted_name = '"' in text and not re.search(":/|host=", text)
    # os.path.exists, because Path.exists raises on a name that is too long.
    return holds_password(text) and not quoted_name and not os.path.exists(text)  # noqa: PTH110


def _as_published(session: Session, named: Table) -> Table:
    """With the settings that `--table` and `--id` have no flags for, if there are readers."""
    try:
        entry = locate(session, named)
    except ConfigError:
        # The command reports that itself or, as the watcher does, waits for the table.
        return named
    own = entry.config
    found = next((f.stamp.config for f in stamps.read(session, entry) if f.stamp), None)
    if found is None:
        return named
    if (found.name, found.id) != (own.name, own.id):
        columns = Catalog(session).columns(entry.table.oid)
        if parse_identifier(own.id) not in columns:
            return named
        same_id = found.id == own.id or parse_identifier(found.id) not in columns
        if not (same_id and (found.name == own.name or not existing_tables(session, [found.name]))):
            _warn_of_replacing(found, entry)
            return named
        # What they were published for has been renamed.
        found = replace(found, name=own.name, id=own.id)
    if kept := _further_settings(found, own):
        message = "%s: using the published settings for %s; a config file can change them"
        log.info(message, own.label, ", ".join(kept))
    return found


def _further_settings(published: Table, own: Table) -> list[str]:
    keys = [f.name for f in fields(Table) if f.name not in ("name", "id")]
    return [key for key in keys if getattr(published, key) != getattr(own, key)]


def _warn_of_replacing(published: Table, entry: LocatedEntry) -> None:
    own = entry.config
    losses = [f"publishing by {own.id} replaces them"]
    if keys := _further_settings(published, own):
        losses.append(f"loses the settings for {', '.join(keys)}")
    if gone := [kind for kind in kinds.wanted(published) if not kind.wanted(own)]:
        losses.append(f"drops {', '.join(str(kind.name_for(entry)) for kind in gone)}")
    log.warning(
        "warning: %s: the readers with this prefix are for %s by %s; %s; "
        "to keep them, give another --prefix",
        own.label,
        published.name,
        published.id,
        ", and ".join(losses),
    )
