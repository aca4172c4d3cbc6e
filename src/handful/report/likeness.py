"""How alike images look to a model: one kernel over the views that counted most."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from handful.extraction import Features, single_view
from handful.fusion_recipe import shown_shares
from handful.heads.kernels import Similarity
from handful.model import Model, view_values

MOST_VIEWS = 6


@dataclass(frozen=True)
class Likeness:
    rows: np.ndarray  # ascending
    kernel: np.ndarray  # (rows, rows), about 1 for the same image

    @classmethod
    def of(cls, model: Model, features: Features, rows: np.ndarray) -> "Likeness":
        rows = np.unique(rows)
        kernel, total = np.zeros((len(rows),) * 2, np.float32), 0.0
        for share, similarity, values in _views(model, {name: each[rows] for name, each in features.items()}):
            directions = similarity.directions(values)
            kernel += share * similarity.kernel(directions, directions)
            total += share
        return cls(rows, kernel / np.float32(total))

    def among(self, rows: np.ndarray) -> np.ndarray:
        places = np.searchsorted(self.rows, rows)
        return self.kernel[np.ix_(places, places)]

    def nearest(self, row: int, groups: np.ndarray, count: int) -> list[int]:
        """The most alike images outside the row's own group, which was left out with it."""
        ranked = self.rows[np.argsort(-self.kernel[np.searchsorted(self.rows, row)], kind="stable")]
        return [int(other) for other in ranked[groups[ranked] != groups[row]][:count]]


def _views(model: Model, features: Features) -> Iterator[tuple[float, Similarity, np.ndarray]]:
    if model.fusion is None:
        assert model.recipe.features is not None
        values = single_view(model.recipe.features, features)
        yield 1.0, Similarity.learn(values), values
        return
    terms = model.fusion.terms
    shown_names = shown_shares(dict.fromkeys(terms, 0.0), model.extractor)
    shares = {name: model.shares[shown] for name, shown in zip(terms, shown_names, strict=True)}
    for name in sorted(shares, key=shares.__getitem__, reverse=True)[:MOST_VIEWS]:
        yield shares[name], terms[name].similarity, view_values(name, features)
