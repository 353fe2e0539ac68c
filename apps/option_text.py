"""Options that people type, on a command line or in a URL, as the runtime takes them."""

import re

from panoexport.runtime import InputError


def parse_up(text: str | None) -> str | tuple[float, ...] | None:
    if text in (None, "auto", "level"):
        return text
    return _numbers(text, (3,), "up is auto, level or X,Y,Z")


def parse_fov(text: str | None) -> float | tuple[float, float] | None:
    if not text:
        return None
    across, *down = _numbers(text, (1, 2), "fov is degrees across, or ACROSSxDOWN")
    return (across, down[0]) if down else across


def _numbers(text: str, counts: tuple[int, ...], expected: str) -> tuple[float, ...]:
    try:
        numbers = tuple(map(float, re.split(r"[,x\s]+", text.strip("()[] "))))
    except ValueError:
        numbers = ()
    if len(numbers) not in counts:
        raise InputError(f"{expected}; got {text!r}")
    return numbers
