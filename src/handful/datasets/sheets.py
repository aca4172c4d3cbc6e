"""Turns a CSV or xlsx file into rows of text, and finds the header row and the columns that matter."""

import csv
import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from handful.datasets.names import as_text, tidy
from handful.errors import InputError
from handful.images.formats import IMAGE_SUFFIXES, explained, head_of
from handful.images.limits import MAX_TABLE_BYTES
from handful.runtime.tables import unescape

Row = list[str]

# Best first. Case, spaces and punctuation do not count.
PATH_HEADERS = (
    *("path", "filepath", "imagepath", "imgpath", "file", "filename", "imagefile", "imagefilename"),
    *("imagename", "fname", "image", "img", "photo", "picture", "paths", "files", "filenames", "images"),
)
LABEL_HEADERS = ("label", "labels", "classname", "class", "category", "classlabel", "labelname", "classes")
_HEADER_WITHIN_ROWS = 100
_TABLE_SUFFIXES = (".csv", ".tsv", ".tab", ".txt", ".xlsx", ".xlsm", ".xls", ".ods", ".numbers")


@dataclass(frozen=True)
class Header:
    """Where a table's data start, and what its columns are."""

    names: Row  # in lower case; all empty if the table has no header row
    first_row: int
    path: int
    label: int | None


@dataclass(frozen=True)
class Sheet:
    title: str
    rows: list[Row]
    header: Header
    guessed_encoding: str | None = None


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLE_SUFFIXES


def read_sheets(path: Path) -> list[Sheet]:
    """Return the sheets that have a column of image paths. A CSV file is one sheet."""
    head = head_of(path)
    if head.startswith(b"\xd0\xcf\x11\xe0") or path.suffix.lower() in (".ods", ".numbers"):
        raise InputError("it is an older, encrypted or other kind of spreadsheet; save it as .xlsx or .csv")
    with explained("table"):
        _check_bytes(path.stat().st_size)
        return list(_workbook_sheets(path) if head.startswith(b"PK\x03\x04") else _text_sheet(path))


def header_key(name: str) -> str:
    return re.sub(r"[\W_]", "", name.lower())


def _check_bytes(count: int) -> None:
    if count > MAX_TABLE_BYTES:
        raise InputError(f"it is past the limit of {MAX_TABLE_BYTES // 2**20} MiB for a table; split it")


def _text_sheet(path: Path) -> Iterator[Sheet]:
    import chardet

    data = path.read_bytes()
    detected = chardet.detect(
        data, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=len(data) + 1, prefer_superset=True
    )
    encoding = detected["encoding"] or "utf-8"
    text = data.decode(encoding).removeprefix("\ufeff")

    def rows(separator: str, *, strict: bool) -> Iterator[Row]:
        lines = io.StringIO(text, newline="")
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)

    # The separator is the one under which the header has the most to say. Statistics over the whole file
    # would take the backslashes, spaces and apostrophes in paths for syntax.
    headers = {}
    for separator in ",;\t|":
        with suppress(csv.Error):
            if header := _find_header(list(islice(rows(separator, strict=False), _HEADER_WITHIN_ROWS))):
                headers[separator] = header
    if not headers:
        return
    separator = max(headers, key=lambda key: (headers[key].label is not None, len(headers[key].names)))
    table: list[Row] = []
    try:
        for row in rows(separator, strict=True):
            if len(table) >= headers[separator].first_row and any(row[len(headers[separator].names) :]):
                raise InputError(
                    f"row {len(table) + 1} has more cells than the header; "
                    f"put double quotes around a cell that holds {separator!r}"
                )
            table.append([unescape(cell) for cell in row])
    except csv.Error as error:
        raise InputError(f"row {len(table) + 1} has a stray or unclosed double quote; remove it") from error
    certain = text.isascii() or encoding.lower().startswith("utf")
    yield Sheet(path.name, table, headers[separator], None if certain else encoding)


def _workbook_sheets(path: Path) -> Iterator[Sheet]:
    import openpyxl

    with zipfile.ZipFile(path) as archive:
        _check_bytes(
            sum(member.file_size for member in archive.infolist() if member.filename.endswith(".xml"))
        )
    with path.open("rb") as file, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about styles and extensions, which do not matter here
        workbook = openpyxl.load_workbook(file, data_only=True)
    for sheet in workbook.worksheets:
        if sheet.sheet_state == "visible":
            rows = _worksheet_rows(sheet)
            if header := _find_header(rows[:_HEADER_WITHIN_ROWS]):
                yield Sheet(sheet.title, rows, header)


def _worksheet_rows(sheet: Any) -> list[Row]:
    # Not iter_rows: one formatted cell in a far corner would have it create billions of empty ones.
    texts = {place: _cell_text(cell) for place, cell in sheet._cells.items() if cell.value is not None}
    last_row = max((row for row, _ in texts), default=0)
    for merged in sheet.merged_cells.ranges:  # a label merged down several rows belongs to each
        if text := texts.get((merged.min_row, merged.min_col)):
            texts |= {
                (row, merged.min_col): text
                for row in range(merged.min_row, min(merged.max_row, last_row) + 1)
            }
    rows: list[Row] = [[] for _ in range(last_row)]
    for (row, column), text in sorted(texts.items()):
        rows[row - 1] += [""] * (column - 1 - len(rows[row - 1])) + [text]
    return rows


def _cell_text(cell: Any) -> str:
    """Return what the spreadsheet shows."""
    value = cell.value
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    if isinstance(value, int) and set(cell.number_format) == {"0"}:
        return f"{value:0{len(cell.number_format)}d}"
    return unescape(as_text(value) or "")


def _find_header(rows: list[Row]) -> Header | None:
    """Find the header by its names, or failing that as the row above the first image file name."""
    first_file = next(
        ((index, column) for index, row in enumerate(rows) if (column := _file_in(row)) is not None), None
    )
    above = rows[: first_file[0]] if first_file else rows
    named = [header for index, row in enumerate(above) if (header := _named_header(row, index))]
    if whole := [header for header in named if header.label is not None]:
        return whole[0]
    if first_file is None:
        return named[0] if named else None

    index, path = first_file
    filled = [column for column, cell in enumerate(rows[index]) if cell.strip()]
    # A title has fewer cells than the data below it, and a header has at least as many.
    headers = [
        (at, row) for at, row in enumerate(above) if sum(bool(cell.strip()) for cell in row) >= len(filled)
    ]
    if headers:
        at, row = headers[-1]
        names, index = [tidy(cell).lower() for cell in row], at + 1
    else:
        names = [""] * max(map(len, rows[index:]))
    others = [
        column
        for column, name in enumerate(names)
        if column != path and (name or column in filled) and name != "group"
    ]
    label = _column(names, LABEL_HEADERS)
    return Header(names, index, path, others[0] if label is None and len(others) == 1 else label)


def _named_header(row: Row, index: int) -> Header | None:
    names = [tidy(cell).lower() for cell in row]
    path = _column(names, PATH_HEADERS)
    return None if path is None else Header(names, index + 1, path, _column(names, LABEL_HEADERS))


def _column(names: Row, wanted: tuple[str, ...]) -> int | None:
    keys = [header_key(name) for name in names]
    return next((keys.index(key) for key in wanted if key in keys), None)


def _file_in(row: Row) -> int | None:
    suffixes = tuple(IMAGE_SUFFIXES)
    return next((column for column, cell in enumerate(row) if cell.strip().lower().endswith(suffixes)), None)
