"""Tells a user's images and label tables, which are never overwritten, from handful's own output."""

import codecs
import re
import zipfile
from pathlib import Path

from handful.datasets.archives import holds_images
from handful.datasets.sheets import Sheet, is_table, read_sheets
from handful.errors import InputError
from handful.images.formats import IMAGE_SUFFIXES, head_of, identify
from handful.images.formats.idx import idx_axes
from handful.runtime.tables import AUTHOR

_RESULTS_HEADER = ["path", "label", "confidence", "status", "note"]
_SUGGESTIONS_HEADER = ["path", "label", "guess", "reason"]
# Results, or features with numbered columns. A spreadsheet that saves them again ends the lines with CRLF.
_OUR_FIRST_LINE = re.compile(rb"path,(label,confidence,status,note|(label,)?([^,\r]*\d,){8,}[^,\r]*\d)\n")


def user_data_in(path: Path) -> str | None:
    """Say what the existing file is, if it is the user's data."""
    head = head_of(path)
    if not head:
        return None
    if identify(head) or path.suffix.lower() in IMAGE_SUFFIXES:
        return "an image"
    if idx_axes(path) or holds_images(path):
        return "a data set"
    if is_table(path) and not _as_we_wrote_it(path):
        try:
            if not all(_is_untouched(path, sheet) for sheet in read_sheets(path)):
                return "a table of labels"
        except InputError:
            return "a table that may hold labels"
    return None


def _as_we_wrote_it(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_OUR_FIRST_LINE.fullmatch(file.readline(2**22).removeprefix(codecs.BOM_UTF8)))


def _is_untouched(path: Path, sheet: Sheet) -> bool:
    """Is this a table of suggestions with no label filled in, or xlsx results that only we have saved?"""
    header = sheet.header
    if header.names[:4] == _SUGGESTIONS_HEADER:
        return not any("".join(row[1:2]).strip() for row in sheet.rows[header.first_row :])
    if header.names != _RESULTS_HEADER or not zipfile.is_zipfile(path):
        return False
    properties = zipfile.Path(path, "docProps/core.xml")
    return properties.exists() and f">{AUTHOR}</cp:lastModifiedBy>".encode() in properties.read_bytes()
