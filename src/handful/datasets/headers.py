"""Finds a table's header row, and knows what columns are commonly called."""

import re
from dataclasses import dataclass

from handful.datasets.masks import MASK_WORDS
from handful.datasets.names import bare, tidy, words_of
from handful.images.formats import IMAGE_SUFFIXES

Row = list[str]

HEADER_WITHIN_ROWS = 100
# Best first. Case, spaces and punctuation do not count.
PATH_HEADERS = (
    *("path", "filepath", "imagepath", "imgpath", "file", "filename", "imagefile", "imagefilename"),
    *("imagename", "fname", "image", "img", "photo", "picture", "paths", "files", "filenames", "images"),
)
LABEL_HEADERS = (
    *("label", "labels", "classname", "class", "category", "classlabel", "labelname", "classes"),
    *("categoryname", "choice", "choices", "annotation", "target", "tag", "species", "speciesname"),
    *("scientificname", "commonname", "taxon", "breed", "diagnosis", "dx", "disease", "defect"),
)
# These leave a label header's meaning as it is, unlike "age" in "age_class" or "predicted".
_QUALIFIERS = {
    *("object", "image", "annotation", "true", "ground", "truth", "gt", "human", "manual", "expert", "final"),
}
_TYPE_NAME = re.compile(
    r"\[\w{1,9}\]|<\w{1,9}>|str(ing)?|text|char(acter)?|object|factor|category|bool(ean)?|logical|date(time)?"
    r"|(u?int|float)\d*|integer|double|numeric|number",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Header:
    """Where a table's data start, and what its columns are."""

    titles: Row  # as written; all empty if the table has no header row
    first_row: int
    paths: tuple[int, ...]  # the columns that may hold paths, best first; none in a table of ids

    @property
    def names(self) -> Row:
        return [title.lower() for title in self.titles]


def find_header(rows: list[Row]) -> Header | None:
    """Find the header by its names, or failing that as the row above the first image file name."""
    rows = rows[:HEADER_WITHIN_ROWS]
    if not any(map(_filled, rows)):
        return None
    first_file = next((index for index, row in enumerate(rows) if any(map(is_file_name, row))), None)
    at = _header_row(rows[:first_file], None if first_file is None else rows[first_file])
    if at is None:
        start = first_file or 0
        return header_of([""] * max(map(len, rows[start:])), rows, start)
    typed = at + 1 < len(rows) and _holds_types(rows[at + 1])
    return header_of(rows[at], rows, at + 1 + typed)


def header_of(titles: Row, rows: list[Row], first_row: int) -> Header:
    """The header of `rows`, whose data begin at `first_row`."""
    titles = [tidy(title) for title in titles]
    sample = rows[first_row : first_row + HEADER_WITHIN_ROWS]
    files = sorted({column for row in sample for column, cell in enumerate(row) if is_file_name(cell)})
    files = [column for column in files if column < len(titles)]
    named = _path_columns(titles)
    unnamed = [column for column in files if not MASK_WORDS.intersection(words_of(titles[column]))]
    paths = [column for column in named if column in files] or named + unnamed or files
    return Header(titles, first_row, tuple(paths))


def label_rank(title: str) -> int | None:
    """How surely a header means the label, from 0 for "label"; None if it does not.

    >>> label_rank("Label"), label_rank("object_annotation_category"), label_rank("age_class")
    (0, 104, None)
    """
    words = words_of(title)
    for start in range(len(words)):
        if (key := "".join(words[start:])) in LABEL_HEADERS and _QUALIFIERS.issuperset(words[:start]):
            return LABEL_HEADERS.index(key) + 100 * bool(start)
    return None


def is_file_name(cell: str) -> bool:
    """Also true of an address whose query follows the name."""
    return any(
        text[text.rfind(".") :] in IMAGE_SUFFIXES for text in cell.strip().lower().split("?", maxsplit=1)
    )


def _header_row(above: list[Row], first_data: Row | None) -> int | None:
    places = [at for at, row in enumerate(above) if _filled(row) and not _holds_types(row)]
    with_path = [at for at in places if _path_columns(above[at])]
    with_label = [at for at in places if any(label_rank(cell) is not None for cell in above[at])]
    if whole := [at for at in with_path if at in with_label]:
        return whole[0]
    if first_data is None:
        widest = sorted(places, key=lambda at: -_width(above[at]))
        return next(iter([at for at in with_label if _width(above[at]) > 1] + with_path + widest), None)
    # A title has fewer cells than the data below it, and a header has at least as many.
    return next((at for at in reversed(places) if _width(above[at]) >= _filled(first_data)), None)


def _filled(row: Row) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _width(row: Row) -> int:
    """R and pandas leave the first name of a header blank, above the row numbers."""
    return _filled(row) + (not row[0].strip())


def _holds_types(row: Row) -> bool:
    return _filled(row) > 1 and all(_TYPE_NAME.fullmatch(cell.strip()) for cell in row if cell.strip())


def _path_columns(titles: Row) -> list[int]:
    keys = [bare(title) for title in titles]
    return [keys.index(key) for key in PATH_HEADERS if key in keys]
