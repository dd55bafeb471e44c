"""Trying new readers inside the transaction that installs them."""

from leafprobe.codegen.script import ReaderScript
from leafprobe.codegen.signatures import Asked, Function
from leafprobe.database import Session
from leafprobe.errors import LeafprobeError
from leafprobe.probing.probes import Probe
from leafprobe.readers.prepare import PreparedPublication
from leafprobe.sampling.survey import Survey, ids_query

_SMALL_LEAF_PAGES = 1000
_CANDIDATES = 6

# An id that hardly exists, by type.
_ABSENT = {
    "uuid": "00000000-0000-7000-8000-000000000000",
    **dict.fromkeys(("int2", "int4", "int8", "numeric"), "-32768"),
    **dict.fromkeys(("text", "varchar", "bpchar", "bytea"), ""),
}

Arguments = tuple[str | None, ...]


def run(session: Session, prepared: PreparedPublication) -> None:
    script = prepared.script
    session.peek(script.render("trial/pins"))
    can_sweep = _can_sweep(prepared.survey)
    # Even for NULL, a reader of many rows would lock every leaf.
    if can_sweep or script.layout.one_row:
        _expect(session, script, (None,) * (1 + len(script.layout.scope)), 0)
    if script.plan.skipping:
        # A reader would take a fault in these for doubt, and sweep.
        session.peek(script.render("trial/seals"))
    for probe in _candidates(prepared, can_sweep):
        if _try_hit(session, script, probe, can_sweep):
            break
    absent = _ABSENT.get(script.layout.id.builtin or "")
    if can_sweep and absent is not None and not script.layout.scope:
        # Planning a large sweep takes a while, and all readers have the same one.
        for reader in _asked(script, Asked.BY_ID)[: 1 if script.plan.slices else None]:
            _call(session, script, reader, (absent,))
    # A page reads every leaf, and sorts those that lack its index.
    unsorted = prepared.survey.pages_of(prepared.survey.indexes.lacking_order)
    rows = int(can_sweep and unsorted <= _SMALL_LEAF_PAGES)
    for reader in _asked(script, Asked.FOR_A_PAGE):
        session.peek(script.part(reader, "trial"), rows)
    with session.scratch():
        conditions = [f for f in _asked(script, Asked.IN_A_STATEMENT) if not f.kind.is_helper]
        for sql in {script.part(f, "trial") for f in _asked(script, Asked.TO_WRITE) + conditions}:
            session.execute(sql)


def _asked(script: ReaderScript, how: Asked) -> list[Function]:
    return [function for function in script.functions.values() if function.kind.asked is how]


def _can_sweep(survey: Survey) -> bool:
    """A sweep must not fill the lock table, scan big leaves whole, or need another server."""
    return (
        survey.sweep_fits()
        and not any(leaf.foreign for leaf in survey.pages)
        and survey.pages_of(survey.indexes.lacking) <= _SMALL_LEAF_PAGES
    )


def _candidates(prepared: PreparedPublication, can_sweep: bool) -> list[Probe | None]:
    """Probes with rows, the newest first. None stands for the whole table."""
    plan, unindexed = prepared.script.plan, set(prepared.survey.indexes.lacking)
    # Only a probe that some route starts with can be reached without a sweep.
    leading = {route[0] for route in plan.routes if route and prepared.script.layout.one_row}
    filled = [
        probe
        for probe in reversed(plan.probes)
        if probe.rows
        and probe in leading
        and (can_sweep or not any(leaf.foreign or leaf in unindexed for leaf in probe.leaves))
    ]
    return [*filled[:_CANDIDATES], *([None] if can_sweep else [])]


def _try_hit(session: Session, script: ReaderScript, probe: Probe | None, can_sweep: bool) -> bool:
    def some_row() -> Arguments | None:
        rows = session.peek(ids_query(script.layout, probe), 1)
        return tuple(rows[0]) if rows else None

    row = some_row()
    if row is None:
        return False
    if not can_sweep:
        # The row's first probe has to find it, so that no other leaf is touched.
        (taken,) = session.execute(script.render("trial/routes"), [row[0]], *row[1:])
        if script.plan.routes[taken.route - 1][:1] != (probe,):
            return False
    try:
        _expect(session, script, row, 1)
    except _WrongAnswerError:
        # Someone may have deleted the row meanwhile.
        if some_row() == row:
            raise
        return False
    return True


class _WrongAnswerError(LeafprobeError):
    pass


def _expect(session: Session, script: ReaderScript, arguments: Arguments, rows: int) -> None:
    for reader in _asked(script, Asked.BY_ID):
        if (found := _call(session, script, reader, arguments)) != rows:
            raise _WrongAnswerError(
                f"the new {reader.name} returned {found} rows where the table has {rows}, "
                "so nothing was installed",
                "this is a fault in leafprobe or in a changed template; please report it",
            )


def _call(session: Session, script: ReaderScript, reader: Function, arguments: Arguments) -> int:
    return int(session.peek(script.part(reader, "trial"), *arguments)[0].found)
