"""Names that show an index to be ours.

A concurrent build cannot be stamped before it ends, and a failed one never is. So the name is the
stamp: `<leaf>_<entry>_lp`, then hashes of the entry, of the leaf and definition, and of the name.
"""

import hashlib
import re

from leafprobe.sqltext.names import MAX_BYTES, clip

_OURS = re.compile(r"(.*_lp([0-9a-f]{4})[0-9a-f]{10})([0-9a-f]{4})", re.DOTALL)
_SUFFIX_BYTES = 21
_ENTRY_BYTES = 16


def name(leaf: str, entry: str, definition: str, attempt: int = 0) -> str:
    """A later `attempt` is for when a renamed or detached leaf still holds the name."""
    label = "_" + clip(re.sub(r"\W+", "_", entry.strip("[]")), _ENTRY_BYTES)
    stem = clip(leaf, MAX_BYTES - _SUFFIX_BYTES - len(label.encode())) + label
    body = f"{stem}_lp{tag(entry)}{_hash(repr((leaf, entry, definition, attempt)), 10)}"
    return body + _hash(body, 4)


def tag(entry: str) -> str:
    return _hash(entry, 4)


def tag_in(index: str) -> str | None:
    """The tag of the entry that an index was built for, or None if it is not ours."""
    match = _OURS.fullmatch(index)
    return match[2] if match and match[3] == _hash(match[1], 4) else None


def _hash(text: str, size: int) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:size]
