"""How messages tell the entries of one table apart."""

from leafprobe.sqltext.names import parse_identifier, parse_qualified, spell


def label(table: str, prefix: str | None) -> str:
    """`app.events`, or `app.events [run_events]` where the prefix is not the table's own name."""
    if not prefix or prefix == parse_qualified(table)[1]:
        return table
    return f"{table} [{spell(prefix)}]"


def configured_label(table: str, prefix: str | None) -> str:
    """The same for a prefix that is spelled as in the config."""
    return label(table, prefix and parse_identifier(prefix))
