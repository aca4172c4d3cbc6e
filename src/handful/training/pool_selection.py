"""Chooses the unlabelled images that can help, by what a model of the labelled ones alone makes of them.

Self-training hands a class's surplus, and any class that has no label, to the other classes.
"""

import numpy as np

from handful.model import Model
from handful.training.pool import Pool
from handful.trust.class_shares import class_shares
from handful.trust.error import beats_guessing

LARGEST_RATIO = 4  # of a class's images to the middle class's
WEAKNESS_TOLERANCE = 0.4  # deviations, on average, beyond the held-out images of the same answer
LEAST_USABLE_SHARE = 0.2


def select_pool(pool: Pool, model: Model) -> Pool:
    """Without strangers and without the surplus of common classes; empty if little else is left."""
    scores, random = model.scores(pool.features), np.random.default_rng(model.recipe.seed)
    familiar = np.flatnonzero(scores.novelty <= 1)
    probabilities = scores.probabilities[familiar]
    if not beats_guessing(model.error, len(model.classes)):
        # Nothing has calibrated them, so answers are counted.
        probabilities = np.eye(len(model.classes))[probabilities.argmax(axis=1)]
    shares, posterior = class_shares(probabilities)
    most = int(np.ceil(LARGEST_RATIO * np.quantile(shares, 0.5, method="lower") * len(familiar)))

    kept, strangers = [], len(pool) - len(familiar)
    for label in range(len(model.classes)):
        rows = familiar[posterior.argmax(axis=1) == label]
        if model.shift is not None and "weakness" in model.shift.signs:
            usual = _usual_part(scores.shift[rows, model.shift.signs.index("weakness")])
            rows, strangers = rows[usual], strangers + len(rows) - len(usual)
        kept += random.permutation(rows)[:most].tolist()

    surplus = len(pool) - strangers - len(kept)
    causes = [f"{strangers:,} are unlike the labelled ones"] * bool(strangers)
    causes += [
        f"{surplus:,} are a surplus of common classes, such as {model.classes[shares.argmax()]!r}"
    ] * bool(surplus)
    why = f"Of the {len(pool):,} unlabelled images, {' and '.join(causes)}"
    if len(kept) < min(LEAST_USABLE_SHARE * len(pool), 2 * sum(model.counts)):
        return pool.take([], f"{why}. The rest are too few to help.")
    return pool.take(sorted(kept), f"{why}; those are left out.") if causes else pool


def _usual_part(weakness: np.ndarray) -> np.ndarray:
    """The strongest images, as many as are on average no weaker than their class is."""
    order = np.argsort(weakness, kind="stable")
    means = np.cumsum(weakness[order]) / np.arange(1, len(order) + 1)
    return order[: np.count_nonzero(means <= WEAKNESS_TOLERANCE)]
