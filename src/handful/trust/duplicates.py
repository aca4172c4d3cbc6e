"""Finds images that repeat one another, so that they are left out together."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from handful.trust.same_picture import is_busy, same_colours, same_detail

NEIGHBOURS = 3
ROUNDS = 4  # an image's neighbours may all be its own copies; the next round looks past them
LEAF_IMAGES = 1000
TREES = 6
# The least correlation between outlines that is worth a closer look. Only busy images may be cropped.
LEAST_BUSY_CORRELATION = 0.7
LEAST_PLAIN_CORRELATION = 0.985


class Duplicate(NamedTuple):
    first: int
    second: int
    exact: bool


def find_duplicates(
    digests: np.ndarray, sketches: np.ndarray, tints: np.ndarray, labels: Sequence[object] | None = None
) -> list[Duplicate]:
    """Pairs of rows that show the same picture, enough of them to connect each set of repeats.

    A near duplicate is a copy that was re-encoded, resized, slightly brightened or slightly cropped. It may
    also be mirrored or turned by right angles, but only among equal `labels`: a mirror can change the class.
    """
    _, firsts, kinds = np.unique(digests, axis=0, return_index=True, return_inverse=True)
    exact = [Duplicate(int(firsts[kind]), row, True) for row, kind in enumerate(kinds) if firsts[kind] != row]
    near = _near_duplicates(np.sort(firsts), sketches, tints)
    distinct = np.setdiff1d(firsts, [row for rows in duplicate_sets(near) for row in rows[1:]])
    upright = (np.stack(each) for each in zip(*map(_standard_pose, sketches, tints), strict=True))
    turned = _near_duplicates(distinct, *upright)
    return exact + near + [pair for pair in turned if not labels or labels[pair.first] == labels[pair.second]]


def _standard_pose(sketch: np.ndarray, tint: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Flip and transpose until the brightness leans down, and less to the right. All eight copies agree."""
    ramp = np.linspace(-1, 1, len(sketch))
    down, right = ramp @ sketch.sum(axis=1), ramp @ sketch.sum(axis=0)
    flips = slice(None, None, -1 if down < 0 else 1), slice(None, None, -1 if right < 0 else 1)
    axis = int(abs(right) > abs(down))
    return sketch[flips].swapaxes(0, axis).copy(), tint[flips].swapaxes(0, axis).copy()


def duplicate_sets(duplicates: list[Duplicate]) -> list[list[int]]:
    """The rows of each set of repeats, in order."""
    sets = DisjointSet(row for pair in duplicates for row in pair[:2])
    for pair in duplicates:
        sets.merge(pair.first, pair.second)
    return sorted(map(sorted, sets.subsets()))


def _near_duplicates(rows: np.ndarray, sketches: np.ndarray, tints: np.ndarray) -> list[Duplicate]:
    """Two sets join only if their leading images match, so a run of small steps cannot chain up."""
    outlines = np.stack([_outline(sketch) for sketch in sketches])
    busy = cache(lambda row: is_busy(sketches[row]))

    @cache
    def match(first: int, second: int) -> bool:
        both_busy = busy(first) and busy(second)
        return (
            outlines[first] @ outlines[second]
            >= (LEAST_BUSY_CORRELATION if both_busy else LEAST_PLAIN_CORRELATION)
            and same_colours(tints[first], tints[second])
            and same_detail(sketches[first], sketches[second], both_busy)
        )

    sets = DisjointSet(rows.tolist())
    found: list[Duplicate] = []
    for _ in range(ROUNDS):
        leaders = np.array([row for row in rows if sets[row] == row])
        for pair in leaders[_close_pairs(outlines[leaders])].tolist():
            first, second = sorted(sets[row] for row in pair)
            if first != second and match(first, second):
                sets.merge(first, second)
                found.append(Duplicate(first, second, False))
        if sets.n_subsets == len(leaders):
            break
    return found


def _outline(sketch: np.ndarray) -> np.ndarray:
    """64 blurred cells, of zero mean and unit length, which a slight crop changes little."""
    cells = cv2.resize(sketch.astype(np.float32), (16, 16), interpolation=cv2.INTER_AREA)
    cells = cv2.resize(cv2.GaussianBlur(cells, (5, 5), 0.75), (8, 8), interpolation=cv2.INTER_AREA).ravel()
    cells -= cells.mean()
    return np.asarray(cells / (np.linalg.norm(cells) + 1e-3), np.float32)


def _close_pairs(outlines: np.ndarray) -> np.ndarray:
    """(pairs, 2) Each row with its nearest few, closest first. Large sets are searched leaf by leaf."""
    count, random = len(outlines), np.random.default_rng(0)
    neighbours = np.repeat(np.arange(count)[:, None], NEIGHBOURS, axis=1)
    similarity = np.full(neighbours.shape, -np.inf, np.float32)
    for _ in range(1 if count <= LEAF_IMAGES else TREES):
        for leaf in _leaves(outlines, np.arange(count), random):
            places, among = np.arange(len(leaf)), outlines[leaf] @ outlines[leaf].T
            among[places, places] = -np.inf
            for _ in range(NEIGHBOURS):
                nearest, worst = among.argmax(axis=1), similarity[leaf].argmin(axis=1)
                value = among[places, nearest]
                new = (value > similarity[leaf, worst]) & (neighbours[leaf] != leaf[nearest, None]).all(
                    axis=1
                )
                neighbours[leaf[new], worst[new]] = leaf[nearest[new]]
                similarity[leaf[new], worst[new]] = value[new]
                among[places, nearest] = -np.inf
    order = np.argsort(-similarity.ravel(), kind="stable")[
        : np.count_nonzero(similarity >= LEAST_BUSY_CORRELATION)
    ]
    return np.column_stack([order // NEIGHBOURS, neighbours.ravel()[order]])


def _leaves(outlines: np.ndarray, rows: np.ndarray, random: np.random.Generator) -> Iterator[np.ndarray]:
    """Halve the rows along the line between two of them, until the parts are small."""
    if len(rows) <= LEAF_IMAGES:
        yield rows
        return
    one, other = outlines[random.choice(rows, 2, replace=False)]
    for half in np.array_split(rows[np.argsort(outlines[rows] @ (one - other), kind="stable")], 2):
        yield from _leaves(outlines, half, random)
