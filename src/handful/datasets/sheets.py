"""Turns a CSV, JSON or xlsx file into rows of text under a header."""

import datetime
import warnings
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from handful.datasets.delimited import split_text
from handful.datasets.headers import Header, Row, find_header, header_of, label_rank
from handful.datasets.names import as_text
from handful.datasets.records import json_rows
from handful.errors import InputError
from handful.images.formats import explained, head_of
from handful.images.limits import MAX_TABLE_BYTES
from handful.runtime.tables import unescape

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_TABLE_SUFFIXES = (
    ".csv",
    ".tsv",
    ".tab",
    ".txt",
    ".xlsx",
    ".xlsm",
    ".xls",
    ".ods",
    ".numbers",
    *_JSON_SUFFIXES,
)


@dataclass(frozen=True)
class Sheet:
    title: str
    rows: list[Row]
    header: Header
    guessed_encoding: str | None = None


def is_table(path: Path) -> bool:
    return path.suffix.lower() in _TABLE_SUFFIXES


def read_sheets(path: Path) -> list[Sheet]:
    """Return the sheets with a column of paths or, if none has one, those that may hold ids."""
    head = head_of(path)
    if head.startswith(b"\xd0\xcf\x11\xe0") or path.suffix.lower() in (".ods", ".numbers"):
        raise InputError("it is an older, encrypted or other kind of spreadsheet; save it as .xlsx or .csv")
    with explained("table"):
        _check_bytes(path.stat().st_size)
        sheets = list(_workbook_sheets(path) if head.startswith(b"PK\x03\x04") else _text_sheet(path))
    labelled = [each for each in sheets if any(label_rank(title) is not None for title in each.header.titles)]
    return [each for each in sheets if each.header.paths] or labelled or sheets[:1]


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
    certain = text.isascii() or encoding.lower().startswith("utf")
    if path.suffix.lower() in _JSON_SUFFIXES:
        titles, *rows = json_rows(text)
        yield Sheet(path.name, rows, header_of(titles, rows, 0), None if certain else encoding)
    elif table := split_text(text):
        yield Sheet(path.name, *table, None if certain else encoding)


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
            if header := find_header(rows):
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
