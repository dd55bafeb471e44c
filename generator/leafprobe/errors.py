"""leafprobe's log, and its errors. Each names its cause and, where it can, the next step."""

import difflib
import logging
from collections.abc import Iterable

log = logging.getLogger("leafprobe")


class LeafprobeError(Exception):
    """An operation failed, and the database is as it was."""

    exit_code = 1

    def __init__(self, message: str, hint: str | None = None) -> None:
        super().__init__(message)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\nhint: {self.hint}" if self.hint else self.message


class ConfigError(LeafprobeError):
    """The configuration is malformed, or names something that is not in the database."""

    exit_code = 2


class DatabaseError(LeafprobeError):
    """The server could not be reached, or refused a statement."""


class DeadlineError(DatabaseError):
    """Time ran out, or the caller asked to stop."""


class BusyError(DeadlineError):
    """Another session was in the way. A later attempt may succeed."""


class LintError(LeafprobeError):
    """The rendered SQL did not pass sqlfluff."""


def closest(word: str, choices: Iterable[str]) -> str | None:
    """The choice that `word` is most likely a misspelling of."""
    folded = {choice.lower(): choice for choice in choices}
    matches = difflib.get_close_matches(word.lower(), folded, n=1)
    return folded[matches[0]] if matches else None
