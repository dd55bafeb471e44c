"""The `advise` command."""

import re
from collections.abc import Iterator

import click

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import Options, command
from leafprobe.commands.advise.advise import LEFT_OUT, SKIPPED, SlowStatement
from leafprobe.commands.advise.remedies import Remedy
from leafprobe.commands.advise.text import printable
from leafprobe.errors import ConfigError

_WIDTH = 160
_COLUMNS = re.compile(r"\b(SELECT|RETURNING) (?:(?!\bSELECT | FROM ).){40,}?(?= FROM |$)", re.I)
_VALUES = re.compile(r"(\$\d+(?:::\w+)?)(?:, \$\d+(?:::\w+)?){3,}")
_LACKS = {
    "write": "write = true",
    "list": "list",
    "enforcement": 'unique = "enforced"',
    "seal": "seals, which leafprobe seal makes",
    "condition": "the condition, which leafprobe publish --force adds",
}


@command
@click.option(
    "--file",
    metavar="FILE",
    help="Take the statements from SQL, or a CSV export of pg_stat_statements. - is stdin.",
)
@click.option("--search-path", metavar="SCHEMAS", help="The application's search_path.")
@click.option(
    "--limit",
    type=click.IntRange(min=1),
    default=20,
    metavar="N",
    help="How many statements to print. Default: 20; --json has all.",
)
def advise(options: Options, file: str | None, search_path: str | None, limit: int) -> None:
    """List the statements that visit many leaves, and rewrite them. Runs none of them.

    \b
    Example:
      leafprobe advise --dsn postgresql://app@localhost/app
    """
    if options.path or options.id_ or options.prefix:
        raise ConfigError(
            "advise takes no --config, --id or --prefix",
            "it needs no config; --table keeps it to one table",
        )
    advice = leafprobe.advise(
        options.dsn,
        file=file,
        table=options.table,
        search_path=search_path,
        timeout=options.timeout,
    )
    output.text(*map(printable, _lines(advice, limit, options.verbose)))
    output.as_json(advice)
    output.warnings("advise", map(printable, advice.warnings))


def _lines(advice: leafprobe.Advice, limit: int, whole: bool) -> Iterator[str]:
    found, total = advice.statements, output.count(advice.total, "statement", "statements")
    judged = " that could be judged" if advice.skipped and not found else ""
    verb = "visits" if len(found) < 2 else "visit"
    yield f"Of {total}, {len(found) or 'none'}{judged} {verb} many leaves of a partitioned table."
    for number, statement in enumerate(found[:limit], 1):
        yield ""
        yield f"{number}. {statement.sql if whole else _shortened(statement.sql)}"
        if cost := ", ".join(_cost(statement)):
            yield f"   {cost}"
        yield from (f"   {line}" for remedy in statement.remedies for line in _remedy(remedy))
        yield from (f"   {note}" for note in statement.notes)
        if statement.rewritten:
            yield ""
            yield from (f"     {line.expandtabs(4)}" for line in statement.rewritten.split("\n"))
    if found[limit:]:
        yield ""
        yield f"{len(found) - limit:,} more are not shown; see them with --limit or --json."
    if advice.config:
        then = " and leafprobe seal" if any(entry.seal for entry in advice.entries) else ""
        yield ""
        yield f"Put this in leafprobe.toml, then run leafprobe publish{then}:"
        yield ""
        yield from advice.config.rstrip("\n").split("\n")
    if advice.left_out or advice.skipped:
        yield ""
    for title, counts, reasons in (
        ("Left out", advice.left_out, LEFT_OUT),
        ("Skipped", advice.skipped, SKIPPED),
    ):
        yield from (f"{title} {n:,}: {reasons[reason]}" for reason, n in counts.items())


def _shortened(sql: str) -> str:
    short = _VALUES.sub(r"\1, ...", _COLUMNS.sub(r"\1 ...", sql))
    return f"{short[: _WIDTH // 2]} ... {short[-_WIDTH // 2 :]}" if short[_WIDTH + 5 :] else short


def _cost(statement: SlowStatement) -> Iterator[str]:
    if (time := statement.total_ms) is not None:
        yield f"{time / 1000:,.1f} s in all" if time >= 1000 else f"{time:,.1f} ms in all"
    if statement.calls is not None:
        yield output.count(statement.calls, "call", "calls")
    if statement.line:
        yield f"line {statement.line}"


def _remedy(remedy: Remedy) -> Iterator[str]:
    if remedy.misuse:
        yield f"{remedy.misuse}; use the table, with {remedy.function}"
        return
    share = "all" if remedy.leaves == remedy.of_leaves else f"{remedy.leaves:,} of the"
    visited = f"visits {share} {output.leaves(remedy.of_leaves)} of {remedy.table}"
    if remedy.cannot_help:
        yield visited
        yield f"leafprobe cannot help: {remedy.cannot_help}"
        return
    yield f"{visited}, by {' and '.join([str(remedy.column), *remedy.scope])}"
    if remedy.prunes_nothing:
        yield f"{remedy.function} prunes nothing: {remedy.prunes_nothing}"
        return
    needs = f"seals: {'; '.join(remedy.seals)}" if remedy.seals else "no seals"
    yield f"use {remedy.function}, which needs {needs}"
    if remedy.lacks:
        lacking = " and ".join(_LACKS[key] for key in remedy.lacks)
        yield f"its entry is published, but lacks {lacking}"
    elif remedy.published:
        yield "it is published already, so only the application has to change"
    yield from remedy.notes
