"""Tells images that are unlike anything in the training set.

Two signs are added: a long way to the nearest training image (Sun et al., 2022), which gives away other kinds
of picture, and a weak score for even the likeliest class (Hendrycks et al., 2022), which gives away a class
that was never labelled.
"""

from collections.abc import Mapping
from functools import cached_property

import msgspec
import numpy as np

from handful.heads.labels import Labels

REFERENCE_IMAGES = 2000
WEAKNESS_WEIGHT = 0.6
LIMIT = 2.25  # deviations beyond what held-out training images show; about 2% of new ones pass it


class Reference(msgspec.Struct, frozen=True, dict=True):
    """The training images in one view, scaled so that each view has the same total variance."""

    mean: np.ndarray
    scale: np.ndarray
    points: np.ndarray  # float16 (m, values)

    @classmethod
    def of(cls, values: np.ndarray) -> "Reference":
        values = values.astype(np.float32)
        deviation = values.std(axis=0)
        scale = deviation + deviation.mean() + 1e-4
        scale *= max(np.linalg.norm(deviation / scale), 1e-3)
        return cls(values.mean(axis=0), scale, ((values - values.mean(axis=0)) / scale).astype(np.float16))

    @cached_property
    def _points(self) -> np.ndarray:
        return self.points.astype(np.float32)

    def squared_distances(self, rows: np.ndarray) -> np.ndarray:
        scaled = (rows.astype(np.float32) - self.mean) / self.scale
        lengths = np.add.outer(*(np.einsum("ij,ij->i", each, each) for each in (scaled, self._points)))
        return np.asarray(np.maximum(lengths - 2 * scaled @ self._points.T, 0))


class Usual(msgspec.Struct, frozen=True):
    """Where a measure lies for held-out training images, and how much it varies."""

    middle: float
    deviation: float

    @classmethod
    def of(cls, values: np.ndarray, least_deviation: float) -> "Usual":
        low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
        # A stray picture in the training set must not make everything look usual.
        tamed = values.clip(low - (high - low), high + (high - low))
        return cls(float(middle), max(float(tamed.std()), least_deviation, 1e-6))

    def excess(self, values: np.ndarray) -> np.ndarray:
        return np.asarray((values - self.middle) / self.deviation)


class Novelty(msgspec.Struct, frozen=True):
    views: dict[str, Reference]
    distance: Usual
    weakness: Usual | None  # None when no image could be held out
    limit: float

    def scores(self, views: Mapping[str, np.ndarray], logits: np.ndarray) -> np.ndarray:
        """(n,) Above 1, an image is unfamiliar."""
        return np.asarray(self._excess(_distances(self.views, views).min(axis=1), logits) / self.limit)

    def are_duplicates(self, views: Mapping[str, np.ndarray]) -> np.ndarray:
        """(n,) Whether each image is far closer to one training image than distinct images come."""
        nearest, second = np.sort(_distances(self.views, views), axis=1)[:, :2].T
        return np.asarray((nearest < 0.3 * self.distance.middle) & (nearest < 0.35 * second))

    def _excess(self, distances: np.ndarray, logits: np.ndarray) -> np.ndarray:
        excess = self.distance.excess(distances)
        if self.weakness is None:
            return excess
        # A logistic head is most sure of itself far from the data, so strength earns only a little.
        return np.asarray(excess + WEAKNESS_WEIGHT * np.maximum(self.weakness.excess(_weakness(logits)), -2))


def _distances(references: Mapping[str, Reference], views: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.asarray(np.sqrt(sum(each.squared_distances(views[name]) for name, each in references.items())))


def _weakness(logits: np.ndarray) -> np.ndarray:
    return np.asarray(logits.mean(axis=1) - logits.max(axis=1))


def learn_novelty(views: Mapping[str, np.ndarray], held_out: np.ndarray, labels: Labels) -> Novelty:
    """Learn what is usual from each training image's nearest neighbour outside its own group."""
    rows = labels.sample(REFERENCE_IMAGES)
    views = {name: values[rows] for name, values in views.items()}
    references = {name: Reference.of(values) for name, values in views.items()}
    distances = _distances(references, views)
    same_group = labels.groups[rows, None] == labels.groups[rows]
    distances[np.eye(len(rows), dtype=bool) if same_group.all() else same_group] = np.inf
    nearest, logits = distances.min(axis=1), held_out[rows]

    testable = labels.testable[rows]
    weakness = None
    if testable.mean() > 0.5:
        nearest, logits = nearest[testable], logits[testable]
        weakness = Usual.of(_weakness(logits), 0.1 * abs(float(np.median(_weakness(logits)))))
    unlimited = Novelty(references, Usual.of(nearest, 0.04 * float(np.median(nearest))), weakness, 1)
    excess = unlimited._excess(nearest, logits)
    usual = Usual.of(excess, 1.0)
    # Few images say little about the tail of their kind, so the limit then lies further out.
    limit = usual.middle + usual.deviation * (LIMIT + 6 / len(excess))
    return msgspec.structs.replace(
        unlimited, limit=max(limit, float(np.quantile(excess, 0.96, method="lower")))
    )
