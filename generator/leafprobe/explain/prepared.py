"""Getting a statement's true generic plan, without running it."""

import json
import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from leafprobe.database import Session
from leafprobe.errors import ConfigError
from leafprobe.explain.nodes import PlanNode
from leafprobe.sqltext.sqlfiles import template

# One name for all: pg_stat_statements records each EXPLAIN, and evicts others for it.
NAME = f"leafprobe_{secrets.token_hex(8)}"
_GENERIC_PLAN_OPTION = 16


@dataclass(frozen=True)
class Prepared:
    session: Session

    @cached_property
    def parameters(self) -> int:
        return int(self.session.value("plans/parameters", NAME))

    def generic(self, values: Sequence[object] | None = None) -> tuple[PlanNode, int]:
        """The plan, and how many leaves it holds: it locks them all, whatever it prunes later."""
        # The plan does not depend on the values, but a domain may refuse a NULL.
        given = [None] * self.parameters if values is None else values
        if len(given) != self.parameters:
            raise ConfigError(f"it takes {self.parameters} values, and {len(given)} are given")
        is_direct = self.session.connection.info.server_version // 10_000 >= _GENERIC_PLAN_OPTION
        plan = self.plan(given, ", GENERIC_PLAN" if is_direct else "")
        if is_direct or not plan.removed:
            return plan, len(plan.relations())
        # Here EXPLAIN leaves out what the values have pruned, so see those scans in another plan.
        self.session.rows("plans/discard")
        with self.session.block(rollback=True):
            self.session.set(enable_partition_pruning="off")
            unpruned = self.plan(given)
        self.session.rows("plans/discard")
        return unpruned, len(plan.relations()) + plan.removed

    def analyse(self, values: Sequence[object], mode: str) -> str:
        """This runs the statement: once to fill the caches, and once to be shown."""
        with self.session.block(rollback=True):
            self.session.set(plan_cache_mode=mode)
            for _ in range(2):
                rows = self._explain("ANALYZE, BUFFERS, COSTS OFF", values)
        return "\n".join(map(str, rows))

    def plan(self, values: Sequence[object], option: str = "") -> PlanNode:
        """The generic plan, less the scans that it prunes as it starts with these values."""
        (document,) = self._explain(f"VERBOSE, FORMAT JSON{option}", values)
        return PlanNode(document[0]["Plan"])

    def _explain(self, options: str, values: Sequence[object]) -> list[Any]:
        values = [json.dumps(value) if isinstance(value, dict) else value for value in values]
        sql = template("plans/explain", name=NAME, options=options, values=values)
        return [row[0] for row in self.session.execute(sql)]


@contextmanager
def prepared(
    session: Session, sql: str, types: Sequence[str] = (), settings: Mapping[str, str] | None = None
) -> Iterator[Prepared]:
    """The block runs under the user's search_path and `settings`, and gives its locks back."""
    with ExitStack() as afterwards, session.scratch():
        session.set(**{**(settings or {}), "plan_cache_mode": "force_generic_plan"})
        session.execute_one(template("plans/prepare", name=NAME, types=types, sql=sql))
        afterwards.callback(_deallocate, session)
        yield Prepared(session)


def _deallocate(session: Session) -> None:
    """No rollback removes a prepared statement, and a pooler would pass it on."""
    if not session.connection.closed:
        session.connection.execute(template("plans/deallocate", name=NAME).encode())
