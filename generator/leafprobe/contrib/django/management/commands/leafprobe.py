"""`manage.py leafprobe`: the command line, on one of the project's databases."""

import argparse
import logging
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from typing import Any

import click
from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import DEFAULT_DB_ALIAS, connections
from psycopg import pq
from psycopg.conninfo import make_conninfo

from leafprobe.cli import main
from leafprobe.contrib import served

_COMMANDS = [name for name in main.commands if name != "demo"]
_NO_DSN = "name the database with --database, not --dsn"


class Command(BaseCommand):
    help = f"Runs a leafprobe command on a database of this project: {', '.join(_COMMANDS)}."
    # They would complain of the very things that these commands mend.
    requires_system_checks = ()

    def add_arguments(self, parser: Any) -> None:
        parser.add_argument("--database", default=DEFAULT_DB_ALIAS, help="The database's alias.")
        # Taken only to be refused: argparse would quote an unknown option, password and all.
        parser.add_argument("--dsn", help=argparse.SUPPRESS)
        parser.add_argument(
            "args", nargs=argparse.REMAINDER, metavar="COMMAND ...", help="As for leafprobe itself."
        )

    def handle(self, *arguments: str, **options: Any) -> None:
        if options["dsn"]:
            raise CommandError(_NO_DSN, returncode=2)
        # Django's own options may follow the command's name too.
        ours = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
        ours.add_argument("--database", default=options["database"])
        ours.add_argument("--settings")
        ours.add_argument("--pythonpath")
        known, rest = ours.parse_known_args(arguments)
        if not rest or rest[0] not in _COMMANDS:
            raise CommandError(f"name one of these commands: {', '.join(_COMMANDS)}", returncode=2)
        log = logging.getLogger("leafprobe")
        with ExitStack() as stack:
            stack.callback(served.forget)
            # The command line takes the logger over.
            stack.callback(setattr, log, "handlers", log.handlers)
            stack.callback(log.setLevel, log.level)
            stack.enter_context(redirect_stdout(self.stdout._out))
            stack.enter_context(redirect_stderr(self.stderr._out))
            try:
                _run(rest[0], rest[1:], known.database)
            except click.ClickException as error:
                raise CommandError(error.format_message(), returncode=error.exit_code) from None
            except click.exceptions.Exit:
                pass  # after --help
            except SystemExit as exit_:
                if isinstance(code := exit_.code, int) and code:
                    message = f"leafprobe {rest[0]} exited with {code}"
                    raise CommandError(message, returncode=code) from None


def _run(name: str, arguments: list[str], alias: str) -> None:
    command = main.commands[name]
    with command.make_context(f"manage.py leafprobe {name}", arguments) as context:
        # Set after parsing, the password is in no argument list and in no message about one.
        given = context.params
        if given.get("dsn"):
            raise CommandError(_NO_DSN, returncode=2)
        given["dsn"] = _dsn(alias)
        own_choice = any(given.get(key) for key in ("path", "table", "id_", "prefix", "everything"))
        if "path" in given and not own_choice and name not in ("init", "advise"):
            given["path"] = getattr(settings, "LEAFPROBE_CONFIG", None)
        command.invoke(context)


def _dsn(alias: str) -> str:
    if alias not in connections:
        raise CommandError(f"the databases are {', '.join(connections)}", returncode=2)
    connection = connections[alias]
    if connection.vendor != "postgresql":
        raise CommandError(f"the database {alias!r} is not PostgreSQL", returncode=2)
    keywords = {option.keyword.decode() for option in pq.Conninfo.get_defaults()}
    given = {k: v for k, v in connection.get_connection_params().items() if k in keywords}
    if role := connection.settings_dict["OPTIONS"].get("assume_role"):
        escaped = role.replace("\\", "\\\\").replace(" ", "\\ ")
        given["options"] = f"{given.get('options', '')} -c role={escaped}"
    return make_conninfo(**given)
