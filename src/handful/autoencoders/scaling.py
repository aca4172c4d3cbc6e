"""Maps any numeric matrix to [0, 1], using the training rows alone."""

import msgspec
import numpy as np

from handful.autoencoders.spec import ScalingRule


class Scaling(msgspec.Struct, frozen=True):
    """`(X - low) / span`, feature by feature."""

    low: np.ndarray
    span: np.ndarray

    def apply(self, X: np.ndarray, margin: float = 0.0) -> np.ndarray:
        """Scale rows, and clip what falls more than `margin` outside [0, 1]."""
        scaled = X - self.low
        scaled /= self.span
        clipped: np.ndarray = np.clip(scaled, -margin, 1 + margin, out=scaled)
        return clipped

    def undo(self, scaled: np.ndarray) -> np.ndarray:
        rows: np.ndarray = scaled * self.span + self.low
        return rows


def are_fractions(X: np.ndarray) -> bool:
    return bool(X.min() >= -1e-6 and X.max() <= 1 + 1e-6)


def share_a_unit(X: np.ndarray) -> bool:
    """Whether the features look like pixels or codes: all in [0, 1], and most with ranges of a like size.

    Stretching each such feature on its own would make background noise as loud as the object.
    """
    if not are_fractions(X):
        return False
    ranges = X.max(axis=0).astype(float) - X.min(axis=0)
    ranges = ranges[ranges > 0]
    return ranges.size == 0 or bool(np.median(ranges) >= ranges.max() / 6)


def fit_scaling(X: np.ndarray, rule: ScalingRule = "auto") -> Scaling:
    dtype = np.result_type(X.dtype, np.float32)
    low, high = X.min(axis=0).astype(dtype), X.max(axis=0).astype(dtype)
    if rule == "shared" or (rule == "auto" and share_a_unit(X)):
        low, high = np.full_like(low, low.min()), np.full_like(high, high.max())
    return Scaling(low, np.where(high > low, high - low, 1))
