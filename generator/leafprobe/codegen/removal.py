"""The SQL text that removes an entry's functions and seals."""

from leafprobe.catalog import store as catalog_store
from leafprobe.catalog.entries import lock_key
from leafprobe.codegen import kinds, stamps
from leafprobe.sqltext.names import Name, spell
from leafprobe.sqltext.sqlfiles import template


def sql(table: Name, prefix: str) -> str:
    return template(
        "install/remove_entry",
        table=table,
        prefix=prefix,
        spelt_prefix=spell(prefix),
        lock_key=lock_key(table.schema, prefix),
        store=catalog_store.Store(table.schema, prefix),
        mark=stamps.MARK,
        known_names=kinds.all_names(prefix),
    )
