"""The scene descriptor and its three parts as views: once for each triple of an image's bands."""

import numpy as np

from handful.features.pixels import colour_triples
from handful.features.scene import scene_descriptor


def whole(image: np.ndarray) -> np.ndarray:
    return np.concatenate([scene_descriptor(triple) for triple in colour_triples(image)])


def reduced(image: np.ndarray) -> np.ndarray:
    return np.concatenate([scene_descriptor(triple, reduced=True) for triple in colour_triples(image)])


# The parts of rows of `whole`, compressed so that large values do not rule a distance.


def colour(descriptors: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(_part(descriptors, slice(96))))


def edges(descriptors: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(_part(descriptors, slice(96, 315))))


def texture(descriptors: np.ndarray) -> np.ndarray:
    values = _part(descriptors, slice(315, None))
    return np.asarray(np.sign(values) * np.log1p(np.abs(values)))


def _part(descriptors: np.ndarray, columns: slice) -> np.ndarray:
    return descriptors.reshape(len(descriptors), -1, 540)[..., columns].reshape(len(descriptors), -1)
