"""Writes tables of results, in which users' text stays text when a spreadsheet opens them."""

import csv
import os
import re
import sys
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import TextIO

from handful.errors import InputError
from handful.runtime.files import replacing

Cell = str | float

AUTHOR = "handful"
XLSX_ROWS, XLSX_COLUMNS = 2**20, 2**14
# Text that already starts with apostrophes gets one more, which is what makes the escape reversible.
_FORMULA = re.compile(r"'*(?:[\t\r]|\s*[=+\-@])")
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def escape(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape(text: str) -> str:
    """Undo `escape`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_table(
    destination: Path | TextIO | None, header: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> None:
    """Write rows as they come: atomically to a .csv or .xlsx path, or as CSV to a stream (None: stdout)."""
    table = chain([header], rows)
    if not isinstance(destination, str | os.PathLike):
        _write_csv(destination or sys.stdout, table)
        return
    path = Path(destination)
    with replacing(path) as scratch:
        if path.suffix.lower() == ".xlsx":
            _write_xlsx(scratch, table)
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


def _write_xlsx(path: Path, table: Iterable[Sequence[Cell]]) -> None:
    from openpyxl import Workbook
    from openpyxl.cell import WriteOnlyCell

    workbook = Workbook(write_only=True)
    workbook.properties.creator = workbook.properties.lastModifiedBy = AUTHOR
    sheet = workbook.create_sheet()
    sheet.freeze_panes = "A2"
    sheet.column_dimensions["A"].width = 50

    def cell_of(value: Cell) -> object:
        if not isinstance(value, str):
            return value
        text = _NOT_IN_XML.sub(lambda match: ascii(match[0])[1:-1], _encodable(value))
        cell = WriteOnlyCell(sheet, escape(text) if text.startswith("'") else text)
        cell.data_type = "s"
        cell.number_format = "@"  # so that a label typed in later, such as 007, stays as typed
        return cell

    try:
        for number, row in enumerate(table, 1):
            if number > XLSX_ROWS or len(row) > XLSX_COLUMNS:
                raise InputError(
                    f"An .xlsx sheet ends at {XLSX_ROWS:,} rows of {XLSX_COLUMNS:,} cells. Write a .csv file."
                )
            sheet.append([cell_of(value) for value in row])
    except BaseException:
        sheet.close()
        raise
    workbook.save(path)
