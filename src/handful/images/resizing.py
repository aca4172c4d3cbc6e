"""Resizing, as a graph that `predict` and an exported file both run.

Its values are part of the model format. They are those of OpenCV's area filter, down to the rounding, and
within a level of its cubic one.
"""

import math
from collections.abc import Callable

import numpy as np

from handful.graphs import Array, Size, arange, concatenated, is_traced, run_as_graph, when

STRIP_VALUES = 2**16  # as floats, they stay in the processor's cache
LEAST_OVERLAP = 1e-3  # of a pixel
CUBIC_SLOPE = -0.75
Taps = tuple[Array, Array]  # for each new pixel, the old ones that make it and their weights: (new, taps)


def resize(image: Array, rows: Size, columns: Size) -> Array:
    """Resize uint8 (rows, columns, bands): by area when shrinking, so that fine detail cannot alias."""
    if not is_traced(image, rows, columns) and image.shape[:2] == (rows, columns):
        return image
    return _resize(image, rows, columns)


@run_as_graph(2, 0, 0)
def _resize(image: Array, rows: Size, columns: Size) -> Array:
    fewer_rows, fewer_columns = np.minimum(rows, image.shape[0]), np.minimum(columns, image.shape[1])
    shrunk = _unless_of_size(_shrunk, image, fewer_rows, fewer_columns)
    return _unless_of_size(_enlarged, shrunk, rows, columns)


def resize_matrix(old: int, new: int) -> np.ndarray:
    """(new, old) The same weights for one axis, for a device that multiplies faster than it gathers."""
    places, weights = _cubic_taps(old, new) if new > old else _area_taps(old, new, False)
    matrix = np.zeros((new, old), np.float32)
    np.add.at(matrix, (np.arange(new)[:, None], places), weights)
    return matrix


def _unless_of_size(
    change: Callable[[Array, Size, Size], Array], image: Array, rows: Size, columns: Size
) -> Array:
    fits = (image.shape[0] == rows) & (image.shape[1] == columns)
    shape = rows, columns, image.shape[2]
    return when(fits, lambda: [image], lambda: [change(image, rows, columns).reshape(shape)])[0].reshape(
        shape
    )


def _shrunk(image: Array, rows: Size, columns: Size) -> Array:
    height, width = image.shape[:2]
    # Whole blocks are added up exactly and divided once, and in blocks of 2 x 2 a half rounds up.
    in_blocks = (height % rows == 0) & (width % columns == 0)
    halved = (height == 2 * rows) & (width == 2 * columns) & (image.shape[2] != 2)
    sums = _filtered(image, _area_taps(height, rows, in_blocks), _area_taps(width, columns, in_blocks))
    share = np.where(in_blocks, rows * columns / (height * width), 1.0).astype(np.float32)
    return np.rint(sums * share + np.where(halved, 0.125, 0.0).astype(np.float32)).astype(np.uint8)


def _enlarged(image: Array, rows: Size, columns: Size) -> Array:
    levels = _filtered(image, _cubic_taps(image.shape[0], rows), _cubic_taps(image.shape[1], columns))
    return np.rint(levels).clip(0, 255).astype(np.uint8)


def _area_taps(old: Size, new: Size, unscaled: Array) -> Taps:
    step = old / new
    starts = arange(new)[:, None] * step
    places = np.floor(starts) + arange(math.ceil(step) + 1)
    overlaps = np.minimum(places + 1, np.minimum(starts + step, old)) - np.maximum(places, starts)
    weights = overlaps * (overlaps > LEAST_OVERLAP) / np.where(unscaled, 1.0, step)
    return np.minimum(places, old - 1).astype(np.int64), weights.astype(np.float32)


def _cubic_taps(old: Size, new: Size) -> Taps:
    """Keys (1981), Cubic convolution interpolation for digital image processing."""
    centres = (arange(new)[:, None] + 0.5) * (old / new) - 0.5
    places = np.floor(centres) + np.arange(-1, 3)
    gaps = np.abs(places - centres)
    near = ((CUBIC_SLOPE + 2) * gaps - (CUBIC_SLOPE + 3)) * gaps * gaps + 1
    far = CUBIC_SLOPE * (gaps - 1) * (gaps - 2) * (gaps - 2)
    return places.clip(0, old - 1).astype(np.int64), np.where(gaps < 1, near, far).astype(np.float32)


def _filtered(image: Array, down: Taps, across: Taps) -> Array:
    """float32 (rows, columns x bands). Only rows are quick to gather, so strips are turned on their side."""
    height, width, bands = image.shape
    flat, lines = image.reshape(height, width * bands), np.maximum(STRIP_VALUES // (width * bands), 16)

    def narrowed(number: Size) -> list[Array]:
        strip = flat[number * lines : (number + 1) * lines]
        return [_mixed_rows(strip.T.reshape(width, -1), *across).reshape(-1, strip.shape[0]).T]

    return _mixed_rows(concatenated(math.ceil(height / lines), narrowed)[0], *down)


def _mixed_rows(values: Array, places: Array, weights: Array) -> Array:
    return (weights[:, None] @ values[places].astype(np.float32)).reshape(places.shape[0], -1)
