"""Gathers the user's sources into one collection, or into one stream of unlabelled images."""

import os
from collections.abc import Hashable, Iterable, Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from handful.datasets.archives import archive_items, is_archive, read_archive
from handful.datasets.collection import Collection, Origin, Split
from handful.datasets.folders import archives_in, read_folder, walk
from handful.datasets.label_table import read_label_table
from handful.datasets.names import as_text, class_key, merge_spellings
from handful.datasets.sheets import is_table
from handful.errors import InputError, MissingPartError
from handful.images.formats import head_of, identify
from handful.images.formats.arrays import holds_many
from handful.images.items import BrokenItem, Item, item_of


def collect(sources: Sequence[str | Path], *, split: Split) -> Collection:
    """Add up folders, label tables and IDX or NPZ files. `split` picks the part of a train/test layout.

    An image that is listed twice counts once. A person's label beats a guess, and a guess no label.
    """
    found = Collection()
    places: dict[Hashable, int] = {}
    repeats = 0
    for source in [sources] if isinstance(sources, str | Path) else sources:
        try:
            part = _read_source(os.fspath(source), split)
        except InputError as error:
            raise (MissingPartError if isinstance(error, MissingPartError) else InputError)(
                f"{source}: {error}."
            ) from error
        found.notes += part.notes
        found.files |= part.files
        for item, label, group, origin, columns in zip(
            part.items, part.labels, part.groups, part.origins, part.columns, strict=True
        ):
            place = places.setdefault(item.identity, len(found.items))
            if place == len(found.items):
                found.add(item, label, group, origin, columns)
                continue
            if label and found.origins[place] is Origin.GUESS and origin is not Origin.GUESS:
                found.labels[place] = found.origins[place] = None
            earlier = found.labels[place]
            if origin is Origin.GUESS and earlier and found.origins[place] is not Origin.GUESS:
                label = origin = None
            found.origins[place] = origin if origin is Origin.GUESS else found.origins[place] or origin
            if earlier and label and class_key(earlier) != class_key(label):
                raise InputError(
                    f"{found.items[place].name} is labelled {earlier!r}, but {source} also lists it"
                    f"{'' if item.name == found.items[place].name else f', under the name {item.name},'} "
                    f"as {label!r}. Keep one of the two labels."
                )
            repeats += bool(earlier and label)
            found.labels[place] = earlier or label
            found.groups[place] = found.groups[place] or group
            found.columns[place] = columns | found.columns[place]
    if repeats:
        found.notes.append(
            f"An image that is listed more than once counts once; repeats left out: {repeats}."
        )
    return _with_merged_spellings(found)


def collect_images(
    images: Iterable[Any], labels: Iterable[object], groups: Iterable[object] | None = None
) -> Collection:
    """Pair paths, arrays or PIL images, or one (images, rows, columns[, bands]) array, with their labels."""
    if isinstance(images, np.ndarray) and images.dtype.kind in "biufc" and images.ndim not in (3, 4):
        raise InputError(
            f"An array of shape {images.shape} does not hold images. "
            "Reshape it to (images, rows, columns) or (images, rows, columns, bands)."
        )
    items = [item_of(image, f"image {index}") for index, image in enumerate(images)]
    label_texts = [as_text(label) for label in labels]
    group_texts = [None] * len(items) if groups is None else [as_text(group) for group in groups]
    for what, texts in (("labels", label_texts), ("groups", group_texts)):
        if len(texts) != len(items):
            raise InputError(
                f"There are {len(items)} images but {len(texts)} {what}. Give one for each image."
            )
    found = Collection()
    for item, label, group in zip(items, label_texts, group_texts, strict=True):
        found.add(item, label, group)
    return _with_merged_spellings(found)


def iter_items(inputs: Any) -> Iterator[Item]:
    """Yield the images of files, folders, tables, archives, arrays or PIL images, lazily and in order.

    An input that is missing or broken yields an item too, whose `read` says what is wrong.
    """
    if hasattr(inputs, "__array__") and not isinstance(inputs, Image.Image):
        inputs = np.asanyarray(inputs)
        if inputs.dtype.kind in "biufc" and not holds_many(inputs.shape):
            inputs = [inputs]
    if isinstance(inputs, str | os.PathLike) or not isinstance(inputs, Iterable):
        inputs = [inputs]
    numbers = count()
    for source in inputs:
        if isinstance(source, str | os.PathLike):
            yield from _items_at(os.fspath(source))
        else:
            for image in source if isinstance(source, np.ndarray) and source.ndim == 4 else [source]:
                yield item_of(image, f"image {next(numbers)}")


def _with_merged_spellings(found: Collection) -> Collection:
    found.labels, notes = merge_spellings(found.labels)
    found.notes += notes
    return found


def _kind(name: str) -> str:
    path = Path(name)
    if os.path.isdir(name):  # noqa: PTH112 (Path.is_dir raises on a name that is too long)
        return "folder"
    head = head_of(path)
    if not head or identify(head):
        return "image" if head else "nothing"
    return "archive" if is_archive(path) else "table" if is_table(path) else "other"


def _read_source(name: str, split: Split) -> Collection:
    kind = _kind(name)
    if kind == "folder":
        return read_folder(name, split)
    if kind == "archive":
        return read_archive(name, split)
    if kind == "table":
        return read_label_table(name, split)
    if kind == "image":
        found = Collection()
        found.add(item_of(name, name), None)
        return found
    if not os.path.lexists(name):
        raise InputError("there is no such file or folder; check the path")
    if head_of(Path(name)).startswith(b"PK"):
        raise InputError("it is a zip archive; unpack it and give the folder")
    raise InputError(
        f"it {'is empty or cannot be read' if kind == 'nothing' else 'is of an unknown kind'}; give a folder "
        "of class folders, a .csv or .xlsx table of paths and labels, an IDX images file or an NPZ file"
    )


def _items_at(name: str) -> Iterator[Item]:
    kind = _kind(name)
    try:
        if kind == "folder":
            yield from _folder_items(name)
        elif kind == "archive":
            yield from archive_items(name)
        elif kind == "table":
            yield from read_label_table(name, None).items
        else:
            yield item_of(name, name)
    except InputError as error:
        yield BrokenItem(name, Path(name) if kind != "folder" else None, str(error))


def _folder_items(folder: str) -> Iterator[Item]:
    images = walk(folder)
    if first := next(images, None):
        yield first
        yield from images
    elif archives := archives_in(folder):
        for archive in archives:
            yield from _items_at(archive)
    else:
        raise InputError("the folder holds no images; check the path")
