"""The `init` command."""

from pathlib import Path

import click

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import Options, command
from leafprobe.errors import ConfigError
from leafprobe.proposal import toml
from leafprobe.sqltext.names import label, parse_identifier


@command
@click.option("--dry-run", is_flag=True, help="Print the config, and write no file.")
@click.option("--force", is_flag=True, help="Replace a config that is already there.")
def init(options: Options, dry_run: bool, force: bool) -> None:
    """Find the partitioned tables, guess their ids, and write a commented leafprobe.toml.

    \b
    Example:
      leafprobe init --dsn postgresql://app@localhost/app
    """
    if options.prefix:
        raise ConfigError("init takes no --prefix", "set prefix in the file that it writes")
    path = Path(options.path or "leafprobe.toml")
    if not dry_run:
        _check_free(path, force)
    found = leafprobe.propose(
        options.dsn, table=options.table, id=options.id_, timeout=options.timeout
    )
    content = toml.config_text(found)
    if not dry_run:
        try:
            path.write_text(content, encoding="utf-8")
        except OSError as error:
            raise ConfigError(f"cannot write {path}: {error.strerror}", "check the path") from None
    output.as_json({"tables": found, "path": None if dry_run else str(path), "config": content})
    if dry_run:
        output.text(content.removesuffix("\n"))
        return
    for entry in found:
        verdict = "left out" if entry.left_out else f"by {entry.id}"
        subject = label(entry.table, entry.prefix and parse_identifier(entry.prefix))
        detail = entry.left_out or f"{entry.id_kind}; {output.leaves(entry.leaves)}"
        output.headline(subject, verdict, not entry.left_out, f" ({detail})")
        output.items(entry.notes)
    usable = not all(entry.left_out for entry in found)
    steps = "check it, then run leafprobe publish, leafprobe seal and leafprobe bench"
    steps += f" with --config {path}" if options.path else ""
    output.text(f"wrote {path}; {steps if usable else 'every entry in it is commented out'}")


def _check_free(path: Path, force: bool) -> None:
    if path.name == "pyproject.toml":
        raise ConfigError(
            "init does not write into pyproject.toml",
            "print the entries with --dry-run, and head each with [[tool.leafprobe.table]]",
        )
    project = path.with_name("pyproject.toml")
    hides = path.name == "leafprobe.toml" and project.is_file()
    hint = "print the proposal with --dry-run, or write it anyway with --force"
    if not force and path.exists():
        raise ConfigError(f"{path} is already there", hint)
    if not force and hides and b"[tool.leafprobe" in project.read_bytes():
        raise ConfigError(f"{path} would hide the config in {project}", hint)
