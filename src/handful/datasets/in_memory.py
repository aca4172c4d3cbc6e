"""What Python callers hold: arrays, tensors and data frames. Neither PyTorch nor pandas is imported."""

import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from PIL import Image

from handful.datasets.headers import header_of
from handful.datasets.names import as_text
from handful.datasets.paths import Finder
from handful.datasets.sheets import Sheet
from handful.datasets.table import Located, locate
from handful.errors import InputError
from handful.images.items import BrokenItem, Item

FRAME = "the data frame"


def is_path(value: object) -> bool:
    return isinstance(value, str | os.PathLike)


def is_frame(value: Any) -> bool:
    """A frame of nothing but numbers, under numbered columns, is an array."""
    if not (hasattr(value, "columns") and hasattr(value, "__array__")):
        return False
    return any(isinstance(name, str) for name in value.columns) or not is_numeric(np.asarray(value))


def is_numeric(value: object) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biufc"


def as_array(value: Any) -> Any:
    """A tensor or a Series as an array, and anything else as it is."""
    if hasattr(value, "detach"):
        value = value.detach().cpu()
    if hasattr(value, "__array__") and not isinstance(value, Image.Image) and not is_frame(value):
        return np.asanyarray(value)
    return value


def as_images(value: Any) -> Any:
    """`as_array` for a whole input, which may be one image or many. A frame's only column is a list."""
    if is_frame(value) and len(value.columns) == 1 and not all(map(is_path, flat(value))):
        return flat(value)
    value = as_array(value)
    if is_numeric(value) and value.ndim == 3 and len(value) == 3 and min(value.shape[1:]) > 4:
        raise InputError(
            f"An array of shape {value.shape} may be one image or several. "
            "Give [image] for one colour image, or list(images) for three grey ones."
        )
    return value


def split_by_bands(images: Any, *, grey_or_colour: bool) -> Any:
    """Decide from what a model takes whether a bare array is one image or many."""
    images = as_images(images)
    if not (is_numeric(images) and images.ndim in (2, 3)):
        return images
    if images.ndim == 2 and images.shape[1] > 16 * images.shape[0]:
        raise InputError(
            f"An array of shape {images.shape} may be one image or several. Give a list of images."
        )
    return list(images) if images.ndim == 3 and images.shape[2] > 4 and grey_or_colour else [images]


def flat(values: Iterable[Any]) -> list[Any]:
    """A sequence, a Series or a single column as a list of Python's own values."""
    if hasattr(values, "columns") or getattr(values, "ndim", None) == 2:
        array = np.asarray(values, dtype=object)
        values = array[:, 0] if array.shape[1] == 1 else array
    return [value.item() if getattr(value, "ndim", None) == 0 else value for value in values]


def frame_columns(frame: Any) -> dict[str, list[Any]]:
    """Each column's values. An index of text is a column too, since it may hold the paths."""
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise InputError("The data frame has two columns of one name. Rename or drop one.")
    columns = {name: flat(cells) for name, cells in zip(names, np.asarray(frame, object).T, strict=True)}
    index = getattr(frame, "index", [])
    if len(index) and all(map(is_path, index)):
        return {str(frame.index.name or ""): list(index)} | columns
    return columns


def locate_in_frame(columns: Mapping[str, list[Any]]) -> Located:
    """Relative paths start from the working folder."""
    for name, values in columns.items():
        if values and (isinstance(values[0], Image.Image) or getattr(values[0], "ndim", 0) > 1):
            raise InputError(f"its column {name!r} holds images, not paths; give that column alone")
    rows = [[as_text(value) or "" for value in row] for row in zip(*columns.values(), strict=True)]
    titles = list(columns)
    header = header_of(["path"] if len(titles) == 1 else titles, rows, 0)
    return locate(Sheet(FRAME, rows, header), Finder(""), every_row=True)


def frame_items(frame: Any) -> list[Item]:
    """One item for each row, so that answers line up with the frame."""
    try:
        located = locate_in_frame(frame_columns(frame))
        return [
            located.item(row) if cell.strip() else BrokenItem(f"row {row + 1}", None, "it has no path")
            for row, cell in enumerate(located.cells)
        ]
    except InputError as error:
        raise InputError(f"{FRAME}: {error}.") from error
