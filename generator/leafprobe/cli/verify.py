"""The `verify` command."""

import click

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import Options, command
from leafprobe.sqltext.names import some

_SHOWN = 10


@command
@click.option("--sample", type=int, default=200, metavar="N", help="Ids to sample. Default: 200.")
def verify(options: Options, sample: int) -> None:
    """Compare the readers with the parent query. Exits with 3 on a mismatch or a duplicated id.

    \b
    Example:
      leafprobe verify --sample 1000
    """
    results = leafprobe.verify(
        options.dsn, options.config(), sample=sample, timeout=options.timeout
    )
    for result in results:
        _show(result)
        output.warnings(result.label, result.warnings)
    output.as_json({"tables": results})
    output.exit_unless(all(result.ok for result in results))


def _show(result: leafprobe.Verification) -> None:
    faults = ["differs from the parent"] if result.mismatches else []
    faults += ["leaves rows out, because ids repeat"] if result.duplicates else []
    rows = sum(count for kind, count in result.compared.items() if kind != "absent")
    blind = bool(result.warnings) and not rows
    verdict = ", and ".join(faults) or ("compared on no row" if blind else "agrees with the parent")
    counts = ", ".join(f"{count} {kind}" for kind, count in result.compared.items() if count)
    detail = f" (ids: {counts or 'none'})"
    output.headline(result.label, verdict, result.ok and not blind, detail)
    for findings in (
        [f"{m.reader}{f'({m.id})' if m.id else ''} {m.problem}" for m in result.mismatches],
        [
            f"the id {d.id} is duplicated: {len(d.leaves):,} rows, in {some(set(d.leaves))}"
            for d in result.duplicates
        ],
    ):
        output.items(findings[:_SHOWN])
        output.items([f"and {len(findings) - _SHOWN} more"] if findings[_SHOWN:] else [])
    if result.shares:
        output.table(
            ["stage", "probes", "hits", "share"],
            [(s.stage, str(s.probes), str(s.hits), f"{s.share:.1%}") for s in result.shares],
        )
