"""Views of the pixels themselves."""

from itertools import pairwise

import numpy as np

from handful.features.filters import blurred
from handful.graphs import Array
from handful.images.resizing import resize

TINT_SIDE = 8
_QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])


def pixels(image: Array, size: int) -> Array:
    """The image at `size` x `size`, as (row, column, band) values in [0, 1]."""
    return resize(image, size, size).ravel() / np.float32(255)


def smooth_pixels(image: Array, size: int) -> Array:
    """`pixels` after a blur of 0.7 pixels at that size, which quiets radar speckle and small shifts."""
    planes = pixels(image, size).reshape(size, size, -1).transpose(2, 0, 1)
    return blurred(planes, 0.7).transpose(1, 2, 0).ravel()


def tint(image: Array) -> Array:
    """8 x 8 pixels in every band, as uint8."""
    return resize(image, TINT_SIDE, TINT_SIDE)


def band_levels(image: Array) -> Array:
    """Seven quantiles of each band, then of each band's share of the pixel's total, as in a spectrum."""
    values = resize(image, 32, 32).reshape(-1, image.shape[2]) / np.float32(255)
    if image.shape[2] > 1:
        shares = values / (values.sum(axis=1, keepdims=True) + np.float32(0.02))
        values = np.concatenate([values, shares], axis=1)
    return np.sort(values, axis=0)[(_QUANTILES * len(values)).astype(int)].ravel()


def colour_triples(image: Array) -> list[Array]:
    """Split an image into three-band ones for the views that take RGB, so that every band is seen."""
    bands = image.shape[2]
    if bands == 3:
        return [image]
    firsts = range(0, bands, 3)
    return [np.stack([image[..., band % bands] for band in range(at, at + 3)], axis=2) for at in firsts]


def merged_bands(image: Array, most: int | None) -> Array:
    """Average runs of neighbouring bands, so that at most `most` are left. None leaves them all."""
    bands = image.shape[2]
    if most is None or bands <= most:
        return image
    runs = pairwise(run * bands // most for run in range(most + 1))
    return np.stack(
        [np.rint(image[..., first:end].mean(axis=2)).astype(np.uint8) for first, end in runs], axis=2
    )
