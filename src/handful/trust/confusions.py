"""Bounds the classes' shares by how a model confuses them, and by how little is known of that.

A class of share s receives, on average, the probability s * hit rate + (1 - s) * false alarm rate (Rogan and
Gladen, 1978). Its interval holds every s that can explain what it did receive. Each rate has a Jeffreys
interval, and their margins add in squares.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv

from handful.trust.error import ErrorEstimate, Z, wilson

HALVINGS = 20


class Confusions(NamedTuple):
    rates: np.ndarray  # (classes, classes): the mean probabilities that each true class's images get
    sizes: np.ndarray  # (classes,) how many unrelated images each row rests on

    @classmethod
    def of(cls, probabilities: np.ndarray, truth: np.ndarray, groups: np.ndarray) -> "Confusions":
        classes = probabilities.shape[1]
        counts = np.bincount(truth, minlength=classes)
        sums = np.zeros((classes, classes))
        np.add.at(sums, truth, probabilities)
        pairs, members = np.unique(np.column_stack([truth, groups]), axis=0, return_counts=True)
        squares = np.bincount(pairs[:, 0], members**2, minlength=classes)
        rates = np.where(counts[:, None] > 0, sums / np.maximum(counts, 1)[:, None], np.eye(classes))
        return cls(rates, counts**2 / np.maximum(squares, 1))  # Kish's effective size

    @classmethod
    def expected(cls, probabilities: np.ndarray, sizes: np.ndarray) -> "Confusions":
        """Those that calibrated probabilities imply by themselves."""
        shared = probabilities.T @ probabilities + np.eye(probabilities.shape[1])
        return cls(shared / shared.sum(axis=1, keepdims=True), sizes)

    def bounds(self, probabilities: np.ndarray, shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The 95% interval of each class's share of these images. `shares` is an estimate, above 0."""
        images = _independent_images(probabilities)
        others = shares * (1 - np.eye(len(shares)))  # row k: the mix of the images that are not of class k
        others /= others.sum(axis=1, keepdims=True)
        hit = _Rate.of(np.diag(self.rates), self.sizes)
        alarm = _Rate.of(
            (others * self.rates.T).sum(axis=1), 1 / (others**2 @ (1 / np.maximum(self.sizes, 0.5)))
        )
        # Less than the false alarms alone would give shows that a rate is off, not that a class is absent.
        received = probabilities.mean(axis=0).clip(*np.sort([alarm.value, hit.value], axis=0))

        def explains(share: np.ndarray, side: int) -> np.ndarray:
            """Whether `share` can give as much as was received (side 1), or as little (side -1)."""
            chance = (share * hit.spread + (1 - share) * alarm.spread) / images
            margins = (share * hit.margin(side)) ** 2 + ((1 - share) * alarm.margin(side)) ** 2
            excess = side * (received - share * hit.value - (1 - share) * alarm.value)
            return np.asarray(excess <= np.sqrt(margins + Z**2 * chance))

        def furthest(start: float, side: int) -> np.ndarray:
            outer, inner = np.full(len(shares), start), shares
            for _ in range(HALVINGS):
                middle = (outer + inner) / 2
                fits = explains(middle, side)
                outer, inner = np.where(fits, outer, middle), np.where(fits, middle, inner)
            return np.where(explains(np.full(len(shares), start), side), start, outer)

        return furthest(0.0, 1), furthest(1.0, -1)


class FalseAlarms(NamedTuple):
    """All that a detector knows of its confusions. It saw no defect, so any image that passes may be one."""

    rate: ErrorEstimate

    def bounds(self, probabilities: np.ndarray, _shares: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The 95% intervals of the shares of normal and of anomalous images."""
        alarms, _ = wilson(probabilities.argmax(axis=1).mean(), _independent_images(probabilities))
        false = 1.0 if self.rate.high is None else self.rate.high
        least = (alarms - false) / (1 - false) if alarms > false else 0.0
        return np.array([0, least]), np.array([1 - least, 1])


def _independent_images(probabilities: np.ndarray) -> float:
    """The frames of a burst follow one another, and are right or wrong together.

    This is the effective size of a first-order autoregression, of each confidence less its class's mean.
    """
    answers, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    excess = confidence - np.bincount(answers, confidence)[answers] / np.bincount(answers)[answers]
    correlation = max(0.0, excess[1:] @ excess[:-1] / (excess @ excess + 1e-12))
    return max(1.0, float(len(excess) * (1 - correlation) / (1 + correlation)))


class _Rate(NamedTuple):
    value: np.ndarray
    low: np.ndarray
    high: np.ndarray
    spread: np.ndarray  # the variance of one image's probability, at most

    @classmethod
    def of(cls, value: np.ndarray, size: np.ndarray) -> "_Rate":
        value = value.clip(0, 1)
        yes, no = value * size + 0.5, (1 - value) * size + 0.5
        low, high = betaincinv(yes, no, 0.025), betaincinv(yes, no, 0.975)
        return cls(value, np.minimum(low, value), np.maximum(high, value), yes * no / (yes + no) ** 2)

    def margin(self, side: int) -> np.ndarray:
        return np.asarray(self.high - self.value if side > 0 else self.value - self.low)
