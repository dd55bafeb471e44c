"""Whether an entry's condition prunes, and why not. It is right either way, so these are notes."""

from collections.abc import Iterator

from leafprobe.codegen import kinds
from leafprobe.codegen.stamps import Stamp
from leafprobe.database import Session
from leafprobe.explain.plan import PlanNode
from leafprobe.probing.notes import FEW_LEAVES
from leafprobe.readers.staleness import InstalledReaders, State
from leafprobe.sampling.sample import PROPOSAL, Sample
from leafprobe.sampling.survey import Survey
from leafprobe.sqltext.names import Name, some, spell
from leafprobe.sqltext.sqlfiles import template


def obstacle(stamp: Stamp) -> str | None:
    """Why the condition was published as a bare test of the id."""
    if stamp.has(kinds.MATCH_PLAN):
        return None
    if stamp.portable:
        return "the functions are portable; run leafprobe publish"
    if not (stamp.config.vouched or stamp.seals):
        vouch = ", or set unique = true if you vouch for that" if stamp.config.one_row else ""
        return f"the entry has no seals in force; set seal = true and run leafprobe seal{vouch}"
    if not (stamp.config.vouched or stamp.has(kinds.SEAL_PROBES)):
        return "the functions do not use the seals; see leafprobe status"
    return "it cannot name leaves by this partition key, as under HASH; give the key yourself"


def for_roles(session: Session, oid: int, is_vouched: bool, function: Name) -> list[str]:
    """The roles whose settings or grants keep the condition from pruning."""
    rows = session.rows("plans/roles", oid)
    causes = {
        "plan_cache_mode is force_generic_plan; set it to auto": [r for r in rows if r.is_generic],
        "transactions are SERIALIZABLE, and so use no seals; choose a lower level": [
            r for r in rows if r.is_serializable and not is_vouched
        ],
        "SELECT is granted only on columns, and it fails without them all; grant it on the table": [
            r for r in rows if r.by_column
        ],
    }
    names = {cause: [spell(role.rolname) for role in roles] for cause, roles in causes.items()}
    return [f"{function} prunes nothing for {some(n)}: {cause}" for cause, n in names.items() if n]


def notes(installed: InstalledReaders, survey: Survey) -> Iterator[str]:
    stamp, layout = installed.stamp, survey.layout
    function = kinds.MATCH.name_for(installed.entry)
    if not (stamp and function.name in stamp.functions and installed.usable):
        return
    if layout.finds_one_leaf:
        return  # the server needs no help, as with a plain table
    if why := obstacle(stamp):
        yield f"{function} prunes nothing: {why}"
        return
    yield f"{function} {_tried(installed, survey, function)}"
    yield from for_roles(survey.session, layout.root.oid, stamp.config.vouched, function)


def _tried(installed: InstalledReaders, survey: Survey, function: Name) -> str:
    layout, total = survey.layout, installed.facts.leaves
    sample = Sample.draw(survey, PROPOSAL, installed.facts.row_security)
    budget = sample.budget
    if not sample.rows:
        return f"was not tried: {sample.why_empty or 'the table has no rows'}"
    given = {"layout": layout, "values": list(sample.rows[len(sample.rows) // 2].values)}
    chooser = kinds.MATCH_PLAN.name_for(installed.entry)
    # Ask the helper first, as a plan of every leaf could fill the lock table.
    rows = budget.read(template("plans/condition", function=chooser, explain=False, **given))
    if rows and rows[0].chosen:
        rows = budget.read(template("plans/condition", function=function, explain=True, **given))
        leaves = len(PlanNode(rows[0][0][0]["Plan"]).relations()) if rows else 0
        if rows and leaves <= max(FEW_LEAVES, total / 2):
            return f"is planned for {leaves:,} of {total:,} leaves, for a sampled id"
    if not rows:
        return f"was not tried: {budget.trouble}"
    if installed.state is State.STALE:
        why = "the functions are stale; run leafprobe publish"
    else:
        why = "too many leaves may hold it; leafprobe status shows which have no seal"
    return f"prunes little or nothing for a sampled id: {why}"
