"""Turns logits into probabilities that match the accuracy, and finds the answers worth a second look."""

import msgspec
import numpy as np

from handful.heads.labels import Labels
from handful.heads.stacking import cross_entropy, softmax

_FACTORS = np.geomspace(0.02, 4, 60)


class Calibration(msgspec.Struct, frozen=True):
    factor: float  # multiplies the logits; the inverse of a temperature
    unsure_below: float

    def probabilities(self, logits: np.ndarray) -> np.ndarray:
        return softmax(self.factor * logits.astype(np.float64))


def calibrate(held_out: np.ndarray, labels: Labels) -> Calibration:
    """Learn from held-out logits. Where there are none, every answer is unsure."""
    weights = labels.weights
    if not weights.any():
        return Calibration(1.0, 1.1)
    # Half a mistake is added, so that a small set without any does not claim certainty.
    doubt = 0.5 / (weights.sum() + 1)
    wanted = labels.one_hot * (1 - doubt) + (1 - labels.one_hot) * doubt / (labels.class_count - 1)
    losses = [cross_entropy(factor * held_out, wanted, weights)[0] for factor in _FACTORS]
    factor = float(_FACTORS[np.argmin(losses)])

    confidence = softmax(factor * held_out).max(axis=1)
    error = np.average(held_out.argmax(axis=1) != labels.classes, weights=weights)
    marked = 1.7 * error + 0.035  # enough to hold about two thirds of the mistakes
    if marked >= 1:
        return Calibration(factor, 1.1)
    return Calibration(factor, float(np.quantile(confidence, marked, weights=weights, method="inverted_cdf")))
