"""Where anomaly scores stop being normal, from the scores of normal images that were left out."""

import msgspec
import numpy as np

from handful.trust.bounds import prediction_bound, too_few_for
from handful.trust.error import ErrorEstimate, balanced_error

PASSED_SHARE = 0.97  # of normal images; it leaves room under one false alarm in twenty
LEAST_SPREAD = 0.03  # of log scores; near copies must not make every difference an alarm
LEAST_PARTS = 3  # independent normal images
STRAYS_FROM = 5  # images; among fewer, no one is the odd one
STRAY_DEVIATIONS = 4
STRAY_RATIO = 1.6


class Alarm(msgspec.Struct, frozen=True):
    limit: float  # an image's anomaly is its score over this
    false_alarms: ErrorEstimate
    examples: int  # the independent images that set the limit
    share: float | None = None  # of normal images that are to pass, if the user chose it

    def describe(self, normal: str) -> str:
        rate = self.false_alarms
        if rate.estimate is None:
            text = f"There are too few independent {normal!r} images to estimate the rate of false alarms."
        else:
            text = (
                f"An estimated {rate.estimate:.1%} of new {normal!r} images get an anomaly above 1 "
                f"(95% interval {rate.low:.1%} to {rate.high:.1%})."
            )
        return text + (too_few_for(self.share, self.examples, repr(normal)) if self.share else "")


def log_spread(scores: np.ndarray) -> float:
    logs = np.log(scores)
    return max(1.48 * float(np.median(np.abs(logs - np.median(logs)))), LEAST_SPREAD)


def strays_among(scores: np.ndarray) -> np.ndarray:
    """(n,) The images, at most a quarter, that lie so far out that they are probably not normal."""
    excess = np.log(scores / np.median(scores))
    far = excess > max(STRAY_DEVIATIONS * log_spread(scores), np.log(STRAY_RATIO))
    most = len(scores) // 4 if len(scores) >= STRAYS_FROM else 0
    return np.asarray(far & (scores > np.sort(scores)[-1 - most]))


def learn_alarm(
    scores: np.ndarray,
    groups: np.ndarray,
    trusted: np.ndarray,
    share: float | None = None,
    testable: bool = True,
) -> Alarm:
    """The `trusted` images set the limit. Every group is tested against a limit that it had no part in."""

    def limit(rows: np.ndarray) -> float:
        logs = np.log(scores[rows])
        bound = prediction_bound(logs, groups[rows], share or PASSED_SHARE)
        return float(np.exp(max(bound, np.median(logs) + LEAST_SPREAD)))

    examples = len(np.unique(groups[trusted])) if testable else 1
    if examples < LEAST_PARTS:
        return Alarm(limit(trusted), ErrorEstimate(), examples, share)
    limits = {group: limit(trusted & (groups != group)) for group in np.unique(groups)}
    alarms = scores > np.array([limits[group] for group in groups])
    return Alarm(limit(trusted), balanced_error(alarms, np.zeros(len(scores), int), groups), examples, share)
