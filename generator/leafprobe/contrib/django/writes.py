"""Adding the partition key to an UPDATE, a DELETE or a SELECT that locks."""

from typing import Any

from leafprobe.contrib.django import conditions, loaded, tables
from leafprobe.contrib.django.statement import Statement
from leafprobe.contrib.django.tables import UnchangedError, escape
from leafprobe.contrib.pinning import Pins, send_pinned
from leafprobe.contrib.served import log
from leafprobe.contrib.wire import Wire


def send(statement: Statement, where: Any) -> None:
    connection, query = statement.compiler.connection, statement.compiler.query
    db_table = query.model._meta.db_table
    if not tables.is_probed(query.model) or query.base_table != db_table:
        raise UnchangedError("it locks rows through a join")
    table = tables.served_table(connection, db_table)
    wanted = conditions.wanted(
        table, conditions.confined(statement.compiler, where).get(db_table, {})
    )
    if wanted is None:
        raise conditions.no_id(table)
    alias = connection.ops.quote_name(db_table).replace("%%", "%")

    def send_with(pins: Pins | None) -> int:
        if pins is None:
            return statement.send_plain()
        return statement.send(statement.where_also(escape(pins.sql(alias))), statement.params)

    # The id has one row, so whatever the key, a write that touches a row has touched all of them.
    if (pins := loaded.pins(query.model, wanted)) and send_with(pins):
        log.debug("%s: pinned to the key that its instance was loaded with", table.name)
    else:
        wire, directory = Wire(connection.connection), tables.directory(connection)
        send_pinned(wire, directory, wanted, send_with, is_select=query.select_for_update)
