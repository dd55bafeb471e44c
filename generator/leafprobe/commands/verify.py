"""`verify`: each reader's answers beside those of its oracle, and how the hits were found."""

import dataclasses
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import psycopg

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import LocatedEntry, locate, locate_all
from leafprobe.catalog.layout import TableLayout
from leafprobe.codegen import kinds
from leafprobe.codegen.signatures import Asked, Function
from leafprobe.config import ConfigSource, load
from leafprobe.database import Deadline, Session, transact
from leafprobe.database.errors import first_line
from leafprobe.errors import ConfigError
from leafprobe.probing import notes
from leafprobe.readers.staleness import InstalledReaders
from leafprobe.sampling import repeats
from leafprobe.sampling.ids import IdChooser, Wanted
from leafprobe.sampling.survey import Survey
from leafprobe.sqltext.names import OfEntry
from leafprobe.sqltext.sqlfiles import template

Fields = dict[str, str | None]
Answers = Mapping[int, list[Fields]]  # by the id's number, from 1

_READER_ERRORS = (psycopg.ProgrammingError, psycopg.DataError, psycopg.InternalError)
# A few hundred values of a column that repeats can select the whole table.
_ROWS_FOR_AN_ID = 10
_SPARE_ROWS = 20_000


@dataclass(frozen=True)
class Mismatch:
    reader: str
    id: str | None  # None if the reader raised
    problem: str


@dataclass(frozen=True)
class Share:
    """How many of the sampled ids were found at this stage with this many probes."""

    stage: str
    probes: int
    hits: int
    share: float


@dataclass(frozen=True)
class Duplicate:
    id: str
    leaves: tuple[str, ...]  # one for each row


@dataclass(frozen=True)
class Verification(OfEntry):
    table: str
    compared: dict[str, int]  # ids by kind: sampled, boundary, live and absent
    shares: tuple[Share, ...]
    mismatches: tuple[Mismatch, ...]
    duplicates: tuple[Duplicate, ...]
    warnings: tuple[str, ...] = ()
    prefix: str = ""

    @property
    def ok(self) -> bool:
        return not self.mismatches and not self.duplicates


def verify(
    dsn: str | None = None, config: ConfigSource = None, *, sample: int = 200, timeout: float = 120
) -> list[Verification]:
    """Compare each table's readers with the parent query, in one snapshot. Writes nothing."""
    if not 1 <= sample <= 50_000:
        raise ConfigError(f"the sample must be from 1 to 50,000 ids, not {sample}")
    loaded = load(config)

    def work(session: Session) -> list[Verification]:
        return [_verify(session, entry, sample) for entry in locate_all(session, loaded)]

    return transact(dsn, Deadline(timeout), work, one_snapshot=True)


