"""How alike images look: to a model, in the views that counted most, or before any label is known."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import islice

import numpy as np

from handful.features.extractor import Extractor, Features, extracted_as, view_values
from handful.features.registry import (
    CLOSER,
    DEEP_MEAN,
    MAIN,
    MIDDLE_MEAN,
    SHALLOW_MEAN,
    SKETCH,
    TOKEN,
    VIEWS,
    detail_views,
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
        known = {name: each[rows] for name, each in features.items()}
        return cls(rows, _mean_gram(_weights_of(model), known, _kernels_of(model)))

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
    shapes = [view.name for view in VIEWS.values() if view.family and extracted_as(view) is SKETCH]
    if extractor.backbones:
        sharpest = CLOSER if CLOSER in extractor.backbones else MAIN
        kinds = [
            [TOKEN.key(sharpest)],
            [view.key() for view in (SHALLOW_MEAN, MIDDLE_MEAN, DEEP_MEAN)],
            shapes,
        ]
    else:
        kinds = [[key for family in extractor.families() for key in family if key not in shapes], shapes]
    return {key: 1 / len(kind) for kind in kinds for key in kind}


def likeness_to(model: Model, known: Features) -> Callable[[Features], np.ndarray]:
    """A function that gives the (n, known) likeness of other images to these."""
    return _likeness(_weights_of(model), known, _kernels_of(model))


def _weights_of(model: Model) -> dict[str, float]:
    if model.is_detector:  # its one view is a score, which says nothing of looks
        return {view.name: view.weights["flaw"] for view in detail_views("flaw") if view.weights["flaw"]}
    always_seen = ((key, share) for key, share in model.shares.items() if key in model.first_head.views)
    return dict(islice(always_seen, MOST_VIEWS))


def _kernels_of(model: Model) -> dict[str, Kernel]:
    head = model.first_head
    terms = head.terms if isinstance(head, FusionHead) else {}
    return {key: term.kernel for key, term in terms.items()}


def _mean_gram(weights: Mapping[str, float], features: Features, kernels: Mapping[str, Kernel]) -> np.ndarray:
    return _likeness(weights, features, kernels)(features)


def _likeness(
    weights: Mapping[str, float], known: Features, kernels: Mapping[str, Kernel]
) -> Callable[[Features], np.ndarray]:
    """A view that has none of `kernels` learns one from the `known` images."""
    centres = {}
    for key in weights:
        values = view_values(key, known)
        kernel = kernels.get(key) or Kernel.learn(values, *look_up(key)[1].kernel)
        centres[key] = kernel, kernel.directions(values)

    def to_known(features: Features) -> np.ndarray:
        total = sum(
            weights[key]
            * kernel(points if features is known else kernel.directions(view_values(key, features)), points)
            for key, (kernel, points) in centres.items()
        )
        return np.asarray(total / sum(weights.values()), np.float32)

    return to_known
