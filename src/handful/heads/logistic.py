"""Class-balanced multinomial logistic regression that chooses its own L2 penalty by cross-validation.

The solver is L-BFGS (Liu and Nocedal, 1989).
"""

from typing import NamedTuple

import msgspec
import numpy as np

from handful.autoencoders.scaling import Scaling, are_fractions, fit_scaling, share_a_unit
from handful.errors import InputError
from handful.heads.labels import Labels, class_weights
from handful.runtime.threads import single_threaded_libraries

# Penalties on the mean loss, for rows whose mean squared length is 1.
PENALTIES = 10.0 ** np.arange(-1, -8.1, -0.5)
STRONGEST_TOTAL_PENALTY = 30
UNVALIDATED_PENALTY = 1e-3
FOLDS = 5
ENOUGH_HELD_OUT_ROWS = 400
# A feature that barely varied in training may not outvote the rest when a new row lies far outside its range.
MARGIN = 1.0
EXACT_RANK = 600
LEADING_DIRECTIONS = 200


class LogisticHead(msgspec.Struct, frozen=True):
    """`weights` is (features, classes), and applies to scaled rows.

    `held_out_loss` is the class-balanced log-loss that chose `penalty`, or None if nothing could be held out.
    """

    scaling: Scaling
    weights: np.ndarray
    bias: np.ndarray
    penalty: float
    held_out_loss: float | None

    def scores(self, X: np.ndarray) -> np.ndarray:
        """Logits, of shape (rows, classes)."""
        logits: np.ndarray = self.scaling.apply(X, MARGIN) @ self.weights + self.bias
        return logits


@single_threaded_libraries()
def fit_logistic(
    X: np.ndarray, y: np.ndarray, groups: np.ndarray | None = None, seed: int = 0
) -> LogisticHead:
    """Fit to class indices `y`. Rows of one group are never split between training and validation."""
    X, y = np.asarray(X), np.asarray(y)
    if not np.isfinite(X).all():
        raise InputError("The features hold NaN or infinity, which logistic regression cannot learn from.")
    held_out = validation_folds(y, groups, seed)
    # Quiet features among loud ones may hold detail or only noise, so there the held-out loss decides.
    choices = [False] if share_a_unit(X) else [True, False] if are_fractions(X) else [True]
    heads = [_fit(X, y, held_out, standardise, seed) for standardise in choices]
    return min(heads, key=lambda head: head.held_out_loss or 0)


def _fit(X: np.ndarray, y: np.ndarray, held_out: np.ndarray, standardise: bool, seed: int) -> LogisticHead:
    scaling = fit_scaling(X, "per-feature" if standardise else "shared")
    rows = scaling.apply(X).astype(np.float32, copy=False)
    centre = rows.mean(axis=0, dtype=np.float64).astype(np.float32)
    rows -= centre
    variance = np.einsum("ij,ij->j", rows, rows) / len(rows)
    unit = np.where(standardise & (variance > 0), np.sqrt(variance), 1)
    unit *= np.sqrt((variance / unit**2).sum()) or 1
    rows /= unit

    design = _principal_design(rows, seed)
    penalty, loss, start = _choose_penalty(design, y, held_out)
    solution = _solve(design, y, _balanced(y, np.ones((len(y), 1), bool)), penalty, start, 1e-4)[:, 0]
    weights = design.to_features(solution[:-1]) / unit[:, None]
    return LogisticHead(scaling, weights, solution[-1] - centre @ weights, penalty, loss)


class _Design(NamedTuple):
    """Rows in their principal directions, then what those leave over (if anything), then a column of ones.

    An L2 penalty is blind to this rotation. It makes the problem no wider than it is tall, and its Hessian
    nearly diagonal, so that L-BFGS needs tens of iterations in place of thousands.
    """

    rows: np.ndarray
    directions: np.ndarray
    variances: np.ndarray

    def to_features(self, solution: np.ndarray) -> np.ndarray:
        leading, rest = np.split(solution, [len(self.directions)])
        weights: np.ndarray = self.directions.T @ leading
        return weights + rest if len(rest) else weights


def _principal_design(rows: np.ndarray, seed: int) -> _Design:
    from sklearn.utils.extmath import randomized_svd

    ones = np.ones((len(rows), 1), np.float32)
    if min(rows.shape) <= EXACT_RANK:
        tall = len(rows) > rows.shape[1]
        directions = np.linalg.svd(rows.T @ rows if tall else rows, full_matrices=False, hermitian=tall)[2]
        design = np.hstack([rows @ directions.T, ones])
        return _Design(design, directions, np.einsum("ij,ij->j", design, design) / len(rows))
    sample = rows[np.random.default_rng(seed).permutation(len(rows))[:4000]]
    directions = randomized_svd(sample, LEADING_DIRECTIONS, n_iter=1, random_state=seed % 2**32)[2]
    leading = rows @ directions.T
    rows -= leading @ directions
    variances = leading.var(axis=0)
    rest = np.full(rows.shape[1], variances.min() / 2)
    return _Design(np.hstack([leading, rows, ones]), directions, np.concatenate([variances, rest, [1]]))


