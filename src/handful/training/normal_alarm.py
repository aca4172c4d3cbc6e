"""Sets the limit of the anomaly from a model's normal images, allowing for how they came about."""

import numpy as np

from handful.datasets import Origin
from handful.training.examples import Examples
from handful.trust.alarm import Alarm, learn_alarm
from handful.trust.related import LEAST_GROUPS, Relations


def cautious_groups(relations: Relations) -> np.ndarray:
    """Images that may be related count as related, unless that leaves only a few groups."""
    wider = relations.wider
    return wider.ids if wider is not None and len(np.unique(wider.ids)) >= LEAST_GROUPS else relations.groups


def normal_alarm(
    scores: np.ndarray,
    strays: np.ndarray,
    normal: int,
    examples: Examples,
    relations: Relations,
    share: float | None = None,
) -> Alarm:
    """`scores` and `strays` have a row for each image of the class `normal`."""
    rows = examples.classes == normal
    # What a model passed as normal scores low by that very fact.
    fair = examples.origins[rows] != Origin.GUESS
    testable = normal not in relations.lone_classes and bool((fair & ~strays).any())
    used = fair if testable else np.ones_like(fair)
    return learn_alarm(scores[used], cautious_groups(relations)[rows][used], ~strays[used], share, testable)
