"""Asks the labels whether a crop would cut away evidence.

A dim cell or galaxy on a noisy ground looks like a radar chip. Clutter also differs by class, in its level
and grain, but that tells of the place and not of the object, so both are divided out here.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from handful.images.geometry import BLUR

FEWEST_IMAGES = 3  # of a class, for its median to stand up to one odd image
_RING_WIDTH = 3
_RING_PIXELS = 200  # a ring's mean needs this many to be steady
# The gaps between classes, in spots and in rings, that count. MSTAR's clutter reaches 1.5 and 0.4.
_TELLING = np.array([2.2, 0.7])
_PLAIN_NOISE = np.array([1.8, 0.2])


def structure_outside(image: np.ndarray, side: int) -> np.ndarray:
    """How far the brightest spots and the brightest ring outside a centre crop rise above the ground there.

    The unit is the depth of the ground's own dips, which holds both its noise and its patchiness.
    """
    down, across = (np.abs(np.arange(length) - (length - 1) / 2) for length in image.shape[:2])
    outside = np.maximum.outer(down, across) > side / 2
    if not outside.any():
        return _PLAIN_NOISE  # or a class of small chips would differ by its size alone
    values = cv2.GaussianBlur(image[..., 0].astype(np.float32), (0, 0), BLUR)[outside]
    dips, ground, spots = np.quantile(values, [0.1, 0.5, 0.99])
    rings = (np.hypot.outer(down, across)[outside] // _RING_WIDTH).astype(int)
    counts, sums = np.bincount(rings), np.bincount(rings, values)
    steady = counts >= _RING_PIXELS
    ring = np.max(sums[steady] / counts[steady], initial=ground)
    return np.asarray((np.array([spots, ring]) - ground) / max(ground - dips, 0.5))


def classes_differ(structures: Iterable[list[np.ndarray]]) -> bool:
    """Given `structure_outside` for the images of each class, whether some class has what another lacks."""
    typical = [np.median(members, axis=0) for members in structures if len(members) >= FEWEST_IMAGES]
    return bool(typical) and bool((np.ptp(typical, axis=0) > _TELLING).any())
