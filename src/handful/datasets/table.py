"""A sheet's data by columns, and the image that each row names."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from handful.datasets.headers import Header, Row, is_file_name, label_rank
from handful.datasets.names import bare, tidy, words_of
from handful.datasets.paths import Finder
from handful.datasets.sheets import Sheet
from handful.errors import InputError
from handful.images.items import Item
from handful.runtime.text import listed

_FOLDER_HEADER = re.compile(r".*(folder|dir|directory|dirname|foldername|path)")


class NoPathsError(InputError):
    """No column of a table names images."""

    def __str__(self) -> str:
        return (
            "it has no column of image paths, or of names of the images beside it; "
            "give it a header row such as path,label, or give the images' folder too"
        )


@dataclass(frozen=True)
class Table:
    titles: Row
    numbers: list[int]  # of the rows, as a spreadsheet shows them
    columns: list[list[str]]

    @classmethod
    def of(cls, sheet: Sheet, *, every_row: bool = False) -> "Table":
        """Blank rows and repeats of the header are left out, unless `every_row` must get an answer."""
        header, names = sheet.header, sheet.header.names
        rows = {
            number: row
            for number, row in enumerate(sheet.rows[header.first_row :], header.first_row + 1)
            if every_row or (any(map(str.strip, row)) and [tidy(cell).lower() for cell in row] != names)
        }
        columns = [[row[at] if at < len(row) else "" for row in rows.values()] for at in range(len(names))]
        return cls(header.titles, list(rows), columns)

    def shown(self, column: int) -> str:
        """A column's name, or its number if it has none."""
        return self.titles[column] or str(column + 1)

    def values(self, column: int) -> list[str]:
        return [text for cell in self.columns[column] if (text := cell.strip())]

    def named(self, name: str) -> int | None:
        """The column that a user means by a name or a number."""
        shown = [self.shown(column) for column in range(len(self.titles))]
        for key in (str.lower, bare):
            matches = [column for column, title in enumerate(shown) if key(title) == key(tidy(name))]
            if len(matches) > 1:
                raise InputError(f"it has two columns named {name!r}; rename or remove one")
            if matches:
                return matches[0]
        return None

    def counts_rows(self, column: int) -> bool:
        """Is this the index that R and pandas add, under a name that they give it?

        Each round of reading and writing adds one more in front.
        """
        title, values = self.titles[column], self.values(column)
        if column and not (title and self.counts_rows(column - 1)):
            return False
        # Joined tables repeat their row numbers, but so does a column of classes.
        headed_blank = any(self.titles) and (not title or title.startswith("Unnamed"))
        named = re.fullmatch(r"((unnamed|x|index)\d*)?", bare(title)) or (
            not column and bare(title).isdecimal()
        )
        distinct = headed_blank or len(set(values)) == len(values)
        return bool(named) and distinct and all(map(str.isdecimal, values))


@dataclass(frozen=True)
class Located:
    """The files that each row of `table` may mean, going by the columns `used`: a folder's, then a name's."""

    table: Table
    used: tuple[int, ...]
    cells: list[str]
    matches: list[list[Item]]
    finder: Finder

    @property
    def count(self) -> int:
        return len({matches[0].name for matches in self.matches if matches})

    def item(self, row: int) -> Item:
        matches = self.matches[row]
        if len(matches) > 1:
            raise InputError(
                f"row {self.table.numbers[row]} names {self.cells[row]!r}, which could be any of "
                f"{listed(item.name for item in matches)}; give the right folder after the table, "
                "or write the folder and the extension in the table"
            )
        return matches[0] if matches else self.finder.missing(self.cells[row])


def locate(sheet: Sheet, finder: Finder, *, every_row: bool = False) -> Located:
    """Choose the column of paths, names or ids by the files that it finds."""
    table = Table.of(sheet, every_row=every_row)
    if not sheet.header.paths:
        return _by_ids(sheet, table, finder)
    tried = []
    for column in sheet.header.paths:
        tried.append(_with_folders(table, column, finder))
        if tried[-1].count:
            return tried[-1]
    return next((each for each in tried if any(map(is_file_name, each.cells))), tried[0])


def _by_ids(sheet: Sheet, table: Table, finder: Finder) -> Located:
    def is_id(column: int) -> bool:
        return not {"id", "name", "uid", "uuid"}.isdisjoint(words_of(table.titles[column]))

    # Any number may be some image's name by chance, so a column not called an id must name many.
    tried = [
        located
        for column, title in enumerate(table.titles)
        if label_rank(title) is None and not (any(table.titles) and table.counts_rows(column))
        if (located := _with_folders(table, column, finder)).count
        and (is_id(column) or 2 * located.count > len(table.numbers))
    ]
    if not tried:
        raise NoPathsError
    best = [each for each in tried if each.count == max(other.count for other in tried)]
    if len({tuple(item.name for items in each.matches for item in items) for each in best}) > 1:
        names = listed((table.shown(each.used[-1]) for each in best), quoted=True)
        raise InputError(f"each of its columns {names} names images; rename the right one to 'path'")
    column, header = best[0].used[-1], sheet.header
    if not is_id(column) and finder.find([table.titles[column]])[0]:  # the first row was no header
        headless = Header([""] * len(table.titles), header.first_row - 1, (column,))
        return locate(replace(sheet, header=headless), finder)
    return best[0]


def _with_folders(table: Table, column: int, finder: Finder) -> Located:
    """Join a column of folders to the names: one that is called so, or one that tells namesakes apart."""

    def joined(*used: int) -> Located:
        cells = table.columns[column]
        if len(used) > 1:
            cells = [_join(folder, name) for folder, name in zip(table.columns[used[0]], cells, strict=True)]
        return Located(table, used, cells, finder.find(cells), finder)

    others = [at for at in range(len(table.titles)) if at != column and table.values(at)]
    others = [at for at in others if not any(map(is_file_name, table.columns[at]))]
    called = [joined(at, column) for at in others if _FOLDER_HEADER.fullmatch(bare(table.titles[at]))]
    alone = joined(column)
    best = max([*called, alone], key=lambda each: each.count)
    if any(len(matches) > 1 for matches in best.matches):
        wanted = [min(1, len(matches)) for matches in alone.matches]
        tried = (joined(at, column) for at in others)
        return next((each for each in tried if list(map(len, each.matches)) == wanted), best)
    return best


def _join(folder: str, name: str) -> str:
    folder, name = (text.strip().replace("\\", "/") for text in (folder, name))
    return name if not name or not folder or PurePosixPath(name).is_absolute() else f"{folder}/{name}"
