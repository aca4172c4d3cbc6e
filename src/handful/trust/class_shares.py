"""Estimates the classes' shares among unlabelled images, by EM (Saerens, Latinne and Decaestecker, 2002)."""

import numpy as np

ROUNDS = 100


def class_shares(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The (classes,) shares, and the (n, classes) probabilities in the light of them.

    `probabilities` must be calibrated for classes of equal size. Counting the likeliest classes would
    overstate the rare ones, which receive the common ones' mistakes.
    """
    images, classes = probabilities.shape
    shares = np.full(classes, 1 / classes)
    for _ in range(ROUNDS):
        prior = shares
        expected = prior * (1 / (probabilities @ prior) @ probabilities)
        shares = (expected + 0.5) / (images + 0.5 * classes)
    return shares, reweighted(probabilities, prior)


def reweighted(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The probabilities if each class were `weights` times as common."""
    posterior: np.ndarray = probabilities * weights
    posterior /= posterior.sum(axis=1, keepdims=True)
    return posterior
