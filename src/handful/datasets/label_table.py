"""Reads a table of image paths and labels into a collection."""

import os
import re
import unicodedata
from functools import cache
from pathlib import Path, PureWindowsPath

from handful.datasets.archives import member_named, members
from handful.datasets.collection import Collection, Split, parts_for, split_named
from handful.datasets.names import tidy
from handful.datasets.origins import origin_in
from handful.datasets.sheets import LABEL_HEADERS, Row, Sheet, header_key, read_sheets
from handful.errors import InputError
from handful.images.items import BrokenItem, FileItem, Item
from handful.runtime.text import listed

_SPREADSHEET_ERROR = re.compile(r"#(N/A|(REF|VALUE|DIV/0|NUM|NULL)!|NAME\?)")


def read_label_table(name: str, split: Split | None) -> Collection:
    """Read a table's rows. With no `split`, all rows count and their labels do not matter."""
    found = Collection(files={Path(name)})
    sheet = _only_sheet(read_sheets(Path(name)), split)
    header = sheet.header
    if split and header.label is None and len(list(filter(None, header.names))) != 1:
        raise InputError(f"none of its columns ({listed(header.names, 10)}) is named 'label'; rename one")
    if split and header.label is not None:
        _note_label_column(name, header.names, header.label, found)
    if sheet.guessed_encoding:
        found.notes.append(
            f"{name} was read as {sheet.guessed_encoding}. If letters look wrong, save it as CSV UTF-8."
        )

    finder = _Finder(os.path.dirname(name))  # noqa: PTH120 (Path would turn "" into ".")
    pathless = []
    for number, row in _rows_in_split(sheet, split, name, found):
        cells = dict(zip(header.names, row, strict=False))
        label = None if split is None or header.label is None else row[header.label]
        if label and _SPREADSHEET_ERROR.fullmatch(label.strip()):
            raise InputError(
                f"row {number} has the spreadsheet error {label} as its label; correct or clear it"
            )
        if row[header.path].strip():
            used = {
                "",
                header.names[header.path],
                header.names[header.label] if header.label is not None else "",
            }
            others = {key: cell for key, cell in cells.items() if key not in used}
            found.add(finder.item(row[header.path]), label, cells.get("group"), origin_in(others), others)
        elif label and tidy(label):
            pathless.append(str(number))
    if pathless:
        found.notes.append(f"In {name}, rows with a label but no path were left out: {listed(pathless)}.")
    if not found.items:
        raise InputError("it has a header but lists no images; add a row for each image")
    found.files |= finder.archives
    return found


def _only_sheet(sheets: list[Sheet], split: Split | None) -> Sheet:
    if not sheets:
        raise InputError("it has no column of image paths; give it a header row such as: path,label")
    if len(sheets) == 1:
        return sheets[0]
    parts = {split_named([sheet.title.strip()]): sheet for sheet in sheets}
    for part in parts_for(split) if split else ():
        if part in parts:
            return parts[part]
    raise InputError(
        f"several of its sheets list images ({listed([sheet.title for sheet in sheets])}); "
        "hide the others or save each as its own file"
    )


def _note_label_column(name: str, names: Row, label: int, found: Collection) -> None:
    if names[label] and names.count(names[label]) > 1:
        raise InputError(f"it has two columns named {names[label]!r}; rename or remove one")
    if [header_key(other) in LABEL_HEADERS for other in names].count(True) != 1:
        column = repr(names[label]) if names[label] else label + 1
        found.notes.append(f"In {name}, the labels are taken from column {column}.")


def _rows_in_split(sheet: Sheet, split: Split | None, name: str, found: Collection) -> list[tuple[int, Row]]:
    """Return the numbered data rows, padded; of a table with a `split` column, those of one part."""
    header = sheet.header
    width = max(len(header.names), header.path + 1)
    rows = [
        (number, row + [""] * (width - len(row)))
        for number, row in enumerate(sheet.rows[header.first_row :], header.first_row + 1)
        if any(map(str.strip, row)) and [tidy(cell).lower() for cell in row] != header.names
    ]
    if split is None or "split" not in header.names:
        return rows
    parts = [split_named([row[header.names.index("split")].strip()]) or "train" for _, row in rows]
    best = next((part for part in parts_for(split) if part in parts), None)
    if len(set(parts)) < 2 or best is None:
        return rows
    found.notes.append(f"{name} has a 'split' column; only its {parts.count(best)} {best} rows are used.")
    return [row for row, part in zip(rows, parts, strict=True) if part == best]


class _Finder:
    """Finds the file that a cell means, though the table was typed on another kind of computer."""

    def __init__(self, table_folder: str) -> None:
        self.table_folder = table_folder
        self.archives: set[Path] = set()
        self._listing = cache(_listing)
        self._members = cache(members)

    def item(self, cell: str) -> Item:
        if path := self._existing(cell):
            return FileItem(path, Path(path))
        member = member_named(cell.strip())
        if member and (archive := self._existing(member[0])):
            self.archives.add(Path(archive))
            try:
                return self._members(archive, member[1])[member[2]]
            except IndexError:
                return BrokenItem(cell, None, "the file holds fewer images than that; check the number")
            except InputError as error:
                return BrokenItem(cell, None, str(error))
        path = self._beside_table(cell.strip().replace("\\", "/"))
        return FileItem(path, Path(path))

    def _beside_table(self, path: str) -> str:
        return path if PureWindowsPath(path).drive else os.path.join(self.table_folder, path)  # noqa: PTH118

    def _existing(self, cell: str) -> str | None:
        portable = cell.strip().replace("\\", "/")
        for path in (self._beside_table(cell), self._beside_table(portable)):
            if os.path.lexists(path):
                return path
        # A table of results holds paths as they were typed, so relative to the working folder.
        return self._respelled(Path(self._beside_table(portable))) or (
            portable if os.path.lexists(portable) else None
        )

    def _respelled(self, path: Path) -> str | None:
        """Match names as Windows and macOS do, whatever their case and Unicode form."""
        real = Path()
        for part in path.parts:
            if not os.path.lexists(real / part):
                matches = self._listing(real).get(_loose(part), [])
                if len(matches) != 1:
                    return None
                part = matches[0]
            real /= part
        return str(real)


def _loose(name: str) -> str:
    return unicodedata.normalize("NFD", name).casefold()


def _listing(folder: Path) -> dict[str, list[str]]:
    names: dict[str, list[str]] = {}
    try:
        for child in folder.iterdir():
            names.setdefault(_loose(child.name), []).append(child.name)
    except (OSError, ValueError):
        pass
    return names
