"""All that a fit needs, held in memory."""

from dataclasses import dataclass, replace

import numpy as np

from handful.features.extractor import Extractor, Features
from handful.images.preparation import Preparation
from handful.model.fitted import LabelValue
from handful.model.recipe import Recipe
from handful.training.detail_recipe import DetailPlan
from handful.training.examples import Examples
from handful.training.pool import Pool
from handful.trust.related import Evidence


@dataclass(frozen=True)
class TrainingData:
    """To fit again under other labels, replace those in `examples`."""

    recipe: Recipe
    preparation: Preparation
    extractor: Extractor
    examples: Examples
    values: tuple[LabelValue, ...]  # the classes as a Python caller gave them
    augmented: Features  # (n, augmentations, values), for the views that were extracted so
    pool: Pool
    evidence: list[Evidence]  # that images are related
    notes: list[str]
    detail: DetailPlan | None = None
    directions: np.ndarray | None = None  # (classes, values), of the words for each class

    def take(self, rows: np.ndarray) -> "TrainingData":
        """Some of the labelled images, and only the classes that they have."""
        present = np.unique(self.examples.classes[rows])
        return replace(
            self,
            examples=self.examples.take(rows),
            values=tuple(self.values[index] for index in present),
            augmented={key: values[rows] for key, values in self.augmented.items()},
            evidence=[each._replace(ids=each.ids[rows]) for each in self.evidence],
            detail=self.detail and self.detail.take(rows),
            directions=None if self.directions is None else self.directions[present],
        )
