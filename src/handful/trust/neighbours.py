"""Finds images of a like outline quickly, by random projection trees (Dasgupta and Freund, 2008)."""

from collections.abc import Iterator

import cv2
import numpy as np

NEIGHBOURS = 3
LEAF_IMAGES = 1000
TREES = 6


def outline_of(sketch: np.ndarray) -> np.ndarray:
    """64 blurred cells, of zero mean and unit length, which a slight crop changes little."""
    cells = cv2.resize(sketch.astype(np.float32), (16, 16), interpolation=cv2.INTER_AREA)
    cells = cv2.resize(cv2.GaussianBlur(cells, (5, 5), 0.75), (8, 8), interpolation=cv2.INTER_AREA).ravel()
    cells -= cells.mean()
    return np.asarray(cells / (np.linalg.norm(cells) + 1e-3), np.float32)


def close_pairs(outlines: np.ndarray, least_correlation: float) -> np.ndarray:
    """(pairs, 2) Each row with its nearest few, closest first. Large sets are searched leaf by leaf."""
    count = len(outlines)
    neighbours = np.repeat(np.arange(count)[:, None], NEIGHBOURS, axis=1)
    similarity = np.full(neighbours.shape, -np.inf, np.float32)
    for leaf in leaves(outlines, TREES):
        places, among = np.arange(len(leaf)), outlines[leaf] @ outlines[leaf].T
        among[places, places] = -np.inf
        for _ in range(NEIGHBOURS):
            nearest, worst = among.argmax(axis=1), similarity[leaf].argmin(axis=1)
            value = among[places, nearest]
            new = (value > similarity[leaf, worst]) & (neighbours[leaf] != leaf[nearest, None]).all(axis=1)
            neighbours[leaf[new], worst[new]] = leaf[nearest[new]]
            similarity[leaf[new], worst[new]] = value[new]
            among[places, nearest] = -np.inf
    order = np.argsort(-similarity.ravel(), kind="stable")[
        : np.count_nonzero(similarity >= least_correlation)
    ]
    return np.column_stack([order // NEIGHBOURS, neighbours.ravel()[order]])


def leaves(outlines: np.ndarray, trees: int) -> Iterator[np.ndarray]:
    """Sets of rows, small enough to compare in full, in which alike images tend to meet."""
    random = np.random.default_rng(0)
    for _ in range(1 if len(outlines) <= LEAF_IMAGES else trees):
        yield from _halves(outlines, np.arange(len(outlines)), random)


def _halves(outlines: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Halve the rows along the line between two of them, until the parts are small."""
    if len(rows) <= LEAF_IMAGES:
        yield rows
        return
    one, other = outlines[random.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(outlines[rows] @ (one - other), kind="stable")], 2):
        yield from _halves(outlines, half, random)
