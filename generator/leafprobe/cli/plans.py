"""The `plans` command."""

import click

import leafprobe
from leafprobe.cli import output
from leafprobe.cli.options import Options, command


@command
@click.option(
    "--analyze", is_flag=True, help="Also run queries with their sample values, read-only."
)
def plans(options: Options, analyze: bool) -> None:
    """Judge the generic plans of the probes and the declared queries. Exits with 3 on findings.

    \b
    Example:
      leafprobe plans --analyze
    """
    config = options.config()
    verdicts = leafprobe.check_plans(options.dsn, config, analyze=analyze, timeout=options.timeout)
    for verdict in verdicts:
        summary = output.count(len(verdict.findings), "finding", "findings")
        output.headline(verdict.label, "fine" if verdict.ok else summary, verdict.ok)
        output.items([*verdict.lines(), *verdict.notes])
        if verdict.custom and verdict.generic:
            output.side_by_side({"custom plan": verdict.custom, "generic plan": verdict.generic})
        output.warnings(verdict.label, verdict.warnings)
    output.as_json({"plans": verdicts})
    output.exit_unless(all(verdict.ok for verdict in verdicts))