def _verify(session: Session, entry: LocatedEntry, sample: int) -> Verification:
    installed = InstalledReaders.read(session, entry)
    if installed.stamp and installed.stamp.config.name == entry.config.name:
        entry = locate(session, installed.stamp.config)
    survey = Survey.of(Catalog(session), entry)
    layout, chooser = survey.layout, IdChooser(survey)
    functions = kinds.functions(entry.config, layout)
    mismatches = [
        Mismatch(str(function.name), None, "is not published")
        for function in _missing(functions, installed, layout)
    ]
    with session.scratch():
        sampled = list(dict.fromkeys(chooser.sampled(sample)))
        groups = {"sampled": sampled, "boundary": chooser.boundary(), "live": chooser.live()}
        groups["absent"] = chooser.absent(sampled)
        comparison, groups = _within_reach(session, layout, groups)
        wanted = comparison.wanted
        ways, crowded = Counter[tuple[int, str]](), comparison.crowded
        for reader in [] if crowded else _readers(functions, installed):
            found, answers = comparison.mismatches(reader)
            mismatches += _confirmed(comparison, reader, found)
            if reader.returns("stage"):
                hits = (row for n in range(1, len(sampled) + 1) for row in answers.get(n, []))
                ways.update((int(row["probes"] or 0), str(row["stage"])) for row in hits)
        duplicates = [
            Duplicate(", ".join(wanted[n - 1]), tuple(leaves))
            for n, leaves in sorted(comparison.leaves.items())
            if len(leaves) > 1 and layout.one_row
        ]
        existing = {wanted[n - 1] for n in comparison.leaves}
    groups["absent"] = [row for row in wanted if row not in existing]
    edited = {function.name for function in installed.functions if function.edited}
    warnings = [
        f"{f.name} was edited by hand, and verify cannot try it; publish restores it"
        for f in functions
        if f.kind.asked in (Asked.TO_WRITE, Asked.IN_A_STATEMENT) and f.name.name in edited
    ]
    if not sampled and (cause := chooser.why_none_sampled):
        warnings.append(f"no row could be sampled ({cause}), so this shows little")
    if duplicates:
        warnings.append(repeats.warning(layout, len(duplicates), len(existing)))
    if crowded:
        groups = {kind: [] for kind in groups}
        warnings.append("the ids have too many rows to fetch, so the readers were not compared")
    swept = sum(count for (_, stage), count in ways.items() if stage == "sweep")
    if not layout.finds_one_leaf:
        slow = notes.after_trial((), notes.Hits(ways.total(), swept), unordered=False)
        warnings += [f"{note}, or after a backfill run publish --force" for note in slow]
    return Verification(
        table=str(layout.name),
        compared={kind: len(set(rows)) for kind, rows in groups.items()},
        shares=tuple(Share(s, p, n, n / ways.total()) for (p, s), n in sorted(ways.items())),
        mismatches=tuple(mismatches),
        duplicates=tuple(duplicates),
        warnings=tuple(warnings),
        prefix=entry.prefix,
    )


def _readers(functions: list[Function], installed: InstalledReaders) -> Iterator[Function]:
    """As they were published, when the tree may have had other key columns."""
    parameters = {f.name: f.parameters for f in installed.functions if f.ours}
    for f in functions:
        if f.kind.asked in (Asked.BY_ID, Asked.FOR_A_PAGE) and f.name.name in parameters:
            outputs = (o for o in f.outputs if not o.column or o.name in parameters[f.name.name])
            yield dataclasses.replace(f, outputs=tuple(outputs))


def _missing(
    functions: list[Function], installed: InstalledReaders, layout: TableLayout
) -> Iterator[Function]:
    config, stamp = installed.entry.config, installed.stamp
    present = {function.name for function in installed.functions if function.ours}
    # No call would show that a helper is gone which only writers use.
    stamped = stamp.functions if stamp else []
    for f in functions:
        if f.name.name not in present and (_is_a_must(f) or f.name.name in stamped):
            yield f
    # What a change of `write` or `unique` since the last publication asks for.
    if stamp and (stamp.config.write, stamp.config.one_row) != (config.write, config.one_row):
        asked_for = kinds.functions(config, layout)
        yield from (f for f in asked_for if _is_a_must(f) and f.name.name not in stamped)


def _is_a_must(function: Function) -> bool:
    return not (function.kind.is_helper or function.kind.gives_way)


