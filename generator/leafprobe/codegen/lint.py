"""Linting rendered SQL with sqlfluff.

sqlfluff takes a dollar-quoted body for one literal, and is slow. So bodies are cut into their
statements, names and values are blanked, and each distinct shape is linted once. The usual
shapes are recorded in a file that `make lint` lints, so a publication meets few others.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from leafprobe.database import Deadline
from leafprobe.errors import LintError
from leafprobe.sqltext import quoting, sqlfiles

if TYPE_CHECKING:
    from sqlfluff.core import Linter

RECORD = sqlfiles.ROOT / "readers" / "linted.txt"

_TOKEN = re.compile(
    r"""(?=[-$'"EOUp\d])  # how a token may start, which spares trying each kind at every character
    (?: --[^\n]*
    | (?P<tag>\$[a-z_]*\$)(?P<body>[^$]*+(?:\$[^$]*+)*?)(?P=tag)
    | (?P<value>(?:\bE)?'[^']*(?:''[^']*)*')
    | (?P<operator>OPERATOR\((?:pg_catalog|(?:U&)?(?:"[^"]*")+)\.[^\w\s()]+\))
    | (?P<type>\bpg_catalog\.\w+\b(?!\())
    | (?P<name>(?:\bU&)?"[^"]*(?:""[^"]*)*")
    | (?P<number>(?:(?<=\s)-)?\b\d+\b))""",
    re.VERBOSE,
)
_BLANKS = {
    "value": "'x'",
    "operator": "OPERATOR(x.=)",
    "type": '"x"."x"',
    "name": '"x"',
    "number": "1",
}
# The PL/pgSQL that the templates use. What a pattern captures is SQL; the rest is the server's to
# check. Anything that matches none of them is linted as it stands.
_PROCEDURAL = [
    (re.compile(pattern), wrapper)
    for pattern, wrapper in [
        (r"(?:#variable_conflict \w+|<<\w+>>|DECLARE|BEGIN|ELSE|LOOP)(?: |$)()", ""),
        (r"(?:EXCEPTION )?WHEN (?:SQLSTATE 'x'|\w+(?: OR \w+)*) THEN ()", ""),
        (r"(?:END(?: IF| LOOP)?|NULL|EXIT|CONTINUE|RETURN(?: \w+)?)$()", ""),
        (r"RAISE(?: .*)?$()", ""),
        (r"(?:DO 'x'|DISCARD PLANS|GET (?:STACKED )?DIAGNOSTICS .*|v_\w+ \S+)$()", ""),
        (r"(?:ELS)?IF (.*?) THEN ", "SELECT {}"),
        (r"(?:FOREACH \w+ IN ARRAY|WHILE) (.*?) LOOP ", "SELECT {}"),
        (r"FOR \w+ IN (.*?) \.\. (.*?) LOOP ", "SELECT {}, {}"),
        (r"FOR \w+ IN EXECUTE (.*?) USING (.*?) LOOP ", "SELECT {}, {}"),
        (r"FOR \w+(?:, \w+)* IN (.*?) LOOP ", "{}"),
        (r"((?:SELECT|WITH|INSERT) .*) INTO v_\w+(?:, v_\w+)*(.*)", "{}{}"),
        (r"(?:RETURN QUERY )?EXECUTE (.*?)(?: INTO v_\w+)? USING (.*)", "SELECT {}, {}"),
        (r"\$\d+ := (.*)", "SELECT {}"),
        (r"RETURN QUERY (.*)", "{}"),
        (
            r"(?:EXIT WHEN|CONTINUE WHEN|PERFORM|EXECUTE|RETURN(?: NEXT)?|v_\w+(?: \S+)? :=) (.*)",
            "SELECT {}",
        ),
    ]
]
_REPEATED = re.compile(r"( AND NOT \((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\))\1+")
# Lists whose length depends on the config or the tree. One item stands for them all.
_LISTS = [
    (re.compile(rf"(?<= ){item}(?:{joint}{item})*(?=,? )"), one)
    for item, joint, one in [
        (r'(?:[hl]\."x"(?:::"x"\."x")?|NULL::"x"\."x")', ", ", 'h."x"'),
        (r'"x" "x"\."x"(?:\[\])?', ", ", '"x" "x"."x"'),
        (r"\( 'x', 'x'::text\[\], 'x'::text\[\] \)", ", ", "( 'x', 'x'::text[], 'x'::text[] )"),
        (r"SET \w+ = 'x'", " ", "SET x = 'x'"),
    ]
] + [
    (re.compile(r"(?<=ARRAY\['x')(?:,'x')+"), ""),
    (re.compile(r"( \+ pg_relation_size\('x'::oid\))\1+"), r"\1"),
]


def check(sql: str, expressions: Iterable[str] = (), deadline: Deadline | None = None) -> None:
    """Raise LintError unless all is well. The server wrote `expressions`, so they need no check."""
    for text in sorted(map(quoting.expression, expressions), key=len, reverse=True):
        sql = sql.replace(text, 'h."x"')
    for shape in dict.fromkeys(shapes(sql)):
        if deadline:
            deadline.check()
        if shape not in recorded() and (found := problem(shape)):
            raise LintError(
                f"the rendered SQL failed its lint, so nothing was installed: {found}\n  {shape}",
                "this is a fault in leafprobe or in a changed template; please report it",
            )


@cache
def recorded() -> frozenset[str]:
    return frozenset(RECORD.read_text(encoding="utf-8").splitlines())


def shapes(sql: str) -> Iterator[str]:
    bodies = []

    def blank(match: re.Match[str]) -> str:
        if match["tag"]:
            bodies.append(match["body"])
            return "'x'"
        return _BLANKS.get(match.lastgroup or "", "")

    for piece in dict.fromkeys(" ".join(_TOKEN.sub(blank, sql).split()).split(";")):
        for pattern, one in _LISTS:
            piece = pattern.sub(one, piece)
        for statement in _statements(piece.strip()):
            yield from _without_pins(statement)
    for body in bodies:
        yield from shapes(body)


def _statements(piece: str) -> Iterator[str]:
    while piece:
        for pattern, wrapper in _PROCEDURAL:
            if match := pattern.match(piece):
                if wrapper:
                    yield wrapper.format(*match.groups())
                piece = piece[match.end() :]
                break
        else:
            yield piece
            return


def _without_pins(statement: str) -> Iterator[str]:
    """All readers share their pins, so a statement and its pins are linted apart."""
    rest, start, depth = "", 0, 0
    for mark in re.finditer(r" AND \(|[()]", statement):
        if depth == 0 and len(mark[0]) > 1:
            rest, start = rest + statement[start : mark.start()], mark.start()
        depth += -1 if mark[0] == ")" else 1
        if depth == 0 and statement.startswith(" AND (", start):
            yield "SELECT TRUE" + _REPEATED.sub(r"\1", statement[start : mark.end()])
            start = mark.end()
    yield rest + statement[start:]


@lru_cache(maxsize=4096)
def problem(statement: str) -> str | None:
    # sqlfluff knows fewer clauses in ARRAY(SELECT ...) than in any other subquery.
    statement = re.sub(r"ARRAY\( ?SELECT", "(SELECT", statement)
    violations = _linter().lint_string(statement + "\n").get_violations()
    return next((f"{v.rule_code()}: {v.desc()}" for v in violations), None)


@cache
def _linter() -> "Linter":
    # The import takes 0.3 s, which a worker with nothing to publish must not pay.
    from sqlfluff.core import FluffConfig, Linter

    settings = (sqlfiles.ROOT / "readers" / "sqlfluff.cfg").read_text(encoding="utf-8")
    return Linter(config=FluffConfig.from_string(settings))
