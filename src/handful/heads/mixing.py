"""Learns the non-negative weights with which the kernels of several views are added.

This is multiple kernel learning (Lanckriet et al., 2004). Both criteria, and their gradients, follow
chapter 5 of Rasmussen and Williams (2006), Gaussian Processes for Machine Learning.
"""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize
from scipy.special import softmax

from handful.heads.labels import Labels
from handful.heads.ridge import ridges, targets
from handful.heads.stacking import cross_entropy
from handful.runtime.devices import inverse

PULL = 0.1  # toward the starting weights
NEGLIGIBLE = 0.02  # a view below this weight is dropped, and so never computed again

# Takes (K + ridge)^-1, the labels and a log temperature. Gives a loss and its gradients in K and in that log.
Criterion = Callable[[np.ndarray, Labels, float], tuple[float, np.ndarray, float]]


def held_out_loss(
    precision: np.ndarray, labels: Labels, log_temperature: float
) -> tuple[float, np.ndarray, float]:
    """The cross-entropy of the closed-form predictions for each fold left out."""
    wanted = targets(labels)
    dual_coef = precision @ wanted
    left_out = np.zeros_like(precision)  # block diagonal: the inverse of each fold's block
    for rows in labels.fold_rows:
        left_out[np.ix_(rows, rows)] = np.linalg.inv(precision[np.ix_(rows, rows)])
    residuals = left_out @ dual_coef
    logits = (wanted - residuals) * np.exp(-log_temperature)
    loss, gradient = cross_entropy(logits, labels.one_hot, labels.weights)

    pulled = left_out @ (gradient * np.exp(-log_temperature))
    within_folds = (pulled @ residuals.T) * (labels.folds[:, None] == labels.folds)
    kernel_gradient = precision @ (pulled @ dual_coef.T - within_folds @ precision)
    return loss, kernel_gradient, -float((gradient * logits).sum())


def evidence_loss(
    precision: np.ndarray, labels: Labels, log_temperature: float
) -> tuple[float, np.ndarray, float]:
    """Minus the log likelihood of the labels under a Gaussian process. Steadier when labels are noisy."""
    wanted = targets(labels)
    dual_coef = precision @ wanted
    misfit, half = float((dual_coef * wanted).sum()), (labels.class_count - 1) / 2
    loss = half * (len(labels) * np.log(misfit) - np.linalg.slogdet(precision)[1])
    return loss, half * (precision - len(labels) * dual_coef @ dual_coef.T / misfit), 0.0


def learn_mix(grams: np.ndarray, labels: Labels, criterion: Criterion, start: np.ndarray) -> np.ndarray:
    """Weights that sum to 1 for the (views, n, n) `grams`; `start` holds their logarithms beforehand."""
    if len(grams) == 1 or len(labels) == 0:
        return np.asarray(softmax(start))
    grams, ridge = grams.astype(np.float64), np.diag(ridges(labels))

    def objective(values: np.ndarray) -> tuple[float, np.ndarray]:
        weights, moved = softmax(values[:-1]), values[:-1] - start
        precision = inverse(np.tensordot(weights, grams, 1) + ridge)
        loss, kernel_gradient, temperature_gradient = criterion(precision, labels, values[-1])
        weight_gradient = np.tensordot(grams, kernel_gradient, 2)
        gradient = weights * (weight_gradient - weights @ weight_gradient) + 2 * PULL * moved
        return loss + PULL * moved @ moved, np.append(gradient, temperature_gradient)

    bounds = [(None, None)] * len(start) + [(-5, 0)]
    options = {"maxiter": 25, "ftol": 1e-4}
    found = minimize(
        objective, np.append(start, -2), jac=True, method="L-BFGS-B", bounds=bounds, options=options
    )
    weights = softmax(found.x[:-1])
    weights[weights < NEGLIGIBLE] = 0
    return np.asarray(weights / weights.sum())
