"""Finds the labels that a model which never saw them can hardly believe.

Labels are ranked by held-out probabilities, as in confident learning (Northcutt, Jiang and Chuang, 2021).
"""

import numpy as np

from handful.heads.labels import Labels

LEAST_RATIO = 8  # of the likeliest class's probability to a doubtful label's
SHORTEST_LIST, LONGEST_LIST = 0.025, 0.1  # as shares of the labels
FIRM_PER_MILD = 0.3  # a model that makes many mild mistakes on right labels makes firm ones too


def doubtful_rows(held_out: np.ndarray, labels: Labels) -> np.ndarray:
    """The most doubtful first. The more mistakes the model makes elsewhere, the shorter the list."""
    rows = np.flatnonzero(labels.testable)
    shares_of_best = held_out[rows, labels.classes[rows]] / held_out[rows].max(axis=1)
    longest = LONGEST_LIST * len(rows)
    firm = np.count_nonzero(shares_of_best * LEAST_RATIO < 1)
    mild = np.count_nonzero(shares_of_best < 1) - min(firm, longest)
    room = int(max(1, SHORTEST_LIST * len(rows), longest - FIRM_PER_MILD * mild))
    return rows[np.argsort(shares_of_best, kind="stable")[: min(firm, room)]]
