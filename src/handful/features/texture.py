"""The texture part of the scene descriptor: co-occurrence statistics (Haralick et al., 1973) in HSV."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from handful.runtime.compiled import compiled

LEVELS = 256
DISTANCES = (1, 2, 4, 8, 16)
DIRECTIONS = {"right": (0, 1), "diagonal": (1, 1), "down": (1, 0)}
STATISTICS = ("second_moment", "entropy", "contrast", "inverse_difference", "correlation")
NAMES = tuple(
    f"texture_{channel}_{distance}_{direction}_{statistic}"
    for channel in "HSV"
    for distance in DISTANCES
    for direction in DIRECTIONS
    for statistic in STATISTICS
)

_OFFSETS = np.array([np.multiply(distance, step) for distance in DISTANCES for step in DIRECTIONS.values()])
_FLAT = (1.0, 0.0, 0.0, 1.0, 1.0)
_SQRT_HALF_BITS = int(np.float32(math.sqrt(0.5)).view(np.int32))

Counts = NDArray[np.uint32]


def texture_statistics(image: NDArray[np.uint8]) -> NDArray[np.float32]:
    """Return five statistics for each of H, S and V at each of 15 offsets, for an (H, W, 3) RGB image.

    With p(i, j) the share of pixel pairs whose levels are i and j, they are sum p^2, -sum p ln p,
    sum p (i - j)^2, sum p / (1 + |i - j|) and the correlation of i with j. An offset that does not fit
    in the image gives the values of a flat channel: 1, 0, 0, 1, 1.
    """
    hsv = np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2HSV_FULL), dtype=np.uint8)
    return _all_statistics(hsv, _OFFSETS).ravel()


@compiled()
def _all_statistics(hsv: NDArray[np.uint8], offsets: NDArray[np.int64]) -> NDArray[np.float32]:
    height, width, channels = hsv.shape
    result = np.empty((channels, len(offsets), len(_FLAT)), np.float32)
    plane, matrix = np.empty((height, width), np.uint8), np.zeros(LEVELS * LEVELS, np.uint32)
    for channel in range(channels):
        lowest, highest = LEVELS, 0
        for row in range(height):
            for column in range(width):
                plane[row, column] = level = hsv[row, column, channel]
                lowest, highest = min(lowest, level), max(highest, level)
        touched_rows = matrix[lowest * LEVELS : (highest + 1) * LEVELS]
        for index in range(len(offsets)):
            down, right = offsets[index, 0], offsets[index, 1]
            values = _FLAT
            if lowest < highest and down < height and right < width:
                _count_pairs(plane, down, right, matrix)
                values = _statistics(touched_rows, lowest, (height - down) * (width - right))
            for statistic in range(len(values)):
                result[channel, index, statistic] = values[statistic]
    return result


@compiled()
def _count_pairs(plane: NDArray[np.uint8], down: int, right: int, matrix: Counts) -> None:
    height, width = plane.shape
    cells = np.empty(width - right, np.uint16)
    for row in range(height - down):
        first, second = plane[row], plane[row + down, right:]
        for column in range(len(cells)):
            cells[column] = np.uint16(first[column]) * LEVELS + second[column]
        for column in range(len(cells)):
            matrix[cells[column]] += 1


@compiled(fastmath={"reassoc"})
def _statistics(rows: Counts, first_level: int, pairs: int) -> tuple[float, float, float, float, float]:
    """Return the five statistics from the matrix's `rows`, and leave those zeroed for the next offset."""
    second_moment, entropy = _second_moment_and_entropy(rows, pairs)
    firsts, seconds, differences = _drain_into_marginals(rows, first_level)

    contrast = inverse_difference = 0.0
    for index in range(2 * LEVELS):
        gap = abs(index - LEVELS)
        contrast += differences[index] * float(gap * gap)
        inverse_difference += differences[index] / (1 + gap)

    first, second = _variance(firsts, pairs), _variance(seconds, pairs)
    covariance = (first + second - _variance(differences, pairs)) / 2
    correlation = covariance / math.sqrt(first * second) if first * second > 0 else 1.0
    return second_moment, entropy, contrast / pairs, inverse_difference / pairs, correlation


@compiled(fastmath=True)
def _second_moment_and_entropy(cells: Counts, pairs: int) -> tuple[float, float]:
    unit, squares, logs = np.float32(1 / pairs), np.float32(0), np.float32(0)
    for cell in range(len(cells)):
        share = np.float32(cells[cell]) * unit
        squares += share * share
        logs += share * _log(share)
    return float(squares), -float(logs)


@compiled()
def _drain_into_marginals(rows: Counts, first_level: int) -> tuple[Counts, Counts, Counts]:
    """Move the counts into histograms of i, of j and of 256 + j - i."""
    firsts, seconds = np.zeros(LEVELS, np.uint32), np.zeros(LEVELS, np.uint32)
    differences = np.zeros(2 * LEVELS, np.uint32)
    for row in range(len(rows) // LEVELS):
        i, total = first_level + row, 0
        counts, by_difference = rows[row * LEVELS : (row + 1) * LEVELS], differences[LEVELS - i :]
        for j in range(len(counts)):
            count = counts[j]
            counts[j] = 0
            seconds[j] += count
            by_difference[j] += count
            total += count
        firsts[i] = total
    return firsts, seconds, differences


@compiled(fastmath={"reassoc"})
def _variance(histogram: Counts, total: int) -> float:
    level_sum = 0
    for level in range(len(histogram)):
        level_sum += level * histogram[level]
    mean, spread = level_sum / total, 0.0
    for level in range(len(histogram)):
        spread += histogram[level] * (level - mean) ** 2
    return spread / total


@compiled(inline="always")
def _log(x: np.float32) -> np.float32:
    """ln x to float32 precision, and finite at 0. Unlike a call to the C library, this vectorises.

    With x = 2^e m and m within a factor of sqrt 2 of 1, ln x = e ln 2 + 2 artanh((m - 1) / (m + 1)).
    """
    bits = np.float32(x).view(np.int32)
    exponent = np.int32(bits - _SQRT_HALF_BITS) >> 23
    mantissa = np.int32(bits - (exponent << 23)).view(np.float32)
    s = (mantissa - np.float32(1)) / (mantissa + np.float32(1))
    series = np.float32(2 / 3) + s * s * (np.float32(2 / 5) + s * s * np.float32(2 / 7))
    return np.float32(exponent) * np.float32(math.log(2)) + s * (np.float32(2) + s * s * series)
