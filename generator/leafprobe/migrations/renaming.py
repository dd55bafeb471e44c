"""Following an entry's table and columns through a migration."""

import dataclasses

from leafprobe.config import Listing, Live, Table
from leafprobe.database import Session
from leafprobe.migrations.published import Published, Shape
from leafprobe.sqltext.names import parse_identifier, spell


def followed(session: Session, old: Published) -> Table | None:
    """The entry under the present names, less what is gone. None if it cannot do without that.

    Whatever has the old name comes first, since that is what the plain statement would now read.
    """
    config = old.readers.config
    table = _now(session, config.name, old.table)
    if table is None:
        return None

    def column(text: str) -> str | None:
        return _column(text, old.table, table)

    id_, scope = column(config.id), [name for name in map(column, config.scope) if name]
    if id_ is None or len(scope) < len(config.scope):
        return None
    live = None
    if config.live and (shape := _now(session, config.live.name, old.live)):
        live_id = _column(config.live.id or config.id, old.live, shape)
        live = Live(str(shape.relation.name), live_id or config.live.id)
    order = config.list and column(config.list.order_by)
    return dataclasses.replace(
        config,
        name=str(table.relation.name),
        id=id_,
        scope=scope,
        lookup=[name for name in map(column, config.lookup) if name],
        provenance=[name for name in map(column, config.provenance) if name],
        live=live,
        list=Listing(order) if order else None,
    )


def _now(session: Session, name: str, old: Shape | None) -> Shape | None:
    return Shape.named(session, name) or Shape.read(session, old.relation.oid if old else None)


def _column(text: str, old: Shape | None, new: Shape) -> str | None:
    name = parse_identifier(text)
    if name in new.numbers:
        return text
    if old is None or old.relation.oid != new.relation.oid:
        return None
    number = old.numbers.get(name)
    return next((spell(now) for now, own in new.numbers.items() if own == number), None)
