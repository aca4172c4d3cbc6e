"""Misses against false alarms, as the decision is moved."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from handful.analysis.results import Results
from handful.training.goals import abnormal
from handful.trust.catch import Rates, Target

MOST_POINTS = 200
SHOWN_MISSES = (0, 0.01, 0.05, 0.1, 0.2, 0.5)

THRESHOLDS_CAVEAT = "Apart from 1.000, these thresholds are fitted to these images; new ones will fare worse."


class Point(NamedTuple):
    threshold: float  # an image at or above it is flagged
    misses: float
    false_alarms: float


@dataclass(frozen=True)
class Tradeoff:
    target: Target
    rates: Rates  # of the model's own decision
    points: list[Point]  # empty unless there are images of both kinds


def tradeoffs(results: Results) -> list[Tradeoff]:
    """For each class to be caught, and for all but the normal class."""
    model, rows = results.model, np.flatnonzero(results.tested)
    targets = [outcome.goal.target for outcome in model.catch.outcomes] if model.catch else []
    if model.normal is not None:
        targets.append(abnormal(model.normal, len(model.classes)))
    truth, logits = results.truth[rows], np.log(results.probabilities[rows] + 1e-300)
    return [
        Tradeoff(
            target,
            Rates.of(target, results.answers[rows], truth, results.groups[rows]),
            _thinned(_sweep(target.margins(logits), target.holds(truth))),
        )
        for target in {target.classes: target for target in reversed(targets)}.values()
        if len(rows)
    ]


def anomaly_thresholds(results: Results) -> list[Point]:
    """The model's own limit, those that miss certain shares of the defects, and one with no false alarm."""
    anomalies = results.model.anomalies(results.examples.extracted.features)
    if anomalies is None:
        return []
    # As printed, so that a threshold copied from the table gives the table's rates.
    scores = np.floor(anomalies[results.tested] * 1000) / 1000
    faulty = results.truth[results.tested] != results.model.normal
    points = _sweep(scores, faulty)
    if not points:
        return []
    alarms = {
        0,
        *(min(point.false_alarms for point in points if point.misses <= share) for share in SHOWN_MISSES),
    }
    lowest = [next(point.threshold for point in points if point.false_alarms == rate) for rate in alarms]
    return _rates_at(np.unique([1.0, *(_mid_gap(each, scores) for each in lowest)]), scores, faulty)


def _mid_gap(threshold: float, scores: np.ndarray) -> float:
    """Midway between the scores on either side, which keeps its rates and leaves room for new images."""
    below, above = scores[scores < threshold], scores[scores >= threshold]
    if not len(below) or not len(above):
        return threshold
    return float(
        np.clip(round(math.sqrt(below.max() * above.min()), 3), round(below.max() + 0.001, 3), above.min())
    )


def _sweep(scores: np.ndarray, wanted: np.ndarray) -> list[Point]:
    """From the lowest threshold to one above all scores."""
    if wanted.all() or not wanted.any():
        return []
    return _rates_at(np.append(np.unique(scores), scores.max() + 0.001), scores, wanted)


def _rates_at(thresholds: np.ndarray, scores: np.ndarray, wanted: np.ndarray) -> list[Point]:
    missed, passed = (
        np.searchsorted(np.sort(scores[rows]), thresholds) / rows.sum() for rows in (wanted, ~wanted)
    )
    return [Point(*each) for each in np.column_stack([thresholds, missed, 1 - passed]).tolist()]


def _thinned(points: list[Point]) -> list[Point]:
    return [*points[: -1 : len(points) // MOST_POINTS + 1], *points[-1:]]
