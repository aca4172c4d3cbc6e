"""Splits the text of a CSV file, or of a space-separated list, into rows."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from handful.datasets.headers import HEADER_WITHIN_ROWS, Header, Row, find_header, is_file_name, label_rank
from handful.datasets.names import is_number
from handful.errors import InputError
from handful.images.formats import IMAGE_SUFFIXES
from handful.runtime.tables import unescape

_QUOTED = r'"[^"]*"'
_PATH_THEN_REST = re.compile(
    rf'([^"]+?(?:{"|".join(map(re.escape, sorted(IMAGE_SUFFIXES)))}))\s+(\S.*)', re.IGNORECASE
)


def split_text(text: str) -> tuple[list[Row], Header] | None:
    """Return the rows with their header, or None if the text is blank."""
    # The separator is the one under which the header has the most to say. Statistics over the whole file
    # would take the backslashes, spaces and apostrophes in paths for syntax.
    headers: dict[str, Header] = {}
    for separator in ",;\t| ":
        if separator == " " and not _may_be_spaced(text, headers.values()):
            break
        with suppress(csv.Error):
            start = list(islice(_rows(text, separator, strict=False), HEADER_WITHIN_ROWS))
            if header := find_header(_with_row_names_headed(start)):
                headers[separator] = header
    if not headers:
        return None
    separator = max(headers, key=lambda key: _merit(headers[key], key))
    header = headers[separator]
    rows: list[Row] = []
    try:
        for row in _rows(_without_bare_na(text, separator), separator, strict=True):
            rows.append([unescape(cell) for cell in row])
    except csv.Error as error:
        raise InputError(f"row {len(rows) + 1} has a stray or unclosed double quote; remove it") from error
    rows = _with_row_names_headed(rows)
    for number, row in enumerate(rows[header.first_row :], header.first_row + 1):
        if any(map(str.strip, row[len(header.titles) :])):
            raise InputError(
                f"row {number} has more cells than the header; "
                f"put double quotes around a cell that holds {separator!r}"
            )
    return rows, header


def _may_be_spaced(text: str, headers: Iterable[Header]) -> bool:
    """Paths may hold spaces, so those separate only if nothing else does, and something follows a path."""
    widths = [len(header.titles) for header in headers if header.paths]
    lines = (line.strip() for line in islice(io.StringIO(text, newline=""), HEADER_WITHIN_ROWS))
    followed = any(_PATH_THEN_REST.fullmatch(line) and not is_file_name(line) for line in lines)
    return not widths or (max(widths) == 1 and followed)


def _merit(header: Header, separator: str) -> tuple[bool, bool, bool, int]:
    width = len(header.titles)
    has_label = width > 1 and any(label_rank(title) is not None for title in header.titles)
    return bool(header.paths), has_label, width > 1 and separator != " ", width


def _rows(text: str, separator: str, *, strict: bool) -> Iterator[Row]:
    lines = io.StringIO(text, newline="")
    if separator == " ":
        # NumPy's savetxt writes its header as a comment.
        return _spaced_rows([re.sub(r"^#\s+", "", line.strip()) for line in lines], strict=strict)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _spaced_rows(lines: list[str], *, strict: bool) -> Iterator[Row]:
    """In a list of a path and a label, both may hold spaces: the path ends with its extension."""
    first = next(filter(None, lines), "")
    pairs = _PATH_THEN_REST.fullmatch(first) or len(first.split()) == 2
    for line in lines:
        if pairs and (match := _PATH_THEN_REST.fullmatch(line)) and '"' not in line:
            rest = match[2].split()
            yield [match[1], *(rest if all(map(is_number, rest)) else [match[2]])]
        elif _PATH_THEN_REST.fullmatch(first) and is_file_name(line):
            yield [line]
        else:
            yield next(csv.reader([line], delimiter=" ", skipinitialspace=True, strict=strict))


def _with_row_names_headed(rows: list[Row]) -> list[Row]:
    """R's write.table leaves out the header's cell above the row numbers."""
    data = [row for row in rows[1:] if row]
    short = (
        any(row[-1].strip() for row in data)
        and all(len(row) == len(rows[0]) + 1 and row[0].isdecimal() for row in data)
        and not any(map(is_file_name, rows[0]))
    )
    return [["", *rows[0]], *rows[1:]] if short and rows[0] else rows


def _without_bare_na(text: str, separator: str) -> str:
    """In a file that quotes all of its text, as R does, a bare NA is an empty cell."""
    if "NA" not in text or '"' not in text:
        return text
    if set(re.findall(r"[^\W\d_]{2,}", re.sub(_QUOTED, " ", text))) - {"NA", "NaN", "Inf", "TRUE", "FALSE"}:
        return text
    inside = rf"[^{re.escape(separator)}\r\n]"
    return re.sub(rf"({_QUOTED})|(?<!{inside})NA(?!{inside})", lambda match: match[1] or '""', text)
