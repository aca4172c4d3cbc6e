"""How alike new images and known ones look to a model."""

from collections.abc import Callable

import numpy as np

from handful.analysis.similarity import Similarity
from handful.features.extractor import Features
from handful.model import Model


def likeness_to(model: Model, known: Features) -> Callable[[Features], np.ndarray]:
    def likeness(features: Features) -> np.ndarray:
        both = {key: np.concatenate([features[key], values]) for key, values in known.items()}
        return Similarity.of(model, both, np.arange(len(both["tint"]))).gram[:1, 1:]

    return likeness
