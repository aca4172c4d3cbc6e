"""Two measures of how far an image lies from the training images in one view."""

from functools import cached_property

import msgspec
import numpy as np

from handful.graphs import Array
from handful.graphs.vectors import unit

RIDGE_SHARE = 0.1  # of the mean cosine distance between training images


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

    @cached_property
    def _squared_lengths(self) -> Array:
        return np.square(self._points).sum(axis=1)

    def squared_distances(self, rows: Array) -> Array:
        scaled = (rows.astype(np.float32) - self.mean) / self.scale
        lengths = np.square(scaled).sum(axis=1, keepdims=True) + self._squared_lengths
        return np.maximum(lengths - 2 * scaled @ self._points.T, 0)


class Subspace(msgspec.Struct, frozen=True, dict=True):
    """The span of the training images' directions.

    The residual is the share of a new direction that no mixture of them explains: the posterior variance of a
    Gaussian process with the cosine as its kernel. Unlike a distance to the nearest image, it does not grow
    with the variety within the classes.
    """

    points: np.ndarray  # float16 (m, values)

    @cached_property
    def _directions(self) -> np.ndarray:
        return _unit(self.points)

    @cached_property
    def _ridge_and_precision(self) -> tuple[float, np.ndarray]:
        gram = self._directions @ self._directions.T
        ridge = RIDGE_SHARE * max(1 - float(gram.mean()), 1e-5)
        return ridge, np.linalg.inv(gram + ridge * np.eye(len(gram)))

    def residuals(self, rows: Array) -> Array:
        cosines = _unit(rows) @ self._directions.T
        return 1 - (cosines @ self._ridge_and_precision[1] * cosines).sum(axis=1)

    def held_out_residuals(self, groups: np.ndarray) -> np.ndarray:
        """Those of its own points, each without its group."""
        ridge, precision = self._ridge_and_precision
        residuals = 1 / precision.diagonal()
        for group in np.flatnonzero(np.bincount(groups) > 1):
            rows = np.flatnonzero(groups == group)
            residuals[rows] = np.linalg.inv(precision[np.ix_(rows, rows)]).diagonal()
        return np.asarray(residuals - ridge)


def _unit(rows: Array) -> Array:
    """In float64, since the pooled layers of all images point almost the same way."""
    return unit(rows.astype(np.float64))
