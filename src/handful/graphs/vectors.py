"""What every layer does with vectors, for arrays and tensors alike."""

import numpy as np

from handful.graphs.tensor import Array


def unit(vectors: Array) -> Array:
    """Scaled to a length of 1 along the last axis. Zeros stay zeros."""
    return vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + 1e-12)
