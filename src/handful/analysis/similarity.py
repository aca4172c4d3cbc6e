"""How alike images look: to a model, in the views that counted most, or before any label is known."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from handful.features.extractor import Extractor, Features, view_values
from handful.features.registry import (
    DEEP_MEAN,
    MIDDLE_MEAN,
    SHALLOW_MEAN,
    SKETCH,
    TOKEN,
    VIEWS,
    DerivedView,
    look_up,
)
from handful.heads.fusion_head import FusionHead
from handful.heads.kernels import Kernel
from handful.model import Model

MOST_VIEWS = 6


@dataclass(frozen=True)
class Similarity:
    rows: np.ndarray  # ascending
    gram: np.ndarray  # (rows, rows), about 1 for the same image

    @classmethod
    def of(cls, model: Model, features: Features, rows: np.ndarray) -> "Similarity":
        rows = np.unique(rows)
        terms = model.head.terms if isinstance(model.head, FusionHead) else {}
        kernels = {key: term.kernel for key, term in terms.items()}
        shares = dict(islice(model.shares.items(), MOST_VIEWS))
        return cls(rows, _mean_gram(shares, {name: each[rows] for name, each in features.items()}, kernels))

    def among(self, rows: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.rows, rows)
        return self.gram[np.ix_(places, places)]

    def nearest(self, row: int, groups: np.ndarray, count: int) -> list[int]:
        """The most alike images outside the row's own group, which was left out with it."""
        ranked = self.rows[np.argsort(-self.gram[np.searchsorted(self.rows, row)], kind="stable")]
        return [int(other) for other in ranked[groups[ranked] != groups[row]][:count]]


def similarity_without_labels(features: Features, extractor: Extractor) -> np.ndarray:
    """An (n, n) kernel in which each kind of view counts equally."""
    return _mean_gram(weights_without_labels(extractor), features, {})


def weights_without_labels(extractor: Extractor) -> dict[str, float]:
    shapes = [view.name for view in VIEWS.values() if isinstance(view, DerivedView) and view.source is SKETCH]
    if extractor.backbones:
        kinds = [[TOKEN.key()], [view.key() for view in (SHALLOW_MEAN, MIDDLE_MEAN, DEEP_MEAN)], shapes]
    else:
        kinds = [[key for family in extractor.families() for key in family if key not in shapes], shapes]
    return {key: 1 / len(kind) for kind in kinds for key in kind}


def _mean_gram(weights: Mapping[str, float], features: Features, kernels: Mapping[str, Kernel]) -> np.ndarray:
    """A view that has none of `kernels` learns one from these images."""

    def gram(key: str) -> np.ndarray:
        values = view_values(key, features)
        return (kernels.get(key) or Kernel.learn(values, *look_up(key)[1].kernel)).gram(values)

    return np.asarray(
        sum(weight * gram(key) for key, weight in weights.items()) / sum(weights.values()), np.float32
    )
