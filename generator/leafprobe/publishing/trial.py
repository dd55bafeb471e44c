"""Trying new readers inside the transaction that installs them."""

from leafprobe.database import Session
from leafprobe.errors import LeafprobeError
from leafprobe.probing.probes import Probe
from leafprobe.publishing.drafting import Drafted
from leafprobe.rendering import Draft
from leafprobe.signatures import Asked, Function
from leafprobe.survey import ids_query

_SMALL_LEAF_PAGES = 1000
_CANDIDATES = 6

# An id that hardly exists, by type.
_ABSENT = {
    "uuid": "00000000-0000-7000-8000-000000000000",
    **dict.fromkeys(("int2", "int4", "int8", "numeric"), "-32768"),
    **dict.fromkeys(("text", "varchar", "bpchar", "bytea"), ""),
}

Arguments = tuple[str | None, ...]


def run(session: Session, drafted: Drafted) -> None:
    draft = drafted.draft
    with session.scratch():
        session.execute(draft.render("trial/pins"))
    _expect(session, draft, (None,) * (1 + len(draft.target.scope)), 0)
    if draft.plan.skipping:
        # A reader would take a fault in these for doubt, and sweep.
        with session.scratch():
            session.execute(draft.render("trial/seals"))
    can_sweep = _can_sweep(drafted)
    for probe in _candidates(drafted, can_sweep):
        if _try_hit(session, draft, probe, can_sweep):
            break
    absent = _ABSENT.get(draft.target.id.builtin or "")
    if can_sweep and absent is not None and not draft.target.scope:
        # Planning a large sweep takes a while, and all readers have the same one.
        for reader in _by_id(draft)[: 1 if draft.plan.slices else None]:
            _call(session, draft, reader, (absent,))
    # A page reads every leaf, and sorts those that lack its index.
    unsorted = drafted.survey.pages_of(drafted.survey.indexes.lacking_order)
    rows = int(can_sweep and unsorted <= _SMALL_LEAF_PAGES)
    for reader in set(draft.readers) - set(_by_id(draft)):
        with session.scratch():
            session.execute(draft.part(reader, "trial"), rows)


def _by_id(draft: Draft) -> list[Function]:
    return [reader for reader in draft.readers if reader.kind.asked is Asked.BY_ID]


def _can_sweep(drafted: Drafted) -> bool:
    """A sweep must not fill the lock table, scan big leaves whole, or need another server."""
    survey = drafted.survey
    return (
        survey.sweep_fits()
        and not any(leaf.foreign for leaf in survey.pages)
        and survey.pages_of(survey.indexes.lacking) <= _SMALL_LEAF_PAGES
    )


def _candidates(drafted: Drafted, can_sweep: bool) -> list[Probe | None]:
    """Probes with rows, the newest first. None stands for the whole table."""
    plan, unindexed = drafted.draft.plan, set(drafted.survey.indexes.lacking)
    # Only a probe that some route starts with can be reached without a sweep.
    leading = {route[0] for route in plan.routes if route}
    filled = [
        probe
        for probe in reversed(plan.probes)
        if probe.rows
        and probe in leading
        and (can_sweep or not any(leaf.foreign or leaf in unindexed for leaf in probe.leaves))
    ]
    return [*filled[:_CANDIDATES], *([None] if can_sweep else [])]


def _try_hit(session: Session, draft: Draft, probe: Probe | None, can_sweep: bool) -> bool:
    def some_row() -> Arguments | None:
        with session.scratch():
            rows = session.execute(ids_query(draft.target, probe), 1)
        return tuple(rows[0]) if rows else None

    row = some_row()
    if row is None or not (can_sweep or _on_route(session, draft, probe, row)):
        return False
    try:
        _expect(session, draft, row, 1)
    except _Mismatch:
        # Someone may have deleted the row meanwhile.
        if some_row() == row:
            raise
        return False
    return True


def _on_route(session: Session, draft: Draft, probe: Probe | None, row: Arguments) -> bool:
    """Whether the first probe for this row finds it, so that no other leaf is touched."""
    number = session.execute(draft.render("trial/route"), *row)[0].route
    return bool(draft.plan.routes[number - 1][:1] == (probe,))


class _Mismatch(LeafprobeError):
    pass


def _expect(session: Session, draft: Draft, arguments: Arguments, rows: int) -> None:
    for reader in _by_id(draft):
        if (found := _call(session, draft, reader, arguments)) != rows:
            raise _Mismatch(
                f"the new {reader.name} returned {found} rows where the table has {rows}, "
                "so nothing was installed",
                "this is a fault in leafprobe or in a changed template; please report it",
            )


def _call(session: Session, draft: Draft, reader: Function, arguments: Arguments) -> int:
    with session.scratch():
        return int(session.execute(draft.part(reader, "trial"), *arguments)[0].found)
