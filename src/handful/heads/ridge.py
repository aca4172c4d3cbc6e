"""Kernel ridge regression onto the classes, with each image's score as if its fold had been left out.

The regression is that of Saunders, Gammerman and Vovk (1998), and the closed form for a fold that of An, Liu
and Venkatesh (2007). Rows hold the n images, then the first augmentation of each, and so on.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from handful.heads.labels import Labels
from handful.runtime.devices import inner_products, inverse
from handful.runtime.threads import map_in_threads

RIDGE = 0.03
BLOCK_ROWS = 1000


class Solution(NamedTuple):
    dual_coef: np.ndarray  # (rows or landmarks, classes)
    held_out: np.ndarray  # (n, classes)


def targets(labels: Labels) -> np.ndarray:
    return np.asarray(labels.one_hot - 1 / labels.class_count, np.float32)


def ridges(labels: Labels) -> np.ndarray:
    """(n,) A ridge that grows with an image's class is the same as weighting the classes equally."""
    counts = labels.counts[labels.classes]
    return np.asarray(RIDGE * counts / max(counts.min(), min(5, counts.max())), np.float32)


class ExactFit:
    """With A = (K + ridge)^-1 and a = A t, leaving out the rows F gives them t_F - (A_FF)^-1 a_F."""

    def __init__(
        self, kernel: np.ndarray, labels: Labels, device: str = "cpu", wanted: np.ndarray | None = None
    ) -> None:
        self.labels, self.augmentations = labels, len(kernel) // len(labels)
        self.wanted = targets(labels) if wanted is None else wanted
        self.precision = inverse(kernel + np.diag(np.tile(ridges(labels), self.augmentations)), device)
        self.dual_coef = self.precision @ np.tile(self.wanted, (self.augmentations, 1))

    def held_out(self, absent: np.ndarray | None = None) -> np.ndarray:
        """(n, classes) Each image's scores without its own fold, and without the `absent` images too."""
        scores = self.wanted.copy()
        for images in self.labels.fold_rows:
            gone = images if absent is None else np.concatenate([images, np.setdiff1d(absent, images)])
            rows = augmented_rows(gone, len(self.labels), self.augmentations)
            residuals = np.linalg.solve(self.precision[np.ix_(rows, rows)], self.dual_coef[rows])
            scores[images] -= residuals[: len(images)]
        return scores


def augmented_rows(images: np.ndarray, image_count: int, augmentations: int) -> np.ndarray:
    """The rows of `images` and of all their augmentations."""
    return np.ravel(images + image_count * np.arange(augmentations)[:, None])


def solve_low_rank(
    kernel_to_landmarks: Callable[[np.ndarray], np.ndarray],
    among_landmarks: np.ndarray,
    labels: Labels,
    augmentations: int,
    device: str = "cpu",
) -> Solution:
    """The same fit in the span of some landmark rows, in linear time (Nystrom; Williams and Seeger, 2001)."""
    n, size = len(labels), len(among_landmarks)
    jitter = 1e-4 * np.eye(size)  # repeated images would make the landmarks' kernel singular
    whitener = np.linalg.cholesky(inverse(among_landmarks + jitter, device)).T.astype(np.float32)
    wanted, weights = targets(labels), ridges(labels)[:, None] ** -0.5

    embedded = np.empty((n, size), np.float16)

    def sums(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        features = inner_products(kernel_to_landmarks(rows), whitener, device)
        embedded[rows[rows < n]] = features[rows < n]
        features *= weights[rows % n]
        return inner_products(features.T, features.T, device), features.T @ (wanted * weights)[rows % n]

    blocks = [
        (fold, block)
        for fold, images in enumerate(labels.fold_rows)
        for block in np.array_split(
            augmented_rows(images, n, augmentations), -(-len(images) * augmentations // BLOCK_ROWS)
        )
    ]
    # One place more than there are folds: the last stays empty, and so gives the fit to all images.
    grams = np.zeros((len(labels.fold_rows) + 1, size, size), np.float32)
    moments = np.zeros((len(grams), size, labels.class_count))
    for (fold, _), (gram, moment) in zip(blocks, map_in_threads(sums, (b for _, b in blocks)), strict=True):
        grams[fold] += gram
        moments[fold] += moment

    total, total_moment = grams.sum(axis=0, dtype=np.float64) + np.eye(size), moments.sum(axis=0)
    *by_fold, whole = map_in_threads(
        lambda fold: np.linalg.solve(total - grams[fold], total_moment - moments[fold]), range(len(grams))
    )
    held_out = np.empty_like(wanted)
    for images, solution in zip(labels.fold_rows, by_fold, strict=True):
        held_out[images] = embedded[images].astype(np.float32) @ solution
    return Solution((whitener.T @ whole).astype(np.float32), held_out)
