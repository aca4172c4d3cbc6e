"""The labelled images of a collection once they have been read: their classes, groups and features."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from handful.datasets import Collection, Origin
from handful.errors import InputError
from handful.features.batch import Extracted, Wanted
from handful.features.extraction import extract
from handful.features.extractor import Extractor, Features
from handful.features.machine import Machine
from handful.features.registry import SKETCH, TINT
from handful.images import Item
from handful.images.preparation import Preparation
from handful.model.fitted import LabelValue
from handful.trust.duplicates import Duplicate, find_duplicates
from handful.trust.related import joined, linked


@dataclass(frozen=True)
class Examples:
    """Every list and array has a row for each labelled image that could be read."""

    items: list[Item]
    class_names: tuple[str, ...]
    classes: np.ndarray  # indices into `class_names`
    groups: np.ndarray  # the user's groups, joined wherever images repeat one another
    groups_given: bool
    origins: np.ndarray  # values of `Origin`
    columns: list[dict[str, str]]  # a label table's other cells
    extracted: Extracted
    duplicates: list[Duplicate]
    unreadable: list[tuple[str, str]]  # the name and the cause of each image left out

    def take(self, rows: np.ndarray) -> "Examples":
        """Some of the images, with their classes numbered afresh, and without the findings."""
        present, classes = np.unique(self.classes[rows], return_inverse=True)
        return replace(
            self,
            items=[self.items[row] for row in rows],
            class_names=tuple(self.class_names[index] for index in present),
            classes=classes,
            groups=self.groups[rows],
            origins=self.origins[rows],
            columns=[self.columns[row] for row in rows],
            extracted=self.extracted.take(rows),
            duplicates=[],
            unreadable=[],
        )

    def with_features(self, more: Features) -> "Examples":
        return replace(self, extracted=replace(self.extracted, features=self.extracted.features | more))


def labelled_rows(collection: Collection) -> list[int]:
    rows = [row for row, label in enumerate(collection.labels) if label is not None]
    if not rows:
        raise InputError(
            "There are no labelled images. Give a folder that holds one folder of images for each class, "
            "or a table of paths and labels. To learn from one folder of good parts, name them with --normal."
        )
    return rows


def require_two_classes(names: Sequence[str]) -> None:
    if len(names) < 2:
        raise InputError(
            f"A classifier needs readable images of at least two classes, but all are {names[0]!r}. "
            "Give a folder that holds one folder of images for each class or, if these are all free of "
            "defects, name their class with --normal."
        )


def read_examples(
    collection: Collection,
    preparation: Preparation,
    extractor: Extractor,
    machine: Machine,
    values: Mapping[str, LabelValue] | None = None,
    wanted: Wanted = dict,
) -> Examples:
    """Classes are sorted by name or, if they stand for `values` such as numbers, by those."""
    given = labelled_rows(collection)
    items = [collection.items[row] for row in given]
    extracted = extract(items, preparation, extractor, machine, wanted=wanted)
    rows = [given[place] for place in extracted.rows]
    labels = [str(collection.labels[row]) for row in rows]
    names = tuple(sorted(set(labels), key=values.__getitem__ if values else None))
    index = {name: place for place, name in enumerate(names)}
    duplicates = duplicates_among(extracted, labels)
    return Examples(
        [collection.items[row] for row in rows],
        names,
        np.array([index[label] for label in labels]),
        joined(numbered(collection.groups[row] for row in rows), linked(len(rows), duplicates)),
        any(collection.groups),
        np.array([collection.origins[row] or Origin.RANDOM for row in rows]),
        [collection.columns[row] for row in rows],
        extracted,
        duplicates,
        extracted.left_out(items),
    )


def duplicates_among(extracted: Extracted, labels: Sequence[object] | None = None) -> list[Duplicate]:
    features = extracted.features
    return find_duplicates(extracted.digests, features[SKETCH.name], features[TINT.name], labels)


def numbered(values: Iterable[Hashable]) -> np.ndarray:
    """One number for equal values, and one of its own for each None."""
    firsts: dict[Hashable, int] = {}
    return np.array(
        [row if value is None else firsts.setdefault(value, row) for row, value in enumerate(values)]
    )
