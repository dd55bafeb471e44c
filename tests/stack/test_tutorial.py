"""Follows docs/tutorial.md word for word, from its pip install to its Ctrl-C."""

import os
import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import psycopg

ROOT = Path(__file__).parents[2]
PATIENCE = 200
# What differs from one run to the next.
VARYING = r"leafprobe-\w{8}|published .* ago|\d[\d,.]*( m?s\b)?"


def blocks(home):
    page = (ROOT / "docs/tutorial.md").read_text().replace("~/tutorial", str(home))
    return re.findall(r"(?ms)^```(sh|console|python|diff)\n(.*?)^```", page)


def split(console):
    """Its commands, and the lines that they are said to print."""
    lines = [line for line in console.splitlines() if line != "..."]
    commands = [line[2:] for line in lines if line.startswith("$ ")]
    return "\n".join(commands), [line for line in lines if not line.startswith("$ ")]


def assert_printed(expected, output):
    printed = [re.sub(VARYING, "#", line).split() for line in output.splitlines()]
    missing = [line for line in expected if re.sub(VARYING, "#", line).split() not in printed]
    assert missing == [], output


def start(script):
    environment = {k: v for k, v in os.environ.items() if k not in ("LEAFPROBE_DSN", "PYTHONPATH")}
    return subprocess.Popen(
        ["bash", "-ec", script],
        cwd=ROOT,
        env=environment,
        text=True,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        # A job in the background would pass on that it ignores Ctrl-C.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )


def run(script):
    with start(f"{script}\nwait") as shell:
        output, _ = shell.communicate(timeout=PATIENCE)
    assert shell.returncode == 0, output
    return output


@contextmanager
def first_terminal(install, console):
    """Gives the line that the reader is told to paste."""
    command, expected = split(console)
    with start(f"{install}exec {command}") as shell:
        try:
            output = ""
            for line in shell.stdout:
                output += line
                if line.startswith("export"):
                    break
            assert_printed(expected, output)
            yield line
        finally:
            shell.send_signal(signal.SIGINT)
    assert shell.returncode == 0


def edit(home, diff):
    before, after = (
        "".join(line[1:] for line in diff.splitlines(True) if line[0] != other) for other in "+-"
    )
    (path,) = (p for p in home.glob("*.*") if before in p.read_text())
    path.write_text(path.read_text().replace(before, after))


def test_the_tutorial_runs_as_it_is_written(tmp_path):
    (_, install), (_, serve), (_, enter), *steps = blocks(tmp_path)
    with first_terminal(install, serve) as export:
        for kind, text in steps:
            if kind == "python":
                (tmp_path / "app.py").write_text(text)
            elif kind == "diff":
                edit(tmp_path, text)
            else:
                commands, expected = split(text)
                assert_printed(expected, run(export + enter + commands))

        # The application ran once without leafprobe, and then twice with it.
        url = export.split("'")[1]
        with psycopg.connect(url) as connection:
            calls = """
                SELECT sum(calls) FILTER (WHERE query ~ 'FROM app.events\\s+WHERE app.events.run_id'),
                       sum(calls) FILTER (WHERE query ~ '^SELECT.*events.status.*run_events_orm_match')
                FROM pg_stat_statements
            """
            assert connection.execute(calls).fetchone() == (200, 400)
    (directory,) = parse_qs(urlsplit(url).query)["host"]
    assert not Path(directory).exists()
