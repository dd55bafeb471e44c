"""Data goes to stdout, and warnings to stderr. Colour is dropped in a pipe."""

import dataclasses
import json
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any

import click
from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text


def as_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2, default=_plain))


def _plain(value: Any) -> object:
    return value.isoformat() if isinstance(value, datetime) else dataclasses.asdict(value)


def headline(subject: str, verdict: str, good: bool, detail: str = "") -> None:
    styled = click.style(verdict, fg="green" if good else "yellow", bold=True)
    click.echo(f"{subject}: {styled}{detail}")


def items(lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(f"  {line}")


def warnings(subject: str, lines: Iterable[str]) -> None:
    for line in lines:
        click.echo(f"{click.style('warning:', fg='yellow')} {subject}: {line}", err=True)


def count(number: int, one: str, many: str) -> str:
    return f"{number:,} {one if number == 1 else many}"


def leaves(number: int) -> str:
    return count(number, "leaf", "leaves")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """The first column is text, and the others are figures."""
    terminal = Console().is_terminal
    grid = Table(box=box.SIMPLE_HEAD if terminal else None, show_edge=False, pad_edge=False)
    for i, title in enumerate(header):
        grid.add_column(title, justify="right" if i else "left")
    for row in rows:
        grid.add_row(*map(Text, row))
    Console(width=None if terminal else 1000).print(grid)


def side_by_side(columns: dict[str, str]) -> None:
    terminal = Console().is_terminal
    grid = Table(box=box.MINIMAL if terminal else None)
    for title in columns:
        grid.add_column(title, overflow="fold")
    grid.add_row(*map(Text, columns.values()))
    Console(width=None if terminal else 1000).print(grid)