class _OracleCheck:
    def __init__(self, session: Session, layout: TableLayout, wanted: list[Wanted]) -> None:
        self.session, self.layout, self.wanted = session, layout, wanted
        self._most_rows = _SPARE_ROWS + _ROWS_FOR_AN_ID * len(wanted)

    @cached_property
    def leaves(self) -> Mapping[int, list[str]]:
        """For each id that exists, the leaf of each of its rows. A live row has none."""
        found: dict[int, list[str]] = defaultdict(list)
        for n, leaf in self._ask_the_table(template("verify/places", layout=self.layout)):
            found[n] += filter(None, [leaf])
        return found

    @property
    def crowded(self) -> bool:
        """Whether the ids have too many rows to fetch, so that an oracle would lack some."""
        return sum(map(len, self.leaves.values())) >= self._most_rows

    def mismatches(self, reader: Function) -> tuple[list[Mismatch], Answers]:
        name = str(reader.name)
        try:
            # Released and not rolled back, so that the locks stay and no leaf is emptied meanwhile.
            with self.session.block():
                if reader.kind.asked is Asked.FOR_A_PAGE:
                    return [Mismatch(name, None, text) for text in self._page_problems(reader)], {}
                ids = template("verify/wanted", layout=self.layout)
                rows = self._run(ids + reader.part("answers", layout=self.layout))
        except _READER_ERRORS as error:
            return [Mismatch(name, None, f"raised: {first_line(error)}")], {}
        answers = _by_id(reader, rows)
        right = _by_id(reader, self._ask_the_table(reader.part("oracle", layout=self.layout)))
        problems = [
            Mismatch(name, ", ".join(wanted), problem)
            for n, wanted in enumerate(self.wanted, 1)
            for problem in _problems(reader, answers.get(n, []), right.get(n, []))
        ]
        if None in answers:
            problems.append(Mismatch(name, None, "returned a row that was not asked for"))
        return problems, answers

    def _page_problems(self, reader: Function) -> Iterator[str]:
        if self.layout.scope and not self.wanted:
            return
        scope = self.wanted[0][1:] if self.layout.scope else ()
        (row,) = self.session.execute(reader.part("oracle", layout=self.layout), *scope)
        for page, same in row._asdict().items():
            if not same:
                yield f"differs from the parent on a {page.replace('_', ' ')}"

    def _ask_the_table(self, question: str) -> list[tuple[int, Any]]:
        context = {"layout": self.layout, "most_rows": self._most_rows, "question": question}
        return self._run(template("verify/oracle", **context))

    def _run(self, sql: str) -> list[tuple[int, Any]]:
        width = 1 + len(self.layout.scope)
        return self.session.execute(sql, *([row[i] for row in self.wanted] for i in range(width)))


def _by_id(reader: Function, rows: list[tuple[int, Any]]) -> Answers:
    names = [output.name for output in reader.outputs] or ["value" if reader.scalar else "row"]
    found = defaultdict(list)
    for n, fields in rows:
        found[n].append(dict(zip(names, fields, strict=True)))
    return found


def _problems(reader: Function, answers: list[Fields], right: list[Fields]) -> Iterator[str]:
    every = reader.kind.every_row
    if len(answers) != (len(right) if every else min(1, len(right))):
        yield f"returned {len(answers)} rows where the parent has {len(right)}"
    elif every:
        if Counter(tuple(a.values()) for a in answers) != Counter(tuple(r.values()) for r in right):
            yield "returned other rows than the parent has"
    elif answers:
        checked = answers[0].keys() - {o.name for o in reader.outputs if not o.checked}
        differences = (
            [n for n in row if n in checked and answers[0][n] != row[n]] for row in right
        )
        if wrong := min(differences, key=len):
            yield f"differs from the parent in: {', '.join(wrong)}"


def _within_reach(
    session: Session, layout: TableLayout, groups: dict[str, list[Wanted]]
) -> tuple[_OracleCheck, dict[str, list[Wanted]]]:
    """Where many rows to an id are no fault, make do with fewer ids of each kind."""
    while True:
        wanted = list(dict.fromkeys(row for rows in groups.values() for row in rows))
        comparison = _OracleCheck(session, layout, wanted)
        if layout.one_row or not comparison.crowded:
            return comparison, groups
        existing = {wanted[n - 1] for n in comparison.leaves}
        fewer = {kind: rows[3::4] for kind, rows in groups.items()}
        fewer["sampled"] = groups["sampled"][::4]
        fewer["absent"] = [row for row in groups["absent"] if row not in existing]
        if fewer == groups:
            return comparison, groups
        groups = fewer


def _confirmed(first: _OracleCheck, reader: Function, found: list[Mismatch]) -> list[Mismatch]:
    """No lock keeps a loaded leaf from being attached between two queries, so look twice."""
    ids = {mismatch.id for mismatch in found}
    if not found or None in ids:
        return found
    again: list[Wanted] = [row for row in first.wanted if ", ".join(row) in ids]
    return _OracleCheck(first.session, first.layout, again).mismatches(reader)[0]
