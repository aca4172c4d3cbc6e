"""Finds the labels that people gave among a model's classes."""

from collections.abc import Iterable

from handful.datasets.names import match_classes
from handful.model import Model


def class_places(names: Iterable[str], model: Model) -> list[int]:
    """Each name's place among the model's classes, or -1. To a detector, every other class is anomalous."""
    return [1 if place < 0 and model.is_detector else place for place in match_classes(names, model.classes)]
