"""Finds the labels that a model which never saw them can hardly believe.

Labels are ranked by their held-out probability, as in confident learning (Northcutt, Jiang and Chuang, 2021).
"""

import numpy as np

from handful.heads.labels import Labels

LEVEL = 0.04


def doubtful_rows(held_out: np.ndarray, labels: Labels) -> np.ndarray:
    """The most doubtful first.

    A label's p-value is the probability of it and of all that are less likely. If the probabilities are
    calibrated, a right label falls below the level at most that often, however many classes there are.
    """
    given = held_out[np.arange(len(labels)), labels.classes]
    p_values = np.where(labels.testable, (held_out * (held_out <= given[:, None])).sum(axis=1), 1)
    return np.argsort(p_values, kind="stable")[: np.count_nonzero(p_values <= LEVEL)]
