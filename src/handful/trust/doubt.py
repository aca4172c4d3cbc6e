"""Finds the labels that a model which never saw them can hardly believe.

Labels are ranked by their held-out probability, as in confident learning (Northcutt, Jiang and Chuang, 2021).
"""

import numpy as np

from handful.heads.labels import Labels
from handful.heads.stacking import softmax

LEAST_RATIO = 4  # of the likeliest class's probability to a doubtful label's
FALSE_SHARE = 0.0175  # of the labels, right but doubted, that the probabilities may lead us to expect
_NOISES = (0.005, 0.02, 0.04, 0.06, 0.09, 0.12)  # shares of labels that are as good as random
_POWERS = np.geomspace(1, 4, 13)


def doubtful_rows(held_out: np.ndarray, labels: Labels) -> np.ndarray:
    """The least likely labels first, as far as the expected number of right ones among them allows."""
    rows = np.flatnonzero(labels.testable)
    probabilities = _allowing_for_noise(held_out[rows], labels.classes[rows])
    unlikely = probabilities * LEAST_RATIO <= probabilities.max(axis=1, keepdims=True)
    # Each of these is also the chance that its class is the right label, and would be doubted wrongly.
    chances = np.sort(probabilities[unlikely])
    limit = chances[np.cumsum(chances) <= FALSE_SHARE * len(rows)].max(initial=-1)
    given = np.where(unlikely, probabilities, np.inf)[np.arange(len(rows)), labels.classes[rows]]
    return rows[np.argsort(given, kind="stable")[: np.count_nonzero(given <= limit)]]


def _allowing_for_noise(probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Wrong labels raise the temperature until they look plausible, so it is fitted anew with their share."""
    logits = np.log(probabilities + np.finfo(float).tiny)

    def likelihood(power: float) -> float:
        given = softmax(power * logits)[np.arange(len(classes)), classes]
        return max(float(np.log((1 - noise) * given + noise / logits.shape[1]).sum()) for noise in _NOISES)

    return softmax(max(_POWERS, key=likelihood) * logits)
