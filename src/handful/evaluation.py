"""Measures a model on labelled images."""

from dataclasses import dataclass

import numpy as np

from handful.errors import InputError
from handful.examples import Examples, labelled_rows, read_examples
from handful.extraction import Machine
from handful.images import Collection, class_key
from handful.model import Model
from handful.parallel import batched
from handful.prediction import Assessment, answer
from handful.trust.error import ErrorEstimate, balanced_error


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
    error: ErrorEstimate
    notes: list[str]

    def class_errors(self) -> dict[str, tuple[int, float]]:
        """The number of images and the error rate of each class that was tested."""
        truth = self.truth[self.counted]
        wrong = self.probabilities[self.counted].argmax(axis=1) != truth
        return {
            self.model.classes[index]: (int((truth == index).sum()), float(wrong[truth == index].mean()))
            for index in np.unique(truth)
        }


def evaluate(model: Model, collection: Collection, machine: Machine | None = None) -> Evaluation:
    """Classes match by name. Images that the model trained on are left out, unless there are no others."""
    known = {class_key(name): index for index, name in enumerate(model.classes)}
    if not any(class_key(str(collection.labels[row])) in known for row in labelled_rows(collection)):
        raise InputError(f"None of these classes is one of the model's, which are {_listed(model.classes)}.")
    examples = read_examples(collection, model.preparation, model.extractor, machine or Machine())
    truth = np.array([known.get(class_key(name), -1) for name in examples.class_names])[examples.classes]
    if (truth < 0).all():
        raise InputError("No image of the model's classes could be read.")

    training = set(map(bytes, model.training_digests))
    trained_on = np.array([bytes(digest) in training for digest in examples.observed.digests])
    answers: list[Assessment] = []
    for rows in batched(range(len(truth)), 256):
        features = {name: values[rows] for name, values in examples.observed.features.items()}
        trained_on[rows] |= model.resemble_training(features)
        scored = zip(rows, *model.judge(features), strict=True)
        answers += [answer(model, examples.items[row].name, odds, strange) for row, odds, strange in scored]
    probabilities = np.array([each.probabilities for each in answers])

    new = (truth >= 0) & ~trained_on
    counted = new if new.any() else truth >= 0
    wrong = probabilities.argmax(axis=1) != truth
    error = balanced_error(wrong[counted], truth[counted], examples.groups[counted])

    notes = list(collection.notes)
    if not new.any():
        notes.append("All of these images were also trained on, so the error says nothing about new images.")
    elif trained_on.any():
        notes.append(f"Images that were also trained on are left out of the error: {trained_on.sum()}.")
    if unknown := [name for name in examples.class_names if class_key(name) not in known]:
        notes.append(f"The model has no class {_listed(unknown)}; images left out: {(truth < 0).sum()}.")
    if untested := [name for index, name in enumerate(model.classes) if index not in truth[counted]]:
        notes.append(f"No image tests the class {_listed(untested)}.")
    return Evaluation(model, examples, truth, answers, probabilities, trained_on, counted, error, notes)


def _listed(names: tuple[str, ...] | list[str]) -> str:
    return ", ".join(map(repr, names[:10])) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
