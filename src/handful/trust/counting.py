"""Estimates how many images of each class a sample holds, with 95% intervals.

With an audit, this follows prediction-powered inference (Angelopoulos et al., 2023): the model's
probabilities are summed over all images, and the audited images measure how far that sum can be off. The
biases of a regression on the audit take the place of that method's rectifier.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.stats import binom, hypergeom

from handful.trust.class_shares import class_shares, reweighted
from handful.trust.confusions import Confusions, FalseAlarms
from handful.trust.error import Z
from handful.trust.held_out import HeldOut
from handful.trust.recalibration import Answers, cross_recalibrated, recalibrated

UNLABELLED = -1
UNSEEN_MISTAKES = 3.0  # an audit misses, one time in twenty, a kind of mistake that it should show thrice
ENOUGH_AUDITED = 30  # for a sample to do without the others' audit
HELD_OUT_DEVIATION = 1.0  # below an audit's, since the model is already calibrated on these images
STRANGERS = 0.2  # after m audited unfamiliar images, the next is of yet another class with odds of this to m
UNEVEN = 1e-6  # the chance at which an audit is taken not to be drawn evenly
UNLIKE = 0.025  # the chance at which a sample is taken to differ from the others' audited images

# What is known of a model's mistakes. An array holds the number of each class's images on which the
# probabilities were calibrated, for a model that has kept none of its answers for them.
Record = HeldOut | FalseAlarms | np.ndarray


class Evidence(NamedTuple):
    answers: Answers
    truth: np.ndarray  # (n,) the class that a person gave, or UNLABELLED
    audited: np.ndarray  # (n,) whether that image was drawn at random

    def take(self, rows: np.ndarray) -> "Evidence":
        return Evidence(self.answers.take(rows), self.truth[rows], self.audited[rows])


class Counts(NamedTuple):
    """Numbers of images: one for each class, and a last one for the unfamiliar."""

    estimate: np.ndarray
    low: np.ndarray
    high: np.ndarray


def count_samples(evidence: Evidence, samples: Sequence[np.ndarray], record: Record) -> Iterator[Counts]:
    """The counts of each sample's rows. `record` is used only if there is no audit."""
    if not evidence.audited.any():
        confusions, corrected = _learn_from(record, evidence.answers.probabilities)
        return (_count_unaudited(evidence.take(rows), corrected[rows], confusions) for rows in samples)
    if len(samples) == 1:
        return iter([_count_audited(evidence, _posterior(evidence))])
    return _count_sharing_an_audit(evidence, samples)


def uneven_sample(audited: np.ndarray, samples: Sequence[np.ndarray]) -> int | None:
    """A sample with more or fewer audited images than a draw from all of them could give."""
    found = np.array([audited[rows].sum() for rows in samples])
    drawn = binom(audited.sum(), [len(rows) / len(audited) for rows in samples])
    chances = np.minimum(drawn.cdf(found), drawn.sf(found - 1)) * len(samples)
    return int(chances.argmin()) if chances.min() < UNEVEN else None


def _learn_from(record: Record, probabilities: np.ndarray) -> tuple[Confusions | FalseAlarms, np.ndarray]:
    """The model's confusions, and `probabilities` corrected for them."""
    if isinstance(record, FalseAlarms):  # a detector's probabilities are a scale, not odds
        return record, np.eye(2)[probabilities.argmax(axis=1)]
    if isinstance(record, HeldOut):
        return _learn_from_held_out(record, probabilities)
    return Confusions.expected(probabilities, record), probabilities


def _learn_from_held_out(held_out: HeldOut, probabilities: np.ndarray) -> tuple[Confusions, np.ndarray]:
    added = probabilities.shape[1] - held_out.probabilities.shape[1]  # classes that only people have named
    examples = np.pad(held_out.probabilities.astype(float), ((0, 0), (0, added)))
    mix = np.bincount(held_out.classes, minlength=examples.shape[1]) + 0.5
    asked, taught = (Answers(each, np.zeros(len(each), bool)) for each in (probabilities, examples))
    corrected = recalibrated(asked, mix, taught, held_out.classes, HELD_OUT_DEVIATION)
    return Confusions.of(examples, held_out.classes, held_out.groups), reweighted(corrected, 1 / mix)


def _count_unaudited(
    evidence: Evidence, corrected: np.ndarray, confusions: Confusions | FalseAlarms
) -> Counts:
    """An unfamiliar image counts toward no class, but toward the upper bound of each."""
    aside = evidence.answers.unfamiliar & (evidence.truth == UNLABELLED)
    counts = _count_by_confusions(evidence.take(~aside), corrected[~aside], confusions)
    return Counts(
        np.append(counts.estimate, aside.sum()),
        np.append(counts.low, 0),
        np.append(counts.high, 0) + aside.sum(),
    )


def _count_by_confusions(
    evidence: Evidence, corrected: np.ndarray, confusions: Confusions | FalseAlarms
) -> Counts:
    """The estimate comes from `corrected`, and the bounds from the answers that `confusions` describe."""
    probabilities, images = evidence.answers.probabilities, len(evidence.truth)
    if not images:
        return Counts(*np.zeros((3, probabilities.shape[1])))
    shares, posterior = class_shares(corrected)
    low, high = confusions.bounds(probabilities, shares)
    return _consistent(evidence, _expected(evidence, posterior), low * images, high * images)


def _posterior(evidence: Evidence) -> np.ndarray:
    rows = np.flatnonzero(evidence.audited)
    shares, _ = class_shares(evidence.answers.probabilities)
    return cross_recalibrated(evidence.answers, shares, rows, evidence.truth[rows])


