"""Keeps the error estimate honest when some labels are no sample of new images.

Images that `handful suggest` chose are far harder than new ones, and a model's own guesses far easier.
"""

from typing import NamedTuple

import numpy as np

from handful.heads.labels import Labels
from handful.trust.error import ErrorEstimate, cross_validated_error


class FairError(NamedTuple):
    error: ErrorEstimate
    tested: np.ndarray  # (n,) whether an answer is part of the estimate, or would be if there were more


def fair_error(wrong: np.ndarray, labels: Labels, chosen: np.ndarray, guessed: np.ndarray) -> FairError:
    """The error of the held-out answers. Guesses never count.

    A class that has only chosen images may be a rare and hard one. They count toward the upper end of the
    interval, then, and toward the estimate if there are too few others, but never toward the lower end.
    """

    def error_of(rows: np.ndarray, class_count: int) -> ErrorEstimate:
        return cross_validated_error(wrong[rows], labels.classes[rows], labels.groups[rows], class_count)

    usable = labels.testable & ~guessed
    fair = usable & ~chosen
    covered = np.unique(labels.classes[fair])
    whole = error_of(fair | (usable & ~np.isin(labels.classes, covered)), labels.class_count)
    if whole.high is None:  # a few random images took the place of many chosen ones
        whole = error_of(usable, labels.class_count)
    if whole.high is None or not chosen.any():
        return FairError(whole, usable)
    sample = error_of(fair, len(covered))
    if sample.estimate is None or sample.low is None:
        return FairError(ErrorEstimate(whole.estimate, 0.0, whole.high), usable)
    low = sample.low * len(covered) / labels.class_count
    return FairError(ErrorEstimate(sample.estimate, low, max(whole.high, sample.estimate)), fair)
