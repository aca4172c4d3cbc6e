"""Turns the arguments of a scikit-learn `fit` into a collection."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from handful.datasets.collection import Collection
from handful.datasets.columns import ColumnNames
from handful.datasets.in_memory import (
    FRAME,
    as_array,
    as_images,
    flat,
    frame_columns,
    is_frame,
    is_numeric,
    is_path,
    locate_in_frame,
)
from handful.datasets.label_table import read_rows
from handful.datasets.names import as_text, tidy
from handful.datasets.sources import add_up, collect, kind_of, require_columns
from handful.datasets.spellings import merge_spellings
from handful.errors import InputError
from handful.images.items import item_of


def collect_for_fit(
    images: Any,
    labels: Iterable[Any] | None,
    groups: Iterable[Any] | None,
    wanted: ColumnNames,
    only_label: str | None = None,
) -> tuple[Collection, dict[str, Any] | None]:
    """The images with their labels as text, and the caller's own value behind each text.

    Single images that come without labels all get `only_label`, if there is one.
    """
    if images is None and labels is None:
        return Collection(), None
    images = as_images(images)
    given = None if labels is None else flat(labels)
    if given and any(np.ndim(label) for label in given):
        raise InputError("Give one label for each image, in a flat list.")
    if is_frame(images):
        return _collect_frame(images, given, groups, wanted)
    if given is None:
        sources = [images] if is_path(images) else list(images)
        if only_label and not any(is_path(each) and kind_of(os.fspath(each)) != "image" for each in sources):
            return collect_for_fit(sources, [only_label] * len(sources), groups, wanted)
        if groups is not None or not all(map(is_path, sources)):
            raise InputError(
                "Give labels: fit(images, labels). Only folders, tables and archives bring their own."
            )
        found = collect(sources, split="train", label_column=wanted.label, group_column=wanted.group)
        found.raise_obstacles()
        return found, None
    if is_path(images):
        raise InputError("With labels, give a list of images. A folder or table brings its own: fit(path).")
    found = collect_images(images, given, None if groups is None else flat(groups))
    require_columns(found, wanted)
    return found, caller_values(found.classes, given)


def collect_images(
    images: Iterable[Any], labels: Iterable[object], groups: Iterable[object] | None = None
) -> Collection:
    """Pair paths, arrays or PIL images, or one (images, rows, columns[, bands]) array, with their labels."""
    stack = as_images(images)
    if is_numeric(stack) and stack.ndim not in (3, 4):
        raise InputError(
            f"An array of shape {stack.shape} does not hold images. "
            "Reshape it to (images, rows, columns) or (images, rows, columns, bands)."
        )
    items = [item_of(as_array(image), f"image {index}") for index, image in enumerate(stack)]
    label_texts = _one_each(map(as_text, labels), len(items), "labels")
    group_texts = _one_each(
        map(as_text, [None] * len(items) if groups is None else groups), len(items), "groups"
    )
    found = Collection()
    classes, found.notes = merge_spellings(label_texts, [False] * len(items))
    for item, label, group in zip(items, classes, group_texts, strict=True):
        found.add(item, label, group)
    return found


def _collect_frame(
    frame: Any, labels: list[Any] | None, groups: Iterable[Any] | None, wanted: ColumnNames
) -> tuple[Collection, dict[str, Any] | None]:
    """Labels and groups that come beside the frame become columns of it."""
    columns = frame_columns(frame)
    if isinstance(groups, str):
        wanted, groups = ColumnNames(wanted.label, groups), None
    try:
        located = locate_in_frame(columns)
        if labels is not None:
            columns["(y)"] = _one_each(labels, len(frame), "labels")
            wanted = ColumnNames("(y)", wanted.group)
        if groups is not None:
            columns["(groups)"] = _one_each(flat(groups), len(frame), "groups")
            wanted = ColumnNames(wanted.label, "(groups)")
        for name in list(columns)[len(located.table.titles) :]:
            located.table.titles.append(name)
            located.table.columns.append([as_text(value) or "" for value in columns[name]])
        part = read_rows(FRAME, located, "train", wanted, typed=False)
    except InputError as error:
        raise InputError(f"{FRAME}: {str(error).removesuffix('.')}.") from error
    found = add_up([(FRAME, part)])
    require_columns(found, wanted)
    used = found.tables[0]
    if len(used.label) != 1:
        return found, None
    return found, caller_values(found.classes, list(columns.values())[used.available.index(used.label[0])])


def _one_each(values: Iterable[Any], count: int, what: str) -> list[Any]:
    given = list(values)
    if len(given) != count:
        raise InputError(f"There are {count} images but {len(given)} {what}. Give one for each image.")
    return given


def caller_values(classes: Iterable[str], given: list[Any]) -> dict[str, Any] | None:
    """Each class's value, if they are all text or all numbers."""
    by_text = {tidy(as_text(value) or ""): value for value in given}
    by_text |= {value: value for value in given if isinstance(value, str)}  # of several, the tidy spelling
    values = {name: by_text.get(name, name) for name in classes}
    of_one_kind = any(all(isinstance(each, kind) for each in values.values()) for kind in (str, int | float))
    return values if of_one_kind else None
