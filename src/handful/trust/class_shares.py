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
        posterior = probabilities * shares
        posterior /= posterior.sum(axis=1, keepdims=True)
        shares = (posterior.sum(axis=0) + 0.5) / (images + 0.5 * classes)
    return shares, posterior
