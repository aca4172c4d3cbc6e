"""The labels of a training set, with the folds and weights that make its classes count equally."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

TEN_FOLD_IMAGES = 600  # with more images, five folds lose too little to matter


def stratified_group_folds(classes: np.ndarray, groups: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """(n,) Each row's fold. Groups stay whole, and each fold takes about as many rows from every class.

    Leaving out one image alone would tilt the rest against its class, and overstate the error.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    members = np.split(classes[np.argsort(groups)], np.cumsum(np.bincount(groups))[:-1])
    order = np.random.default_rng(seed).permutation(len(members))
    load = np.zeros((folds, int(classes.max()) + 1))
    fold_of = np.empty(len(members), int)
    for group in sorted(order, key=lambda group: -len(members[group])):
        fold_of[group] = load[:, members[group]].sum(axis=1).argmin()
        np.add.at(load[fold_of[group]], members[group], 1)
    return fold_of[groups]


def class_weights(classes: np.ndarray) -> np.ndarray:
    """(n,) Weights that sum to 1, shared equally among the classes that are there."""
    weights = 1 / np.bincount(classes)[classes]
    return np.asarray(weights / weights.sum())


@dataclass(frozen=True)
class Labels:
    classes: np.ndarray  # (n,) indices from 0
    class_count: int
    groups: np.ndarray  # (n,); images that share a value are left out together
    folds: np.ndarray  # (n,)

    @classmethod
    def with_folds(
        cls, classes: np.ndarray, groups: np.ndarray, seed: int, folds: int | None = None
    ) -> "Labels":
        groups = np.unique(groups, return_inverse=True)[1]
        folds = folds or (10 if len(classes) <= TEN_FOLD_IMAGES else 5)
        return cls(
            classes, int(classes.max()) + 1, groups, stratified_group_folds(classes, groups, folds, seed)
        )

    def __len__(self) -> int:
        return len(self.classes)

    def subset(self, rows: np.ndarray) -> "Labels":
        return Labels(self.classes[rows], self.class_count, self.groups[rows], self.folds[rows])

    @cached_property
    def counts(self) -> np.ndarray:
        return np.bincount(self.classes, minlength=self.class_count)

    @cached_property
    def fold_rows(self) -> list[np.ndarray]:
        return [np.flatnonzero(self.folds == fold) for fold in np.unique(self.folds)]

    @cached_property
    def one_hot(self) -> np.ndarray:
        return np.asarray(self.classes[:, None] == np.arange(self.class_count), np.float32)

    @cached_property
    def testable(self) -> np.ndarray:
        """(n,) Whether an image's class is still there when its fold is left out."""
        pairs = np.unique(np.column_stack([self.classes, self.folds]), axis=0)
        return np.asarray(np.bincount(pairs[:, 0], minlength=self.class_count)[self.classes] > 1)

    @cached_property
    def weights(self) -> np.ndarray:
        """(n,) Equal in sum for every testable class, and summing to the effective number of images."""
        return self.weights_among(self.testable)

    def weights_among(self, used: np.ndarray) -> np.ndarray:
        """`weights`, for the images of the mask `used` alone."""
        weights = used / np.maximum(np.bincount(self.classes, used, self.class_count)[self.classes], 1)
        return np.asarray(weights * weights.sum() / max(np.square(weights).sum(), 1e-12))

    def sample(self, images: int, least_per_class: int = 1) -> np.ndarray:
        """At most `images` rows, spread evenly over the classes, or over the largest if there are many."""
        if len(self) <= images:
            return np.arange(len(self))
        chosen = np.argsort(-self.counts, kind="stable")[: max(2, images // least_per_class)]
        rank = np.full(len(self), np.inf)
        shuffled = np.random.default_rng(0).permutation(len(self))
        for label in chosen:
            rows = shuffled[self.classes[shuffled] == label]
            rank[rows] = np.arange(len(rows))
        rows = np.argsort(rank, kind="stable")[:images]
        return np.sort(rows[np.isfinite(rank[rows])])


def groups_per_class(classes: np.ndarray, groups: np.ndarray, class_count: int = 0) -> np.ndarray:
    return np.bincount(np.unique(np.column_stack([classes, groups]), axis=0)[:, 0], minlength=class_count)
