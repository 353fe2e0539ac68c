"""What became of one input."""

import errno
from collections.abc import Sequence
from enum import Enum
from typing import NamedTuple

from panoexport.runtime import PanoexportError
from panoexport.runtime.errors import first_line
from panoexport.runtime.results import Receipt

from .sources import Source

#: Every later input would meet these too, so they end the run.
_FATAL = errno.ENOSPC, errno.EDQUOT, errno.EROFS


class Status(str, Enum):
    DONE = "done"
    UP_TO_DATE = "up to date"
    UNUSABLE = "unusable"
    FAILED = "failed"


class Outcome(NamedTuple):
    """`path` is the file to show the user, and `message` is an error or, for a good result, a warning."""

    source: Source
    status: Status
    path: str | None = None
    message: str | None = None
    is_relative: bool = False

    @classmethod
    def of(cls, source: Source, base: str, receipt: Receipt, formats: Sequence[str], status: Status) -> "Outcome":
        """Of a result that has `formats`. The last of them that has a file is the one to show."""
        facts = receipt.facts
        firsts = [receipt.formats[name][0] for name in formats if receipt.formats[name]]
        path = base + firsts[-1] if firsts else None
        message = facts["note"] and f"{source.label}: {facts['note']}"
        return cls(source, status if facts["usable"] else Status.UNUSABLE, path, message, facts["is_relative"])

    @classmethod
    def failure(cls, source: Source, error: Exception) -> "Outcome":
        """One input must not end a run of thousands, so even an error that we did not foresee is only reported."""
        if isinstance(error, OSError) and error.errno in _FATAL:
            raise error
        if isinstance(error, PanoexportError):
            cause = str(error)
        elif isinstance(error, OSError) and error.filename:
            cause = f"{error.filename2 or error.filename}: {error.strerror}"
        else:
            cause = f"{type(error).__name__}: {first_line(error)}"
        return cls(source, Status.FAILED, message=cause if source.label in cause else f"{source.label}: {cause}")
