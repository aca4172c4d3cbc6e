"""Looks for faults in a collection of images."""

from collections.abc import Sequence

import msgspec
import numpy as np

from handful.devices import resolve_device
from handful.examples import Examples
from handful.extraction import SKETCH, TINT, Extractor, Machine, observe
from handful.images import Collection
from handful.images.names import some
from handful.preparation import learn_preparation
from handful.recipes import Recipe
from handful.training import Training, train
from handful.trust.duplicates import Duplicate, duplicate_sets, find_duplicates
from handful.trust.error import beats_guessing
from handful.trust.shortcuts import Shortcut, find_shortcuts

LEAST_CLASS_IMAGES = 5
LEAST_CLASS_GROUPS = 3
DOUBTFUL_ODDS = 4  # how many times likelier than the given label another class must be

_REMEDIES = {
    "size": "Unless size belongs to the subject, the classes were collected differently, "
    "and the error may be too hopeful.",
    "format": "A model can learn the marks of compression in place of the subject; save all classes alike.",
    "background": "A model can learn the setting in place of the target; "
    "vary the backgrounds, or cut them away with --crop.",
}
_CUE_NAMES = {"size": "Image size", "format": "File format", "background": "The background"}


class Finding(msgspec.Struct, frozen=True):
    kind: str  # unreadable, duplicate, shortcut, doubtful-label or tiny-class
    paths: list[str]
    message: str  # names no path, so that a page can show it as it is


def findings_of(training: Training, machine: Machine) -> list[Finding]:
    """What is wrong with the training images, most serious first."""
    examples = training.examples
    names = [item.name for item in examples.items]
    labels = [examples.class_names[index] for index in examples.classes]
    conflicts, repeats = _duplicates(examples.duplicates, names, labels)
    return [*_unreadable(training.unreadable), *conflicts, *_label_faults(training, machine), *repeats]


def check(collection: Collection, recipe: Recipe, machine: Machine) -> tuple[list[Finding], list[str]]:
    """The findings of any collection, and notes on it. Its unlabelled images are checked too."""
    preparation = learn_preparation(collection.items, recipe.crop, recipe.bands)
    observed = observe(collection.items, preparation, Extractor(), machine, description="Reading the images")
    unreadable = [(collection.items[row].name, cause) for row, cause in observed.unreadable.items()]
    names = [collection.items[row].name for row in observed.rows]
    labels = [collection.labels[row] for row in observed.rows]
    duplicates = find_duplicates(observed.digests, observed.features[SKETCH], observed.features[TINT], labels)
    conflicts, repeats = _duplicates(duplicates, names, labels)

    labelled = Collection()
    for row in observed.rows:
        if collection.labels[row] is not None:
            labelled.add(collection.items[row], collection.labels[row], collection.groups[row])
    notes, faults = list(collection.notes), []
    if len(set(labelled.labels)) > 1:
        faults = _label_faults(train(labelled, recipe, machine=machine), machine)
    else:
        notes.append("With fewer than two classes, only unreadable files and duplicates were looked for.")
    return [*_unreadable(unreadable), *conflicts, *faults, *repeats], notes


def _unreadable(unreadable: Sequence[tuple[str, str]]) -> list[Finding]:
    return [Finding("unreadable", [name], f"Could not be read: {cause}.") for name, cause in unreadable]


def _duplicates(
    duplicates: list[Duplicate], names: Sequence[str], labels: Sequence[str | None]
) -> tuple[list[Finding], list[Finding]]:
    """A finding for each set of copies: those whose labels disagree, and then the others."""
    near = {pair.first for pair in duplicates if not pair.exact}
    conflicts, repeats = [], []
    for rows in duplicate_sets(duplicates):
        paths = [names[row] for row in rows]
        what = f"{len(rows)} images are {'identical' if near.isdisjoint(rows) else 'copies of one picture'}"
        classes = sorted({repr(labels[row]) for row in rows if labels[row] is not None})
        if len(classes) > 1:
            message = f"{what}, but have the labels {some(classes)}. Keep the right one."
            conflicts.append(Finding("duplicate", paths, message))
        else:
            where = f", in the class {classes[0]}" if classes else ""
            repeats.append(Finding("duplicate", paths, f"{what}{where}. One is enough."))
    return conflicts, repeats


def _label_faults(training: Training, machine: Machine) -> list[Finding]:
    shortcuts = find_shortcuts(training.examples.observed, training.labels, resolve_device(machine.device))
    return [
        *(_shortcut(shortcut, training) for shortcut in shortcuts),
        *_tiny_classes(training.examples),
        *_doubtful_labels(training),
    ]


def _shortcut(shortcut: Shortcut, training: Training) -> Finding:
    examples, geometry = training.examples, training.model.preparation.geometry
    message = (
        f"{_CUE_NAMES[shortcut.cue]} alone predicts the class {shortcut.accuracy:.0%} of the time, "
        f"where guessing gets {shortcut.chance:.0%}"
    )
    if shortcut.given_away:
        message += f", and gives away {some([repr(examples.class_names[at]) for at in shortcut.given_away])}"
    remedy = _REMEDIES[shortcut.cue]
    if shortcut.cue == "size" and geometry.mode == "crop" and examples.observed.sizes.min() >= geometry.side:
        remedy = f"The crop to {geometry.side} pixels hides size from this model, but not from other tools."
    return Finding(
        "shortcut", [examples.items[row].name for row in shortcut.examples], f"{message}. {remedy}"
    )


def _tiny_classes(examples: Examples) -> list[Finding]:
    findings = []
    counts = np.bincount(examples.classes)
    independent = np.bincount(np.unique(np.column_stack([examples.classes, examples.groups]), axis=0)[:, 0])
    for index in np.lexsort([counts, independent]):
        count, name = counts[index], examples.class_names[index]
        if count < LEAST_CLASS_IMAGES:
            lack = f"only {count} image{'s' * int(count > 1)}; give it at least {LEAST_CLASS_IMAGES}"
        elif independent[index] < LEAST_CLASS_GROUPS:
            lack = (
                f"{count} images, but groups and copies leave only {independent[index]} independent; "
                f"give it at least {LEAST_CLASS_GROUPS}"
            )
        else:
            continue
        paths = [examples.items[row].name for row in np.flatnonzero(examples.classes == index)]
        findings.append(Finding("tiny-class", paths, f"The class {name!r} has {lack}."))
    return findings


def _doubtful_labels(training: Training) -> list[Finding]:
    """Images that a model which never saw them puts firmly in another class, the firmest first."""
    examples, held_out = training.examples, training.held_out
    if not beats_guessing(training.model.error, len(examples.class_names)):
        return []
    given = held_out[np.arange(len(held_out)), examples.classes]
    odds = np.where(training.labels.testable, held_out.max(axis=1) / (given + 1e-300), 0)
    return [
        Finding(
            "doubtful-label",
            [examples.items[row].name],
            f"Labelled {examples.class_names[examples.classes[row]]!r}, but the other images suggest "
            f"{examples.class_names[held_out[row].argmax()]!r} "
            f"({held_out[row].max():.0%} against {given[row]:.0%}).",
        )
        for row in np.argsort(-odds, kind="stable")[: np.count_nonzero(odds >= DOUBTFUL_ODDS)]
    ]
