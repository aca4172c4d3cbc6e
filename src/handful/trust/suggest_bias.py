"""Keeps the error estimate honest when `handful suggest` chose some of the images.

Chosen images are no sample of new ones: those that the model was unsure of are far harder.
The `reason` column of the filled-in table says how each came to be there.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from handful.heads.labels import Labels
from handful.trust.error import ErrorEstimate, cross_validated_error

RANDOM = "drawn at random, to measure the error"
TYPICAL = "typical of a part of the pool"
UNFAMILIAR = "unlike the images labelled so far"
UNSURE = "chosen for the doubt between"


def fair_error(
    wrong: np.ndarray, labels: Labels, columns: Sequence[Mapping[str, str]]
) -> tuple[ErrorEstimate, list[str]]:
    """The error of the held-out answers, with a note if chosen images had to be set aside.

    A class that has only chosen images may be a rare and hard one. They count toward the upper end of the
    interval, then, and toward the estimate if there are too few others, but never toward the lower end.
    """

    def error_of(rows: np.ndarray, class_count: int) -> ErrorEstimate:
        return cross_validated_error(wrong[rows], labels.classes[rows], labels.groups[rows], class_count)

    reasons = (row.get("reason", "").strip() for row in columns)
    chosen = np.array([reason.startswith((TYPICAL, UNFAMILIAR, UNSURE)) for reason in reasons])
    fair = labels.testable & ~chosen
    covered = np.unique(labels.classes[fair])
    whole = error_of(fair | (labels.testable & ~np.isin(labels.classes, covered)), labels.class_count)
    if not chosen.any():
        return whole, []
    if whole.high is None:  # a few random images took the place of many chosen ones
        whole = error_of(labels.testable, labels.class_count)
    if whole.high is None:
        return whole, []

    note = (
        f"Only {np.sum(~chosen)} of the {len(labels)} images are a fair test, since `handful suggest` chose "
        "the others. More images labelled at random would narrow the interval."
    )
    sample = error_of(fair, len(covered))
    if sample.estimate is None:
        return ErrorEstimate(whole.estimate, 0.0, whole.high), [note]
    assert sample.low is not None
    low = sample.low * len(covered) / labels.class_count
    return ErrorEstimate(sample.estimate, low, max(whole.high, sample.estimate)), [note]
