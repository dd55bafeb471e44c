"""The `status` command."""

from collections.abc import Iterator

from rich.filesize import decimal

import leafprobe
from leafprobe import State
from leafprobe.cli import output
from leafprobe.cli.options import Options, command
from leafprobe.cli.output import count
from leafprobe.cli.publish import NEWER, size_detail
from leafprobe.cli.seal import open_lines
from leafprobe.commands.status import with_indexes


@command
def status(options: Options) -> None:
    """Say what is current, stale or missing, and why. Exits with 3 unless all is current.

    \b
    Example:
      leafprobe status --json
    """
    results, covered = with_indexes(options.dsn, options.config(), options.timeout)
    fine = (State.CURRENT, State.NEWER)
    for result in results:
        verdict = NEWER if result.state is State.NEWER else result.state
        output.headline(result.label, verdict, result.state in fine, size_detail(result))
        output.items(reason.text for reason in result.reasons)
        output.items([] if result.state in fine else ["next: leafprobe publish"])
        if seals := result.seals:
            sealed = f"{seals.sealed:,} of {seals.closed:,} closed leaves sealed"
            output.headline(result.label, sealed, seals.ok)
            output.items(_seal_lines(seals))
        output.warnings(result.label, result.warnings)
    for coverage in covered:
        _show_indexes(coverage)
        output.warnings(coverage.table, coverage.warnings)
    output.as_json({"tables": results, "indexes": covered})
    current = all(
        r.state in fine and not (r.unsafe or r.unchecked) and (not r.seals or r.seals.ok)
        for r in results
    )
    output.exit_unless(current and all(coverage.ok for coverage in covered))


def _seal_lines(seals: leafprobe.SealStatus) -> Iterator[str]:
    yield f"{seals.sealed - seals.directories:,} by range, {seals.directories:,} by directory"
    yield f"{count(seals.strays, 'stray', 'strays')}, {decimal(seals.bytes)}"
    if seals.broken:
        yield f"{count(seals.broken, 'seal is', 'seals are')} broken"
    if seals.outdated:
        yield f"{count(seals.outdated, 'seal is', 'seals are')} in the format of an older leafprobe"
    if seals.reopened:
        yield f"{count(seals.reopened, 'leaf is', 'leaves are')} reopened"
    yield from open_lines(seals.open)
    if not seals.wanted:
        yield "next: add seal = true to the config, or run leafprobe unseal"
    elif not seals.ok:
        yield "next: leafprobe seal"


def _show_indexes(status: leafprobe.IndexStatus) -> None:
    verdict = "indexes in place" if status.ok else "indexes missing or invalid"
    output.headline(status.table, verdict, status.ok)
    rows = []
    for index in status.indexes + status.surplus:
        covered, scans = f"{index.covered}/{status.leaves}", f"{index.scans:,}"
        rows.append((f"  {index.name}", covered, str(index.invalid), decimal(index.bytes), scans))
    output.table(["  index", "leaves", "invalid", "size", "scans"], rows)
    output.items([] if status.ok else ["next: leafprobe index"])
