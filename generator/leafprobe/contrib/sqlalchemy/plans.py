"""What to send for a compiled statement. A plan holds no values, so it is cached beside it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import TupleType
from sqlalchemy.sql.compiler import SQLCompiler

from leafprobe.codegen import kinds
from leafprobe.contrib.pinning import Pins, Wanted
from leafprobe.contrib.served import log
from leafprobe.contrib.sqlalchemy.compiler import PINS, Rewriter, SchemaMap, Tables, recompile
from leafprobe.contrib.sqlalchemy.conditions import Match, Term, UnfitError

_NO_ID = "a statement that writes or locks must name its own rows by id"


@dataclass(frozen=True)
class Plan:
    remarks: Sequence[str]
    rewritten: Rewriter | None = None


def plan(compiled: SQLCompiler, tables: Tables, schemas: SchemaMap) -> Plan | None:
    """None for a statement that has nothing to do with these tables."""
    # This only spares most statements their second compilation.
    quote = compiled.preparer.quote
    if not any(quote(name) in compiled.string for name in {name for _, name in tables}):
        return None
    try:
        rewritten = recompile(compiled, tables, schemas)
    except UnfitError as reason:
        return Plan([f"sent unchanged, as {reason}"])
    except Exception:
        # A program's own constructs run here too, and SQLAlchemy has accepted the statement.
        log.warning("a statement could not be analysed, so it is sent unchanged", exc_info=True)
        return Plan(["sent unchanged, as it could not be analysed"])
    if rewritten.replaced or rewritten.pinned:
        return Plan(rewritten.remarks, rewritten)
    if not rewritten.remarks and rewritten.mentions:
        return Plan([f"{name}: sent unchanged, as {_NO_ID}" for name in rewritten.mentions])
    return Plan(rewritten.remarks) if rewritten.remarks else None


class Draft:
    """A rewritten statement, with its IN lists as long as they are in one execution."""

    def __init__(self, rewritten: Rewriter, lists: dict[str, list[str]]) -> None:
        """`lists` has the names that SQLAlchemy gave to the members of each list."""
        self._rewritten, self._lists = rewritten, lists
        self.text, self._order = rewritten.string, rewritten.positiontup
        if lists:
            self._expand()

    def wanted(self, match: Match, parameters: Any) -> Wanted:
        """The ids and the scope among the driver's parameters."""
        if self._order is not None:
            parameters = dict(zip(self._order, parameters, strict=True))
        ids, *scopes = (self._values(term, parameters) for term in match.terms)
        if not ids:
            raise UnfitError("its list is empty")
        if any(value != values[0] for values in scopes for value in values):
            raise UnfitError("its rows are in several scopes")
        return Wanted(match.table, match.served, ids, [values[0] for values in scopes])

    def pinned(self, pins: Pins) -> str:
        rewritten = self._rewritten
        condition = rewritten.escaped(pins.sql("\0")).replace("\0", rewritten.target_alias)
        return self.text.replace(PINS, condition)

    def _expand(self) -> None:
        rewritten = self._rewritten
        matches = [rewritten.pinned] if rewritten.pinned else [s.match for s in rewritten.replaced]
        for ids in (match.terms[0] for match in matches if match.terms[0].is_list):
            if not 0 < len(self._names(ids)) <= kinds.MOST_IDS:
                raise UnfitError(f"its list is empty or has over {kinds.MOST_IDS:,} ids")
        # Only the text is wanted, so any values will do.
        blanks: dict[str, Any] = dict.fromkeys(rewritten.bind_names.values())
        for name, members in self._lists.items():
            width = _width(rewritten.binds[name].type)
            blanks[name] = [(None,) * width] * (len(members) // width) if width else members
        state = rewritten.construct_expanded_state(blanks, escape_names=False)
        if state.parameter_expansion != self._lists:
            raise UnfitError("one of its lists has an unknown shape")
        self.text, self._order = state.statement, state.positiontup  # type: ignore[assignment]

    def _names(self, term: Term) -> list[str]:
        """Those of the parameters that hold the term's values."""
        names = [self._rewritten.bind_names[bind] for bind in term.binds]
        members = [member for name in names for member in self._lists.get(name, [name])]
        return members[term.place :: len(term.row) or 1]

    def _values(self, term: Term, parameters: dict[str, Any]) -> list[object]:
        rewritten = self._rewritten
        if rewritten.pins_by_expression:
            raise UnfitError("its id passes through a bind expression")
        escaped = {} if rewritten.positional else rewritten.escaped_bind_names
        return [parameters[escaped.get(name, name)] for name in self._names(term)]


def _width(type_: object) -> int:
    return len(type_.types) if isinstance(type_, TupleType) else 0
