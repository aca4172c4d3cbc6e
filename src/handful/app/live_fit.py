"""The page's own model: `fit` on stored features, with few enough images to take a second or two."""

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
from handful.features.extraction import Extracted
from handful.features.extractor import Extractor, Features
from handful.features.registry import DerivedView, look_up
from handful.heads.labels import Labels
from handful.model.recipe import Recipe
from handful.training import pool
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
    training: Training
    classes: np.ndarray  # the book's number for each of the model's classes

    @property
    def rows(self) -> np.ndarray:
        return self.training.examples.extracted.rows

    @cached_property
    def error(self) -> ErrorEstimate:
        """None, where `fit` would fall back on chosen images for want of random ones."""
        if np.any(self.training.examples.origins[self.training.tested] != Origin.RANDOM):
            return ErrorEstimate()
        # People skip the hard images, so the model may be wrong on all such.
        drawn = sum(each.origin is Origin.RANDOM and each.label != JUNK for each in self.now.answers.values())
        return allowing_for(self.training.model.error, self.now.skipped_in_sample / max(drawn, 1))

    @cached_property
    def brought(self) -> int:
        """How many of the test images had their labels from a folder or a table."""
        return sum(self.now.answers[row].origin is None for row in self.rows[self.training.tested].tolist())

    def outlook(self) -> Outlook | None:
        """Whether more labels would help, going by those that were no guess."""
        examples, model = self.training.examples, self.training.model
        rows = np.flatnonzero(examples.origins != Origin.GUESS)
        if self.error.estimate is None:
            return None
        classes = np.unique(examples.classes[rows], return_inverse=True)[1]
        labels = Labels.with_folds(classes, self.training.labels.groups[rows], model.recipe.seed)
        gram = Similarity.of(model, examples.extracted.features, rows).gram
        curve = learning_curve(gram, labels, len(rows) / labels.class_count, self.error)
        return curve.outlook if curve else None


def fit_live(
    now: Snapshot, hardness: np.ndarray, images: Pool, store: Store, recipe: Recipe, device: str
) -> LiveFit | None:
    """None unless two classes have readable images. Of very many labels, it prefers the high `hardness`."""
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
    )
    return LiveFit(now, fit(data, device), numbers)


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
