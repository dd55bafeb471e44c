"""The SET clauses of published functions. docs/how-it-works.md has the trap behind each."""

from dataclasses import dataclass

from leafprobe.probing.plan import Plan


@dataclass(frozen=True)
class Circumstances:
    plan: Plan
    row_security: bool
    ordered_search: bool


def inherited(_: Circumstances) -> dict[str, str]:
    """For a helper, which runs under its caller's."""
    return {}


def for_the_search(given: Circumstances) -> dict[str, str]:
    return _on_leaves(given, given.plan.narrow_probes, in_index_order=given.ordered_search)


def for_pages(given: Circumstances) -> dict[str, str]:
    return _on_leaves(given, given.plan.narrow_sweep, in_index_order=True)


def for_writes(_: Circumstances) -> dict[str, str]:
    """The table's triggers inherit these. The JIT compiler can take seconds over a batch's pins."""
    return {"jit": "off"}


def for_constants(_: Circumstances) -> dict[str, str]:
    """Or the server would plan a statement that holds a large one five times over."""
    return {"plan_cache_mode": "force_generic_plan"}


def for_built_ins(given: Circumstances) -> dict[str, str]:
    """For a helper that names nothing of a user's, and calls no function that does."""
    return {"search_path": "pg_catalog, pg_temp", **for_constants(given), **for_text(given)}


def for_text(_: Circumstances) -> dict[str, str]:
    """A value must come back from its text as it was."""
    return {"array_nulls": "on", "DateStyle": "ISO", "extra_float_digits": "1"}


def for_the_catalog(_: Circumstances) -> dict[str, str]:
    return {
        "search_path": "pg_catalog, pg_temp",
        "plan_cache_mode": "force_generic_plan",
        "enable_seqscan": "off",
        "enable_bitmapscan": "off",
        "jit": "off",
    }


def for_a_definer(_: Circumstances) -> dict[str, str]:
    return {"search_path": "pg_catalog, pg_temp"}


def for_the_arbiter(given: Circumstances) -> dict[str, str]:
    """It looks empty to the planner, however many deleted rows it has."""
    scans = ("enable_tidscan", "enable_indexscan", "enable_indexonlyscan")
    return for_the_catalog(given) | dict.fromkeys(scans, "on")


def for_every_row(given: Circumstances) -> dict[str, str]:
    """A policy that would hide a row raises an error instead."""
    return {**for_a_definer(given), "row_security": "off"}


def _on_leaves(given: Circumstances, narrow: bool, *, in_index_order: bool) -> dict[str, str]:
    found = {
        "plan_cache_mode": "force_custom_plan" if narrow else "force_generic_plan",
        "enable_partition_pruning": "on",
        "jit": "off",
    }
    # A policy's own functions would cache their plans under these, and stay slow thereafter.
    if not given.row_security:
        found |= {"enable_seqscan": "off", "enable_bitmapscan": "off"}
        if in_index_order:
            found["enable_sort"] = "off"
    return found
