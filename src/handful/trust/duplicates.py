"""Finds images that repeat one another, so that they are left out together."""

from typing import NamedTuple

import numpy as np


class Duplicate(NamedTuple):
    first: int
    second: int
    exact: bool


def find_duplicates(digests: np.ndarray, sketches: np.ndarray) -> list[Duplicate]:
    """Pairs of rows that show the same picture, enough of them to connect each set of repeats."""
    _, firsts, kinds = np.unique(digests, axis=0, return_index=True, return_inverse=True)
    return [Duplicate(int(firsts[kind]), row, True) for row, kind in enumerate(kinds) if firsts[kind] != row]
