"""Reads a table of image paths and labels into a collection."""

import os
from collections.abc import Sequence
from pathlib import Path

from handful.datasets.collection import Collection, ColumnsUsed, Split, parts_for, split_named
from handful.datasets.columns import (
    MAYBE_MISSING,
    ColumnNames,
    NoLabelsError,
    group_column,
    label_columns,
    labels_in,
    restored,
    split_column,
)
from handful.datasets.names import bare, tidy, words_of
from handful.datasets.origins import origin_in
from handful.datasets.paths import Finder
from handful.datasets.sheets import Sheet, read_sheets
from handful.datasets.table import Located, NoPathsError, Table, locate
from handful.errors import InputError, MissingPartError
from handful.images.items import BrokenItem
from handful.runtime.text import listed

MARK_COLUMN = "label_mark"  # in which `handful label` says why an image has no label
JUNK_MARK = "junk"


def read_label_table(
    name: str, split: Split | None, wanted: ColumnNames | None, folders: Sequence[str] = ()
) -> Collection:
    """Read a table's rows: with no `split` all of them, and with no `wanted` only their images.

    Files that are not where the table says are looked for in `folders`, and under the table's own.
    """
    sheet = _only_sheet(read_sheets(Path(name)), split)
    finder = Finder(os.path.dirname(name), folders)  # noqa: PTH120 (Path would turn "" into ".")
    located = locate(sheet, finder)
    found = read_rows(name, located, split, wanted, typed=True)
    if not located.count:
        cause = "there is no such file; give the images' folder after the table, or correct the paths"
        found.items = [BrokenItem(item.name, item.path, cause) if item.path else item for item in found.items]
    found.files |= {Path(name), *finder.archives}
    if sheet.guessed_encoding:
        found.notes.append(
            f"{name} was read as {sheet.guessed_encoding}. If letters look wrong, save it as CSV UTF-8."
        )
    return found


def read_rows(
    name: str, located: Located, split: Split | None, wanted: ColumnNames | None, *, typed: bool
) -> Collection:
    """`typed` cells are text in a file, with its slips, and not a program's own values."""
    found, table = Collection(typed=typed), restored(located.table) if typed else located.table
    part = None if split is None else split_column(table)
    group = None if wanted is None else group_column(table, wanted.group)
    label: list[int] = []
    if wanted is not None:
        try:
            label = label_columns(table, wanted.label, [*located.used[-1:], group, part])
        except NoLabelsError as error:
            if not typed or wanted.group is None or group is None:
                raise
            found.obstacles.append(f"{name}: {error}.")  # unless it is there to group a folder's images
        found.tables.append(_columns_used(name, located, label, group))
    rows = _rows_in_split(name, located, None if part in label else part, split, found)
    labels = labels_in(table, label, rows)
    if split is not None and (mark := table.named(MARK_COLUMN)) is not None:
        unlabelled = (row for row, text in zip(rows, labels, strict=True) if not tidy(text))
        junk = (row for row in unlabelled if table.columns[mark][row] == JUNK_MARK)
        found.held_out |= {item.identity for row in junk for item in located.matches[row]}
    groups = None if group is None else table.columns[group]
    others = {
        title.lower(): table.columns[at]
        for at, title in enumerate(table.titles)
        if wanted and title and at not in (located.used[-1], *label) and not table.counts_rows(at)
    }

    pathless = []
    for row, text in zip(rows, labels, strict=True):
        if located.cells[row].strip():
            cells = {title: column[row] for title, column in others.items()}
            found.add(located.item(row), text, groups[row] if groups else None, origin_in(cells), cells)
        elif tidy(text):
            pathless.append(str(table.numbers[row]))
    if pathless:
        found.notes.append(f"In {name}, rows with a label but no path were left out: {listed(pathless)}.")
    if not found.items:
        raise InputError("it has a header but lists no images; add a row for each image")
    if typed and (unclear := sorted(MAYBE_MISSING.intersection(labels))):
        found.notes.append(
            f"In {name}, {listed(unclear, quoted=True)} is taken as a class. "
            'If it means no label, clear those cells (in R, write the table with na = "").'
        )
    return found


def joining_advice(names: Sequence[str]) -> str | None:
    """What to tell a user who gave the paths in one table and the labels in another."""
    try:
        sheets = {name: sheet for name in names for sheet in read_sheets(Path(name))[:1]}
    except InputError:
        return None
    for images, sheet in sheets.items():
        table = Table.of(sheet)
        for labels, other in sheets.items():
            keys = [
                title
                for title, cells in zip(table.titles, table.columns, strict=True)
                if title and bare(title) in map(bare, other.header.titles) and len(set(cells)) == len(cells)
            ]
            if keys and sheet.header.paths and not other.header.paths:
                return (
                    f"{images} lists images and {labels} does not, but paths and labels must be in one "
                    f"table. Join them on {keys[0]!r} (XLOOKUP in a spreadsheet, merge in pandas or R), "
                    f"save the result beside {images}, and give that."
                )
    return None


def _only_sheet(sheets: list[Sheet], split: Split | None) -> Sheet:
    if not sheets:
        raise NoPathsError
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


def _columns_used(name: str, located: Located, label: list[int], group: int | None) -> ColumnsUsed:
    shown = located.table.shown
    return ColumnsUsed(
        name,
        path=[shown(column) for column in located.used],
        label=[shown(column) for column in label],
        group=None if group is None else shown(group),
        available=[shown(column) for column in range(len(located.table.titles))],
    )


def _rows_in_split(
    name: str, located: Located, column: int | None, split: Split | None, found: Collection
) -> list[int]:
    """All rows or, if `column` marks them, those of one part. The others' images are held out."""
    table = located.table
    rows = list(range(len(table.numbers)))
    if split is None or column is None or not rows:
        return rows
    title = table.shown(column)
    parts = [split_named(words_of(cell)) or "train" for cell in table.columns[column]]
    best = next((part for part in parts_for(split) if part in parts), None)
    if best is None and split == "train":
        raise MissingPartError(
            f"its {title!r} column marks every row as {' or '.join(sorted(set(parts)))}, and those are kept "
            "for `handful evaluate`; to learn from them, mark them train or remove the column"
        )
    if best is None or len(set(parts)) == 1:
        return rows
    found.notes.append(f"{name} has a {title!r} column; only its {parts.count(best)} {best} rows are used.")
    found.held_out = {item.identity for row in rows if parts[row] != best for item in located.matches[row]}
    return [row for row in rows if parts[row] == best]
