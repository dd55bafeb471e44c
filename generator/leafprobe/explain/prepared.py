"""Getting a statement's true generic plan, without running it."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from leafprobe.database import Session
from leafprobe.errors import ConfigError
from leafprobe.explain.nodes import PlanNode
from leafprobe.sqltext.sqlfiles import template

PLAN = "VERBOSE, FORMAT JSON"
_GENERIC_PLAN_OPTION = 16


@dataclass(frozen=True)
class Prepared:
    session: Session
    name: str
    parameters: int
    settings: Mapping[str, str]

    def generic(self, values: Sequence[object] | None = None) -> tuple[PlanNode, int]:
        """The plan, and how many leaves it holds: it locks them all, whatever it prunes later."""
        # The plan does not depend on the values, but a domain may refuse a NULL.
        given = [None] * self.parameters if values is None else values
        is_direct = self.session.connection.info.server_version // 10_000 >= _GENERIC_PLAN_OPTION
        plan = self.plan(given, ", GENERIC_PLAN" if is_direct else "")
        if is_direct or not plan.removed:
            return plan, len(plan.relations())
        # Here EXPLAIN leaves out what the values have pruned, so see those scans in another plan.
        self.session.rows("plans/discard")
        unpruned = self.plan(given, enable_partition_pruning="off")
        self.session.rows("plans/discard")
        return unpruned, len(plan.relations()) + plan.removed

    def analyse(self, values: Sequence[object], mode: str) -> str:
        """This runs the statement: once to fill the caches, and once to be shown."""
        for _ in range(2):
            rows = self._explain("ANALYZE, BUFFERS, COSTS OFF", values, plan_cache_mode=mode)
        return "\n".join(map(str, rows))

    def plan(self, values: Sequence[object], option: str = "", **settings: str) -> PlanNode:
        """The generic plan, less the scans that it prunes as it starts with these values."""
        (document,) = self._explain(PLAN + option, values, **settings)
        return PlanNode(document[0]["Plan"])

    def _explain(self, options: str, values: Sequence[object], **settings: str) -> list[Any]:
        if len(values) != self.parameters:
            raise ConfigError(f"it takes {self.parameters} values, and {len(values)} are given")
        values = [json.dumps(value) if isinstance(value, dict) else value for value in values]
        sql = template("plans/explain", name=self.name, options=options, values=values)
        with self.session.scratch():
            self.session.set(
                **{**self.settings, "plan_cache_mode": "force_generic_plan", **settings}
            )
            return [row[0] for row in self.session.execute(sql)]


@contextmanager
def prepared(
    session: Session, sql: str, types: Sequence[str] = (), settings: Mapping[str, str] | None = None
) -> Iterator[Prepared]:
    name = new_name()
    with session.scratch():
        session.execute_one(template("plans/prepare", name=name, types=types, sql=sql))
    with deallocating(session, name):
        yield Prepared(session, name, session.value("plans/parameters", name), settings or {})


def new_name() -> str:
    return f"leafprobe_{secrets.token_hex(8)}"


@contextmanager
def deallocating(session: Session, name: str) -> Iterator[None]:
    try:
        yield
    finally:
        # No rollback removes a prepared statement, and a pooler would pass it on.
        if not session.connection.closed:
            session.connection.execute(template("plans/deallocate", name=name).encode())
