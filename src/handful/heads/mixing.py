"""Learns the non-negative weights with which the kernels of several views are added."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from handful.devices import inverse
from handful.heads.labels import Labels
from handful.heads.ridge import ridges, targets
from handful.heads.stacking import cross_entropy

PULL = 0.1  # toward the starting weights
NEGLIGIBLE = 0.02  # a view below this weight is dropped, and so never computed again

# Takes (K + ridge)^-1, the labels and a log temperature. Gives a loss and its slopes in K and in that log.
Criterion = Callable[[np.ndarray, Labels, float], tuple[float, np.ndarray, float]]


def held_out_loss(precision: np.ndarray, labels: Labels, warmth: float) -> tuple[float, np.ndarray, float]:
    """The cross-entropy of the closed-form predictions for images left out, one from each class at a time."""
    wanted = targets(labels)
    coefficients = precision @ wanted
    left_out = np.zeros_like(precision)  # block diagonal: the inverse of each fold's block
    for rows in labels.fold_rows:
        left_out[np.ix_(rows, rows)] = np.linalg.inv(precision[np.ix_(rows, rows)])
    residuals = left_out @ coefficients
    logits = (wanted - residuals) * np.exp(warmth)
    loss, slope = cross_entropy(logits, labels.one_hot, labels.weights)

    pulled = left_out @ (slope * np.exp(warmth))
    within_folds = (pulled @ residuals.T) * (labels.folds[:, None] == labels.folds)
    by_kernel = precision @ (pulled @ coefficients.T - within_folds @ precision)
    return loss, by_kernel, float((slope * logits).sum())


def evidence_loss(precision: np.ndarray, labels: Labels, warmth: float) -> tuple[float, np.ndarray, float]:
    """Minus the log likelihood of the labels under a Gaussian process. Steadier when labels are noisy."""
    wanted = targets(labels)
    coefficients = precision @ wanted
    misfit, half = float((coefficients * wanted).sum()), (labels.class_count - 1) / 2
    loss = half * (len(labels) * np.log(misfit) - np.linalg.slogdet(precision)[1])
    return loss, half * (precision - len(labels) * coefficients @ coefficients.T / misfit), 0.0


def learn_mix(kernels: np.ndarray, labels: Labels, criterion: Criterion, start: np.ndarray) -> np.ndarray:
    """Weights that sum to 1 for the (views, n, n) `kernels`; `start` holds their logarithms beforehand."""
    if len(kernels) == 1 or len(labels) == 0:
        return np.asarray(softmax(start))
    kernels, ridge = kernels.astype(np.float64), np.diag(ridges(labels))

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights, moved = softmax(values[:-1]), values[:-1] - start
        precision = inverse(np.tensordot(weights, kernels, 1) + ridge)
        loss, by_kernel, by_warmth = criterion(precision, labels, values[-1])
        by_weight = np.tensordot(kernels, by_kernel, 2)
        slope = weights * (by_weight - weights @ by_weight) + 2 * PULL * moved
        return loss + PULL * moved @ moved, np.append(slope, by_warmth)

    bounds = [(None, None)] * len(start) + [(0, 5)]
    options = {"maxiter": 25, "ftol": 1e-4}
    found = minimize(
        objective, np.append(start, 2), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    weights = softmax(found.x[:-1])
    weights[weights < NEGLIGIBLE] = 0
    return np.asarray(weights / weights.sum())
