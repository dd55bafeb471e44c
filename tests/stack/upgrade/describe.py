"""Prints, as JSON, the public surface of whichever leafprobe is on the path.

Each argument is a step: a command line, "sql " and a statement, or "describe sql".
"""

import dataclasses
import enum
import inspect
import io
import json
import os
import re
import runpy
import shlex
import signal
import sys
import threading
import time
import typing
from contextlib import redirect_stdout

import psycopg

import leafprobe

FUNCTIONS = """
    SELECT p.oid::regproc::text, pg_get_function_arguments(p.oid), pg_get_function_result(p.oid),
        ARRAY(SELECT concat_ws(' ', a.name, a.type::regtype)
              FROM unnest(proargnames, proallargtypes, proargmodes) a (name, type, mode)
              WHERE a.mode IN ('o', 't'))
    FROM pg_proc p
    WHERE pronamespace = 'app'::regnamespace AND proname ~ '_(lookup|provenance|detail|detail_many|record|list)$'
        OR pronamespace = 'leafprobe'::regnamespace AND proname IN ('version', 'uuid7_born_at')
"""
VIEW = """
    SELECT attname || ' ' || atttypid::regtype FROM pg_attribute
    WHERE attrelid = 'leafprobe.status'::regclass ORDER BY attnum
"""


def sql(statement):
    with psycopg.connect(os.environ["LEAFPROBE_DSN"], autocommit=True) as connection:
        cursor = connection.execute(statement)
        return cursor.fetchall() if cursor.description else None


def parameters(function):
    """Those that can be given by position, and the others. Each is `name` or `name=default`."""
    found = {"positional": [], "keyword": []}
    for each in inspect.signature(function).parameters.values():
        text = each.name if each.default is each.empty else f"{each.name}={each.default!r}"
        found["keyword" if each.kind is each.KEYWORD_ONLY else "positional"].append(text)
    return found


def python_names():
    found = {}

    def add(name, thing):
        entry = found[name] = {"is": [], "members": []}
        if not inspect.isclass(thing):
            entry["is"] = ["async" if inspect.iscoroutinefunction(thing) else "function"]
            entry |= parameters(thing)
        elif issubclass(thing, enum.Enum):
            entry["is"] = ["str"] * issubclass(thing, str)
            entry["members"] = [f"{member.name}={member.value}" for member in thing]
        else:
            entry["is"] = [base.__name__ for base in thing.__mro__ if base in exported]
            entry |= parameters(thing)
            add_members(name, thing)

    def add_members(name, kind):
        for member, value in inspect.getmembers(kind):
            if member in ("__enter__", "__exit__") or not member.startswith("_"):
                found[name]["members"].append(
                    f"{member}={value}" if member == "exit_code" else member
                )
                if member in ("start", "stop"):
                    add(f"{name}.{member}", value)
        if dataclasses.is_dataclass(kind):
            found[name]["fields"] = [field.name for field in dataclasses.fields(kind)]
            # Methods that build or print a result are not in the docs.
            found[name]["members"] = [
                member for member, value in inspect.getmembers(kind) if isinstance(value, property)
            ]
            for field, hint in typing.get_type_hints(kind).items():
                for inner in (hint, *typing.get_args(hint)):
                    # A class that is not exported is known by the field that holds it.
                    if dataclasses.is_dataclass(inner) and inner not in exported:
                        add(f"{name}.{field}", inner)

    exported = [getattr(leafprobe, name) for name in leafprobe.__all__]
    for name, thing in zip(leafprobe.__all__, exported, strict=True):
        add(name, thing)
    return found


def run(line):
    """The exit code and the output. One process serves all, as each takes a while to start."""
    sys.argv = ["leafprobe", *shlex.split(line)]
    out, code = io.TextIOWrapper(io.BytesIO(), write_through=True), 0

    def stop_at_the_first_line():
        end = time.monotonic() + 60
        while not out.buffer.getvalue() and time.monotonic() < end:
            time.sleep(0.05)
        signal.raise_signal(signal.SIGTERM)

    if line.startswith("watch --json"):
        threading.Thread(target=stop_at_the_first_line, daemon=True).start()
    try:
        with redirect_stdout(out):
            runpy.run_module("leafprobe", run_name="__main__")
    except SystemExit as stop:
        code = stop.code
    return code, out.buffer.getvalue().decode()


def flags():
    """For each command, whether each of its flags takes a value."""

    def of(command):
        text = run(f"{command} --help")[1].partition("\nOptions:")[2]
        rows = re.findall(r"(?m)^  (-[\w-]+(?:, -[\w-]+)*)( \S)?", text)
        return {flag: bool(value) for names, value in rows for flag in names.split(", ")}

    commands = re.findall(r"(?m)^  (\w+)", run("--help")[1].partition("\nCommands:")[2])
    return {command: of(command) for command in ["", *commands]}


def sql_names():
    functions = {
        name: {
            "arguments": arguments.split(", ") if arguments else [],
            "returns": result.partition("(")[0],
            "columns": columns,
        }
        for name, arguments, result, columns in sql(FUNCTIONS)
    }
    return {"functions": functions, "view": [column for (column,) in sql(VIEW)]}


def main(steps):
    found = {"python": python_names(), "flags": flags(), "runs": []}
    if uninstall := sys.modules.get("leafprobe.commands.install"):
        uninstall._MARGIN = 0  # no ORM is running
    for step in steps:
        if step.startswith("sql "):
            sql(step.removeprefix("sql "))
        elif step == "describe sql":
            found |= sql_names()
        else:
            code, text = run(step)
            printed = json.JSONDecoder().raw_decode(text)[0] if text else None
            found["runs"].append({"line": step, "code": code, "json": printed})
    print(json.dumps(found))


if __name__ == "__main__":
    main(sys.argv[1:])
