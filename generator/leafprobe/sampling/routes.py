"""Trying a plan's routes on the sampled rows. No reader is called, and no leaf is touched."""

from collections import defaultdict

from leafprobe.codegen.rendering import ReaderScript
from leafprobe.probing.notes import Hits
from leafprobe.sampling.drawing import Drawn, Sample


def hits(sample: Sample, script: ReaderScript) -> Hits:
    """A row whose leaf is not on its route is left to the sweep."""
    plan = script.plan
    # Then the server's own pruning, or the seals, find the row, and routes matter little.
    if plan.skipping or plan.narrow_sweep or not plan.probes or not sample.rows:
        return Hits(0, 0)
    column = plan.table.scope and 1 + script.layout.scope.index(plan.table.scope)
    by_scope: dict[str | None, list[Drawn]] = defaultdict(list)
    for row in sample.rows:
        by_scope[row.values[column] if column else None].append(row)
    sql, routes = script.render("trial/routes"), plan.routes
    tried = swept = 0
    for rows in by_scope.values():
        ids, scope = [row.values[0] for row in rows], rows[0].values[1:]
        for answer in sample.budget.read(sql, ids, *scope) or ():
            reached = {leaf.oid for probe in routes[answer.route - 1] for leaf in probe.leaves}
            tried += 1
            swept += rows[answer.n - 1].leaf not in reached
    return Hits(tried, swept)
