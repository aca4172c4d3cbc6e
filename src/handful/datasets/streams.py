"""Turns the user's inputs into one stream of images, whatever their labels."""

import os
from collections.abc import Container, Hashable, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

from handful.datasets.archives import archive_items
from handful.datasets.collection import Collection, Split
from handful.datasets.columns import ColumnNames, NoLabelsError
from handful.datasets.folders import archives_in, read_folder
from handful.datasets.in_memory import (
    FRAME,
    as_array,
    as_images,
    frame_columns,
    frame_items,
    is_frame,
    is_numeric,
    is_path,
    locate_in_frame,
)
from handful.datasets.label_table import read_label_table, read_rows
from handful.datasets.listing import walk
from handful.datasets.metadata import held_out_by_metadata
from handful.datasets.sheets import is_table
from handful.datasets.sources import folders_among, kind_of, naming, require_columns
from handful.errors import InputError
from handful.images.formats.arrays import holds_many
from handful.images.formats.idx import idx_axes
from handful.images.items import BrokenItem, Item, item_of


def iter_items(inputs: Any, passed_over: list[str] | None = None) -> Iterator[Item]:
    """Yield the images of files, folders, tables, archives, arrays or PIL images, lazily and in order.

    An input that is missing or broken yields an item too, whose `read` says what is wrong.
    `passed_over` receives the files in folders that are neither images nor their sidecar files.
    """
    sources = _sources(inputs)
    skipped = [] if passed_over is None else passed_over
    folders = _folders_beside_tables(sources)
    numbers = count()
    in_tables: set[Hashable] = set()  # a folder that follows a table adds only the images not listed
    for source in sources:
        if not is_path(source):
            yield from _items_in(source, numbers)
            continue
        name = os.fspath(source)
        for item in _items_at(name, folders, skipped):
            if folders and is_table(Path(name)):
                in_tables.add(item.identity)
            if name not in folders or item.identity not in in_tables:
                yield item


def unlabelled_items(inputs: Any, held_out: Container[Hashable] = ()) -> list[Item]:
    """Like `iter_items`, but a mistyped path is an error, and no source's test part is included.

    Nor are the images whose identities are `held_out`, as by the table that is trained on.
    """
    sources = list(_sources(inputs))
    folders, numbers = _folders_beside_tables(sources), count()
    found = Collection()
    for source in sources:
        if _is_table(source):
            part = _read_table(source, "train", None, folders)
            found.absorb(part)
            found.items += part.items
        elif is_path(source):
            with naming(os.fspath(source)):
                found.items += _training_items_at(os.fspath(source))
        else:
            found.items += _items_in(source, numbers)
    return [
        item for item in found.items if not any(item.identity in each for each in (held_out, found.held_out))
    ]


def labelled_in_tables(inputs: Any, wanted: ColumnNames) -> set[Hashable]:
    """The identities of the images that tables label. A pool's folders may stand for anything."""
    sources = list(_sources(inputs))
    folders, found = _folders_beside_tables(sources), Collection()
    labelled: set[Hashable] = set()
    for source in filter(_is_table, sources):
        try:
            part = _read_table(source, None, wanted, folders)
        except InputError as error:
            if isinstance(error.__cause__, NoLabelsError):
                continue
            raise
        found.absorb(part)
        labelled.update(part.class_keys())
    require_columns(found, wanted)
    return labelled


def read_tables(tables: Any, beside: Any = ()) -> list[tuple[str, Collection]]:
    """The name and all rows of each table or data frame. Their files may be in the folders among `beside`."""
    paths = [source for source in _sources(beside) if is_path(source)]
    parts = []
    for source in _sources(tables):
        name = os.fspath(source) if is_path(source) else FRAME
        if is_path(source) and not os.path.lexists(source):
            raise InputError(f"{name}: there is no such file; check the path.")
        if not _is_table(source):
            what = name if is_path(source) else f"A {type(source).__name__}"
            raise InputError(f"{what} is not a table. Give a CSV or xlsx file of paths and labels.")
        parts.append((name, _read_table(source, None, ColumnNames(), folders_among(paths))))
    return parts


def _is_table(source: Any) -> bool:
    return is_frame(source) or (is_path(source) and is_table(Path(source)) and kind_of(source) == "table")


def _read_table(
    source: Any, split: Split | None, wanted: ColumnNames | None, folders: Sequence[str]
) -> Collection:
    if is_path(source):
        with naming(os.fspath(source)):
            return read_label_table(os.fspath(source), split, wanted, folders)
    with naming(FRAME):
        return read_rows(FRAME, locate_in_frame(frame_columns(source)), split, wanted, typed=False)


def _training_items_at(name: str) -> Iterable[Item]:
    kind = kind_of(name)
    if kind == "folder":
        found = read_folder(name, "train")
        held_out = held_out_by_metadata(found, name, "train")
        return [item for item in found.items if not held_out or item.identity not in held_out]
    if not os.path.lexists(name):
        raise InputError("there is no such file or folder of unlabelled images; check the path")
    return archive_items(name, training=True) if kind == "archive" else [item_of(name, name)]


def _sources(inputs: Any) -> Iterable[Any]:
    inputs = as_images(inputs)
    one_array = is_numeric(inputs) and not holds_many(inputs.shape)
    if one_array or is_path(inputs) or is_frame(inputs) or not isinstance(inputs, Iterable):
        return [inputs]
    return inputs


def _folders_beside_tables(sources: Iterable[Any]) -> list[str]:
    """A table's files may be in these. A generator is not searched, since it can be read only once."""
    paths = [source for source in sources if is_path(source)] if isinstance(sources, Sequence) else []
    return folders_among(paths) if any(is_table(Path(path)) for path in paths) else []


def _items_in(source: Any, numbers: Iterator[int]) -> Iterable[Item]:
    if is_frame(source):
        return frame_items(source)
    array = as_array(source)
    images = array if is_numeric(array) and array.ndim == 4 else [array]
    return (item_of(image, f"image {next(numbers)}") for image in images)


def _items_at(name: str, folders: Sequence[str], skipped: list[str]) -> Iterator[Item]:
    kind = kind_of(name)
    try:
        if kind == "folder":
            yield from _folder_items(name, skipped)
        elif kind == "archive":
            yield from archive_items(name)
        elif kind == "table":
            yield from read_label_table(name, None, None, folders).items
        else:
            yield item_of(name, name)
    except InputError as error:
        yield BrokenItem(name, Path(name) if kind != "folder" else None, str(error))


def _folder_items(folder: str, skipped: list[str]) -> Iterator[Item]:
    images = walk(folder, skipped)
    if first := next(images, None):
        yield first
        yield from images
    elif archives := archives_in(folder):
        skipped[:] = [path for path in skipped if path not in archives and not idx_axes(Path(path))]
        for archive in archives:
            yield from _items_at(archive, (), skipped)
    else:
        raise InputError("the folder holds no images; check the path")
