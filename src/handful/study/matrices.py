"""A draw's features, through the pipeline of `handful fit`, and kept for the methods that share them."""

import threading
from typing import Any, NamedTuple

import numpy as np

from handful.features.extraction import extract
from handful.features.extractor import view_values
from handful.features.machine import Machine
from handful.features.registry import VIEWS, ImageView
from handful.model.recipe import Recipe
from handful.study.data import Images
from handful.training.pipeline import plan_extraction


class Part(NamedTuple):
    rows: np.ndarray  # of the images that could be read as the draw's own are
    X: np.ndarray


class Matrices(NamedTuple):
    train: Part
    test: Part
    shape: tuple[int, int, int] | None  # of an image, if the features are its pixels


def extract_matrices(
    drawn: Images, test: Images, recipe: Recipe, mask_centre: float, machine: Machine
) -> Matrices:
    """The preparation is learned from the draw alone."""
    assert recipe.features is not None
    view = VIEWS[recipe.features]
    preparation, extractor = plan_extraction(drawn.collection(), recipe, machine)
    side = recipe.size or view.size if isinstance(view, ImageView) and view.is_picture else None
    shape = (side, side, preparation.intensity.bands) if side else None

    def part(images: Images) -> Part:
        extracted = extract(images.items, preparation, extractor, machine)
        X = view_values(view.name, extracted.features)
        return Part(extracted.rows, _masked(X, shape, mask_centre) if shape and mask_centre else X)

    return Matrices(part(drawn), part(test), shape)


class DrawMatrices:
    """Holds the matrices of the draw that was asked for last. Jobs come draw by draw."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._drawn = b""
        self._kept: dict[Any, Matrices] = {}

    def __reduce__(self) -> tuple[type["DrawMatrices"], tuple[()]]:
        return type(self), ()

    def get(
        self, drawn: Images, test: Images, recipe: Recipe, mask_centre: float, machine: Machine
    ) -> Matrices:
        with self._lock:
            if self._drawn != drawn.digests.tobytes():
                self._drawn, self._kept = drawn.digests.tobytes(), {}
            if (view := (recipe.features, recipe.size)) not in self._kept:
                self._kept[view] = extract_matrices(drawn, test, recipe, mask_centre, machine)
            return self._kept[view]


def _masked(rows: np.ndarray, shape: tuple[int, int, int], share: float) -> np.ndarray:
    """Black out a central square whose side is `share` of the image's."""
    margin = int(shape[0] * (1 - share) / 2)
    images = rows.reshape(len(rows), *shape).copy()
    images[:, margin : shape[0] - margin, margin : shape[1] - margin] = 0
    return images.reshape(rows.shape)
