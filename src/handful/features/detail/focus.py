"""Scores each patch: by its distance to the patches of normal images, or to the rest of its own image.

The first is the method of PatchCore (Roth et al., 2022) and AnomalyDINO (Damm et al., 2025).
"""

import math
from typing import NamedTuple

import numpy as np

from handful.features.detail.patches import Patches, compared, rarity
from handful.features.filters import blurred
from handful.graphs import Array, Size, arange, concatenated, take
from handful.images.resizing import resize
from handful.runtime.threads import map_in_threads

BLOCK_PATCHES = 400
SCORED_PATCHES = 4
RARITY_POWER = 0.25
RIM_WEIGHT = 0.9  # patches at the frame's edge lack context, and vary more
COMMON_SHARE = 0.2  # what fills this much of an image is its background
LEAST_COLOUR_SPREAD = 4.0  # in 8-bit Lab; less is the unevenness of a plain surface
_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS > 0.04045, ((_LEVELS + 0.055) / 1.055) ** 2.4, _LEVELS / 12.92).astype(np.float32)
# From linear sRGB to X, Y and Z as shares of white's, and from their cube roots to 8-bit L, a and b.
_TO_XYZ = np.array([[0.434, 0.3762, 0.1898], [0.2127, 0.7151, 0.0722], [0.0178, 0.1095, 0.8727]], np.float32)
_TO_LAB = np.array([[0, 116 * 2.55, 0], [500, -500, 0], [0, 200, -200]], np.float32)


def coreset(tokens: np.ndarray, size: int) -> np.ndarray:
    """So many of the tokens, each the farthest from those before it (greedy k-centre; Gonzalez, 1985)."""
    chosen = [int((tokens @ tokens.mean(axis=0)).argmax())]
    covered = tokens @ tokens[chosen[0]]
    for _ in range(size - 1):
        chosen.append(int(covered.argmin()))
        np.maximum(covered, tokens @ tokens[chosen[-1]], out=covered)
    return tokens[chosen].astype(np.float16)


class Matches(NamedTuple):
    """Each patch's nearest patch within each part of a bank."""

    bank: np.ndarray  # (parts, patches of a part, values)
    cosines: Array  # (patches, parts)
    places: Array

    @classmethod
    def of(cls, tokens: Array, bank: np.ndarray) -> "Matches":
        def nearest(number: Size) -> tuple[Array, Array]:
            block = tokens[number * BLOCK_PATCHES : (number + 1) * BLOCK_PATCHES]
            cosines = (block @ bank.reshape(-1, bank.shape[2]).T).reshape(-1, *bank.shape[:2])
            places = cosines.argmax(axis=2)
            return np.take_along_axis(cosines, places[..., None], 2)[..., 0], places

        blocks = math.ceil(tokens.shape[0] / BLOCK_PATCHES)
        return cls(bank, *concatenated(blocks, nearest, spread=map_in_threads))

    def distances(self, allowed: np.ndarray) -> Array:
        """(patches,) The cosine distance to the nearest patch of the `allowed` parts."""
        return np.maximum(1 - self.cosines[:, allowed].max(axis=1), 1e-4)

    def nearest(self, allowed: np.ndarray, patches: Array) -> Array:
        parts = np.where(allowed, self.cosines[patches], -2).argmax(axis=1)
        places = np.take_along_axis(self.places[patches], parts[:, None], 1)[:, 0]
        return take(self.bank.reshape(-1, self.bank.shape[2]), parts * self.bank.shape[1] + places)


def flaw_scores(distances: Array, patches: Patches) -> Array:
    """A flaw is far from normal patches, and mostly rare within its own image too."""
    down, across = ((arange(length) > 0) & (arange(length) < length - 1) for length in patches.shape)
    weights = np.where(down[:, None] & across, np.float32(1), np.float32(RIM_WEIGHT)).ravel()
    scores = distances ** (1 - RARITY_POWER) * patches.deep_rarity**RARITY_POWER * weights
    # A part of another batch is a little far everywhere, so half of the median is forgiven.
    return np.maximum(scores - np.median(scores) / 2, 1e-4)


def anomaly_of(scores: Array) -> Array:
    """The mean of the few highest scores, however large the frame."""
    return np.sort(scores.ravel())[-SCORED_PATCHES:].mean()


def subject_scores(patches: Patches) -> Array:
    """How far each patch lies from even the nearest fifth of its own image, in texture and in colour."""
    colours = _lab(resize(patches.frame, *patches.shape).reshape(-1, 3))
    distances = np.linalg.norm(colours[:, None] - compared(colours), axis=2)
    apart = np.quantile(distances, COMMON_SHARE, axis=1, method="lower")
    return _standardised(rarity(patches.middle, COMMON_SHARE), 1e-3) + _standardised(
        apart, LEAST_COLOUR_SPREAD
    )


def _lab(colours: Array) -> Array:
    """CIE Lab of uint8 (n, 3) sRGB, but for an offset."""
    xyz = take(_LINEAR, colours) @ _TO_XYZ.T
    return np.where(xyz > 0.008856, np.cbrt(xyz), 7.787 * xyz + 16 / 116) @ _TO_LAB.T


def _standardised(values: Array, least_spread: float) -> Array:
    return (values - np.median(values)) / np.maximum(values.std(), least_spread)


def smoothed(scores: Array, shape: tuple[Size, ...], sigma: float, fade: bool = False) -> Array:
    """As a (rows, columns) map. With `fade`, the edges count for less."""
    return blurred(scores.reshape(shape), sigma, "zero" if fade else "repeat")
