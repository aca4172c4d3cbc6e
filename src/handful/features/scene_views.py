"""The scene descriptor as a view: once for each triple of an image's bands."""

import numpy as np

from handful.features.pixels import colour_triples
from handful.features.scene import scene_descriptor


def whole(image: np.ndarray) -> np.ndarray:
    return np.concatenate([scene_descriptor(triple) for triple in colour_triples(image)])


def reduced(image: np.ndarray) -> np.ndarray:
    return np.concatenate([scene_descriptor(triple, reduced=True) for triple in colour_triples(image)])


def parts(descriptors: np.ndarray) -> dict[str, np.ndarray]:
    """Split rows of `whole` into three views, compressed so that large values do not rule a distance."""
    values = descriptors.reshape(len(descriptors), -1, 540)
    colour, edges, texture = (part.reshape(len(values), -1) for part in np.split(values, [96, 315], axis=2))
    return {
        "colour": np.sqrt(colour),
        "edges": np.sqrt(edges),
        "texture": np.sign(texture) * np.log1p(np.abs(texture)),
    }
