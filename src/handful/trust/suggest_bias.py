"""Keeps the error estimate honest when `handful suggest` chose some of the images.

Chosen images are no sample of new ones: those that the model was unsure of are far harder.
The `reason` column of the filled-in table says how each came to be there.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from handful.heads.labels import Labels

RANDOM = "drawn at random, to measure the error"
TYPICAL = "typical of a part of the pool"
UNFAMILIAR = "unlike the images labelled so far"
UNSURE = "chosen for the doubt between"


def fair_test(labels: Labels, columns: Sequence[Mapping[str, str]]) -> np.ndarray:
    """(n,) Which images may stand for new ones: those not chosen, or else all that their class has."""
    reasons = (row.get("reason", "").strip() for row in columns)
    unchosen = labels.testable & [not reason.startswith((TYPICAL, UNFAMILIAR, UNSURE)) for reason in reasons]
    return np.asarray(unchosen | (labels.testable & ~np.isin(labels.classes, labels.classes[unchosen])))


def fair_test_notes(labels: Labels, fair: np.ndarray) -> list[str]:
    if np.array_equal(fair, labels.testable):
        return []
    return [
        f"The estimate rests on {fair.sum()} of the {len(labels)} images, since those that "
        "`handful suggest` chose are no fair test. Images labelled at random narrow the interval."
    ]
