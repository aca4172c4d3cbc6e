"""Tells images that are unlike the training images: another kind of picture, or a class that has no label.

The signs are the distance to the nearest training image (Sun et al., 2022), what the training images' span
leaves unexplained (after Wang et al., 2022), and a weak score for even the likeliest class (Hendrycks et al.,
2022). Each is measured in deviations beyond what held-out training images show.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from handful.graphs import Array
from handful.heads.labels import Labels
from handful.trust.distances import Reference, Subspace

REFERENCE_IMAGES = 2000
SUBSPACE_IMAGES = 400
# Each detector's weights, and its limit in deviations. Together they mark under 3% of ordinary images.
DETECTORS = (
    ({"weakness": 1.0, "subject": 0.4}, 2.8),  # a class that has no label
    ({"picture": 1.0, "distance": 0.3, "weakness": 0.3}, 3.0),  # another kind of picture
    ({"distance": 1.0, "weakness": 0.3}, 2.55),  # an extreme of one class, which scores well as that class
)

Signs = dict[str, Array]


class NoveltyViews(NamedTuple):
    distance: Sequence[str]
    residuals: Mapping[str, Mapping[str, float]]  # for each sign, the weight of each view's residual


class Usual(msgspec.Struct, frozen=True):
    """Where a measure lies for held-out training images, and how much it varies."""

    middle: float
    deviation: float

    @classmethod
    def of(cls, values: np.ndarray, least_deviation: float) -> "Usual":
        low, middle, high = np.quantile(values, [0.1, 0.5, 0.9])
        # A stray picture in the training set must not make everything look usual.
        tamed = values.clip(low - (high - low), high + (high - low))
        return cls(float(middle), max(float(tamed.std()), least_deviation, 1e-6))

    def excess(self, values: Array) -> Array:
        return (values - self.middle) / self.deviation


class Detector(msgspec.Struct, frozen=True):
    weights: dict[str, float]  # by sign
    limit: float

    def scores(self, signs: Signs) -> Array:
        return sum(weight * signs[name] for name, weight in self.weights.items()) / self.limit


class Novelty(msgspec.Struct, frozen=True):
    references: dict[str, Reference]
    subspaces: dict[str, Subspace]
    residual_weights: dict[str, dict[str, float]]
    # (classes, classes); turns centred logits into each class's share of its usual score
    templates: np.ndarray | None
    usual: dict[str, Usual]  # by sign; there is no "weakness" when no image could be held out
    detectors: tuple[Detector, ...]  # the first ranks images, and the others count only past their limits

    @property
    def views(self) -> list[str]:
        return list({**self.references, **self.subspaces})

    def signs(self, views: Mapping[str, Array], logits: Array) -> Signs:
        residuals = {name: each.residuals(views[name]) for name, each in self.subspaces.items()}
        centred = logits - logits.mean(axis=1, keepdims=True)
        measures = {
            "distance": _distances(self.references, views).min(axis=1),
            "weakness": -(centred if self.templates is None else centred @ self.templates).max(axis=1),
        }
        return _standardised(measures | _summed(residuals, self.residual_weights), self.usual)

    def scores(self, signs: Signs) -> Array:
        """(n,) Above 1, an image is unfamiliar."""
        first, *others = (detector.scores(signs) for detector in self.detectors)
        return np.stack([first, *(np.where(scores > 1, scores, first) for scores in others)]).max(axis=0)

    def are_duplicates(self, views: Mapping[str, np.ndarray]) -> np.ndarray:
        """(n,) Whether each image is far closer to one training image than distinct images come."""
        nearest, second = np.sort(_distances(self.references, views), axis=1)[:, :2].T
        return np.asarray((nearest < 0.3 * self.usual["distance"].middle) & (nearest < 0.35 * second))


def _distances(references: Mapping[str, Reference], views: Mapping[str, Array]) -> Array:
    return np.sqrt(sum(each.squared_distances(views[name]) for name, each in references.items()))


def _summed(residuals: Signs, weights: Mapping[str, Mapping[str, float]]) -> Signs:
    return {sign: sum(each[name] * residuals[name] for name in each) for sign, each in weights.items()}


def _standardised(measures: Signs, usual: Mapping[str, Usual]) -> Signs:
    signs = {name: each.excess(measures[name]) for name, each in usual.items()}
    # A logistic head is most sure of itself far from the data, so strength earns little.
    if "weakness" in signs:
        signs["weakness"] = np.maximum(signs["weakness"], -2)
    return signs


def learn_novelty(
    views: Mapping[str, np.ndarray], chosen: NoveltyViews, held_out: np.ndarray, labels: Labels
) -> tuple[Novelty, np.ndarray, Signs]:
    """Learn what is usual from training images, each without its group. Also gives their rows and signs."""
    rows, known = labels.sample(SUBSPACE_IMAGES), labels.sample(REFERENCE_IMAGES)
    groups = labels.groups if np.ptp(labels.groups[rows]) else np.arange(len(labels))
    references = {name: Reference.of(views[name][known]) for name in chosen.distance}
    distances = _distances(references, {name: views[name][rows] for name in references})
    distances[groups[rows, None] == groups[known]] = np.inf

    names = dict.fromkeys(name for weights in chosen.residuals.values() for name in weights)
    subspaces = {name: Subspace(views[name][rows].astype(np.float16)) for name in names}
    residuals = {name: each.held_out_residuals(groups[rows]) for name, each in subspaces.items()}
    weights = {
        sign: {name: weight / max(float(np.median(residuals[name])), 1e-7) for name, weight in each.items()}
        for sign, each in chosen.residuals.items()
    }
    measures = {"distance": distances.min(axis=1)} | _summed(residuals, weights)

    templates, testable = None, labels.testable[rows]
    if testable.mean() > 0.5:
        templates, weakness = _templates(held_out, labels)
        measures = {
            name: values[testable] for name, values in (measures | {"weakness": weakness[rows]}).items()
        }
        rows = rows[testable]
    usual = {
        name: Usual.of(values, (0.1 if name == "weakness" else 0.04) * abs(float(np.median(values))))
        for name, values in measures.items()
    }
    signs, independent = _standardised(measures, usual), len(np.unique(groups[rows]))
    detectors = tuple(_detector(*settings, signs, independent) for settings in DETECTORS)
    return Novelty(references, subspaces, weights, templates, usual, detectors), rows, signs


def _templates(held_out: np.ndarray, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    """Each class's usual pattern of logits, so that a hard class is not held to the scores of an easy one.

    Also gives each training image's weakness, under a pattern that it has no part in.
    """
    centred = (held_out - held_out.mean(axis=1, keepdims=True)) * labels.testable[:, None]
    members, count = labels.one_hot * labels.testable[:, None], labels.class_count
    usual_lead = max(float((centred * members).sum() / members.sum()), 0.1)
    # Three images' worth of the plain pattern steadies a small class.
    sums = members.T @ centred + 3 * usual_lead * (count * np.eye(count) - 1) / (count - 1)
    sizes = members.sum(axis=0)[:, None] + 3

    def inverted(patterns: np.ndarray) -> np.ndarray:
        return np.asarray(
            patterns / np.maximum(np.square(patterns).sum(axis=1, keepdims=True), usual_lead**2 / 4)
        )

    templates = inverted(sums / sizes).T
    strengths = centred @ templates
    without_itself = inverted((sums[labels.classes] - centred) / (sizes[labels.classes] - 1))
    strengths[np.arange(len(labels)), labels.classes] = (centred * without_itself).sum(axis=1)
    return templates, -strengths.max(axis=1)


def _detector(weights: Mapping[str, float], deviations: float, signs: Signs, independent: int) -> Detector:
    present = {name: weight for name, weight in weights.items() if name in signs}
    scores = Detector(present, 1).scores(signs)
    usual = Usual.of(scores, 0.8 * max(present.values()))
    # Few images say little about the tail of their kind, so the limit then lies further out.
    limit = usual.middle + usual.deviation * (deviations + 6 / independent)
    return Detector(present, max(limit, float(np.quantile(scores, 0.97, method="lower"))))
