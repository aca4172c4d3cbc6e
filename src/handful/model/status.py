"""From an image's scores to its label and status. `predict` and an exported file both go by this."""

from enum import IntEnum
from typing import Literal, NamedTuple

import numpy as np

from handful.graphs import Array
from handful.model.fitted import Model, Scores

Status = Literal["ok", "unsure", "unfamiliar", "unreadable"]
STATUSES: tuple[Status, ...] = ("ok", "unsure", "unfamiliar")  # an exported file gives their places


class Doubt(IntEnum):
    NONE = 0
    RIVAL_CLASS = 1
    UNFAMILIAR = 2
    ABNORMAL_PART = 3


STATUS_OF_DOUBT = np.array([0, 1, 2, 1], np.int64)


class Decisions(NamedTuple):
    best: Array
    second: Array
    doubts: Array


def decisions(model: Model, scores: Scores) -> Decisions:
    """Each is (n,)."""
    probabilities, best = scores.probabilities, model.decide(scores.probabilities)
    is_best = best[:, None] == np.arange(len(model.classes))
    confidence, others = np.where(is_best, probabilities, 0).max(axis=1), np.where(is_best, -1, probabilities)
    unfamiliar, doubts = scores.novelty > 1, best * 0
    if scores.anomaly is not None:
        doubts = np.where((scores.anomaly > 1) & (best == model.normal), int(Doubt.ABNORMAL_PART), doubts)
        if model.is_detector:  # a defect is unlike the training images too
            unfamiliar = unfamiliar & (scores.anomaly <= 1)
    unsure = (confidence < model.calibration.unsure_below) | (confidence < others.max(axis=1))
    doubts = np.where(unfamiliar, int(Doubt.UNFAMILIAR), np.where(unsure, int(Doubt.RIVAL_CLASS), doubts))
    return Decisions(best, others.argmax(axis=1), doubts)
