"""`render`: SQL for psql or a migration tool."""

import re

from leafprobe.catalog.cache import Catalog
from leafprobe.catalog.entries import find_table, locate_all, possible_names, read_facts
from leafprobe.catalog.layout import read_layout
from leafprobe.codegen import removal, stamps
from leafprobe.codegen.script import PortableScript, ReaderScript
from leafprobe.config import Config, ConfigSource, Table, load
from leafprobe.database import Deadline, Session, transact
from leafprobe.errors import ConfigError
from leafprobe.readers.prepare import linted_sql, prepare
from leafprobe.sqltext import quoting
from leafprobe.sqltext.names import Name, parse_qualified

_WIDTH = 160
# No name or value spans lines, so each line can be read by itself.
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"[^"]*")| *--.*""")
_ENDS_A_LINE = re.compile(r"(?:;|\b(?:THEN|ELSE|LOOP|BEGIN|DECLARE)|\$[a-z_]+\$)$|^(?:END$|#|--)")
_SHORT_BRANCH = re.compile(r"THEN\n +(RETURN;)\n +(END IF;)")


def render(
    dsn: str | None = None,
    config: ConfigSource = None,
    *,
    timeout: float = 120,
    portable: bool = False,
    remove: bool = False,
) -> str:
    """The SQL that `publish` would run, for psql or a migration tool.

    With `portable`, short SQL for the same functions that lists no leaves. With `remove`, SQL that
    removes the functions and seals, which needs no database if each table is named with its schema.
    """
    if portable and remove:
        raise ConfigError(
            "--portable cannot go with --remove",
            "render twice: one script installs the functions, and the other removes them",
        )
    loaded, deadline = load(config), Deadline(timeout)
    if remove:
        return _removal(dsn, loaded, deadline)
    scripts = transact(dsn, deadline, lambda session: _scripts(session, loaded, portable))
    texts = [linted_sql(script, deadline) for script in scripts]
    return "\n".join(_without_placeholders(_compact(sql)) if portable else sql for sql in texts)


def _scripts(session: Session, config: Config, portable: bool) -> list[ReaderScript]:
    found = [(entry, read_facts(session, entry)) for entry in locate_all(session, config)]
    catalog = Catalog(session)
    if not portable:
        return [prepare(catalog, entry, facts).script for entry, facts in found]
    return [
        PortableScript.of(entry, read_layout(catalog, entry), facts, stamps.taken(session, entry))
        for entry, facts in found
    ]


def _removal(dsn: str | None, config: Config, deadline: Deadline) -> str:
    def target(table: Table) -> removal.Target:
        schema, name = parse_qualified(table.name)
        schema = schema or transact(dsn, deadline, lambda session: _schema_of(session, table))
        return removal.Target(Name(schema, name), table.bare_prefix)

    targets = [target(table) for table in config.tables]
    return _without_placeholders(removal.sql(targets)) if targets else ""


def _schema_of(session: Session, table: Table) -> str:
    """The stamps still know a table that has been renamed or dropped."""
    stamped = {f.stamp.config.name for f in stamps.read_all(session) if f.stamp}
    candidates = possible_names(session, table)
    known = next((name for name in candidates if str(name) in stamped), None)
    try:
        found = find_table(session, table.name, "pr").name
    except ConfigError:
        if known is None:
            raise
        return known.schema
    return min(found, known or found, key=candidates.index).schema


def _compact(script: str) -> str:
    """The same statements without their comments, and each on as few lines as hold it."""
    heading, *lines = script.split("\n")
    done = [heading]
    for line in lines:
        if not line.startswith(stamps.MARK):
            line = _QUOTED_OR_COMMENT.sub(lambda match: match[1] or "", line)
        last, text = done[-1], line.lstrip(" ")
        if not text:
            continue
        if _ENDS_A_LINE.search(last) or len(last) + len(text) >= _WIDTH:
            done.append(line)
        else:
            done[-1] += text if last.endswith("(") or text.startswith(")") else f" {text}"
    return _SHORT_BRANCH.sub(r"THEN \1 \2", "\n".join(done)) + "\n"


def _without_placeholders(script: str) -> str:
    """Flyway replaces ${...} even within quotes and comments, and a user's name may hold one."""
    if "${" not in script:
        return script
    heading, _, *body, _ = script.removesuffix("\n").split("\n")
    # Unlike dollar quotes, an escape string has another way to spell the brace.
    escaped = quoting.literal("\n".join(["", *body, ""])).replace("${", r"$\x7b")
    return heading.replace("${", "$ {") + "\nDO " + escaped.replace(r"\x0a", "\n") + ";\n"
