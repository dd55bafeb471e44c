"""The `seal` and `unseal` commands, and the part of `status` that is about seals."""

import dataclasses
import sys
from collections.abc import Iterable

import click
from rich.filesize import decimal

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import Options, command
from leafprobe.seals.seal import TIMEOUT


@command
@click.option("--dry-run", is_flag=True, help="Estimate each seal's size, and change nothing.")
def seal(options: Options, dry_run: bool) -> None:
    """Seal closed leaves, and publish readers that skip them.

    \b
    Example:
      leafprobe seal --dry-run
    """
    config = options.config()
    if options.table:
        config = leafprobe.Config([dataclasses.replace(config.tables[0], seal=True)])
    results = leafprobe.seal(options.dsn, config, dry_run=dry_run, timeout=options.within(TIMEOUT))
    for result in results:
        if not options.as_json:
            _show_sealing(result, dry_run)
        output.warnings(result.label, result.warnings)
    if options.as_json:
        output.as_json({"tables": results})
    if failed := sum(leaf.outcome == "failed" for result in results for leaf in result.leaves):
        click.echo(f"error: {output.leaves(failed)} failed", err=True)
        sys.exit(1)


@command
@click.option("--dry-run", is_flag=True, help="Say what would go, and change nothing.")
def unseal(options: Options, dry_run: bool) -> None:
    """Remove the seals and their strays. The readers stay.

    \b
    Example:
      leafprobe unseal --table app.events --id id
    """
    config = options.config()
    results = leafprobe.unseal(
        options.dsn, config, dry_run=dry_run, timeout=options.within(TIMEOUT)
    )
    if options.table and config.tables[0].seal and not dry_run:
        # With no file to take seal = true out of, later commands would go on asking for seals.
        unsealed = leafprobe.Config([dataclasses.replace(config.tables[0], seal=False)])
        leafprobe.publish(options.dsn, unsealed, timeout=options.within(TIMEOUT))
    for table, result in zip(config.tables, results, strict=True):
        if not options.as_json:
            verdict = f"{'would unseal' if dry_run else 'unsealed'} {output.leaves(result.leaves)}"
            output.headline(result.label, verdict if result.removed else "has no seals", True)
            output.items(result.removed)
        if table.seal and not options.table:
            output.warnings(result.label, ["a watcher seals it again while it has seal = true"])
    if options.as_json:
        output.as_json({"tables": results})


def show(label: str, status: leafprobe.SealStatus) -> None:
    output.headline(
        label, f"{status.sealed:,} of {status.closed:,} closed leaves sealed", status.ok
    )
    output.items(
        [
            f"{status.sealed - status.directories:,} by range, {status.directories:,} by directory",
            f"{output.count(status.strays, 'stray', 'strays')}, {decimal(status.bytes)}",
        ]
    )
    faults = {"broken": status.broken, "in the format of an older leafprobe": status.outdated}
    output.items(
        f"{output.count(count, 'seal is', 'seals are')} {fault}"
        for fault, count in faults.items()
        if count
    )
    if status.reopened:
        output.items([f"{output.count(status.reopened, 'leaf is', 'leaves are')} reopened"])
    _show_open(status.open)
    if not status.wanted:
        output.items(["next: add seal = true to the config, or run leafprobe unseal"])
    elif not status.ok:
        output.items(["next: leafprobe seal"])


def _show_sealing(result: leafprobe.Sealing, dry_run: bool) -> None:
    made = [leaf for leaf in result.leaves if leaf.kind]
    verdict = f"{'would seal' if dry_run else 'sealed'} {output.leaves(len(made))}"
    output.headline(result.label, verdict if made else "no leaf sealed", result.ok)
    kinds = {kind: [leaf for leaf in made if leaf.kind == kind] for kind in ("range", "directory")}
    rows = [
        (
            f"  {kind}",
            f"{len(own):,}",
            f"{sum(leaf.strays for leaf in own):,}",
            decimal(sum(leaf.bytes for leaf in own)),
        )
        for kind, own in kinds.items()
        if own
    ]
    if rows:
        output.table(["  seal", "leaves", "strays", "estimated size"], rows)
    for leaf in result.leaves:
        if not leaf.kind:
            output.items([f"{leaf.leaf}: {leaf.outcome}{leaf.detail and ': '}{leaf.detail}"])
    _show_open(result.open)
    if result.forgotten:
        output.items([f"deleted {output.count(result.forgotten, 'old stray', 'old strays')}"])
    if result.publication:
        output.items([f"readers: {result.publication.outcome}"])


def _show_open(groups: Iterable[leafprobe.OpenLeaves]) -> None:
    for group in groups:
        output.items(
            [f"{group.count:,} open ({group.leaves}): {group.reason}", f"  {group.remedy}"]
        )
