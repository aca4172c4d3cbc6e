"""Learns from unlabelled images, by giving each the soft label that all the other images predict for it.

This is self-training with soft labels, in the manner of label propagation (Zhu and Ghahramani, 2002).
Rows are the pool first, then the labelled images and their augmentations. No label is ever made hard, and an
image's own guess does not vote for it, so early mistakes can be undone.
"""

from collections.abc import Sequence

import numpy as np

from handful.heads.labels import Labels
from handful.heads.ridge import augmented_rows, ridges, targets
from handful.heads.stacking import softmax
from handful.runtime.devices import inverse

POOL_RIDGE = 0.1  # guessed labels are fitted less closely than given ones
ROUNDS = 15
BOLDNESS = 1.2  # multiplies the logits
LEAST_CERTAINTY = 0.75  # on average, from chance (0) to 1; fainter guesses would drown the real labels
# Lifts the classes that are guessed rarely. Full balance would wreck a pool that is not balanced.
LEAN_TO_BALANCE = 0.85


class PoolSystem:
    """One member's kernel ridge regression over the pool and the labelled rows together."""

    def __init__(self, kernel: np.ndarray, labels: Labels, augmentations: int, device: str) -> None:
        self.images, self.augmentations = len(labels), augmentations
        self.pool = len(kernel) - augmentations * len(labels)
        ridge = np.concatenate(
            [np.full(self.pool, POOL_RIDGE, np.float32), np.tile(ridges(labels), augmentations)]
        )
        self.precision = inverse(kernel + np.diag(ridge), device)
        self.given = np.tile(targets(labels), (augmentations, 1))

    def dual_coef(self, guessed: np.ndarray) -> np.ndarray:
        return np.asarray(self.precision @ np.vstack([guessed, self.given]))

    def own_votes(self, guessed: np.ndarray) -> np.ndarray:
        """(pool, classes) Each unlabelled image's scores, less those it would get if left out."""
        leverage = 1 / self.precision.diagonal()[: self.pool] - POOL_RIDGE
        return np.asarray(leverage[:, None] * self.dual_coef(guessed)[: self.pool])

    def rows_of(self, images: np.ndarray) -> np.ndarray:
        return np.asarray(self.pool + augmented_rows(images, self.images, self.augmentations))

    def held_out(self, guessed: np.ndarray, images: np.ndarray) -> np.ndarray:
        rows = self.rows_of(images)
        residuals = np.linalg.solve(self.precision[np.ix_(rows, rows)], self.dual_coef(guessed)[rows])
        return np.asarray(self.given[images] - residuals[: len(images)])

    def pool_equations(self, left_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(A, b) such that the pool's dual_coef are `A @ guessed + b`, with `left_out` images removed."""
        rows, top = self.rows_of(left_out), self.precision[: self.pool]
        if len(rows):
            block = np.linalg.solve(self.precision[np.ix_(rows, rows)], self.precision[rows])
            top = top - top[:, rows] @ block
            top[:, rows] = 0
        return np.ascontiguousarray(top[:, : self.pool]), top[:, self.pool :] @ self.given


def guess_labels(
    systems: Sequence[PoolSystem],
    weights: Sequence[float],
    left_out: np.ndarray,
    fixed: np.ndarray | float = 0,
) -> np.ndarray:
    """Centred soft labels for the pool, (pool, classes), that owe nothing to the `left_out` images.

    `fixed` are logits that owe nothing to any label.
    """
    members = [
        (weight, *each.pool_equations(left_out)) for each, weight in zip(systems, weights, strict=True)
    ]
    logits = fixed + np.sum(
        [-weight * np.linalg.solve(matrix, offset) for weight, matrix, offset in members], axis=0
    )
    for _ in range(ROUNDS):
        guessed = _soft_labels(logits)
        from_the_others = fixed + sum(
            weight * (guessed - (matrix @ guessed + offset) / np.diag(matrix)[:, None])
            for weight, matrix, offset in members
        )
        logits = (logits + from_the_others) / 2
    return _soft_labels(logits)


def _soft_labels(logits: np.ndarray) -> np.ndarray:
    classes = logits.shape[1]
    for _ in range(30):
        if softmax(BOLDNESS * logits).max(axis=1).mean() >= LEAST_CERTAINTY + (1 - LEAST_CERTAINTY) / classes:
            break
        logits = 1.15 * logits
    lift = np.zeros(classes)
    for _ in range(10):
        shares = classes * softmax(logits + lift).mean(axis=0)
        lift = (lift - LEAN_TO_BALANCE * np.log(shares + 0.01)) / 2
    return np.asarray(softmax(BOLDNESS * (logits + lift)) - 1 / classes, np.float32)
