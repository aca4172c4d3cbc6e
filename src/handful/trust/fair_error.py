"""Keeps the error estimate honest when some labels are no sample of new images.

Images that `handful suggest` chose are far harder than new ones, and a model's own guesses far easier.
"""

import numpy as np

from handful.heads.labels import Labels
from handful.trust.error import ErrorEstimate, cross_validated_error


def fair_error(
    wrong: np.ndarray, labels: Labels, chosen: np.ndarray, guessed: np.ndarray
) -> tuple[ErrorEstimate, list[str]]:
    """The error of the held-out answers, with a note for each kind of label that had to be set aside."""
    notes = []
    if guessed.any():
        notes.append(
            f"{guessed.sum():,} of the {len(labels):,} labels come from a table of a model's guesses. "
            "They are learned from, but are no test. Label some images at random to measure the error."
        )
    error = _without_choice(wrong, labels, labels.testable & ~guessed, chosen)
    if chosen.any() and error.estimate is not None:
        notes.append(
            f"Only {np.sum(~chosen & ~guessed)} of the {len(labels)} images are a fair test, since `handful "
            "suggest` chose the others. More images labelled at random would narrow the interval."
        )
    return error, notes


def _without_choice(
    wrong: np.ndarray, labels: Labels, usable: np.ndarray, chosen: np.ndarray
) -> ErrorEstimate:
    """A class that has only chosen images may be a rare and hard one. They count toward the upper end of the
    interval, then, and toward the estimate if there are too few others, but never toward the lower end.
    """

    def error_of(rows: np.ndarray, class_count: int) -> ErrorEstimate:
        return cross_validated_error(wrong[rows], labels.classes[rows], labels.groups[rows], class_count)

    fair = usable & ~chosen
    covered = np.unique(labels.classes[fair])
    whole = error_of(fair | (usable & ~np.isin(labels.classes, covered)), labels.class_count)
    if not chosen.any():
        return whole
    if whole.high is None:  # a few random images took the place of many chosen ones
        whole = error_of(usable, labels.class_count)
    if whole.high is None:
        return whole
    sample = error_of(fair, len(covered))
    if sample.estimate is None:
        return ErrorEstimate(whole.estimate, 0.0, whole.high)
    assert sample.low is not None
    low = sample.low * len(covered) / labels.class_count
    return ErrorEstimate(sample.estimate, low, max(whole.high, sample.estimate))
