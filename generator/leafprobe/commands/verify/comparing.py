"""Each reader's answers beside those of its oracle."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import psycopg

from leafprobe.catalog.layout import TableLayout
from leafprobe.codegen.signatures import Asked, Function
from leafprobe.database import Row, Session
from leafprobe.database.failures import first_line
from leafprobe.sampling.choosing import Wanted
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
class Comparison:
    session: Session
    layout: TableLayout
    wanted: list[Wanted]

    @cached_property
    def leaves(self) -> Mapping[int, list[str]]:
        """For each id that exists, the leaf of each of its rows. A live row has none."""
        found: dict[int, list[str]] = defaultdict(list)
        for row in self._ask_the_table(template("verify/places", layout=self.layout)):
            found[row.n] += filter(None, [row.leaf])
        return found

    @property
    def crowded(self) -> bool:
        """Whether the ids have too many rows to fetch, so that an oracle would lack some."""
        return sum(map(len, self.leaves.values())) >= self._most_rows

    def mismatches(self, reader: Function) -> tuple[list[Mismatch], Answers]:
        name = str(reader.name)
        try:
            # Released and not rolled back, so that the locks stay and no leaf is emptied meanwhile.
            with self.session.connection.transaction():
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

    @property
    def _most_rows(self) -> int:
        return _SPARE_ROWS + _ROWS_FOR_AN_ID * len(self.wanted)

    def _ask_the_table(self, question: str) -> list[Row]:
        context = {"layout": self.layout, "most_rows": self._most_rows, "question": question}
        return self._run(template("verify/oracle", **context))

    def _run(self, sql: str) -> list[Row]:
        width = 1 + len(self.layout.scope)
        return self.session.execute(sql, *([row[i] for row in self.wanted] for i in range(width)))


def _by_id(reader: Function, rows: list[Row]) -> Answers:
    names = [output.name for output in reader.outputs] or ["value" if reader.scalar else "row"]
    found = defaultdict(list)
    for row in rows:
        found[row.n].append(dict(zip(names, row.fields, strict=True)))
    return found


def _problems(reader: Function, answers: list[Fields], right: list[Fields]) -> Iterator[str]:
    every = reader.kind.every_row
    if len(answers) != (len(right) if every else min(1, len(right))):
        yield f"returned {len(answers)} rows where the parent has {len(right)}"
    elif every:
        if sorted(map(repr, answers)) != sorted(map(repr, right)):
            yield "returned other rows than the parent has"
    elif answers:
        unchecked = {output.name for output in reader.outputs if not output.checked}
        differences = (
            [
                name
                for name, value in row.items()
                if name not in unchecked and answers[0][name] != value
            ]
            for row in right
        )
        if wrong := min(differences, key=len):
            yield f"differs from the parent in: {', '.join(wrong)}"
