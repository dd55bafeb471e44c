"""What to send for a compiled statement. A plan holds no values, so it is cached beside it."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import TupleType
from sqlalchemy.sql.compiler import SQLCompiler

from leafprobe.contrib import served
from leafprobe.contrib.served import ServedTable, UnchangedError, log
from leafprobe.contrib.sqlalchemy.compiler import FROM_TUPLES, Rewriter, Tables, recompile

_PLACEHOLDER = re.compile(r"%\(([^)]+)\)s|\$(\d+)")


@dataclass(frozen=True)
class Plan:
    remarks: Sequence[str]
    rewritten: Rewriter | None = None

    def text(self, lists: dict[str, list[str]], values: Any) -> str:
        """For one execution. `lists` has the names that SQLAlchemy gave to each list's members."""
        rewritten = self.rewritten
        assert rewritten
        if not lists:
            return rewritten.string
        # Only the text is wanted, so any values will do.
        blanks: dict[str, Any] = dict.fromkeys(rewritten.bind_names.values())
        for name, members in lists.items():
            type_ = rewritten.binds[name].type
            width = len(type_.types) if isinstance(type_, TupleType) else 0
            blanks[name] = [(None,) * width] * (len(members) // width) if width else members
            if rewritten.binds[name] in rewritten.lists and not 0 < len(members) <= served.MOST_IDS:
                raise UnchangedError(f"its list is empty or has over {served.MOST_IDS:,} values")
        state = rewritten.construct_expanded_state(blanks, escape_names=False)
        if state.parameter_expansion != lists:
            raise UnchangedError("one of its lists has an unknown shape")
        return FROM_TUPLES.sub(lambda found: _column_of(found, values), state.statement)


class Plans:
    """Those of one statement, whose table names can lead to several schemas."""

    def __init__(self, compiled: SQLCompiler, tables: Mapping[str, Mapping[str, ServedTable]]):
        """It keeps no reference to `compiled`, with which it is to be forgotten."""
        self.tables = tables
        quote, text = compiled.preparer.quote, compiled.string
        # This only spares most statements their second compilation.
        is_plain_insert = compiled.isinsert and not re.search(r"\bWHERE\b", text)
        self.names = [name for name in tables if quote(name) in text and not is_plain_insert]
        self._bare = [
            n for n in self.names if re.search(rf'(?<![.\w"]){re.escape(quote(n))}', text)
        ]
        self._plans: dict[object, Plan] = {}

    def choose(
        self,
        compiled: SQLCompiler,
        options: Mapping[str, Any],
        find: Callable[[str | None, str], ServedTable | None],
    ) -> Plan:
        schemas = options.get("schema_translate_map") if compiled.schema_translate_map else None
        bare = {name: table for name in self._bare if (table := find(None, name))}
        key = tuple((schemas or {}).items()), tuple(table.name for table in bare.values())
        if key not in self._plans:
            tables: dict[tuple[str | None, str], ServedTable] = {
                (schema, name): table
                for name in self.names
                for schema, table in self.tables[name].items()
            }
            tables |= {(None, name): table for name, table in bare.items()}
            self._plans[key] = _plan(compiled, tables, schemas or {})
        return self._plans[key]


def _plan(compiled: SQLCompiler, tables: Tables, schemas: Mapping[str | None, str | None]) -> Plan:
    try:
        rewritten = recompile(compiled, tables, schemas)
    except UnchangedError as reason:
        return Plan([f"sent unchanged, as {reason}"])
    except Exception:
        # A program's own constructs run here too, and SQLAlchemy has accepted the statement.
        log.warning("a statement could not be analysed, so it is sent unchanged", exc_info=True)
        return Plan(["sent unchanged, as it could not be analysed"])
    return Plan(rewritten.remarks, rewritten if rewritten.is_changed else None)


def _column_of(found: re.Match[str], values: Any) -> str:
    """From a list of tuples: the placeholders of all ids, or that of their one scope."""
    column = list(_PLACEHOLDER.finditer(found["list"]))[int(found["place"]) :: int(found["width"])]
    if found["is_id"]:
        return ", ".join(placeholder[0] for placeholder in column)
    given = [values[each[1] or int(each[2]) - 1] for each in column]
    if any(value != given[0] for value in given):
        raise UnchangedError("its rows are in several scopes")
    return column[0][0]
