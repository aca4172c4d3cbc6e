"""What a report is about: a model's answers for images that it did not learn from, class by class."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from handful.features.detail.views import Look
from handful.features.registry import SKETCH
from handful.heads.labels import Labels
from handful.model import Model
from handful.training.evaluation import Evaluation
from handful.training.examples import Examples
from handful.training.fit import Training
from handful.trust.error import ErrorEstimate, balanced_error

MATRIX_CLASSES = 20
LEAST_CONTRAST = 8  # in grey levels; an even image has no parts to tell apart


class ClassResult(NamedTuple):
    label: int
    images: int
    mistakes: int
    error: ErrorEstimate  # of Nones if the class was not tested
    taken_for: int | None  # the commonest wrong answer


class Matrix(NamedTuple):
    labels: list[int]
    counts: list[list[int]]  # a row for each of `labels`; one more column holds all other answers


@dataclass(frozen=True)
class Results:
    """Every array has a row for each of `examples`."""

    model: Model
    examples: Examples
    truth: np.ndarray  # indices into the model's classes; -1 for a class that it does not know
    probabilities: np.ndarray
    answers: np.ndarray
    tested: np.ndarray  # whether the image's answer is part of `error`
    groups: np.ndarray
    error: ErrorEstimate
    look: Callable[[int], Look] | None = None  # at a training image's detail

    @classmethod
    def of_training(cls, training: Training) -> "Results":
        model, labels = training.model, training.labels
        return cls(
            model,
            training.examples,
            labels.classes,
            training.held_out,
            training.answers,
            training.tested,
            labels.groups,
            model.error,
            training.look,
        )

    @classmethod
    def of_evaluation(cls, test: Evaluation) -> "Results":
        return cls(
            test.model,
            test.examples,
            test.truth,
            test.probabilities,
            test.model.decide(test.probabilities),
            test.counted,
            test.groups,
            test.error,
        )

    @cached_property
    def confidence(self) -> np.ndarray:
        return np.asarray(self.probabilities[np.arange(len(self.answers)), self.answers])

    @cached_property
    def wrong(self) -> np.ndarray:
        return np.asarray(self.tested & (self.answers != self.truth))

    @cached_property
    def unsure(self) -> np.ndarray:
        return np.asarray(self.tested & (self.confidence < self.model.calibration.unsure_below))

    @cached_property
    def mistakes(self) -> list[int]:
        """Rows, the most confident first."""
        rows = np.flatnonzero(self.wrong)
        return [int(row) for row in rows[np.argsort(-self.confidence[rows], kind="stable")]]

    @cached_property
    def portraits(self) -> dict[int, int]:
        """The row that stands for each class: the one most confidently given to it."""
        rows = np.flatnonzero(self.truth >= 0)
        rows = rows[np.argsort(self.probabilities[rows, self.truth[rows]], kind="stable")]
        return dict(zip(self.truth[rows].tolist(), rows.tolist(), strict=True))

    def telling_rows(self, most: int) -> list[int]:
        """Images of different classes that the model gets right, and is sure of if possible.

        They are taken in the order of their digests, so that a refit picks the same, and finds them cached.
        """
        rows = np.flatnonzero((self.truth >= 0) & ~self.wrong)
        extracted = self.examples.extracted
        blank = extracted.features[SKETCH.name][rows, ::4, ::4].std(axis=(1, 2)) < LEAST_CONTRAST
        normal = self.truth[rows] == self.model.normal
        rows = rows[
            np.lexsort((*extracted.digests[rows].T, blank, self.unsure[rows], ~self.tested[rows], normal))
        ]
        firsts = np.sort(np.unique(self.truth[rows], return_index=True)[1])
        return [int(row) for row in rows[firsts[:most]]]

    def labels_of(self, rows: np.ndarray) -> Labels:
        """Labels and folds for some rows, with their classes numbered afresh."""
        classes = np.unique(self.truth[rows], return_inverse=True)[1]
        return Labels.with_folds(classes, self.groups[rows], self.model.recipe.seed)

    def sample(self, rows: np.ndarray, most: int) -> np.ndarray:
        """At most so many of `rows`, spread evenly over the classes."""
        return rows if len(rows) <= most else rows[self.labels_of(rows).sample(most)]

    @cached_property
    def by_class(self) -> list[ClassResult]:
        """The worst class first, and untested ones last."""
        results = [self._class_result(label) for label in range(len(self.model.classes))]
        return sorted(results, key=lambda each: 1 if each.error.estimate is None else -each.error.estimate)

    def _class_result(self, label: int) -> ClassResult:
        rows = np.flatnonzero(self.tested & (self.truth == label))
        if not len(rows):
            return ClassResult(label, int((self.truth == label).sum()), 0, ErrorEstimate(), None)
        wrong = self.wrong[rows]
        error = balanced_error(wrong, self.truth[rows], self.groups[rows])
        taken_for = int(np.bincount(self.answers[rows[wrong]]).argmax()) if wrong.any() else None
        return ClassResult(label, len(rows), int(wrong.sum()), error, taken_for)

    @cached_property
    def matrix(self) -> Matrix:
        """The confusion matrix; of many classes, only the worst and those that they are taken for."""
        pairs = (label for each in self.by_class for label in (each.label, each.taken_for))
        labels = sorted([label for label in dict.fromkeys(pairs) if label is not None][:MATRIX_CLASSES])
        place = np.full(len(self.model.classes), len(labels))
        place[labels] = range(len(labels))
        counts = np.zeros((len(labels) + 1,) * 2, int)
        np.add.at(counts, (place[self.truth[self.tested]], place[self.answers[self.tested]]), 1)
        return Matrix(labels, counts[:-1].tolist())