def _count_audited(evidence: Evidence, posterior: np.ndarray) -> Counts:
    images, audited = len(posterior), evidence.audited
    residuals = -posterior[audited]
    residuals[np.arange(len(residuals)), evidence.truth[audited]] += 1
    scale = np.sqrt(images * (images - audited.sum())) / audited.sum()
    variance = Z**2 * np.square(residuals).sum(axis=0)

    def margin(at_stake: np.ndarray) -> np.ndarray:
        """`at_stake` is the size of each image's residual, if it has one in this direction."""
        typical = np.square(at_stake).sum(axis=0) / (at_stake.sum(axis=0) + 1e-12)
        return np.asarray(scale * np.sqrt(variance + (UNSEEN_MISTAKES * typical) ** 2))

    # Images labelled by choice may or may not have had a chance of being drawn, so both cases are covered.
    estimate = _expected(evidence, posterior)
    without_chosen = _expected(
        evidence._replace(truth=np.where(audited, evidence.truth, UNLABELLED)), posterior
    )
    low = np.minimum(estimate, without_chosen) - margin(posterior)
    low[_labelled(evidence) == 0] = 0  # only a person can show that a class is there at all
    high = np.maximum(estimate, without_chosen) + margin(1 - posterior)
    counts = _consistent(evidence, estimate, low, high)
    return _with_strangers(counts, evidence, posterior, _stranger_share(evidence), scale * UNSEEN_MISTAKES)


def _count_sharing_an_audit(evidence: Evidence, samples: Sequence[np.ndarray]) -> Iterator[Counts]:
    """A sample with few audited images borrows the whole audit's confusions, unless its own deny them."""
    audited, truth = evidence.audited, evidence.truth
    posterior = _posterior(evidence)
    whole = _count_audited(evidence, posterior)
    most = whole.high if uneven_sample(audited, samples) is None else np.full_like(whole.high, len(truth))
    balanced = reweighted(posterior, 1 / (posterior[audited].sum(axis=0) + 0.5))
    confusions = Confusions.of(balanced[audited], truth[audited], np.arange(audited.sum()))
    wrong = audited & (balanced.argmax(axis=1) != truth)
    evidence = evidence._replace(answers=Answers(balanced, evidence.answers.unfamiliar))
    strangers, drawn, mistakes = _stranger_share(evidence), audited.sum(), wrong.sum()
    audited_unfamiliar = evidence.answers.unfamiliar[audited].sum()

    for rows in samples:
        part = evidence.take(rows)
        own, own_mistakes = part.audited.sum(), wrong[rows].sum()
        usual = (mistakes - own_mistakes + 1) / (drawn - own + 2)
        if own >= ENOUGH_AUDITED or binom.sf(own_mistakes - 1, own, usual) < UNLIKE:
            yield _count_audited(part, _posterior(part))
        elif _more_unfamiliar(part, drawn, audited_unfamiliar):
            yield _count_unaudited(part, balanced[rows], confusions)
        else:
            estimate, low, high = _count_by_confusions(part, balanced[rows], confusions)
            counts = Counts(estimate, low, np.maximum(estimate, np.minimum(high, most[:-1])))
            yield _with_strangers(counts, part, part.answers.probabilities, strangers, most[-1])


def _more_unfamiliar(part: Evidence, drawn: int, unfamiliar: int) -> bool:
    """Whether a sample's other images are so more often than the `drawn` ones, by Fisher's exact test."""
    own = part.answers.unfamiliar[~part.audited]
    return bool(hypergeom.sf(own.sum() - 1, len(own) + drawn, own.sum() + unfamiliar, len(own)) < UNLIKE)


def _expected(evidence: Evidence, posterior: np.ndarray) -> np.ndarray:
    return np.asarray(_labelled(evidence) + (evidence.truth == UNLABELLED) @ posterior)


def _labelled(evidence: Evidence) -> np.ndarray:
    classes = evidence.answers.probabilities.shape[1]
    return np.bincount(evidence.truth[evidence.truth != UNLABELLED], minlength=classes)


def _consistent(evidence: Evidence, estimate: np.ndarray, low: np.ndarray, high: np.ndarray) -> Counts:
    """Bounds that hold the estimate, and that the labels and the other classes' bounds allow."""
    low = np.clip(np.floor(low), _labelled(evidence), estimate)
    return Counts(estimate, low, np.maximum(estimate, np.minimum(np.ceil(high), _room(evidence, low))))


def _room(evidence: Evidence, low: np.ndarray) -> np.ndarray:
    return np.asarray(low + len(evidence.truth) - low.sum())


def _stranger_share(evidence: Evidence) -> float:
    return float(STRANGERS / (STRANGERS + (evidence.answers.unfamiliar & evidence.audited).sum()))


def _with_strangers(
    counts: Counts, evidence: Evidence, posterior: np.ndarray, share: float, unseen: float
) -> Counts:
    """Add the last row: a `share` of the unfamiliar images, and at most `unseen` more."""
    unlabelled = evidence.truth == UNLABELLED
    moved = share * ((evidence.answers.unfamiliar & unlabelled) @ posterior)
    estimate = np.maximum(counts.estimate - moved, _labelled(evidence))
    strangers = counts.estimate.sum() - estimate.sum()
    return Counts(
        np.append(estimate, strangers),
        np.append(np.minimum(counts.low, estimate), 0),
        np.append(counts.high, min(max(strangers, unseen), unlabelled.sum())),
    )
