"""`results.csv`: a row for every result in the output folder, and for each input that failed in this run."""

from collections.abc import Iterator, Mapping
from contextlib import nullcontext

from panoexport.runtime.results import Result, ResultFolder
from panoexport.runtime.writers.table import write_csv

from .outcomes import Outcome

_NAME, _ENDING = "results", ".csv"
_HEADER = "source", "status", "area_m2", "height_m", "files", "note"


def check_table(folder: ResultFolder, is_bulk: bool) -> bool:
    """Whether the run ends by writing the table. If someone else's file is in the way, refuse now."""
    is_shared = folder.whole_run_result(_NAME).receipt.files  # so another run may be replacing it right now
    with folder.lock() if is_shared else nullcontext():
        table = folder.whole_run_result(_NAME)
        if is_bulk:
            table.require_replaceable([_ENDING])
        return is_bulk or _ENDING in table.ours


def write_table(folder: ResultFolder, failures: Mapping[str, Outcome]) -> str:
    """`failures` are by name. Returns the table's path."""
    with folder.lock():
        table = folder.whole_run_result(_NAME)
        with folder.draft(table, key="") as draft:
            draft.begin("csv")
            write_csv(draft.path("csv", _ENDING), _HEADER, _rows(folder, failures))
            draft.commit({})
    return table.base + _ENDING


def _rows(folder: ResultFolder, failures: Mapping[str, Outcome]) -> Iterator[tuple[object, ...]]:
    for name in sorted({*folder.names(), *failures}):
        if failure := failures.get(name):
            yield failure.source.label, "failed", None, None, None, failure.message
        elif row := _row(name, folder.result(name)):
            yield row


def _row(name: str, result: Result) -> tuple[object, ...] | None:
    """None for a result whose files have all been deleted."""
    receipt, facts = result.receipt, result.receipt.facts
    if not facts or (receipt.files and not result.ours and not result.changed):
        return None
    if result.whole_formats(receipt.key) != receipt.formats:
        return facts["source"], "incomplete", None, None, f"{name}.*", "some of its files are missing or were changed"
    status = "ok" if facts["usable"] else "unusable"
    return facts["source"], status, facts.get("area_m2"), facts.get("height_m"), f"{name}.*", facts["note"]
