"""Estimates the classes' shares in a sample of images, with 95% intervals."""

import numpy as np

Z = 1.96


def shares_with_intervals(memberships: np.ndarray, rows: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """(3, classes) The share, low and high, by prediction-powered inference from the audited `rows`."""
    residuals = np.eye(memberships.shape[1])[truth] - memberships[rows]
    share = np.clip(memberships.mean(axis=0) + residuals.sum(axis=0) / max(1, len(rows)), 0, 1)
    margin = Z * np.sqrt(np.square(residuals).sum(axis=0) + 2) / max(1, len(rows))
    share /= share.sum()
    return np.clip([share, share - margin, share + margin], 0, 1)
