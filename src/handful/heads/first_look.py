"""A cheap head that answers where it is sure, and passes the rest on: a cascade (Viola and Jones, 2001)."""

from typing import NamedTuple

import msgspec
import numpy as np

from handful.graphs import Array
from handful.heads.fusion_head import FusionHead
from handful.heads.labels import class_weights

# How many more mistakes than the full head the first look may make among the images that it keeps.
LOST_SHARE = 0.02
LEAST_LOST = 1


class Effort(NamedTuple):
    """The share of images to pass on: `base`, and `slope` times the first look's error, up to `most`."""

    base: float
    slope: float
    most: float


class FirstLook(msgspec.Struct, frozen=True):
    head: FusionHead
    least_margin: float  # of its best logit over the next
    passed_on: float  # the share of held-out images that fell short of it

    def is_in_doubt(self, logits: Array) -> Array:
        return margins(logits) < self.least_margin


def margins(logits: Array) -> Array:
    ordered = np.sort(logits, axis=1)
    return ordered[:, -1] - ordered[:, -2]


def learn_first_look(
    head: FusionHead, first: np.ndarray, full: np.ndarray, classes: np.ndarray, effort: Effort
) -> FirstLook | None:
    """From held-out logits. None if too few answers could be left to it.

    More than the `effort`'s share is passed on if the full head mends the answers that would be kept.
    """
    if not len(classes):
        return None
    order = np.argsort(margins(first), kind="stable")
    first_wrong, full_wrong = (each[order].argmax(axis=1) != classes[order] for each in (first, full))
    weights = len(order) * class_weights(classes)[order]  # or a rare class could be lost whole
    lost_from = np.cumsum((weights * first_wrong - weights * full_wrong)[::-1])[::-1].round(9)
    planned = round(
        len(order) * min(effort.base + effort.slope * np.average(first_wrong, weights=weights), effort.most)
    )
    harmless = lost_from <= max(LEAST_LOST, LOST_SHARE * len(order))
    cuts = np.flatnonzero(harmless & (np.arange(len(order)) >= max(planned, 1)))
    if not len(cuts):
        return None
    around = margins(first)[order[cuts[0] - 1 : cuts[0] + 1]]
    return FirstLook(head, float(around.mean()), float(cuts[0] / len(order)))
