"""Chooses the images to label: those that together stand for most of what the model is unsure of."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handful.extraction import MAIN, Features
from handful.features.shape import SHAPE_VIEWS
from handful.heads.kernels import Similarity
from handful.model import SCENE_PARTS, view_values

RANDOM_EVERY = 4
LEAST_DOUBT = 0.01  # a model that is sure of everything still gets a varied choice
UNFAMILIAR_DOUBT = 0.5  # enough to ask about a cluster of strangers, which may be a new class


class Choice(NamedTuple):
    row: int
    at_random: bool


def general_likeness(features: Features) -> np.ndarray:
    """An (n, n) kernel for when no label says which views matter: each kind of view counts equally."""
    pooled = [name for name in features if name.startswith(f"{MAIN}:") and name.endswith("mean")]
    kinds = [[f"{MAIN}:token"], pooled] if pooled else [[*SCENE_PARTS, "levels"]]
    kinds.append(list(SHAPE_VIEWS))

    def kernel(name: str) -> np.ndarray:
        values, is_shape = view_values(name, features), name in SHAPE_VIEWS
        similarity = Similarity.learn(values, sharpness=1.0 + is_shape, standardise=not is_shape)
        directions = similarity.directions(values)
        return similarity.kernel(directions, directions)

    return np.asarray(sum(kernel(name) / (len(kind) * len(kinds)) for kind in kinds for name in kind))


def doubt_of(probabilities: np.ndarray, strangeness: np.ndarray) -> np.ndarray:
    """1 where the two likeliest classes tie, and near 0 where a familiar image has one sure class."""
    second, best = np.sort(probabilities, axis=1)[:, -2:].T
    return np.asarray(
        np.maximum(1 - (best - second), np.where(strangeness > 1, UNFAMILIAR_DOUBT, LEAST_DOUBT))
    )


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
    cover_i is the likeness of i to the nearest row that is picked or `covered`: greedy facility location.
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
