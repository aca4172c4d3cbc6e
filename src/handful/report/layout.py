"""Lays images out on a plane so that alike ones lie together: t-SNE (van der Maaten and Hinton, 2008).

A map has a few hundred points, and for those this takes less time than importing scikit-learn.
"""

import numpy as np

PERPLEXITY = 20
STEPS = 300
EXAGGERATED_STEPS = 60


def lay_out(kernel: np.ndarray) -> np.ndarray:
    """(n, 2) positions in [0, 1], from the (n, n) likeness of the images. No label plays a part."""
    n = len(kernel)
    squared_distances = np.maximum(np.add.outer(kernel.diagonal(), kernel.diagonal()) - 2 * kernel, 0)
    wanted = _affinities(squared_distances, np.clip(n / 6, 1.5, PERPLEXITY)).astype(np.float32)

    # The principal components are a start that needs no seed, and that keeps far things far apart.
    centred = kernel - kernel.mean(axis=0) - kernel.mean(axis=1, keepdims=True) + kernel.mean()
    points = 1e-2 * np.linalg.eigh(centred)[1][:, :-3:-1].astype(np.float32)
    velocity = np.zeros_like(points)
    for step in range(STEPS):
        across, down = (np.subtract.outer(axis, axis) for axis in points.T.copy())
        closeness = 1 / (1 + across * across + down * down)
        exaggeration = 4 if step < EXAGGERATED_STEPS else 1
        pull = (exaggeration * wanted - closeness / (closeness.sum() - n)) * closeness
        velocity = 0.8 * velocity + n / 4 * (pull @ points - pull.sum(axis=1, keepdims=True) * points)
        points += velocity
    middle, reach = (points.max(axis=0) + points.min(axis=0)) / 2, np.ptp(points, axis=0)
    return np.asarray(0.5 + (points - middle) / (reach + 1e-9))


def _affinities(squared_distances: np.ndarray, perplexity: float) -> np.ndarray:
    """Gaussian neighbourhoods, each bisected to the width that holds `perplexity` images."""
    excess = squared_distances + np.diag(np.full(len(squared_distances), 1e6))
    excess -= excess.min(axis=1, keepdims=True)
    log_precision = np.full((len(excess), 1), 4.0)
    for step in 6 * 0.5 ** np.arange(12):
        exponent = np.minimum(excess * np.exp(log_precision), 50)
        weights = np.exp(-exponent)
        total = weights.sum(axis=1, keepdims=True)
        entropy = np.log(total) + (weights * exponent).sum(axis=1, keepdims=True) / total
        log_precision += step * np.sign(entropy - np.log(perplexity))
    shares = weights / total
    return np.asarray((shares + shares.T) / (2 * len(shares)))
