"""The page's own model: `fit` on stored features, with few enough images to take a second or two."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from handful.analysis.learning_curve import Outlook, learning_curve
from handful.analysis.similarity import Similarity
from handful.app.book import Snapshot
from handful.app.journal import JUNK, Cells
from handful.app.pool import Pool
from handful.app.store import Store
from handful.datasets import Origin
from handful.features.batch import Extracted
from handful.features.extractor import Extractor, Features
from handful.features.machine import Machine
from handful.features.registry import DerivedView, look_up
from handful.heads.labels import Labels
from handful.model import Model
from handful.model.recipe import Recipe
from handful.training import pool
from handful.training.advice import BEST_ADVICE, best_would_help
from handful.training.class_words import class_directions, model_of_names, only_for_classes, words_for
from handful.training.data import TrainingData
from handful.training.evidence import gather_evidence
from handful.training.examples import Examples, duplicates_among, numbered
from handful.training.fit import Training, fit
from handful.trust.error import ErrorEstimate, allowing_for
from handful.trust.related import joined, linked

MOST_IMAGES = 800  # past 600, `fit` takes short cuts, so this is no slower than half as many
MOST_TEST_IMAGES = 500
LEAST_PER_CLASS = 4  # with hundreds of classes, that outweighs MOST_IMAGES
AUGMENTED_ROWS = 300  # a shape view has as many augmentations as fit in these


@dataclass(frozen=True)
class LiveFit:
    now: Snapshot  # what it learned from
    model: Model
    classes: np.ndarray  # the book's number for each of the model's classes
    training: Training | None = None  # None if it goes by the class names alone

    @property
    def rows(self) -> np.ndarray:
        return self.training.examples.extracted.rows if self.training else np.zeros(0, int)

    @property
    def tested(self) -> np.ndarray:
        return self.rows[self.training.tested] if self.training else self.rows

    @property
    def is_mostly_guesses(self) -> bool:
        return bool(self.training and np.mean(self.training.examples.origins == Origin.GUESS) > 0.5)

    @cached_property
    def error(self) -> ErrorEstimate:
        """None, where `fit` would fall back on chosen images for want of random ones."""
        if not self.training or np.any(self.training.examples.origins[self.training.tested] != Origin.RANDOM):
            return ErrorEstimate()
        # People skip the hard images, so the model may be wrong on all such.
        drawn = sum(each.origin is Origin.RANDOM and each.label != JUNK for each in self.now.answers.values())
        return allowing_for(self.model.error, self.now.skipped_in_sample / max(drawn, 1))

    @property
    def advice(self) -> str | None:
        return BEST_ADVICE if self.error.estimate is not None and best_would_help(self.model) else None

    @cached_property
    def brought(self) -> int:
        """How many of the test images had their labels from a folder or a table."""
        return sum(self.now.answers[row].origin is None for row in self.tested.tolist())

    def outlook(self) -> Outlook | None:
        """Whether more labels would help, going by those that were no guess."""
        if self.error.estimate is None or not self.training:
            return None
        examples, model = self.training.examples, self.model
        rows = np.flatnonzero(examples.origins != Origin.GUESS)
        classes = np.unique(examples.classes[rows], return_inverse=True)[1]
        labels = Labels.with_folds(classes, self.training.labels.groups[rows], model.recipe.seed)
        gram = Similarity.of(model, examples.extracted.features, rows).gram
        curve = learning_curve(gram, labels, len(rows) / labels.class_count, self.error)
        return curve.outlook if curve else None


def fit_live(
    now: Snapshot, hardness: np.ndarray, images: Pool, store: Store, recipe: Recipe, machine: Machine
) -> LiveFit | None:
    """None unless two classes have readable images or, for a backbone that reads words, names."""
    learned = _from_labels(now, hardness, images, store, recipe, machine)
    if len(now.classes) < 2 or (
        learned and (len(learned.classes) == len(now.classes) or learned.error.estimate is not None)
    ):
        return learned
    # Names can guess the classes that have no label yet.
    numbers = sorted(now.classes)
    names = [now.classes[number] for number in numbers]
    if (directions := _directions(names, store, recipe, machine)) is None:
        return learned
    model = model_of_names(names, directions, recipe, store.preparation, store.extractor)
    return LiveFit(now, model, np.array(numbers))


def _directions(names: Sequence[str], store: Store, recipe: Recipe, machine: Machine) -> np.ndarray | None:
    words = words_for(names, only_for_classes(recipe, names))
    return class_directions(words, store.preparation, store.extractor, machine)


def _from_labels(
    now: Snapshot, hardness: np.ndarray, images: Pool, store: Store, recipe: Recipe, machine: Machine
) -> LiveFit | None:
    """Of very many labels, it prefers the high `hardness`."""
    extracted = store.get(_to_learn_from(now, hardness))
    numbers, classes = np.unique(now.labels[extracted.rows], return_inverse=True)
    if len(numbers) < 2:
        return None
    names = tuple(now.classes[number] for number in numbers.tolist())
    examples = _examples(now, images, extracted, names, classes)
    data = TrainingData(
        recipe=recipe,
        preparation=store.preparation,
        extractor=store.extractor,
        examples=examples,
        values=names,
        augmented={} if recipe.features else _augmented(extracted, store.extractor),
        pool=pool.Pool(),
        evidence=gather_evidence(examples),
        notes=[],
        directions=_directions(names, store, recipe, machine),
    )
    training = fit(data, machine.chosen_device)
    return LiveFit(now, training.model, numbers, training)


def _to_learn_from(now: Snapshot, hardness: np.ndarray) -> np.ndarray:
    """Test images are taken by lot, so that they stay a fair test, and no others of theirs for being hard."""
    rows = np.flatnonzero(now.labels >= 0)
    most = max(MOST_IMAGES, LEAST_PER_CLASS * len(now.classes))
    if len(rows) <= most:
        return rows
    is_test = np.array([now.answers[row].origin in (Origin.RANDOM, None) for row in rows.tolist()])
    others = rows[~is_test][np.argsort(-hardness[rows[~is_test]], kind="stable")]
    tests = _evenly(rows[is_test], now.labels, max(MOST_TEST_IMAGES, most - len(others)))
    return np.sort(np.concatenate([tests, _evenly(others, now.labels, most - len(tests))]))


def _evenly(rows: np.ndarray, labels: np.ndarray, count: int) -> np.ndarray:
    """`count` of `rows`: each class's first, then each one's second, and so on."""
    rows = rows[np.argsort(labels[rows], kind="stable")]
    rank = np.arange(len(rows)) - np.searchsorted(labels[rows], labels[rows])
    return np.asarray(rows[np.argsort(rank, kind="stable")[:count]])


def _examples(
    now: Snapshot, images: Pool, extracted: Extracted, names: tuple[str, ...], classes: np.ndarray
) -> Examples:
    rows = extracted.rows.tolist()
    cells = [now.cells.get(row, Cells()) for row in rows]
    duplicates = duplicates_among(extracted, classes.tolist())
    return Examples(
        items=[images.items[row] for row in rows],
        class_names=names,
        classes=classes,
        groups=joined(numbered(each.group for each in cells), linked(len(rows), duplicates)),
        groups_given=any(each.group for each in cells),
        origins=np.array([now.answers[row].origin or Origin.RANDOM for row in rows]),
        columns=[each.columns for each in cells],
        extracted=extracted,
        duplicates=duplicates,
        unreadable=[],
    )


def _augmented(extracted: Extracted, extractor: Extractor) -> Features:
    count = max(1, AUGMENTED_ROWS // len(extracted.rows))
    views = (look_up(key)[1] for family in extractor.families() for key in family)
    return {
        view.name: view(extracted.features[view.source.name], count)
        for view in views
        if isinstance(view, DerivedView)
    }
