"""The `stats` command."""

from collections.abc import Iterator

import click
from rich.filesize import decimal

import leafprobe
from leafprobe import State
from leafprobe.cli import output
from leafprobe.cli.options import Options, command
from leafprobe.commands.stats.traffic import Traffic
from leafprobe.errors import ConfigError

_PROMETHEUS_INTERVAL = 5
_LEAVES_SHOWN = 3
_UNITS = [("day", 86400), ("hour", 3600), ("minute", 60), ("second", 1)]


@command
@click.option(
    "--interval",
    type=float,
    metavar="SECONDS",
    help="Measure for this long, in place of totals. Default with --prometheus: 5.",
)
@click.option("--prometheus", is_flag=True, help="Print Prometheus text.")
def stats(options: Options, interval: float | None, prometheus: bool) -> None:
    """Show how often reads sweep, which leaves they touch, the seals and the readers' age.

    Exits with 3 if an entry could not be read, except with --prometheus.

    \b
    Example:
      leafprobe stats --interval 10
    """
    if prometheus and options.as_json:
        raise ConfigError("--prometheus cannot go with --json", "choose one form of output")
    if prometheus and interval is None:
        interval = _PROMETHEUS_INTERVAL
    config = options.config()
    results = leafprobe.stats(options.dsn, config, interval=interval, timeout=options.timeout)
    if prometheus:
        click.echo(leafprobe.prometheus_text(results).encode(), nl=False)
    else:
        for result in results:
            _show(result)
        output.text(*_footnotes(results))
        output.as_json({"tables": results})
    for result in results:
        output.warnings(result.label, [result.error] if result.error else [])
    output.exit_unless(prometheus or not any(result.error for result in results))


def _show(result: leafprobe.Stats) -> None:
    if result.state is None or result.leaves is None:
        output.headline(result.label, "not read", False)
        return
    detail = output.leaves(result.leaves)
    if result.age_seconds is not None:
        detail += f", published {_span(result.age_seconds)} ago"
    elif result.state is not State.MISSING:
        detail += ", age unknown"
    fine = result.state in (State.CURRENT, State.NEWER)
    output.headline(result.label, result.state, fine, f" ({detail})")
    rows = list(_traffic(result.traffic)) if result.traffic else []
    if seals := result.seals:
        parts = [f"{seals.sealed:,} of {seals.closed:,} closed leaves"]
        parts += [f"{seals.reopened:,} reopened"] if seals.reopened else []
        parts += [f"{seals.broken:,} broken"] if seals.broken else []
        parts += [f"{seals.outdated:,} in an older format"] if seals.outdated else []
        parts += [output.count(seals.strays, "stray", "strays"), decimal(seals.bytes)]
        rows.append(("seals", ", ".join(parts)))
    rows += [("note", note) for note in result.notes]
    if not fine or (seals and not seals.ok):
        rows.append(("next", "leafprobe status"))
    output.items(f"{title:<9}{text}" for title, text in rows)


def _traffic(traffic: Traffic) -> Iterator[tuple[str, str]]:
    def amount(count: int) -> str:
        if not traffic.seconds or not count:
            return f"{count:,}"
        rate = count / traffic.seconds
        return f"{rate:,.0f} a second" if rate >= 10 else f"{rate:.2g} a second"

    if traffic.calls is not None:
        yield "calls", amount(traffic.calls)
    if traffic.sweeps is None or traffic.fruitless is None:
        yield "sweeps", "not counted, as a statement by id has at most one local leaf to visit"
    else:
        text = f"at most {amount(traffic.sweeps)}" if traffic.sweeps else "none"
        if traffic.calls is not None and traffic.sweeps > traffic.calls:
            text += ", which is more than the calls"
        elif traffic.sweep_share:
            text += f" ({_percent(traffic.sweep_share)} of the calls)"
        yield "sweeps", text
        yield (
            "scans",
            f"{amount(traffic.scans)}; fruitless in a typical leaf: {amount(traffic.fruitless)}",
        )
    if busiest := traffic.busiest[:_LEAVES_SHOWN]:
        yield "busiest", ", ".join(f"{busy.leaf} {_percent(busy.share)}" for busy in busiest)


def _footnotes(results: list[leafprobe.Stats]) -> Iterator[str]:
    measured = [(r, r.traffic) for r in results if r.traffic]
    if not measured:
        return
    first = measured[0][1]
    if first.seconds:
        yield f"Measured over {_span(first.seconds)}. Sweeps include plain statements on the table."
    else:
        since = f" since {first.since:%Y-%m-%d %H:%M %Z}" if first.since else ""
        yield f"These are totals{since}, with plain statements. For rates now, add --interval 10."
    if any(t.calls is None and r.state is not State.MISSING for r, t in measured):
        yield "To count calls too, set track_functions = 'pl' in the server's configuration."


def _percent(share: float) -> str:
    return f"{share:.0%}" if share >= 0.1 else f"{share:.1%}" if share >= 0.001 else "<0.1%"


def _span(seconds: float) -> str:
    unit, size = next((pair for pair in _UNITS if seconds >= 2 * pair[1]), _UNITS[-1])
    return output.count(round(seconds / size), unit, f"{unit}s")
