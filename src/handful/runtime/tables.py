"""Writes tables of results, in which users' text stays text when a spreadsheet opens them."""

import csv
import os
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TextIO

from handful.runtime.ownership import publishing, publishing_with_receipt

Cell = str | float

# Text that already starts with apostrophes gets one more, which is what makes the escape reversible.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    """Undo `escape`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_table(
    destination: Path | TextIO | None,
    header: Sequence[str],
    rows: Iterable[Sequence[Cell]],
    *,
    replaceable: bool = True,
) -> None:
    """Write rows as they come: atomically to a .csv or .xlsx path, or as CSV to a stream (None: stdout).

    A table that is not `replaceable` is the user's from the start, so it gets no receipt.
    """
    table = chain([header], rows)
    if not isinstance(destination, str | os.PathLike):
        _write_csv(destination or sys.stdout, table)
        return
    path = Path(destination)
    with publishing_with_receipt(path) if replaceable else publishing(path, lambda _: False) as scratch:
        if path.suffix.lower() == ".xlsx":
            from handful.runtime.workbooks import write_workbook

            write_workbook(scratch, ([_for_workbook(cell) for cell in row] for row in table))
        else:
            with scratch.open("w", encoding="utf-8-sig", newline="") as file:  # Excel needs the BOM
                _write_csv(file, table)


def _encodable(text: str) -> str:
    """A file's name need not be valid Unicode."""
    return text.encode(errors="backslashreplace").decode()


def _write_csv(stream: TextIO, table: Iterable[Sequence[Cell]]) -> None:
    plain = csv.writer(stream, lineterminator="\n")
    quoting_all = csv.writer(stream, lineterminator="\n", quoting=csv.QUOTE_ALL)
    for row in table:
        cells = [escape(_encodable(cell)) if isinstance(cell, str) else cell for cell in row]
        # Quotes keep leading spaces, and a semicolon from ending the cell where that is the separator.
        delicate = any(isinstance(cell, str) and re.search(r"^ |[;\t\r]", cell) for cell in cells)
        (quoting_all if delicate else plain).writerow(cells)


def _for_workbook(cell: Cell) -> Cell:
    """Typed as text, a formula is harmless. Only what `unescape` would shorten needs the apostrophe."""
    if not isinstance(cell, str):
        return cell
    return escape(_encodable(cell)) if cell.startswith("'") else _encodable(cell)
