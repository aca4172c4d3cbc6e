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
    """Pick `count` of the rows `candidates`. Every fourth is random, so any first few hold their share.

    Each other one is the row j with the largest doubt_j * sum_i doubt_i * max(K_ij - cover_i, 0), where
    cover_i is the similarity of i to the nearest row that is picked or `covered`: greedy facility location.
    """
    places = np.arange(min(count, len(candidates)))
    is_random = places % RANDOM_EVERY == RANDOM_EVERY // 2
    drawn = np.random.default_rng(seed).permutation(len(candidates))[: is_random.sum()].tolist()
    among, weights = kernel[np.ix_(candidates, candidates)], doubt[candidates].astype(np.float32)
    cover = kernel[:, [*covered, *candidates[drawn]]][candidates].max(axis=1, initial=0)
    picked: list[int] = []
    for _ in range(len(places) - len(drawn)):
        gains = weights * (np.maximum(among - cover, 0) @ weights)
        gains[drawn + picked] = -1
        picked.append(int(gains.argmax()))
        cover = np.maximum(cover, among[picked[-1]])

    rows = np.empty(len(places), int)
    rows[is_random], rows[~is_random] = candidates[drawn], candidates[picked]
    return list(map(Choice, rows.tolist(), is_random.tolist()))
