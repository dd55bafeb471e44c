"""Data goes to stdout, and warnings to stderr. Colour is dropped in a pipe.

A command gives its result both as text and as JSON, and --json decides here which is printed.
"""

import dataclasses
import json
import sys
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

_FOUND_SOMETHING = 3


def _wants_json() -> bool:
    return bool(click.get_current_context().params["as_json"])


def as_json(value: object) -> None:
    if _wants_json():
        click.echo(json.dumps(value, indent=2, default=_plain))


def _plain(value: Any) -> object:
    return value.isoformat() if isinstance(value, datetime) else dataclasses.asdict(value)


def exit_unless(all_is_fine: bool) -> None:
    if not all_is_fine:
        sys.exit(_FOUND_SOMETHING)


def text(*lines: str) -> None:
    for line in () if _wants_json() else lines:
        click.echo(line)


def headline(subject: str, verdict: str, good: bool, detail: str = "") -> None:
    styled = click.style(verdict, fg="green" if good else "yellow", bold=True)
    text(f"{subject}: {styled}{detail}")


def items(lines: Iterable[str]) -> None:
    text(*(f"  {line}" for line in lines))


def warnings(subject: str, lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(f"{click.style('warning:', fg='yellow')} {subject}: {line}", err=True)


def count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def leaves(number: int) -> str:
    return count(number, "leaf", "leaves")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is text, and the others are figures."""
    columns = (Column(title, justify="right" if i else "left") for i, title in enumerate(header))
    _print(Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False), rows)


def side_by_side(texts: dict[str, str]) -> None:
    columns = (Column(title, overflow="fold") for title in texts)
    _print(Table(*columns, box=box.MINIMAL), [texts.values()])


def _print(grid: Table, rows: Iterable[Iterable[str]]) -> None:
    for row in rows:
        grid.add_row(*map(Text, row))
    console = Console(quiet=_wants_json())
    if not console.is_terminal:
        grid.box, console.width = None, 1000
    console.print(grid)
