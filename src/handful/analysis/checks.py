"""Looks for faults in a collection of images."""

from collections.abc import Sequence

import msgspec
import numpy as np

from handful.datasets import Collection
from handful.features.batch import Extracted
from handful.features.extraction import extract
from handful.features.extractor import Extractor
from handful.features.machine import Machine
from handful.features.registry import SKETCH, TINT
from handful.heads.labels import groups_per_class
from handful.images.preparation import learn_preparation
from handful.model.recipe import Recipe
from handful.runtime.text import listed
from handful.runtime.threads import single_threaded_libraries
from handful.training.evaluation import Evaluation
from handful.training.examples import Examples, duplicates_among
from handful.training.fit import Training
from handful.training.pipeline import train
from handful.trust.doubt import doubtful_rows
from handful.trust.duplicates import Duplicate, duplicate_sets
from handful.trust.error import beats_guessing
from handful.trust.related import members_of
from handful.trust.shortcuts import Cues, Shortcut, find_shortcuts

LEAST_CLASS_IMAGES = 5
LEAST_CLASS_GROUPS = 3

_CUE_NAMES = {"size": "Image size", "format": "File format"}
_REMEDIES = {
    "size": "Unless size belongs to the subject, the classes were collected differently, "
    "and the error may be too hopeful.",
    "format": "A model can learn the marks of compression in place of the subject; save all classes alike.",
    "background": "A model can learn the setting in place of the target; "
    "vary the backgrounds, or cut them away with --crop.",
    "light": "Unless that belongs to the subject, the classes were photographed differently, "
    "and the error may be too hopeful.",
    "border": "If a camera's strip, a ruler or a logo lies there, a model can learn it in place of the "
    "subject; cut it off all the images.",
}


class Finding(msgspec.Struct, frozen=True):
    kind: str  # unreadable, duplicate, shortcut, tiny-class, doubtful-label or related
    paths: list[str]
    message: str  # names no path, so that a page can show it as it is


def findings_of(training: Training, machine: Machine) -> list[Finding]:
    """What is wrong with the training images, most serious first."""
    conflicts, repeats = _repeats_in(training.examples)
    return [*_unreadable(training.unreadable), *conflicts, *_label_faults(training, machine), *repeats]


def evaluation_findings(evaluation: Evaluation) -> list[Finding]:
    """What is wrong with the images that a model was tested on."""
    examples = evaluation.examples
    findings = _unreadable(examples.unreadable)
    if seen := [examples.items[row].name for row in np.flatnonzero(evaluation.trained_on)]:
        message = f"The model learned from {len(seen):,} of these images, so they are no test of it."
        findings.append(Finding("trained-on", seen, message))
    conflicts, repeats = _repeats_in(examples)
    return [*findings, *conflicts, *repeats]


def check(collection: Collection, recipe: Recipe, machine: Machine) -> tuple[list[Finding], list[str]]:
    """The findings of any collection, and notes on it. Its unlabelled images are checked too."""
    preparation = learn_preparation(collection.items, recipe.crop, recipe.bands)
    extracted = extract(collection.items, preparation, Extractor(), machine, description="Reading the images")
    readable = collection.take(extracted.rows)
    names = [item.name for item in readable.items]
    conflicts, repeats = _duplicates(duplicates_among(extracted, readable.labels), names, readable.labels)

    labelled = readable.take(row for row, label in enumerate(readable.labels) if label is not None)
    notes, faults = list(collection.notes), []
    if len(set(labelled.labels)) > 1:
        faults = _label_faults(train(labelled, recipe, machine=machine), machine)
    else:
        notes.append("With fewer than two classes, only unreadable files and duplicates were looked for.")
    return [*_unreadable(extracted.left_out(collection.items)), *conflicts, *faults, *repeats], notes


def _unreadable(unreadable: Sequence[tuple[str, str]]) -> list[Finding]:
    return [Finding("unreadable", [name], f"Could not be read: {cause}.") for name, cause in unreadable]


def _repeats_in(examples: Examples) -> tuple[list[Finding], list[Finding]]:
    labels = [examples.class_names[index] for index in examples.classes]
    return _duplicates(examples.duplicates, [item.name for item in examples.items], labels)


