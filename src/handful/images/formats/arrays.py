"""NumPy arrays as images, in memory or in .npy form. Nothing is ever unpickled."""

import math
import os
from typing import IO, BinaryIO, NamedTuple

import numpy as np

from handful.errors import UnreadableImageError
from handful.images.bands import without
from handful.images.limits import check_claim, check_size
from handful.images.picture import Picture, several_frames

FEW_BANDS = 16  # an axis this short is more likely bands than columns


class Layout(NamedTuple):
    """What an array's header says."""

    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def read_layout(file: IO[bytes]) -> Layout:
    first_version = np.lib.format.read_magic(file) == (1, 0)
    reader = np.lib.format.read_array_header_1_0 if first_version else np.lib.format.read_array_header_2_0
    shape, _, dtype = reader(file)
    return Layout(shape, dtype)


def decode(file: BinaryIO, format: str) -> Picture:
    layout = read_layout(file)
    _band_axis(layout)
    check_claim(layout.nbytes, os.fstat(file.fileno()).st_size - file.tell())
    file.seek(0)
    return from_array(np.lib.format.read_array(file, allow_pickle=False), format)


def from_array(array: np.ndarray, format: str = "array") -> Picture:
    """Read (rows, columns), (rows, columns, bands), or grey or colour with the bands first."""
    axis = _band_axis(Layout(array.shape, array.dtype))
    if np.ma.isMaskedArray(array):
        array = without(np.ma.getdata(array), np.ma.getmaskarray(array))
    pixels = np.moveaxis(np.atleast_3d(np.asarray(array)), axis, 2)
    return Picture.of(pixels, format, alpha="maybe" if pixels.shape[2] == 4 else "no")


def holds_many(shape: tuple[int, ...]) -> bool:
    """Tell (images, rows, columns[, bands]) from one image."""
    if len(shape) != 3:
        return len(shape) > 3
    return shape[2] > FEW_BANDS or (shape[2] > 4 and shape[1] == shape[2])


def _band_axis(layout: Layout) -> int:
    """Check that an array is one image within the limits, and find its bands."""
    shape, dtype = layout
    if dtype.kind not in "biufc":
        raise UnreadableImageError(f"it holds {dtype.name} values, not numbers; give a numeric array")
    if len(shape) < 2:
        raise UnreadableImageError(f"an array of shape {shape} is no image; reshape it to (rows, columns)")
    if len(shape) == 2:
        shape = (*shape, 1)
    bands_last = shape[2] <= FEW_BANDS or shape[2] < min(shape[:2]) or shape[0] == shape[1] != shape[2]
    if len(shape) == 3 and shape[0] in (1, 3) and min(shape[1:]) > 4:
        check_size(shape[1], shape[2], shape[0], dtype.itemsize)
        return 0
    if len(shape) > 3:
        raise several_frames(f"a stack of shape {shape}")
    if not bands_last:
        raise UnreadableImageError(
            f"an array of shape {shape} is a stack of images or has its bands first; "
            "give the images one by one or in an NPZ file, or put the bands last"
        )
    check_size(shape[0], shape[1], shape[2], dtype.itemsize)
    return 2
