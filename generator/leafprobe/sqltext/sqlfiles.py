"""The one loader for everything under sql/.

A subject's file has a section for each statement. `seals/arm.sql.j2` is the section that starts
with the line `-- name: arm` in `seals.sql.j2`.
"""

import inspect
import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import jinja2

from leafprobe.sqltext import quoting

_PACKAGE = Path(__file__).parents[1]
# A wheel carries sql/ inside the package; a checkout keeps it at the top.
ROOT = _PACKAGE / "sql" if (_PACKAGE / "sql").is_dir() else _PACKAGE.parents[1] / "sql"


def source(name: str) -> str | None:
    if (ROOT / name).is_file():
        return (ROOT / name).read_text(encoding="utf-8")
    subject, _, file = name.rpartition("/")
    section, _, suffix = file.partition(".")
    return _sections(ROOT / f"{subject}.{suffix}").get(section)


@cache
def _sections(path: Path) -> dict[str, str]:
    _, *parts = re.split(r"(?:\A|\n)-- name: (\w+)\n", path.read_text(encoding="utf-8"))
    # The linter needs a semicolon after each static statement, and a subquery must have none.
    texts = (
        re.sub(r";\n\Z", "\n", text) if path.suffix == ".sql" else text for text in parts[1::2]
    )
    return dict(zip(parts[::2], texts, strict=True))


environment = jinja2.Environment(
    loader=jinja2.FunctionLoader(source),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
    auto_reload=False,
)
environment.filters.update(inspect.getmembers(quoting, inspect.isfunction))


@cache
def query(name: str) -> str:
    """A static statement, whose values come as `$1`, `$2` and so on."""
    return environment.get_template(f"{name}.sql").render()


def template(name: str, /, **context: object) -> str:
    """A statement that has the user's names in it."""
    return environment.get_template(f"{name}.sql.j2").render(context)


def macro(template_name: str, name: str) -> Callable[..., str]:
    found: Callable[..., str] = getattr(
        environment.get_template(f"{template_name}.sql.j2").module, name
    )
    return found
