"""Fits a model's probabilities to the true classes of some images, by a penalised multinomial regression.

The logits are a multiple of the model's own, plus a bias for each class, plus a matrix that moves
probability between classes. The penalty draws all three toward leaving the model as it is.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from handful.trust.class_shares import reweighted

FOLDS = 5
DOUBT = 0.01  # shared among all classes, so that a few labels can overturn a confident mistake
SLOPE_DEVIATION = 0.3  # of the Gaussian prior, as is the one below
DEVIATION = 2.0


class Answers(NamedTuple):
    probabilities: np.ndarray  # (n, classes), for classes of equal size
    unfamiliar: np.ndarray  # (n,) bool

    def take(self, rows: np.ndarray) -> "Answers":
        return Answers(self.probabilities[rows], self.unfamiliar[rows])


def recalibrated(
    answers: Answers, prior: np.ndarray, examples: Answers, truth: np.ndarray, deviation: float = DEVIATION
) -> np.ndarray:
    """The probabilities of `answers` among images like the `examples`, whose shares are near `prior`."""
    weights = _fit(*_inputs(examples, prior, deviation), truth)
    return np.asarray(softmax(_scores(weights, *_inputs(answers, prior, deviation)), axis=1))


def cross_recalibrated(
    answers: Answers, prior: np.ndarray, rows: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """The same where the examples are `rows` of `answers`. No example's answer has seen its own class."""
    fitted = recalibrated(answers, prior, answers.take(rows), truth)
    folds = np.argsort(np.argsort(truth, kind="stable")) % FOLDS
    for fold in np.unique(folds):
        seen, unseen = folds != fold, rows[folds == fold]
        fitted[unseen] = recalibrated(answers.take(unseen), prior, answers.take(rows[seen]), truth[seen])
    return fitted


def _inputs(answers: Answers, prior: np.ndarray, deviation: float) -> tuple[np.ndarray, np.ndarray]:
    logits = np.log(reweighted(answers.probabilities, prior) + DOUBT / len(prior))
    cues = np.column_stack([answers.probabilities, answers.unfamiliar, np.ones(len(logits))])
    cues *= deviation
    return logits, cues


def _scores(weights: np.ndarray, logits: np.ndarray, cues: np.ndarray) -> np.ndarray:
    matrix = weights[1:].reshape(cues.shape[1], logits.shape[1])
    return np.asarray((1 + SLOPE_DEVIATION * weights[0]) * logits + cues @ matrix)


def _fit(logits: np.ndarray, cues: np.ndarray, truth: np.ndarray) -> np.ndarray:
    right = np.arange(len(truth)), truth

    def loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logarithms = log_softmax(_scores(weights, logits, cues), axis=1)
        errors = np.exp(logarithms)
        errors[right] -= 1
        gradient = np.append(SLOPE_DEVIATION * np.vdot(errors, logits), cues.T @ errors)
        return weights @ weights / 2 - logarithms[right].sum(), weights + gradient

    start = np.zeros(1 + cues.shape[1] * logits.shape[1])
    return np.asarray(minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-6).x)
