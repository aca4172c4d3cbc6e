"""Views of the pixels themselves."""

import cv2
import numpy as np

from handful.images.geometry import resize

_QUANTILES = np.array([0.02, 0.1, 0.25, 0.5, 0.75, 0.9, 0.98])


def pixels(image: np.ndarray, size: int) -> np.ndarray:
    """The image at `size` x `size`, as (row, column, band) values in [0, 1]."""
    return np.asarray(resize(image, size, size).ravel() / np.float32(255))


def smooth_pixels(image: np.ndarray, size: int) -> np.ndarray:
    """`pixels` after a blur of 0.7 pixels at that size, which quiets radar speckle and small shifts."""
    return np.ravel(cv2.GaussianBlur(pixels(image, size).reshape(size, size, -1), (0, 0), 0.7))


def tint(image: np.ndarray) -> np.ndarray:
    """8 x 8 pixels in every band, as uint8."""
    return resize(image, 8, 8)


def band_levels(image: np.ndarray) -> np.ndarray:
    """Seven quantiles of each band, then of each band's share of the pixel's total, as in a spectrum."""
    values = resize(image, 32, 32).reshape(-1, image.shape[2]) / np.float32(255)
    if image.shape[2] > 1:
        values = np.hstack([values, values / (values.sum(axis=1, keepdims=True) + np.float32(0.02))])
    return np.ravel(np.sort(values, axis=0)[(_QUANTILES * len(values)).astype(int)])


def colour_triples(image: np.ndarray) -> list[np.ndarray]:
    """Split an image into three-band ones for the views that take RGB, so that every band is seen."""
    bands = image.shape[2]
    return [image.take(np.arange(first, first + 3) % bands, axis=2) for first in range(0, bands, 3)]


def merged_bands(image: np.ndarray, most: int | None) -> np.ndarray:
    """Average runs of neighbouring bands, so that at most `most` are left. None leaves them all."""
    bands = image.shape[2]
    if most is None or bands <= most:
        return image
    edges = np.arange(most + 1) * bands // most
    sums = np.add.reduceat(image, edges[:-1], axis=2, dtype=np.uint32)
    return np.asarray(np.rint(sums / np.diff(edges)), np.uint8)
