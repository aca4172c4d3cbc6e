"""The random sample: the pool's first rows, which alone test the model and correct the counts.

It grows by whole rounds. Someone who answers only the easy images of a round adds nothing to it.
"""

import numpy as np

ROUND = 8
HELD_BACK = 3 * ROUND  # so many are never shown with a guess, even before they are asked for


def sample_size(answered: np.ndarray) -> int:
    """`answered` says of each row whether it was answered with no guess in sight, or cannot be.

    >>> sample_size(np.arange(30) != 19), sample_size(np.ones(30, bool))
    (16, 30)
    """
    return len(answered) if answered.all() else int(answered.argmin()) // ROUND * ROUND


def next_drawn(answered: np.ndarray, most: int) -> np.ndarray:
    """The open rows of the first open round, and of as many more rounds as `most` has room for."""
    rows = np.flatnonzero(~answered)
    if len(rows) <= most:
        return rows
    return np.asarray(rows[rows // ROUND < max(rows[most] // ROUND, rows[0] // ROUND + 1)])
