"""Scores an image by its likeness to the words for each class (Radford et al., 2021). It needs no label."""

import msgspec
import numpy as np

from handful.graphs import Array
from handful.graphs.vectors import unit

SCALE = 10.0  # brings SigLIP's cosines to about the size of a ridge regression's scores


class NameTerm(msgspec.Struct, frozen=True):
    view: str
    directions: np.ndarray  # (classes, values)
    offsets: np.ndarray  # (classes,)

    def __post_init__(self) -> None:
        if self.directions.shape[:-1] != self.offsets.shape:
            raise ValueError("The arrays of the class names do not fit together.")

    @classmethod
    def centred(cls, view: str, directions: np.ndarray, rows: np.ndarray, weights: np.ndarray) -> "NameTerm":
        """Some words suit every image of a collection, so each class starts from its mean over `rows`."""
        term = cls(view, SCALE * (directions - directions.mean(axis=0)), np.zeros(len(directions)))
        return cls(view, term.directions, -weights @ term.scores(rows))

    def times(self, weight: float) -> "NameTerm":
        return NameTerm(self.view, (weight * self.directions).astype(np.float32), weight * self.offsets)

    def scores(self, rows: Array) -> Array:
        return unit(rows.astype(np.float32)) @ self.directions.T + self.offsets
