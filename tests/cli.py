"""The command line, run in this process."""

from click.testing import CliRunner

from leafprobe.cli import main

TABLE = ["--table", "app.history", "--id", "id"]


def run(*arguments, **env):
    return CliRunner().invoke(main, arguments, env=env, catch_exceptions=False)
