"""Turns logits into probabilities that match the accuracy, and finds the answers worth a second look.

The method is temperature scaling (Guo et al., 2017).
"""

import msgspec
import numpy as np

from handful.graphs import Array
from handful.heads.labels import Labels
from handful.heads.stacking import cross_entropy, softmax

_TEMPERATURES = 1 / np.geomspace(0.02, 4, 60)


class Calibration(msgspec.Struct, frozen=True):
    temperature: float
    unsure_below: float

    def probabilities(self, logits: Array) -> Array:
        return softmax(logits.astype(np.float64) / self.temperature)


UNTESTED = Calibration(1.0, 1.1)  # every answer is unsure


def calibrate(held_out: np.ndarray, labels: Labels, tested: np.ndarray) -> Calibration:
    """Learn from the held-out logits of the `tested` images."""
    weights = labels.weights_among(tested)
    if not weights.any():
        return UNTESTED
    # Half a mistake is added, so that a small set without any does not claim certainty.
    doubt = 0.5 / (weights.sum() + 1)
    wanted = labels.one_hot * (1 - doubt) + (1 - labels.one_hot) * doubt / (labels.class_count - 1)
    losses = [cross_entropy(held_out / temperature, wanted, weights)[0] for temperature in _TEMPERATURES]
    temperature = float(_TEMPERATURES[np.argmin(losses)])

    confidence = softmax(held_out / temperature).max(axis=1)
    error = np.average(held_out.argmax(axis=1) != labels.classes, weights=weights)
    marked = 1.7 * error + 0.035  # enough to hold about two thirds of the mistakes
    if marked >= 1:
        return Calibration(temperature, 1.1)
    return Calibration(
        temperature, float(np.quantile(confidence, marked, weights=weights, method="inverted_cdf"))
    )
