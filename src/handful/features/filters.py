"""Blurs, warps and axes of planes, in forms that can be traced into a graph."""

import functools
from typing import Literal

import numpy as np

from handful.graphs import Array, Size, arange, is_traced, run_as_graph
from handful.graphs.tensor import node

Border = Literal["reflect", "repeat", "zero"]


def blurred(planes: Array, sigma: Array, border: Border = "reflect") -> Array:
    """float32 (..., rows, columns) after a Gaussian blur that is cut off at four deviations."""
    rows, columns = planes.shape[-2:]
    return gaussian_matrix(rows, sigma, border) @ planes @ gaussian_matrix(columns, sigma, border).T


def gaussian_matrix(length: Size, sigma: Array, border: Border = "reflect") -> Array:
    """(length, length) weights that blur one axis. A reflection does not repeat the outermost pixel."""
    if is_traced(length, sigma):
        return _gaussian_matrix(length, sigma, border)
    return _known_matrix(int(length), float(sigma), border)


def _gaussian_matrix(length: Size, sigma: Array, border: Border) -> Array:
    reach, last = round(8 * sigma + 1) // 2, length - 1
    sources, places = arange(length)[None], arange(length)[:, None]

    def weight(offsets: Array) -> Array:
        return np.exp(-0.5 * np.square(offsets / sigma)) * (np.abs(offsets) <= reach)

    weights = weight(sources - places)
    if border == "zero":
        return (weights / weight(arange(2 * reach + 1) - reach).sum()).astype(np.float32)
    if border == "reflect":
        before, after = weight(sources + places), weight(2 * last - sources - places)
        weights = weights + before * (sources > 0) + after * (sources < last)
    else:
        before, after = (
            weight(sources + 1 + gap).sum(axis=1, keepdims=True) for gap in (places, last - places)
        )
        weights = weights + before * (sources == 0) + after * (sources == last)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


_known_matrix = functools.lru_cache(maxsize=16)(_gaussian_matrix)


@run_as_graph(3, 1)
def warped(planes: Array, affines: Array, border: Literal["border", "reflection"]) -> Array:
    """float32 (bands, rows, columns) as (bands, affines, rows, columns), by linear interpolation.

    Each of `affines` is a 2 x 3 map from a new pixel's (x, y, 1) to its place among the old ones.
    """
    bands, rows, columns = planes.shape
    pixels = arange(rows * columns)
    points = np.stack([pixels % columns, pixels // columns, pixels * 0 + 1], axis=1).astype(np.float32)
    # The operator measures from -1 to 1 between the outer edges.
    from_edges = (2 * affines + np.array([0, 0, 1])) / np.stack([columns, rows])[:, None] - np.array(
        [0, 0, 1]
    )
    places = (points @ from_edges.astype(np.float32).transpose(0, 2, 1)).reshape(1, -1, columns, 2)
    sampled = node("GridSample", planes[None], places, mode="linear", padding_mode=border)
    return sampled.reshape(bands, -1, rows, columns)


def principal_axes(covariance: Array) -> tuple[Array, Array]:
    """As `np.linalg.eigh` of a 2 x 2 matrix: the variances, the lesser first, and their axes as columns."""
    across, mixed, down = covariance[0, 0], covariance[0, 1], covariance[1, 1]
    half_gap = (across - down) / 2
    radius = np.sqrt(half_gap * half_gap + mixed * mixed)
    cosine = ((half_gap - 1e-12) / (radius + 1e-12)).clip(-1, 1)  # of twice the long axis's angle
    x, y = np.sqrt((1 + cosine) / 2), np.sqrt((1 - cosine) / 2) * np.where(mixed < 0, -1.0, 1.0)
    return (across + down) / 2 + radius * np.array([-1, 1]), np.stack([y, x, -x, y]).reshape(2, 2)
