"""Tells images that are unlike anything in the training set, by the distance to their nearest neighbours."""

from collections.abc import Mapping
from functools import cached_property

import msgspec
import numpy as np

from handful.heads.kernels import Similarity
from handful.heads.labels import Labels

REFERENCE_IMAGES = 2000


class Reference(msgspec.Struct, frozen=True, dict=True):
    similarity: Similarity
    points: np.ndarray  # float16 (m, values), scaled

    @cached_property
    def _points(self) -> np.ndarray:
        return self.points.astype(np.float32)

    def squared_distances(self, rows: np.ndarray) -> np.ndarray:
        scaled, points = self.similarity.scaled(rows), self._points
        lengths = np.add.outer(*(np.einsum("ij,ij->i", each, each) for each in (scaled, points)))
        return np.asarray(np.maximum(lengths - 2 * scaled @ points.T, 0) / points.shape[1])


class Familiarity(msgspec.Struct, frozen=True):
    views: dict[str, Reference]
    limit: float

    def strangeness(self, views: Mapping[str, np.ndarray]) -> np.ndarray:
        return np.asarray(_distances(self.views, views).min(axis=1) / self.limit)


def _distances(references: Mapping[str, Reference], views: Mapping[str, np.ndarray]) -> np.ndarray:
    return np.asarray(np.sqrt(sum(each.squared_distances(views[name]) for name, each in references.items())))


def learn_familiarity(views: Mapping[str, np.ndarray], labels: Labels) -> Familiarity:
    rows = labels.sample(REFERENCE_IMAGES)
    views = {name: values[rows] for name, values in views.items()}
    references = {}
    for name, values in views.items():
        similarity = Similarity.learn(values)
        references[name] = Reference(similarity, similarity.scaled(values).astype(np.float16))
    distances = _distances(references, views)
    distances[labels.groups[rows, None] == labels.groups[rows]] = np.inf
    return Familiarity(references, float(np.quantile(distances.min(axis=1), 0.98)) * 1.05)
