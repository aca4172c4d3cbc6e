"""Moves the decision so that a chosen share of some classes is caught, and measures what that costs."""

from collections.abc import Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from handful.heads.labels import Labels
from handful.trust.bounds import prediction_bound, too_few_for
from handful.trust.error import ErrorEstimate, balanced_error

ROUNDS = 5  # goals for several classes take images from one another


class Target(msgspec.Struct, frozen=True):
    """One class, or all but the normal one."""

    name: str  # as a sentence has it: 'crack', or "abnormal"
    classes: tuple[int, ...]

    def holds(self, labels: np.ndarray) -> np.ndarray:
        return np.isin(labels, self.classes)

    def margins(self, logits: np.ndarray) -> np.ndarray:
        """(n,) Above 0, the answer is one of its classes."""
        inside = self.holds(np.arange(logits.shape[1]))
        return np.asarray(logits[:, inside].max(axis=1) - logits[:, ~inside].max(axis=1))


class Goal(msgspec.Struct, frozen=True):
    target: Target
    share: float


class Rates(msgspec.Struct, frozen=True):
    misses: ErrorEstimate
    false_alarms: ErrorEstimate

    @classmethod
    def of(cls, target: Target, answers: np.ndarray, truth: np.ndarray, groups: np.ndarray) -> "Rates":
        wanted, flagged = target.holds(truth), target.holds(answers)

        def rate(happened: np.ndarray, among: np.ndarray) -> ErrorEstimate:
            if not among.any():
                return ErrorEstimate()
            return balanced_error(happened[among], np.zeros(among.sum(), int), groups[among])

        return cls(rate(~flagged, wanted), rate(flagged, ~wanted))

    def describe(self, target: Target) -> str:
        return (
            f"Of the {target.name} images, {_shown(self.misses)} are missed; "
            f"of the others, {_shown(self.false_alarms)} are false alarms."
        )


class Outcome(msgspec.Struct, frozen=True):
    goal: Goal
    examples: int  # independent ones
    before: Rates
    after: Rates
    contested: bool  # whether another goal keeps it from being met

    def describe(self) -> str:
        share, name = f"{100 * self.goal.share:g}%", self.goal.target.name
        before = f"{_shown(self.before.misses, False)} and {_shown(self.before.false_alarms, False)}"
        text = f"Set to catch {share} of the {name} images. {self.after.describe(self.goal.target)}"
        text += f" Without that, {before}."
        if self.contested:
            return f"{text} So {share} is not reached: another --catch takes these images. Ask for less."
        return text + too_few_for(self.goal.share, self.examples, name)


class Catch(msgspec.Struct, frozen=True):
    offsets: np.ndarray  # (classes,), added to the log probabilities before the highest is taken
    outcomes: tuple[Outcome, ...]


class Decided(NamedTuple):
    offsets: np.ndarray  # in logits
    answers: np.ndarray  # (n,), each under offsets that it had no part in
    contested: tuple[Goal, ...]


def decide(goals: Sequence[Goal], held_out: np.ndarray, labels: Labels, usable: np.ndarray) -> Decided:
    """The `usable` images set the offsets."""
    offsets = _offsets(goals, held_out, labels, usable)
    answers = (held_out + offsets).argmax(axis=1)
    targeted = np.isin(labels.classes, [place for goal in goals for place in goal.target.classes])
    for fold in np.unique(labels.folds[targeted]):
        rows = targeted & (labels.folds == fold)
        others = _offsets(goals, held_out, labels, usable & ~rows)
        answers[rows] = (held_out[rows] + others).argmax(axis=1)
    unmet = (goal for goal in goals if _shortfall(goal, held_out + offsets, labels, usable) > 1e-3)
    return Decided(offsets, answers, tuple(unmet))


def _offsets(goals: Sequence[Goal], logits: np.ndarray, labels: Labels, usable: np.ndarray) -> np.ndarray:
    """They only ever favour a target, so it is never caught less than it would have been."""
    offsets = np.zeros(labels.class_count)
    for goal in [*goals] * ROUNDS:
        offsets[list(goal.target.classes)] += _shortfall(goal, logits + offsets, labels, usable)
    return offsets


def _shortfall(goal: Goal, logits: np.ndarray, labels: Labels, usable: np.ndarray) -> float:
    """What the target's logits lack for the goal to be met."""
    rows = usable & goal.target.holds(labels.classes)
    if not rows.any():
        return 0
    return max(
        0, prediction_bound(-goal.target.margins(logits[rows]), labels.groups[rows], goal.share) + 1e-6
    )


def outcome_of(goal: Goal, held_out: np.ndarray, decided: Decided, labels: Labels) -> Outcome:
    before, after = (
        Rates.of(goal.target, each, labels.classes, labels.groups)
        for each in (held_out.argmax(axis=1), decided.answers)
    )
    examples = len(np.unique(labels.groups[goal.target.holds(labels.classes)]))
    return Outcome(goal, examples, before, after, goal in decided.contested)


def _shown(rate: ErrorEstimate, interval: bool = True) -> str:
    if rate.estimate is None:
        return "an unknown share"
    return f"{rate.estimate:.1%}" + f" ({rate.low:.1%} to {rate.high:.1%})" * interval
