"""Tables as CSV that a spreadsheet opens as it was meant."""

import csv
import numbers
from collections.abc import Iterable, Sequence

from .. import files
from ..progress import printable

_FORMULA_STARTS = "=", "+", "-", "@"


def write_csv(path: files.PathLike, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write the rows as they come. None is an empty cell, and text that starts like a formula gets a leading `'`."""
    # Excel reads UTF-8 only after a byte-order mark.
    with files.atomic(path) as scratch, scratch.open("w", encoding="utf-8-sig", newline="") as file:
        # Quoted, so that a spreadsheet which splits at semicolons cannot start a new cell inside a name.
        writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerow(header)
        writer.writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if value is None or isinstance(value, numbers.Real):
        return value
    text = printable(value)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
