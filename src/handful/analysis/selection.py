"""Chooses the images to label: those that together stand for most of what the model is unsure of.

Doubt is the margin of Scheffer et al. (2001), and the choice weighted facility location (Wei et al., 2015).
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

RANDOM_EVERY = 4
LEAST_DOUBT = 0.01  # a model that is sure of everything still gets a varied choice
UNFAMILIAR_DOUBT = 0.5  # enough to ask about a cluster of strangers, which may be a new class


class Choice(NamedTuple):
    row: int
    at_random: bool


def doubt_of(probabilities: np.ndarray, novelty: np.ndarray) -> np.ndarray:
    """1 where the two likeliest classes tie, and near 0 where a familiar image has one sure class."""
    second, best = np.sort(probabilities, axis=1)[:, -2:].T
    return np.asarray(np.maximum(1 - (best - second), np.where(novelty > 1, UNFAMILIAR_DOUBT, LEAST_DOUBT)))


def choose(
    kernel: np.ndarray,
    doubt: np.ndarray,
    candidates: np.ndarray,
    count: int,
    seed: int = 0,
    covered: Sequence[int] = (),
) -> list[Choice]:
    """Pick `count` of the rows `candidates`. Every fourth is random, so any first few hold their share."""
    places = np.arange(min(count, len(candidates)))
    is_random = places % RANDOM_EVERY == RANDOM_EVERY // 2
    drawn = candidates[np.random.default_rng(seed).permutation(len(candidates))[: is_random.sum()]].tolist()
    rows = np.empty(len(places), int)
    rows[is_random] = drawn
    rows[~is_random] = most_telling(kernel, doubt, candidates, len(places) - len(drawn), [*covered, *drawn])
    return list(map(Choice, rows.tolist(), is_random.tolist()))


def most_telling(
    kernel: np.ndarray, doubt: np.ndarray, candidates: np.ndarray, count: int, covered: Sequence[int]
) -> list[int]:
    """`count` of the rows `candidates`, and none that is `covered`, by greedy facility location.

    Each is the row j with the largest doubt_j * sum_i doubt_i * max(K_ij - cover_i, 0), where cover_i is the
    similarity of i to the nearest row that is picked or `covered`.
    """
    among, weights = kernel[np.ix_(candidates, candidates)], doubt[candidates].astype(np.float32)
    cover = kernel[:, list(covered)][candidates].max(axis=1, initial=0)
    taken = np.isin(candidates, covered)
    picked: list[int] = []
    for _ in range(min(count, int((~taken).sum()))):
        best = np.where(taken, -1, weights * (np.maximum(among - cover, 0) @ weights)).argmax()
        picked.append(int(candidates[best]))
        taken[best], cover = True, np.maximum(cover, among[best])
    return picked


def most_remote(kernel: np.ndarray, candidates: np.ndarray, count: int, covered: Sequence[int]) -> list[int]:
    """Each is least like all that are picked or `covered` (Gonzalez, 1985), as a rare class tends to be."""
    candidates = np.setdiff1d(candidates, covered)
    cover = kernel[:, list(covered)][candidates].max(axis=1, initial=0)
    picked: list[int] = []
    for _ in range(min(count, len(candidates))):
        best = cover.argmin()
        picked.append(int(candidates[best]))
        cover = np.maximum(cover, kernel[picked[-1], candidates])
        cover[best] = np.inf
    return picked
