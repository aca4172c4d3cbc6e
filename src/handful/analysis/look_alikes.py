"""Puts images that look alike side by side, and finds more like a few among very many."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from handful.analysis.similarity import weights_without_labels
from handful.features.extractor import Extractor, Features, view_values
from handful.features.registry import look_up
from handful.heads.kernels import Kernel

COMPACT_VALUES = 256
RIDGE = 0.3


def side_by_side(gram: np.ndarray) -> np.ndarray:
    """An order in which neighbours are alike: optimal leaf ordering (Bar-Joseph et al., 2001)."""
    if len(gram) < 3:
        return np.arange(len(gram))
    from scipy.cluster.hierarchy import leaves_list, linkage

    squared = np.add.outer(gram.diagonal(), gram.diagonal()) - 2 * gram
    distances = np.sqrt(squared.clip(0))[np.triu_indices(len(gram), 1)]
    return np.asarray(leaves_list(linkage(distances, "ward", optimal_ordering=True)))


def likeness(gram: np.ndarray, wanted: Sequence[int], unwanted: Sequence[int]) -> np.ndarray:
    """(n,) Kernel ridge regression onto the `wanted`, so what the `unwanted` have too counts less."""
    known = [*wanted, *unwanted]
    targets = np.arange(len(known)) < len(wanted)
    dual_coef = np.linalg.solve(gram[np.ix_(known, known)] + RIDGE * np.eye(len(known)), targets)
    return np.asarray(gram[:, known] @ dual_coef)


@dataclass(frozen=True)
class Projection:
    """Shortens an image's views to a few values whose inner products rank look-alikes about as well.

    It is a random projection (Johnson and Lindenstrauss, 1984).
    """

    kernels: dict[str, Kernel]
    matrices: dict[str, np.ndarray]  # each (values, COMPACT_VALUES)

    @classmethod
    def learn(cls, features: Features, extractor: Extractor) -> "Projection":
        random, kernels, matrices = np.random.default_rng(0), {}, {}
        for key, weight in weights_without_labels(extractor).items():
            values = view_values(key, features)
            kernels[key] = Kernel.learn(values, *look_up(key)[1].kernel)
            matrices[key] = weight**0.5 * random.standard_normal(
                (values.shape[1], COMPACT_VALUES), np.float32
            )
        return cls(kernels, matrices)

    def __call__(self, features: Features) -> np.ndarray:
        """(n, COMPACT_VALUES), of unit length."""
        rows = np.sum(
            [
                kernel.directions(view_values(key, features)) @ self.matrices[key]
                for key, kernel in self.kernels.items()
            ],
            axis=0,
        )
        return np.asarray(rows / (np.linalg.norm(rows, axis=1, keepdims=True) + 1e-9))
