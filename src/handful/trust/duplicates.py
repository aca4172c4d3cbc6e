"""Finds images that repeat one another, so that they are left out together."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from handful.trust.neighbours import close_pairs, outline_of
from handful.trust.same_picture import is_busy, same_colours, same_detail

ROUNDS = 4  # an image's neighbours may all be its own copies; the next round looks past them
PROBES = 7  # other images, to show what the whole set shares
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
    probes = _probes(firsts, labels)
    near = _near_duplicates(np.sort(firsts), probes, sketches, tints)
    distinct = np.setdiff1d(firsts, [row for rows in duplicate_sets(near) for row in rows[1:]])
    upright = (np.stack(each) for each in zip(*map(_standard_pose, sketches, tints), strict=True))
    turned = _near_duplicates(distinct, probes, *upright)
    return exact + near + [pair for pair in turned if not labels or labels[pair.first] == labels[pair.second]]


def _probes(rows: np.ndarray, labels: Sequence[object] | None) -> list[int]:
    """The classes take turns, so that one picture's many copies do not pass for what the whole set shares."""
    by_class = defaultdict(list)
    for row in np.random.default_rng(0).permutation(rows).tolist():
        by_class[labels[row] if labels else None].append(row)
    in_turn = (row for turn in zip_longest(*by_class.values()) for row in turn if row is not None)
    return list(islice(in_turn, PROBES + 2))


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


def _near_duplicates(
    rows: np.ndarray, probes: list[int], sketches: np.ndarray, tints: np.ndarray
) -> list[Duplicate]:
    """Two sets join only if their leading images match, so a run of small steps cannot chain up."""
    outlines = np.stack([outline_of(sketch) for sketch in sketches])
    busy = cache(lambda row: is_busy(sketches[row]))

    def others(*pair: int) -> np.ndarray:
        return np.asarray(sketches[[row for row in probes if row not in pair][:PROBES]])

    @cache
    def match(first: int, second: int) -> bool:
        both_busy = busy(first) and busy(second)
        return (
            outlines[first] @ outlines[second]
            >= (LEAST_BUSY_CORRELATION if both_busy else LEAST_PLAIN_CORRELATION)
            and same_colours(tints[first], tints[second])
            and same_detail(sketches[first], sketches[second], both_busy, others(first, second))
        )

    sets = DisjointSet(rows.tolist())
    found: list[Duplicate] = []
    for _ in range(ROUNDS):
        leaders = np.array([row for row in rows if sets[row] == row])
        for pair in leaders[close_pairs(outlines[leaders], LEAST_BUSY_CORRELATION)].tolist():
            first, second = sorted(sets[row] for row in pair)
            if first != second and match(first, second):
                sets.merge(first, second)
                found.append(Duplicate(first, second, False))
        if sets.n_subsets == len(leaders):
            break
    return found
