"""Each reader's answers beside those of plain queries."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

import psycopg

from leafprobe.catalog.columns import Column
from leafprobe.catalog.target import LiveTable, Target
from leafprobe.choosing import Wanted
from leafprobe.database import Row, Session
from leafprobe.database.failures import first_line
from leafprobe.signatures import Function, Output
from leafprobe.sqlfiles import template

Fields = dict[str, str | None]

# No plain query can say what these should be.
_UNCHECKED = ("stage", "probes", "born_at")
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
class Source:
    """A row of the table or of the live table."""

    location: str
    leaf: str
    whole: str
    values: Fields

    def as_returned(self, outputs: Collection[Output]) -> Fields:
        if not outputs:
            return {"row": self.whole}
        own = {"location": self.location, "leaf": self.leaf, self.location.lower(): self.whole}
        return {
            output.name: self.values.get(output.column.name)
            if output.column
            else own.get(output.name)
            for output in outputs
            if output.column or output.name not in _UNCHECKED
        }


@dataclass(frozen=True)
class Comparison:
    session: Session
    target: Target
    wanted: list[Wanted]

    @cached_property
    def history(self) -> Mapping[int, list[Source]]:
        target = self.target
        columns = dict.fromkeys((target.id, *target.keys, *target.lookup, *target.provenance))
        return self._sources("HISTORY", target, [(column, column) for column in columns])

    @cached_property
    def live(self) -> Mapping[int, list[Source]]:
        target, live = self.target, self.target.live
        if live is None:
            return {}
        own = (target.id, *target.scope, *target.lookup, *target.provenance)
        pairs = [(c, live.columns[c.name]) for c in own if c.name in live.columns]
        return self._sources("LIVE", live, pairs)

    @property
    def crowded(self) -> bool:
        """Whether the ids have too many rows to fetch, so that `history` lacks some."""
        return sum(map(len, self.history.values())) >= self._most_rows

    @property
    def _most_rows(self) -> int:
        return _SPARE_ROWS + _ROWS_FOR_AN_ID * len(self.wanted)

    def answers(self, reader: Function) -> Mapping[int, list[Fields]]:
        sql = template("verify/reader", target=self.target, f=reader, outputs=reader.outputs)
        names = [output.name for output in reader.outputs] or ["row"]
        found = defaultdict(list)
        # Released and not rolled back, so that the locks stay and no leaf is emptied meanwhile.
        with self.session.connection.transaction():
            for row in self._run(sql):
                found[row.n].append(dict(zip(names, row.fields, strict=True)))
        return found

    def mismatches(self, reader: Function) -> tuple[list[Mismatch], Mapping[int, list[Fields]]]:
        history, live = self.history, self.live if reader.outputs else {}
        try:
            answers = self.answers(reader)
        except _READER_ERRORS as error:
            return [Mismatch(str(reader.name), None, f"raised: {first_line(error)}")], {}
        problems = [
            Mismatch(str(reader.name), ", ".join(wanted), problem)
            for n, wanted in enumerate(self.wanted, 1)
            for problem in _problems(reader, answers.get(n, []), live.get(n) or history.get(n, []))
        ]
        if None in answers:
            problems.append(
                Mismatch(str(reader.name), None, "returned a row that was not asked for")
            )
        return problems, answers

    def page_mismatches(self, reader: Function) -> list[Mismatch]:
        if self.target.scope and not self.wanted:
            return []
        scope = self.wanted[0][1:] if self.target.scope else ()
        try:
            with self.session.connection.transaction():
                (row,) = self.session.execute(
                    template("verify/pages", target=self.target, f=reader), *scope
                )
        except _READER_ERRORS as error:
            return [Mismatch(str(reader.name), None, f"raised: {first_line(error)}")]
        wrong = (name.replace("_", " ") for name, same in row._asdict().items() if not same)
        return [
            Mismatch(str(reader.name), None, f"differs from the parent on a {page}")
            for page in wrong
        ]

    def _sources(
        self, location: str, table: Target | LiveTable, returned: list[tuple[Column, Column]]
    ) -> Mapping[int, list[Source]]:
        sql = template(
            "verify/parent",
            target=self.target,
            table=table.name,
            searched=(table.id, *table.scope),
            returned=returned,
            most_rows=self._most_rows,
        )
        found = defaultdict(list)
        for row in self._run(sql):
            values = dict(zip((own.name for own, _ in returned), row.fields, strict=True))
            found[row.n].append(Source(location, row.leaf, row.whole, values))
        return found

    def _run(self, sql: str) -> list[Row]:
        width = 1 + len(self.target.scope)
        return self.session.execute(sql, *([row[i] for row in self.wanted] for i in range(width)))


def _problems(reader: Function, answers: list[Fields], sources: list[Source]) -> Iterator[str]:
    if len(answers) != min(1, len(sources)):
        yield f"returned {len(answers)} rows where the parent has {len(sources)}"
    elif answers:
        expected = [source.as_returned(reader.outputs) for source in sources]
        wrong = min(
            ([n for n, v in row.items() if answers[0][n] != v] for row in expected), key=len
        )
        if wrong:
            yield f"differs from the parent in: {', '.join(wrong)}"
