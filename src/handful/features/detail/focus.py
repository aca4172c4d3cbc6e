"""Scores each patch: by its distance to the patches of normal images, or to the rest of its own image.

The first is the method of PatchCore (Roth et al., 2022) and AnomalyDINO (Damm et al., 2025).
"""

from typing import NamedTuple

import cv2
import numpy as np

from handful.features.detail.patches import Patches, compared, rarity
from handful.images.geometry import resize
from handful.runtime.threads import map_in_threads

BLOCK_PATCHES = 400
SCORED_PATCHES = 4
RARITY_POWER = 0.25
RIM_WEIGHT = 0.9  # patches at the frame's edge lack context, and vary more
COMMON_SHARE = 0.2  # what fills this much of an image is its background
LEAST_COLOUR_SPREAD = 4.0  # in 8-bit Lab; less is the unevenness of a plain surface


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
    cosines: np.ndarray  # (patches, parts)
    places: np.ndarray

    @classmethod
    def of(cls, tokens: np.ndarray, bank: np.ndarray) -> "Matches":
        def nearest(start: int) -> tuple[np.ndarray, np.ndarray]:
            block = tokens[start : start + BLOCK_PATCHES]
            cosines = (block @ bank.reshape(-1, bank.shape[2]).T).reshape(len(block), *bank.shape[:2])
            places = cosines.argmax(axis=2)
            return np.take_along_axis(cosines, places[..., None], 2)[..., 0], places

        blocks = map_in_threads(nearest, range(0, len(tokens), BLOCK_PATCHES))
        return cls(bank, *map(np.vstack, zip(*blocks, strict=True)))

    def distances(self, allowed: np.ndarray) -> np.ndarray:
        """(patches,) The cosine distance to the nearest patch of the `allowed` parts."""
        return np.asarray(np.maximum(1 - self.cosines[:, allowed].max(axis=1), 1e-4))

    def nearest(self, allowed: np.ndarray, patches: np.ndarray) -> np.ndarray:
        parts = np.where(allowed, self.cosines[patches], -2).argmax(axis=1)
        return np.asarray(self.bank[parts, self.places[patches, parts]])


def flaw_scores(distances: np.ndarray, patches: Patches) -> np.ndarray:
    """A flaw is far from normal patches, and mostly rare within its own image too."""
    scores = (distances ** (1 - RARITY_POWER) * patches.deep_rarity**RARITY_POWER).reshape(patches.shape)
    scores[[0, -1]] *= RIM_WEIGHT
    scores[1:-1, [0, -1]] *= RIM_WEIGHT
    # A part of another batch is a little far everywhere, so half of the median is forgiven.
    return np.asarray(np.maximum(scores - np.median(scores) / 2, 1e-4)).ravel()


def anomaly_of(scores: np.ndarray) -> float:
    """The mean of the few highest scores, however large the frame."""
    return float(np.sort(scores, axis=None)[-SCORED_PATCHES:].mean())


def subject_scores(patches: Patches) -> np.ndarray:
    """How far each patch lies from even the nearest fifth of its own image, in texture and in colour."""
    colours = (
        resize(cv2.cvtColor(patches.frame, cv2.COLOR_RGB2LAB), *patches.shape)
        .reshape(-1, 3)
        .astype(np.float32)
    )
    others = compared(colours)
    apart = np.quantile(
        np.linalg.norm(colours[:, None] - others, axis=2), COMMON_SHARE, axis=1, method="lower"
    )
    texture = _standardised(rarity(patches.middle, COMMON_SHARE), 1e-3)
    return np.asarray(texture + _standardised(apart, LEAST_COLOUR_SPREAD))


def _standardised(values: np.ndarray, least_spread: float) -> np.ndarray:
    return np.asarray((values - np.median(values)) / max(float(values.std()), least_spread))


def smoothed(scores: np.ndarray, shape: tuple[int, ...], sigma: float, fade: bool = False) -> np.ndarray:
    """As a (rows, columns) map. With `fade`, the edges count for less."""
    border = cv2.BORDER_CONSTANT if fade else cv2.BORDER_REPLICATE
    return cv2.GaussianBlur(scores.reshape(shape), (0, 0), sigma, borderType=border)
