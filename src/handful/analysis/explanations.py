"""For each image: the model's answer, where it looked, and the training images that are most like it."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from handful.analysis.heat_maps import Heat, find_heat, focus_heat
from handful.analysis.similarity import likeness_to
from handful.analysis.training_files import MOST_IMAGES
from handful.errors import UnreadableImageError
from handful.features.batch import Batch
from handful.features.detail.views import Look
from handful.features.extraction import extract
from handful.features.extractor import Extractor, Features
from handful.features.machine import Machine
from handful.images import Item
from handful.model import Model
from handful.model.prediction import Assessment, answers_of
from handful.runtime.threads import map_in_threads

SIMILAR_IMAGES = 3


class Example(NamedTuple):
    item: Item
    label: str


@dataclass(frozen=True)
class Explanation:
    item: Item
    answer: Assessment
    heat: Heat | None = None  # None if the image is unreadable
    similar: list[Example] = field(default_factory=list)


@dataclass(frozen=True)
class TrainingImages:
    examples: list[Example]
    features: Features

    @classmethod
    def among(cls, given: Sequence[Example], model: Model, machine: Machine) -> "TrainingImages":
        """Those of `given` that the model did learn from, going by their pixels."""
        if not given:
            return cls([], {})
        items, description = [each.item for each in given], "Finding the training images"
        read = extract(items, model.preparation, Extractor(), machine, description=description, needed=False)
        rows = read.rows[model.trained_on(read.digests)]
        rows = rows[:: len(rows) // (MOST_IMAGES + 1) + 1]
        if not len(rows):
            return cls([], {})
        seen = extract(
            [items[row] for row in rows], model.preparation, model.extractor, machine, description=description
        )
        return cls([given[row] for row in rows[seen.rows]], seen.features)


def explain_items(
    model: Model, items: Iterable[Item], training: TrainingImages, machine: Machine
) -> Iterator[Explanation]:
    likeness = likeness_to(model, training.features) if training.examples else None

    def explained(item: Item) -> Explanation:
        looks: list[Look] = []
        seen = Batch(model.preparation, model.extractor, machine, [item]).extract(on_look=looks.append)
        try:
            for cause in seen.unreadable.values():
                raise UnreadableImageError(cause)
            (answer,) = answers_of(model, [item.name], model.scores(seen.features), seen.digests)
            if looks:
                heat = focus_heat(model, looks[-1], tuple(seen.sizes[0]))
            else:
                heat = find_heat(model, item, machine, model.classes.index(str(answer.class_name)))
        except UnreadableImageError as error:
            return Explanation(item, Assessment(item.name, None, None, "unreadable", str(error), None))
        rows = np.argsort(-likeness(seen.features)[0], kind="stable")[:SIMILAR_IMAGES] if likeness else ()
        return Explanation(item, answer, heat, [training.examples[row] for row in rows])

    return map_in_threads(explained, items)