def validation_folds(y: np.ndarray, groups: np.ndarray | None, seed: int) -> np.ndarray:
    """A (rows, folds) mask of the rows that each fold holds out. Large sets use fewer folds."""
    labels = Labels.with_folds(y, np.arange(len(y)) if groups is None else groups, seed, FOLDS)
    held_out = (labels.folds[:, None] == np.arange(FOLDS)) & labels.testable[:, None]
    folds = int(np.ceil(ENOUGH_HELD_OUT_ROWS * FOLDS / (labels.groups.max() + 1)))
    chosen: np.ndarray = held_out[:, held_out.any(axis=0)][:, :folds]
    return chosen


def _balanced(y: np.ndarray, used: np.ndarray) -> np.ndarray:
    """`class_weights` among the rows of each column of the mask `used`, and 0 for the others."""
    weights = np.zeros(used.shape, np.float32)
    for column, rows in zip(weights.T, used.T, strict=True):
        column[rows] = class_weights(y[rows])
    return weights


def penalties_for(rows: int) -> np.ndarray:
    """Those worth trying, the strongest first."""
    return np.asarray(PENALTIES[max(STRONGEST_TOTAL_PENALTY / rows, 1e-4) >= PENALTIES])


def _choose_penalty(
    design: _Design, y: np.ndarray, held_out: np.ndarray
) -> tuple[float, float | None, np.ndarray]:
    """Weaken the penalty until the held-out loss stops falling. Returns it, that loss, and its solution."""
    solution = np.zeros((design.rows.shape[1], max(1, held_out.shape[1]), y.max() + 1), np.float32)
    if not held_out.any():
        return UNVALIDATED_PENALTY, None, solution
    training = _balanced(y, ~held_out)
    validation = _balanced(y, held_out.sum(axis=1, keepdims=True) > 0) * held_out
    least_loss, chosen = np.inf, (UNVALIDATED_PENALTY, solution)
    for penalty in penalties_for(len(y)):
        solution = _solve(design, y, training, penalty, solution, 1e-3)
        loss = -(validation * _log_probabilities(design.rows, solution)[y, np.arange(len(y))]).sum()
        if loss > least_loss - 1e-4:
            break
        least_loss, chosen = loss, (float(penalty), solution)
    return chosen[0], float(least_loss), chosen[1].mean(axis=1, keepdims=True)


def _log_probabilities(rows: np.ndarray, solution: np.ndarray) -> np.ndarray:
    """From a (width, folds, classes) solution to (classes, rows, folds), in which class sums are quick."""
    logits = (rows @ solution.reshape(len(solution), -1)).reshape(len(rows), *solution.shape[1:])
    logits = np.ascontiguousarray(logits.transpose(2, 0, 1))
    logits -= logits.max(axis=0)
    # The floor keeps subnormal numbers, which are very slow, out of the products that follow.
    np.maximum(logits, -40, out=logits)
    normalised: np.ndarray = logits - np.log(np.exp(logits).sum(axis=0))
    return normalised


def _solve(
    design: _Design, y: np.ndarray, weights: np.ndarray, penalty: float, start: np.ndarray, tolerance: float
) -> np.ndarray:
    """Minimise the penalised loss for every column of row `weights` at once."""
    from scipy.optimize import minimize

    ridge = np.full((len(start), 1, 1), penalty, np.float32)
    ridge[-1] = 0
    everyone = np.arange(len(y))
    probabilities = np.exp(_log_probabilities(design.rows, start))
    curvature = max(float((probabilities * (1 - probabilities)).mean()), 1e-4)
    stride = ((curvature * design.variances[:, None, None] + ridge) ** -0.5).astype(np.float32)

    def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
        solution = flat.reshape(start.shape).astype(np.float32) * stride
        log_probabilities = _log_probabilities(design.rows, solution)
        loss = -(weights * log_probabilities[y, everyone]).sum(dtype=np.float64)
        residuals = np.exp(log_probabilities)
        residuals[y, everyone] -= 1
        residuals = (residuals * weights).transpose(1, 2, 0).reshape(len(y), -1)
        gradient = (residuals.T @ design.rows).T.reshape(start.shape) + ridge * solution
        return loss + (ridge * solution**2).sum(dtype=np.float64) / 2, (gradient * stride).ravel().astype(
            float
        )

    options = {"maxiter": 300, "maxcor": 5, "ftol": tolerance / 100, "gtol": 1e-6}
    found = minimize(
        loss_and_gradient, (start / stride).ravel(), jac=True, method="L-BFGS-B", options=options
    )
    solved: np.ndarray = found.x.reshape(start.shape).astype(np.float32) * stride
    return solved
