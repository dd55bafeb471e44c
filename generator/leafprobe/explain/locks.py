"""Which reads fit the server's lock table. One that fills it makes other sessions fail too."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from leafprobe.database import Session
from leafprobe.sampling.ids import Wanted
from leafprobe.sampling.survey import Survey
from leafprobe.sqltext.sqlfiles import template

_SHARE = 0.75  # of the lock table, that our read and other sessions may hold together
_FIRST_PROBES = 4

# No name or value in a reader spans lines, so these ends of lines are never inside one.
_ROUTE = re.compile(r"^ *v_probe := (.*?);\n *v_next := (.*?);$", re.DOTALL | re.MULTILINE)
_PROBE = re.compile(
    r"^ *-- (?:probe|remainder) (\d+)([^\n]*)\n.*?INTO v_hit\s+(FROM .*?)(?: OFFSET [^;]*)?;$",
    re.DOTALL | re.MULTILINE,
)


@dataclass(frozen=True)
class LockBudget:
    needed: int  # by a query that visits every leaf, whose planning locks every index
    free: int

    @classmethod
    def of(cls, session: Session, needed: int) -> "LockBudget":
        row = session.row("bench/room")
        return cls(needed, max(0, int(row.slots * _SHARE) - row.taken))

    @property
    def fits(self) -> bool:
        return self.needed <= self.free

    def __str__(self) -> str:
        return (
            f"the parent query takes about {self.needed:,} locks, "
            f"and the lock table can spare {self.free:,}"
        )


def near_hits(
    survey: Survey, room: LockBudget, functions: Sequence[int], hits: Sequence[Wanted]
) -> list[Wanted]:
    """Those that the search in these functions finds in its first probes, and so with no sweep.

    Calling it to find out would be too late, and a new draft may route otherwise than it does.
    So its own route and probes are run, one at a time.
    """
    session = survey.session
    sources = [session.value("bench/source", oid) for oid in functions]
    if not (routing := next(filter(None, map(_ROUTE.search, sources)), None)):
        return []
    route = template("bench/rehearse", layout=survey.layout, route=routing[1], probes=routing[2])
    probes = {
        int(n): (names.count('"."'), sql) for n, names, sql in _PROBE.findall("\n".join(sources))
    }
    # Half, as a probe may also touch neighbours, and some leaves have more indexes than others.
    most_leaves = len(survey.pages) * room.free / room.needed / 2

    def is_near(wanted: Wanted) -> bool:
        visited = 0
        with session.scratch(enable_partition_pruning="on"):
            for row in session.execute(route, *wanted)[:_FIRST_PROBES]:
                if row.probe not in probes:
                    return False
                leaves, sql = probes[row.probe]
                if (visited := visited + leaves) > most_leaves:
                    return False
                probe = template("bench/rehearse", layout=survey.layout, probe=f"SELECT {sql}")
                if session.execute(probe, *wanted)[0].found:
                    return True
        return False

    return list(filter(is_near, hits))
