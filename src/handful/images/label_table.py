"""Reads a table of paths and labels, as spreadsheets save them."""

from pathlib import Path

from handful.errors import InputError
from handful.images.listing import Collection


def is_table(path: Path) -> bool:
    return path.suffix.lower() in (".csv", ".tsv", ".txt", ".xlsx")


def read_label_table(name: str, *, labelled: bool = True) -> Collection:
    raise InputError("label tables are not read yet")
