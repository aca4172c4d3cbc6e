"""Finds the labels that a model which never saw them can hardly believe.

Labels are ranked by held-out probabilities, as in confident learning (Northcutt, Jiang and Chuang, 2021).
"""

import numpy as np

from handful.heads.labels import Labels

LEAST_RATIO = 8  # of the likeliest class's probability to a doubtful label's
LEAST_GAP = 0.6  # of the usual lead of a right answer, in logits; no temperature changes that
SHORTEST_LIST, LONGEST_LIST = 0.025, 0.1  # as shares of the labels
FIRM_PER_MILD = 0.3  # a model that makes many mild mistakes on right labels makes firm ones too


def doubtful_rows(held_out: np.ndarray, labels: Labels) -> np.ndarray:
    """The most doubtful first. The more mistakes the model makes elsewhere, the shorter the list."""
    rows = np.flatnonzero(labels.testable)
    logits = np.log(held_out[rows] + np.finfo(float).tiny)
    second, best = np.sort(logits, axis=1)[:, -2:].T
    gaps = best - logits[np.arange(len(rows)), labels.classes[rows]]
    usual_lead = np.median((best - second)[gaps == 0])
    firm = int(np.count_nonzero(gaps > max(np.log(LEAST_RATIO), LEAST_GAP * usual_lead)))
    longest = LONGEST_LIST * len(rows)
    mild = int(np.count_nonzero(gaps)) - min(firm, longest)
    room = int(max(1, SHORTEST_LIST * len(rows), longest - FIRM_PER_MILD * mild))
    return rows[np.argsort(-gaps, kind="stable")[: min(firm, room)]]
