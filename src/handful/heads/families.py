"""Fits the members of one family of views: a classifier for each way to mix them and each set of copies."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from handful.heads.kernels import Similarity
from handful.heads.labels import Labels
from handful.heads.mixing import Criterion, held_out_loss, learn_mix
from handful.heads.ridge import solve_exactly, solve_low_rank

EXACT_ROWS = 2400  # past this, the fit is low-rank, over as many landmarks
MIXING_IMAGES = 300
NESTED_IMAGES = 600  # past this, a few weights learned from 300 images cannot flatter the estimate


@dataclass(frozen=True)
class Family:
    """Views whose kernels are mixed. Each is (n, copies, values), where copy 0 is the image itself."""

    views: Mapping[str, np.ndarray]
    copy_counts: tuple[int, ...] = (1,)  # ascending; one member learns from each count of copies
    criteria: tuple[Criterion, ...] = (held_out_loss,)
    head_start: float = 0.0  # the first view's log weight before any label is seen
    sharpness: float = 1.0
    standardise: bool = True


@dataclass(frozen=True)
class Member:
    mix: dict[str, float]
    copies: int
    coefficients: np.ndarray  # for the first so many of the family's centres
    held_out: np.ndarray  # (n, classes)
    nested: list[np.ndarray]  # for each fold: `held_out` under a mix that never saw that fold's labels


@dataclass(frozen=True)
class FittedFamily:
    similarities: dict[str, Similarity]
    centres: dict[str, np.ndarray]
    members: list[Member]


def fit_family(family: Family, labels: Labels, seed: int, device: str) -> FittedFamily:
    n, row_count = len(labels), len(labels) * family.copy_counts[-1]
    similarities = {
        name: Similarity.learn(values, family.sharpness, family.standardise)
        for name, values in family.views.items()
    }

    def directions(name: str, rows: np.ndarray) -> np.ndarray:
        return similarities[name].directions(family.views[name][rows % n, rows // n])

    def kernels_among(rows: np.ndarray) -> np.ndarray:
        points = ((name, directions(name, rows)) for name in family.views)
        return np.stack([similarities[name].kernel(each, each, device) for name, each in points])

    pilot = labels.sample(MIXING_IMAGES, least_per_class=5)
    pilot_kernels = kernels_among(pilot)
    start = family.head_start * np.eye(len(family.views))[0]

    def mix_without(fold: int, criterion: Criterion) -> np.ndarray:
        kept = np.flatnonzero(labels.folds[pilot] != fold)
        return learn_mix(pilot_kernels[:, kept][:, :, kept], labels.subset(pilot[kept]), criterion, start)

    def named(mix: np.ndarray) -> dict[str, float]:
        return {name: float(weight) for name, weight in zip(family.views, mix, strict=True) if weight}

    if row_count > EXACT_ROWS:
        weights = named(mix_without(-1, family.criteria[0]))
        landmarks = _landmarks(labels, family.copy_counts[-1], seed)
        centres = {name: directions(name, landmarks) for name in weights}

        def to_landmarks(rows: np.ndarray) -> np.ndarray:
            kernels = (
                weight * similarities[name].kernel(directions(name, rows), centres[name], device)
                for name, weight in weights.items()
            )
            return np.asarray(sum(kernels))

        solution = solve_low_rank(
            to_landmarks, to_landmarks(landmarks), labels, family.copy_counts[-1], device
        )
        members = [Member(weights, family.copy_counts[-1], *solution, [])]
    else:
        centres = {name: directions(name, np.arange(row_count)) for name in family.views}
        kernels = np.stack([similarities[name].kernel(each, each, device) for name, each in centres.items()])
        nests = np.unique(labels.folds) if len(family.views) > 1 and n <= NESTED_IMAGES else []
        members = []
        for criterion in family.criteria:
            mixes = [mix_without(fold, criterion) for fold in (-1, *nests)]
            mixed = [np.tensordot(mix.astype(np.float32), kernels, 1) for mix in mixes]
            for copies in family.copy_counts:
                whole, *nested = (solve_exactly(k[: n * copies, : n * copies], labels, device) for k in mixed)
                members.append(Member(named(mixes[0]), copies, *whole, [each.held_out for each in nested]))
    return FittedFamily(similarities, {k: v.astype(np.float16) for k, v in centres.items()}, members)


def _landmarks(labels: Labels, copies: int, seed: int) -> np.ndarray:
    """Rows spread evenly over the classes and the images, each in a random copy."""
    random = np.random.default_rng(seed)
    images = labels.sample(EXACT_ROWS)
    order = random.random((copies, len(images))).argsort(axis=0)
    return np.asarray((images + len(labels) * order).ravel()[:EXACT_ROWS])
