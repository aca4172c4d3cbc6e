"""Measures a model on labelled images."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from handful.datasets import Collection, Origin
from handful.errors import InputError
from handful.features.computing import ImageFeatures
from handful.features.extractor import Features
from handful.features.machine import Machine
from handful.features.registry import MAIN, look_up
from handful.model import Model
from handful.model.class_places import class_places
from handful.model.fitted import Scores
from handful.model.prediction import Assessment, answers_of, scored_by
from handful.model.recipe import ANOMALOUS
from handful.runtime.text import listed
from handful.runtime.threads import batched, single_threaded_libraries
from handful.training.evidence import whole_groups
from handful.training.examples import Examples, labelled_rows, read_examples
from handful.trust.error import ErrorEstimate, balanced_error

_SCORE = "score "


@dataclass(frozen=True)
class Evaluation:
    """Every list and array has a row for each of `examples`."""

    model: Model
    examples: Examples
    truth: np.ndarray  # indices into the model's classes; -1 for a class that it does not know
    answers: list[Assessment]
    probabilities: np.ndarray
    trained_on: np.ndarray  # whether the image was also a training image, perhaps saved another way
    counted: np.ndarray  # whether the image is part of `error`
    groups: np.ndarray  # related images count as one in the interval
    error: ErrorEstimate
    notes: list[str]

    def class_errors(self) -> dict[str, tuple[int, float]]:
        """The number of images and the error rate of each class that was tested."""
        truth = self.truth[self.counted]
        wrong = self.model.decide(self.probabilities[self.counted]) != truth
        return {
            self.model.classes[index]: (int((truth == index).sum()), float(wrong[truth == index].mean()))
            for index in np.unique(truth)
        }


@single_threaded_libraries()
def evaluate(model: Model, collection: Collection, machine: Machine | None = None) -> Evaluation:
    """Classes match by name. Images that the model trained on are left out, unless there are no others."""
    if max(class_places({str(collection.labels[row]) for row in labelled_rows(collection)}, model)) < 0:
        classes = listed(model.classes, 10, quoted=True)
        raise InputError(f"None of these classes is one of the model's, which are {classes}.")
    wanted = partial(_scores_and_first_features, model)
    examples = read_examples(
        collection, model.preparation, model.extractor, machine or Machine(), wanted=wanted
    )
    places = class_places(examples.class_names, model)
    truth = np.array(places)[examples.classes]
    if (truth < 0).all():
        raise InputError("No image of the model's classes could be read.")

    features = examples.extracted.features
    scores = Scores(
        **{name: features.pop(_SCORE + name) for name in Scores._fields if _SCORE + name in features}
    )
    answers, probabilities = (
        answers_of(model, [item.name for item in examples.items], scores),
        scores.probabilities,
    )
    trained_on = model.trained_on(examples.extracted.digests)
    for rows in batched(range(len(truth)), 256):
        trained_on[rows] |= model.resemble_training({name: values[rows] for name, values in features.items()})

    guessed = examples.origins == Origin.GUESS
    usable = (truth >= 0) & ~guessed
    if not usable.any():
        raise InputError(
            "These labels are a model's own guesses, which are no test. Label some images drawn at random."
        )
    new = usable & ~trained_on
    counted = new if new.any() else usable
    groups = whole_groups(examples)
    wrong = model.decide(probabilities) != truth
    error = balanced_error(wrong[counted], truth[counted], groups[counted])

    notes = list(collection.notes)
    if not new.any():
        notes.append("All of these images were also trained on, so the error says nothing about new images.")
    elif trained_on.any():
        notes.append(f"Images that were also trained on are left out of the error: {trained_on.sum()}.")
    if guessed.any():
        notes.append(f"Labels that are a model's own guesses are left out of the error: {guessed.sum():,}.")
    if chosen := np.count_nonzero(counted & (examples.origins == Origin.CHOSEN)):
        notes.append(f"Of these images, {chosen:,} were chosen for being hard, so new ones will fare better.")
    if unknown := [name for name, place in zip(examples.class_names, places, strict=True) if place < 0]:
        names = listed(unknown, 10, quoted=True)
        notes.append(f"The model has no class {names}; images left out: {(truth < 0).sum()}.")
    if model.is_detector and (
        defects := [name for name, at in zip(examples.class_names, places, strict=True) if at]
    ):
        notes.append(f"Taken to be {ANOMALOUS}: {listed(defects, 10, quoted=True)}.")
    if untested := [name for index, name in enumerate(model.classes) if index not in truth[counted]]:
        notes.append(f"No image tests the class {listed(untested, 10, quoted=True)}.")
    return Evaluation(
        model, examples, truth, answers, probabilities, trained_on, counted, groups, error, notes
    )


def _scores_and_first_features(model: Model, features: ImageFeatures) -> Features:
    """A closer look is taken only where the model takes it. The report compares images by the first."""
    scores = {_SCORE + name: values for name, values in scored_by(model)(features).items()}
    return scores | {
        key: features[key] for key in features if not model.first_look or look_up(key)[0] in ("", MAIN)
    }
