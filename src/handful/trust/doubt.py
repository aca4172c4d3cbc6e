"""Finds the labels that a model which never saw them can hardly believe.

Labels are ranked by their held-out probability, as in confident learning (Northcutt, Jiang and Chuang, 2021).
"""

import numpy as np

from handful.heads.labels import Labels
from handful.heads.stacking import softmax

LEVEL = 0.025
_NOISES = (0.005, 0.02, 0.04, 0.06, 0.09, 0.12)  # shares of labels that are as good as random
_POWERS = np.geomspace(1, 4, 13)


def doubtful_rows(held_out: np.ndarray, labels: Labels) -> np.ndarray:
    """The most doubtful first.

    A label's p-value is the probability of it and of all that are less likely. If the probabilities are
    calibrated, a right label falls below the level at most that often, however many classes there are.
    """
    rows = np.flatnonzero(labels.testable)
    probabilities = _allowing_for_noise(held_out[rows], labels.classes[rows])
    given = probabilities[np.arange(len(rows)), labels.classes[rows]]
    p_values = (probabilities * (probabilities <= given[:, None])).sum(axis=1)
    return rows[np.argsort(p_values, kind="stable")[: np.count_nonzero(p_values <= LEVEL)]]


def _allowing_for_noise(probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Wrong labels raise the temperature until they look plausible, so it is fitted anew with their share."""
    logits = np.log(probabilities + np.finfo(float).tiny)

    def likelihood(power: float) -> float:
        given = softmax(power * logits)[np.arange(len(classes)), classes]
        return max(float(np.log((1 - noise) * given + noise / logits.shape[1]).sum()) for noise in _NOISES)

    return softmax(max(_POWERS, key=likelihood) * logits)
