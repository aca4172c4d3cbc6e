"""Finds shots of one scene or object: another exposure, or the same background with something moved.

Two images are related if their detail agrees far better than either's does with the rest of the set. What the
whole set shares, such as the outline of an aligned part or the grain of a material, counts for nothing.
"""

import cv2
import numpy as np

from handful.trust.neighbours import leaves, outline_of
from handful.trust.same_picture import FAINTEST_DETAIL, is_busy

LEAST_IMAGES = 6  # with fewer, nothing says what an unrelated pair looks like
LEAST_SIDE = 24  # pixels; smaller images have so little detail that it agrees by chance
LEAST_CORRELATION = 0.4
LEAST_DEVIATIONS = 8
LEAST_SPREAD = 0.025  # of the correlations between unrelated noise
LARGEST_SHIFT = 3  # pixels of the sketch
TREES = 3


def same_scene_pairs(sketches: np.ndarray) -> np.ndarray:
    """(pairs, 2) rows. An outline on a flat ground has too little detail to prove anything."""
    busy = np.flatnonzero([is_busy(sketch) for sketch in sketches])
    if len(busy) < LEAST_IMAGES:
        return np.zeros((0, 2), int)
    outlines = np.stack([outline_of(sketches[row]) for row in busy])
    found = [
        busy[leaf][_standing_out(_correlations(sketches[busy[leaf]]))] for leaf in leaves(outlines, TREES)
    ]
    return np.concatenate(found)


def _own_detail(sketches: np.ndarray) -> np.ndarray:
    """Detail of about unit size everywhere, less the set's mean, and whitened by the set's spectrum."""
    details = np.empty(sketches.shape, np.float32)
    for detail, sketch in zip(details, sketches, strict=True):
        grey = sketch.astype(np.float32)
        band = cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 2.5)
        detail[:] = band / (cv2.blur(np.abs(band), (7, 7)) + FAINTEST_DETAIL)
    spectra = np.fft.rfft2(details - details.mean(axis=0))
    usual = np.sqrt(np.mean(np.abs(spectra) ** 2, axis=0))
    return np.fft.irfft2(spectra / (usual + 0.5 * usual.mean() + 1e-6)).astype(np.float32)


def _correlations(sketches: np.ndarray) -> np.ndarray:
    """(n, n) The best correlation of two images' own detail under any small shift."""
    details, reach = _own_detail(sketches), LARGEST_SHIFT
    end = details.shape[1] - reach

    def shifted(down: int, right: int) -> np.ndarray:
        rows = details[:, reach + down : end + down : 2, reach + right : end + right : 2].reshape(
            len(details), -1
        )
        return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-6)))

    still = shifted(0, 0)
    best = still @ still.T
    for down in range(reach + 1):  # the transpose has the shifts upward
        for right in range(-reach if down else 1, reach + 1):
            np.maximum(best, still @ shifted(down, right).T, out=best)
    return np.asarray(np.maximum(best, best.T))


def _standing_out(correlations: np.ndarray) -> np.ndarray:
    """The pairs that are outliers for both of their images, on Fisher's scale."""
    fisher = np.arctanh(correlations.clip(-0.999, 0.999))
    others = fisher[~np.eye(len(fisher), dtype=bool)].reshape(len(fisher), -1)
    # These quantiles stay among unrelated images while a group holds under a third of the set.
    low, middle, high = np.quantile(others, [0.3, 0.5, 0.66], axis=1, keepdims=True)
    excess = (fisher - middle) / np.maximum((high - low) / 0.94, LEAST_SPREAD)
    related = (np.minimum(excess, excess.T) >= LEAST_DEVIATIONS) & (correlations >= LEAST_CORRELATION)
    return np.argwhere(np.triu(related, 1))
