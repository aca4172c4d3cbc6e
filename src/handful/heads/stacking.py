"""Adds the scores of several classifiers, with non-negative weights learned from their held-out scores.

This is stacking (Wolpert, 1992), with the non-negative weights of Breiman (1996).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handful.graphs import Array
from handful.heads.labels import Labels


class Prior(NamedTuple):
    """A weight w costs `price * w + pull * (w - centre)^2`, beside the cross-entropy of the held-out scores.

    The price leaves out members that help by chance. The pull spreads the rest, or holds them near a weight
    that is good before any label is seen.
    """

    price: float = 1.0
    pull: float = 0.1
    centre: float = 0.0
    least: float = 0.0


def softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)


def cross_entropy(logits: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The weighted sum of the rows' losses, and its gradient in the logits."""
    probabilities = softmax(logits)
    losses = -(wanted * np.log(probabilities + 1e-300)).sum(axis=1)
    return float(weights @ losses), weights[:, None] * (probabilities - wanted)


def learn_stack(scores: np.ndarray, labels: Labels, priors: Sequence[Prior]) -> np.ndarray:
    """A weight for each member of the (members, n, classes) held-out `scores`."""
    from scipy.optimize import minimize

    scores = scores.astype(np.float64)
    prices, pulls, centres, least = np.array(priors).T

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = cross_entropy(np.tensordot(weights, scores, 1), labels.one_hot, labels.weights)
        penalty = prices @ weights + pulls @ np.square(weights - centres)
        return loss + penalty, np.tensordot(scores, gradient, 2) + prices + 2 * pulls * (weights - centres)

    bounds = [(each, None) for each in least]
    return np.asarray(minimize(objective, np.ones(len(scores)), jac=True, method="L-BFGS-B", bounds=bounds).x)