def _duplicates(
    duplicates: list[Duplicate], names: Sequence[str], labels: Sequence[str | None]
) -> tuple[list[Finding], list[Finding]]:
    """A finding for each set of duplicates: those whose labels disagree, and then the others."""
    near = {pair.first for pair in duplicates if not pair.exact}
    conflicts, repeats = [], []
    for rows in duplicate_sets(duplicates):
        paths = [names[row] for row in rows]
        what = f"{len(rows)} images are {'identical' if near.isdisjoint(rows) else 'copies of one picture'}"
        classes = sorted({repr(labels[row]) for row in rows if labels[row] is not None})
        if len(classes) > 1:
            message = f"{what}, but have the labels {listed(classes)}. Keep the right one."
            conflicts.append(Finding("duplicate", paths, message))
        else:
            where = f", in the class {classes[0]}" if classes else ""
            repeats.append(Finding("duplicate", paths, f"{what}{where}. One is enough."))
    return conflicts, repeats


def cues_of(extracted: Extracted) -> Cues:
    return Cues(
        extracted.sizes, extracted.formats, extracted.features[SKETCH.name], extracted.features[TINT.name]
    )


@single_threaded_libraries()
def _label_faults(training: Training, machine: Machine) -> list[Finding]:
    if training.model.is_detector:
        return [*_strays(training), *_related(training)]
    shortcuts = find_shortcuts(cues_of(training.examples.extracted), training.labels, machine.chosen_device)
    return [
        *(_shortcut(shortcut, training) for shortcut in shortcuts),
        *_confounded(training),
        *_tiny_classes(training.examples, training.labels.groups),
        *_doubtful_labels(training),
        *_related(training),
    ]


def _strays(training: Training) -> list[Finding]:
    examples, model = training.examples, training.model
    anomalies = model.anomalies(examples.extracted.features)
    assert anomalies is not None
    return [
        Finding(
            "doubtful-label",
            [examples.items[row].name],
            f"Labelled {model.classes[0]!r}, but its anomaly is {anomalies[row]:.2f}, far beyond the others. "
            "It is not learned from. If it is sound, add more images like it.",
        )
        for row in training.strays
    ]


def _shortcut(shortcut: Shortcut, training: Training) -> Finding:
    examples, geometry = training.examples, training.model.preparation.geometry
    cue = _CUE_NAMES.get(shortcut.cue, f"The {shortcut.cue}")
    message = (
        f"{cue} alone predicts the class {shortcut.accuracy:.0%} of the time, "
        f"where guessing gets {shortcut.chance:.0%}"
    )
    if shortcut.given_away:
        message += (
            f", and gives away {listed([repr(examples.class_names[at]) for at in shortcut.given_away])}"
        )
    remedy = _REMEDIES[shortcut.kind]
    if shortcut.cue == "size" and geometry.mode == "crop" and examples.extracted.sizes.min() >= geometry.side:
        remedy = f"The crop to {geometry.side} pixels hides size from this model, but not from other tools."
    return Finding(
        "shortcut", [examples.items[row].name for row in shortcut.examples], f"{message}. {remedy}"
    )


def _confounded(training: Training) -> list[Finding]:
    firsts = np.unique(training.examples.classes, return_index=True)[1]
    return [
        Finding(
            "shortcut",
            [training.examples.items[row].name for row in firsts],
            f"Going by {each.basis}, most classes were collected apart. A model can learn the occasion in "
            "place of the subject, and the estimate cannot show it; collect each class on several occasions.",
        )
        for each in training.relations.confounded
    ]


def _related(training: Training) -> list[Finding]:
    findings = []
    for each in training.relations.used:
        sets = members_of(each.ids)
        message = (
            f"Going by {each.basis}, {sum(map(len, sets)):,} images form {len(sets):,} "
            f"group{'s' * (len(sets) > 1)} of related ones. Each group is left out together when the error "
            "is estimated, and unrelated images would teach more."
        )
        findings.append(
            Finding("related", [training.examples.items[row].name for rows in sets for row in rows], message)
        )
    return findings


def _tiny_classes(examples: Examples, groups: np.ndarray) -> list[Finding]:
    findings = []
    counts = np.bincount(examples.classes)
    independent = groups_per_class(examples.classes, groups)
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
    return [
        Finding(
            "doubtful-label",
            [examples.items[row].name],
            f"Labelled {examples.class_names[examples.classes[row]]!r}, but the other images suggest "
            f"{examples.class_names[held_out[row].argmax()]!r} "
            f"({held_out[row].max():.0%} against {given[row]:.0%}).",
        )
        for row in doubtful_rows(held_out, training.labels)
    ]
