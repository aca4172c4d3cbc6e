"""Writes the images to label as a table to fill in, with a page of thumbnails beside it."""

import os
from pathlib import Path

from handful.analysis.suggestions import Proposal
from handful.datasets.archives import StoredItem
from handful.datasets.origins import ORIGIN_COLUMN
from handful.errors import InputError
from handful.images import Item
from handful.outputs.guard import check_output
from handful.report.page import page_beside, write_page
from handful.report.pictures import thumbnail
from handful.runtime.files import first_unused, numbered, path_from
from handful.runtime.tables import write_table

COLUMNS = ("path", "label", "guess", "reason", ORIGIN_COLUMN)
PAGE = "suggest.html"
THUMBNAIL_SIDE = 192


def unused_table() -> Path:
    return first_unused(numbered(Path(), "suggestions", ".csv"))


def check_new_table(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and may hold labels, so it is never replaced. Choose another name.")
    check_output(path, inputs=(), suffixes=(".csv", ".xlsx"))


def write_proposal(proposal: Proposal, table: Path) -> Path:
    """Write the table and the page, and return the page's path."""
    rows = [
        (_path_from(table, item), "", each.guess or "", each.reason, each.origin.value)
        for item, each in zip(proposal.items, proposal.suggestions, strict=True)
    ]
    pictures = [thumbnail(item, proposal.preparation, THUMBNAIL_SIDE) for item in proposal.items]
    check_new_table(table)
    write_table(table, COLUMNS, rows, replaceable=False)
    page = page_beside(PAGE, table)
    write_page(
        PAGE,
        page,
        table=table.name,
        classes=proposal.classes,
        cards=zip(pictures, (Path(row[0]).name for row in rows), proposal.suggestions, strict=True),
        count=len(rows),
        is_audit=proposal.is_audit,
    )
    return page


def _path_from(table: Path, item: Item) -> str:
    """A table's relative paths start from its own folder, wherever `fit` is later run."""
    if item.path is None and not isinstance(item, StoredItem):
        raise InputError("A table can list only files. For images in memory, leave out `output`.")
    path = Path(item.name)
    return item.name if path.is_absolute() else path_from(table.parent, path)
