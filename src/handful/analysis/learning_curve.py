"""The learning curve: the held-out error of a quick classifier as it is given more of the labels.

Refitting the model itself at every size would take many times as long as the fit. The quick classifier is
kernel ridge regression on the model's views, with their weights held fixed and no augmentations.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from handful.heads.labels import Labels
from handful.heads.ridge import ridges, targets
from handful.trust.error import ErrorEstimate, beats_guessing

FRACTIONS = (1 / 8, 1 / 4, 1 / 2, 3 / 4, 1)
ANSWERS_PER_POINT = 1000  # small sets are drawn several times, to smooth out the luck of the draw
MOST_DRAWS = 10
SMALL_ERROR = 0.02
ONE_SIDED_Z = 1.645

Outlook = Literal["falling", "level", "unclear", "short", "low"]


@dataclass(frozen=True)
class Curve:
    sizes: list[float]  # training images per class, ascending
    errors: list[float]
    earlier: int  # the point that the last is compared with
    gain: float  # the fall in error from there
    outlook: Outlook


def learning_curve(
    kernel: np.ndarray, labels: Labels, model_size: float, model_error: ErrorEstimate
) -> Curve | None:
    """None if the images allow only one size. `model_size` is the model's training images per class."""
    if model_error.estimate is None or len(np.unique(labels.classes[labels.testable])) < 2:
        return None
    points = dict(_held_out_mistakes(kernel, labels, fraction) for fraction in FRACTIONS)
    if len(points) < 2:
        return None
    sizes, mistakes = list(points), np.array(list(points.values()))
    weights = labels.weights / labels.weights.sum()
    errors = mistakes @ weights

    def gain_since(size: float) -> tuple[int, float, float]:
        """The point nearest to `size`, the fall in error from there on, and how much luck could explain."""
        point = int(np.abs(np.log(np.array(sizes[:-1]) / size)).argmin())
        gain = float(errors[point] - errors[-1])
        by_group = np.bincount(labels.groups, weights * (mistakes[point] - mistakes[-1] - gain))
        return point, gain, ONE_SIDED_Z * float(np.linalg.norm(by_group))

    start = min(model_size, sizes[-1] / 2)
    earlier, gain, luck = gain_since(start)
    # A small set can seldom prove the last step, but may show that it continues a fall.
    _, longer_gain, longer_luck = gain_since(start / 2)

    outlook: Outlook = "unclear"
    if not beats_guessing(model_error, labels.class_count):
        # The views were weighed on these very labels, which can tilt the line even if they are random.
        outlook = "unclear"
    elif model_error.estimate <= SMALL_ERROR:
        outlook = "low"
    elif sizes[-1] < 0.45 * model_size:
        outlook = "short"
    elif gain > max(luck, 0.005) or (gain > 0.05 * errors[-1] + 0.005 and longer_gain > longer_luck):
        outlook = "falling"
    elif gain + luck < 0.1 * errors[-1] and sizes[-1] >= 10:
        outlook = "level"
    return Curve(sizes, errors.tolist(), earlier, gain, outlook)


def _held_out_mistakes(kernel: np.ndarray, labels: Labels, fraction: float) -> tuple[float, np.ndarray]:
    """The training images per class, and how often each image is missed when its fold is left out."""
    random = np.random.default_rng(0)
    draws = 1 if fraction == 1 else int(np.clip(ANSWERS_PER_POINT // len(labels), 1, MOST_DRAWS))
    mistakes, sizes = np.zeros(len(labels)), []
    for rows in labels.fold_rows:
        others = np.setdiff1d(np.arange(len(labels)), rows)
        for _ in range(draws):
            known = _share_of_each_class(random.permutation(others), labels.classes, fraction)
            part = labels.subset(known)
            coefficients = np.linalg.solve(
                kernel[np.ix_(known, known)] + np.diag(ridges(part)), targets(part)
            )
            answers = (kernel[np.ix_(rows, known)] @ coefficients).argmax(axis=1)
            mistakes[rows] += (answers != labels.classes[rows]) / draws
            sizes.append(len(known))
    return float(np.mean(sizes)) / labels.class_count, mistakes


def _share_of_each_class(rows: np.ndarray, classes: np.ndarray, fraction: float) -> np.ndarray:
    rows = rows[np.argsort(classes[rows], kind="stable")]
    labels = classes[rows]
    rank = np.arange(len(rows)) - np.searchsorted(labels, labels)
    return np.asarray(rows[rank < np.maximum(1, np.rint(fraction * np.bincount(labels)[labels]))])
