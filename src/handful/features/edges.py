"""The edge part of the scene descriptor: directions of edges (Deriche, 1987) in three horizontal bands."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from handful.errors import InputError
from handful.runtime.compiled import compiled

ALPHA = 2.0
THRESHOLD = 8.0
BAND_LIMITS = (1 / 3, 2 / 3)

DIRECTIONS = 72
NAMES = tuple(
    f"edges_{band}_{name}"
    for band in ("top", "middle", "bottom")
    for name in (*(f"{index * 360 // DIRECTIONS}deg" for index in range(DIRECTIONS)), "none")
)

# Rounding must not settle a tie, nor move an edge at exactly 0 or 90 degrees into the bin below.
TIE_GREY_LEVELS = 1e-3
TIE_BINS = 1e-3
_TAN_22_5 = math.tan(math.pi / 8)
# Filtering x + 1 keeps the recursions from decaying into subnormal numbers, which are slow.
_LIFT = 1.0

Plane = NDArray[np.float32]
Coefficients = tuple[float, float, float, float, float, float]


def edge_histograms(
    grey: NDArray[np.uint8],
    *,
    alpha: float = ALPHA,
    threshold: float = THRESHOLD,
    band_limits: tuple[float, float] = BAND_LIMITS,
) -> NDArray[np.float32]:
    """Return, for each band of an (H, W) image, 72 direction shares and the share of non-edge pixels.

    A direction points from dark to light: 0 degrees is rightwards and 90 is downwards.
    """
    check_edge_parameters(alpha, threshold, band_limits)
    down, right = _transposed_gradient(grey, alpha)
    first_rows = np.array([round(limit * len(grey)) for limit in (0, *band_limits, 1)])
    return _band_histograms(down, right, np.float32(threshold), first_rows)


def check_edge_parameters(alpha: float, threshold: float, band_limits: tuple[float, float]) -> None:
    """Raise InputError for a value that has no meaning."""
    if not 0 < alpha < math.inf:
        raise InputError(f"alpha must be a positive number, not {alpha}.")
    if not 0 <= threshold < math.inf:
        raise InputError(f"threshold must be a number of grey levels, 0 or more, not {threshold}.")
    if np.shape(band_limits) != (2,) or not 0 < band_limits[0] < band_limits[1] < 1:
        raise InputError(f"band_limits must be two rising fractions of the height, not {band_limits}.")


def deriche_gradient(grey: NDArray[np.uint8], alpha: float = ALPHA) -> tuple[Plane, Plane]:
    """Return the (downward, rightward) derivatives. A step of h grey levels peaks at h, for any alpha."""
    down, right = _transposed_gradient(grey, alpha)
    return down.T, right.T


def _transposed_gradient(grey: NDArray[np.uint8], alpha: float) -> tuple[Plane, Plane]:
    q = math.exp(-alpha)
    k = (1 - q) ** 2 / (1 + 2 * alpha * q - q * q)
    c = -((1 - q) ** 2)
    smoothing = (k, k * q * (alpha - 1), k * q * (alpha + 1), -k * q * q, 2 * q, -q * q)
    derivative = (0.0, c, -c, 0.0, 2 * q, -q * q)
    plane = np.ascontiguousarray(grey, dtype=np.float32)

    # Recursions vectorise only across columns, so the horizontal pass runs on the transpose.
    def separable(vertical: Coefficients, horizontal: Coefficients) -> Plane:
        turned = np.asarray(cv2.transpose(_filter_columns(plane, vertical)), dtype=np.float32)
        return _filter_columns(turned, horizontal)

    return separable(derivative, smoothing), separable(smoothing, derivative)


@compiled(fastmath={"contract"})
def _filter_columns(plane: Plane, coefficients: Coefficients) -> Plane:
    """Run Deriche's forward and backward recursions down each column, and add them."""
    a1, a2, a3, a4, b1, b2 = coefficients
    height, width = plane.shape
    result = np.empty((height, width), np.float32)
    last, before_last = np.empty(width), np.empty(width)
    forward_gain, backward_gain = (a1 + a2) / (1 - b1 - b2), (a3 + a4) / (1 - b1 - b2)

    for column in range(width):
        last[column] = before_last[column] = forward_gain * (plane[0, column] + _LIFT)
    for row in range(height):
        near, far, out = plane[row], plane[max(row - 1, 0)], result[row]
        for column in range(width):
            fed = a1 * near[column] + a2 * far[column] + (a1 + a2) * _LIFT
            value = fed + b1 * last[column] + b2 * before_last[column]
            before_last[column], last[column] = last[column], value
            out[column] = value - forward_gain * _LIFT

    for column in range(width):
        last[column] = before_last[column] = backward_gain * (plane[height - 1, column] + _LIFT)
    for row in range(height - 1, -1, -1):
        near, far, out = plane[min(row + 1, height - 1)], plane[min(row + 2, height - 1)], result[row]
        for column in range(width):
            fed = a3 * near[column] + a4 * far[column] + (a3 + a4) * _LIFT
            value = fed + b1 * last[column] + b2 * before_last[column]
            before_last[column], last[column] = last[column], value
            out[column] += value - backward_gain * _LIFT
    return result


