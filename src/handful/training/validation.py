"""Fits the head by cross-validation, and states an error that holds however the images came about."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from handful.datasets import Origin
from handful.heads.first_look import FirstLook
from handful.heads.fusion_training import fit_fusion
from handful.heads.labels import Labels
from handful.model.fitted import Head
from handful.runtime import progress
from handful.runtime.text import listed
from handful.training.data import TrainingData
from handful.training.detail_recipe import LearnedDetail, fit_detail
from handful.training.fusion_recipe import families, first_look_effort, reliance_on_backbones
from handful.training.goals import goals_of
from handful.training.single_view_recipe import fit_single_view
from handful.trust.catch import Decided, Goal, decide
from handful.trust.error import ErrorEstimate, allowing_for, covering, moved_to
from handful.trust.fair_error import fair_error
from handful.trust.related import LEAST_GROUPS, Evidence, Relations, members_of


@dataclass(frozen=True)
class Validation:
    labels: Labels
    head: Head
    shares: dict[str, float]  # how much each view counted
    logits: np.ndarray  # (n, classes), each from a head that never saw the image's fold
    error: ErrorEstimate
    tested: np.ndarray  # (n,) whether an image is a fair test
    decided: Decided
    detail: LearnedDetail | None
    first_look: FirstLook | None
    first_margins: np.ndarray | None
    notes: tuple[str, ...] = ()
    proven: tuple[Evidence, ...] = ()  # what was only possible, until the error showed it

    @property
    def right(self) -> np.ndarray:
        """(n,) Whether an image is tested, and is answered with its label."""
        return np.asarray(self.tested & (self.decided.answers == self.labels.classes))


def cross_validate(
    data: TrainingData, groups: np.ndarray, device: str, goals: Sequence[Goal] = ()
) -> Validation:
    recipe, examples, features = data.recipe, data.examples, data.examples.extracted.features
    labels = Labels.with_folds(examples.classes, groups, recipe.seed)
    head: Head
    lead, detail = fit_detail(data.detail, examples, labels, device) if data.detail else (None, None)
    if recipe.features is None:
        each_family = families(data)
        steps = progress.track(each_family, "Weighing the views", len(data.extractor.families()))
        reliance, effort = reliance_on_backbones(data), first_look_effort(recipe)
        fusion = fit_fusion(steps, labels, recipe.seed, device, lead, reliance, effort)
        head, logits, shares = fusion.head, fusion.held_out, fusion.shares
        first_look, margins = fusion.first_look, fusion.first_margins
    else:
        head, logits = fit_single_view(recipe, features, data.pool.features, labels, device)
        shares, first_look, margins = {recipe.features: 1.0}, None, None
    chosen, guessed = (examples.origins == origin for origin in (Origin.CHOSEN, Origin.GUESS))
    decided = decide(goals, logits, labels, labels.testable & ~guessed)
    error, tested = fair_error(decided.answers != labels.classes, labels, chosen, guessed)
    return Validation(labels, head, shares, logits, error, tested, decided, detail, first_look, margins)


def validate(data: TrainingData, relations: Relations, device: str) -> Validation:
    """`cross_validate`, with an interval that allows for all that is in doubt."""
    found = _without_guesses(data, relations.groups, device)
    if relations.wider is not None and found.error.estimate is not None:
        found = _both_ways(found, _without_guesses(data, relations.wider.ids, device), relations.wider)
    if data.detail and data.detail.rival:
        found = replace(found, error=covering(found.error, data.detail.rival))
    error = allowing_for(found.error, len(relations.lone_classes) / found.labels.class_count)
    return replace(found, error=error, notes=(*found.notes, *_notes(data, relations, found)))


def _without_guesses(data: TrainingData, groups: np.ndarray, device: str) -> Validation:
    """Guesses often come from a model of the other labels, and so hand a held-out label back."""
    whole = cross_validate(data, groups, device, goals_of(data.recipe, data.examples.class_names))
    rows = np.flatnonzero(data.examples.origins != Origin.GUESS)
    if len(rows) == len(groups) or whole.error.estimate is None:
        return whole
    part = data.take(rows)
    whole_classes = part.examples.class_names == data.examples.class_names
    goals = goals_of(data.recipe, part.examples.class_names) if whole_classes else []
    alone = cross_validate(part, groups[rows], device, goals).error
    more_hopeful = alone.estimate is not None and alone.estimate <= whole.error.estimate
    return replace(
        whole, error=covering(whole.error, alone) if more_hopeful else covering(alone, whole.error)
    )


def _both_ways(narrow: Validation, wide: Validation, wider: Evidence) -> Validation:
    """If the wider groups cost more than chance explains, they are real, and their fit is the one to keep."""
    if wide.error.estimate is None or narrow.error.high is None:
        return narrow
    note = (
        f"Images may be related by {wider.basis}. The estimated error is {narrow.error.estimate:.1%} if they "
        f"are not, and {wide.error.estimate:.1%} if they are, so the interval covers both."
    )
    if wide.error.estimate > narrow.error.high:
        return replace(wide, error=covering(wide.error, narrow.error), notes=(note,), proven=(wider,))
    # The interval of two or three groups would make even a flawless model a matter of luck.
    few = len(members_of(wider.ids)) < LEAST_GROUPS
    other = moved_to(narrow.error, wide.error.estimate) if few else wide.error
    return replace(narrow, error=covering(narrow.error, other), notes=(note,))


def _notes(data: TrainingData, relations: Relations, found: Validation) -> list[str]:
    origins, labels, notes = data.examples.origins, found.labels, []

    def names(classes: np.ndarray | list[int]) -> str:
        return listed([data.examples.class_names[index] for index in np.unique(classes)], 10, quoted=True)

    if guessed := np.count_nonzero(origins == Origin.GUESS):
        notes.append(
            f"{guessed:,} of the {len(labels):,} labels are a model's guesses or corrections of them. "
            "They are learned from, but are no test. To measure the error, label some images drawn at random."
        )
    if found.error.estimate is None:
        return notes
    if np.any(origins == Origin.CHOSEN):
        notes.append(
            f"Only {np.count_nonzero(origins == Origin.RANDOM)} of the {len(labels)} images are a fair "
            "test, since `handful suggest` chose the others. More images labelled at random would narrow "
            "the interval."
        )
    if not labels.testable.all():
        notes.append(
            f"The estimate leaves out {names(labels.classes[~labels.testable])}: "
            "one image or group cannot be both learned and tested."
        )
    if relations.lone_classes:
        notes.append(
            f"All images of {names(relations.lone_classes)} are related to one another, so nothing shows how "
            "the model does on an unrelated one. The interval allows for that."
        )
    return notes
