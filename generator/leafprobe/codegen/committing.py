"""Making a rendered script, which is a comment and one DO statement, fit to be committed."""

import re

from leafprobe.codegen import stamps
from leafprobe.sqltext import quoting

_WIDTH = 160
# No name or value spans lines, so each line can be read by itself.
_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"[^"]*")| *--.*""")
_ENDS_A_LINE = re.compile(r"(?:;|\b(?:THEN|ELSE|LOOP|BEGIN|DECLARE)|\$[a-z_]+\$)$|^(?:END$|#|--)")
_SHORT_BRANCH = re.compile(r"THEN\n +(RETURN;)\n +(END IF;)")


def compact(script: str) -> str:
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


def without_placeholders(script: str) -> str:
    """Flyway replaces ${...} even within quotes and comments, and a user's name may hold one."""
    if "${" not in script:
        return script
    heading, _, *body, _ = script.removesuffix("\n").split("\n")
    # Unlike dollar quotes, an escape string has another way to spell the brace.
    escaped = quoting.literal("\n".join(["", *body, ""])).replace("${", r"$\x7b")
    return heading.replace("${", "$ {") + "\nDO " + escaped.replace(r"\x0a", "\n") + ";\n"
