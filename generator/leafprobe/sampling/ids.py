"""The ids that `verify` compares on, and that `bench` times."""

import random
import uuid
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from leafprobe.probing.probes import Probe
from leafprobe.sampling.sample import PROPOSAL, Sample
from leafprobe.sampling.survey import Survey, ids_query

# An id and its scope, as text.
Wanted = tuple[str, ...]

_BOUNDARY_LEAVES = 50
_LIVE = 20
_NEIGHBOURS = 5
_FEW_PAGES = 16
_TOO_FEW = 0.1  # of the ids that were asked for
_EXTREMES = {
    "uuid": (str(uuid.UUID(int=0)), str(uuid.UUID(int=2**128 - 1))),
    **{f"int{n}": (str(-(2 ** (8 * n - 1))), str(2 ** (8 * n - 1) - 1)) for n in (2, 4, 8)},
    "numeric": ("-0.5", "1e100"),
    "bytea": ("\\x",),
}


@dataclass(frozen=True)
class IdChooser:
    survey: Survey

    def sampled(self, count: int) -> list[Wanted]:
        """Each row is about as likely as any other, so that shares mean something."""
        probes = self._filled
        draws = random.choices(probes, [probe.rows for probe in probes], k=count) if probes else []
        found = []
        for probe, share in Counter(draws).items():
            if probe.foreign:
                found += self._ids(probe, None, share)
            else:
                part = max(_FEW_PAGES, share) / max(1, self.survey.pages_of(probe.leaves))
                found += self._ids(probe, "random", share, 100 * min(1, part))
        if len(found) < _TOO_FEW * count:
            more = (row.values for row in self._second_draw.rows)
            return list(dict.fromkeys([*found, *more]))[:count]
        return found

    @property
    def why_none_sampled(self) -> str | None:
        """None if the table has no rows."""
        return self._second_draw.why_empty

    def boundary(self) -> list[Wanted]:
        """The lowest and highest ids of leaves from first to last."""
        ordered = self.survey.indexes.in_id_order
        probes = [
            probe
            for probe in self._filled
            if self.survey.pages_of(probe.leaves) <= 100 * _FEW_PAGES
            or ordered.issuperset(probe.leaves)
        ]
        spread = dict.fromkeys(probes[:: 1 + len(probes) // _BOUNDARY_LEAVES] + probes[-1:])
        return [
            row for probe in spread for end in ("ASC", "DESC") for row in self._ids(probe, end, 1)
        ]

    def live(self) -> list[Wanted]:
        live = self.survey.layout.live
        return self._fetch(ids_query(live, None), _LIVE) if live else []

    def absent(self, present: Sequence[Wanted]) -> list[Wanted]:
        """Near misses and extremes. Should one exist after all, it is compared as a hit."""
        near = self.neighbours(present[:_NEIGHBOURS])
        scopes = [row[1:] for row in present[:1]] if self.survey.layout.scope else [()]
        extremes = _EXTREMES.get(self.survey.layout.id.builtin or "", ())
        return [*near, *((id_, *scope) for id_ in extremes for scope in scopes)]

    def neighbours(self, present: Sequence[Wanted]) -> list[Wanted]:
        """Ids like these that are unlikely to exist. For most other types, the ids themselves."""
        column = self.survey.layout.id
        return [(_neighbour(column.builtin, column.category, i), *scope) for i, *scope in present]

    @cached_property
    def _second_draw(self) -> Sample:
        """It copes with pages that show no rows, and gives up in time."""
        return Sample.draw(self.survey, PROPOSAL, row_security=True)

    @cached_property
    def _filled(self) -> list[Probe]:
        probes = [probe for probe in self.survey.cover.probes() if probe.leaves]
        return [p for p in probes or [self.survey.cover.probe((), self.survey.pages)] if p.rows]

    def _ids(self, probe: Probe, order: str | None, *values: object) -> list[Wanted]:
        return self._fetch(ids_query(self.survey.layout, probe, order), *values)

    def _fetch(self, sql: str, *values: object) -> list[Wanted]:
        return [tuple(row) for row in self.survey.session.peek(sql, *values)]


def _neighbour(builtin: str | None, category: str, id_: str) -> str:
    if builtin == "uuid":
        return str(uuid.UUID(int=uuid.UUID(id_).int ^ 1))
    if builtin in ("int2", "int4", "int8"):
        return str(~int(id_))
    return id_ + "~" if category == "S" else id_
