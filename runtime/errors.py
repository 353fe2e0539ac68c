"""Errors whose message is a single line that tells the user what to change."""


class PanoexportError(Exception):
    """Something the user can put right: a file, an option or the installation."""


class InputError(PanoexportError, ValueError):
    """A picture, frame or argument that cannot be used."""


def first_line(error: BaseException) -> str:
    """Shorten another library's error so that it fits inside one of ours."""
    lines = str(error).strip().splitlines()
    return lines[0][:300] if lines else type(error).__name__
