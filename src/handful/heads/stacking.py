"""Adds the scores of several classifiers, with non-negative weights learned from their held-out scores.

This is stacking (Wolpert, 1992), with the non-negative weights of Breiman (1996).
"""

import numpy as np

from handful.heads.labels import Labels

# A price on each unit of weight leaves out members that help by chance; the square spreads the rest.
PRICE = 1.0
SPREAD = 0.1
LEAST_FIRST_WEIGHT = 0.5  # with no evidence at all, the first member still picks the label
# A few labels would trade a member that is known to be good for ones that were right by luck.
LEAST_LEAD_WEIGHT = 5.0
PRICE_BESIDE_A_LEAD = 2.5


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


def cross_entropy(logits: np.ndarray, wanted: np.ndarray, weights: np.ndarray) -> tuple[float, np.ndarray]:
    """The weighted sum of the rows' losses, and its gradient in the logits."""
    probabilities = softmax(logits)
    losses = -(wanted * np.log(probabilities + 1e-300)).sum(axis=1)
    return float(weights @ losses), weights[:, None] * (probabilities - wanted)


def learn_stack(scores: np.ndarray, labels: Labels, led: bool = False) -> np.ndarray:
    """A weight for each member of the (members, n, classes) held-out `scores`. `led` trusts the first."""
    from scipy.optimize import minimize

    scores = scores.astype(np.float64)
    prices = np.array([PRICE] + [PRICE_BESIDE_A_LEAD if led else PRICE] * (len(scores) - 1))

    def objective(weights: np.ndarray) -> tuple[float, np.ndarray]:
        loss, gradient = cross_entropy(np.tensordot(weights, scores, 1), labels.one_hot, labels.weights)
        penalty = prices @ weights + SPREAD * weights @ weights
        return loss + penalty, np.tensordot(scores, gradient, 2) + prices + 2 * SPREAD * weights

    bounds = [(LEAST_LEAD_WEIGHT if led else LEAST_FIRST_WEIGHT, None)] + [(0, None)] * (len(scores) - 1)
    return np.asarray(minimize(objective, np.ones(len(scores)), jac=True, method="L-BFGS-B", bounds=bounds).x)