@compiled()
def _band_histograms(
    down: Plane, right: Plane, threshold: np.float32, first_rows: NDArray[np.int64]
) -> NDArray[np.float32]:
    """Count the edges of a transposed gradient, in which each line is a column of the image."""
    width, height = down.shape
    magnitude = np.zeros((width + 2, height + 2), np.float32)
    for column in range(width):
        for row in range(height):
            dy, dx = down[column, row], right[column, row]
            magnitude[column + 1, row + 1] = math.sqrt(dy * dy + dx * dx)

    counts = np.zeros((3, DIRECTIONS), np.int64)
    is_edge, edge_rows = np.empty(height, np.uint8), np.empty(height, np.uint32)
    for column in range(width):
        _mark_maxima(magnitude[column : column + 3], down[column], right[column], threshold, is_edge)
        found = 0
        for row in range(height):  # Gathering first avoids a branch that cannot be predicted.
            edge_rows[found] = row
            found += is_edge[row]
        for row in edge_rows[:found]:
            turns = math.atan2(down[column, row], right[column, row]) / (2 * math.pi)
            direction = int((turns + 1) * DIRECTIONS + TIE_BINS) % DIRECTIONS
            counts[int(row >= first_rows[1]) + int(row >= first_rows[2]), direction] += 1

    shares = np.empty(3 * (DIRECTIONS + 1), np.float32)
    for band in range(3):
        start, edges = band * (DIRECTIONS + 1), counts[band].sum()
        for direction in range(DIRECTIONS):
            shares[start + direction] = counts[band, direction] / max(edges, 1)
        shares[start + DIRECTIONS] = 1 - edges / max(width * (first_rows[band + 1] - first_rows[band]), 1)
    return shares


@compiled()
def _mark_maxima(
    magnitude: Plane, down: Plane, right: Plane, threshold: np.float32, is_edge: NDArray[np.uint8]
) -> None:
    """Mark one image column's edges, given the padded magnitudes of it and its two neighbours."""
    tie, tangent = np.float32(TIE_GREY_LEVELS), np.float32(_TAN_22_5)
    west, centre, east = magnitude[0], magnitude[1], magnitude[2]
    for row in range(len(is_edge)):
        dy, dx = down[row], right[row]
        # All eight are loaded before any is chosen, so that the loop vectorises.
        nw, w, sw = west[row], west[row + 1], west[row + 2]
        n, here, s = centre[row], centre[row + 1], centre[row + 2]
        ne, e, se = east[row], east[row + 1], east[row + 2]
        if abs(dy) <= tangent * abs(dx):
            behind, ahead = (w, e) if dx > 0 else (e, w)
        elif abs(dx) <= tangent * abs(dy):
            behind, ahead = (n, s) if dy > 0 else (s, n)
        elif dx > 0:
            behind, ahead = (nw, se) if dy > 0 else (sw, ne)
        else:
            behind, ahead = (ne, sw) if dy > 0 else (se, nw)
        is_edge[row] = (here > threshold + tie) & (here > behind + tie) & (here >= ahead - tie)
