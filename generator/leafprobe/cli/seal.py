"""The `seal` command."""

import dataclasses
from collections.abc import Iterable, Iterator

import click
from rich.filesize import decimal

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import Options, command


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
    results = leafprobe.seal(options.dsn, config, dry_run=dry_run, timeout=options.long_timeout)
    for result in results:
        _show_sealing(result, dry_run)
        output.warnings(result.label, result.warnings)
    output.as_json({"tables": results})
    if failed := sum(leaf.outcome == "failed" for result in results for leaf in result.leaves):
        raise leafprobe.LeafprobeError(f"{output.leaves(failed)} failed")


def _show_sealing(result: leafprobe.Sealing, dry_run: bool) -> None:
    made = [leaf for leaf in result.leaves if leaf.kind]
    verdict = f"{'would seal' if dry_run else 'sealed'} {output.leaves(len(made))}"
    output.headline(result.label, verdict if made else "no leaf sealed", result.ok)
    rows = []
    for kind in "range", "directory":
        if own := [leaf for leaf in made if leaf.kind == kind]:
            strays, size = sum(leaf.strays for leaf in own), sum(leaf.bytes for leaf in own)
            rows.append((f"  {kind}", f"{len(own):,}", f"{strays:,}", decimal(size)))
    if rows:
        output.table(["  seal", "leaves", "strays", "estimated size"], rows)
    for leaf in result.leaves:
        if not leaf.kind:
            output.items([f"{leaf.leaf}: {leaf.outcome}{leaf.detail and ': '}{leaf.detail}"])
    output.items(open_lines(result.open))
    if result.forgotten:
        output.items([f"deleted {output.count(result.forgotten, 'old stray', 'old strays')}"])
    if result.publication:
        output.items([f"readers: {result.publication.outcome}"])


def open_lines(groups: Iterable[leafprobe.OpenLeaves]) -> Iterator[str]:
    for group in groups:
        yield f"{group.count:,} open ({group.leaves}): {group.reason}"
        yield f"  {group.remedy}"
