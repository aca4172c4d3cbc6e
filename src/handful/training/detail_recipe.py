"""Learns the detail views, once from all images and once without each fold."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from handful.features.detail.focus import Matches
from handful.features.detail.views import Detail, FlawLook, Look, SubjectLook
from handful.features.extractor import Features
from handful.features.registry import Focus, detail_views
from handful.heads.families import Member
from handful.heads.labels import Labels
from handful.heads.refitted import fit_refitted
from handful.runtime import progress
from handful.runtime.memory import claim, within_budget
from handful.runtime.threads import map_in_threads
from handful.training.detail_images import DetailImages
from handful.training.examples import Examples
from handful.training.normal_bank import NormalBank
from handful.trust.error import ErrorEstimate

NO_ROWS = np.zeros(0, int)


@dataclass(frozen=True)
class DetailPlan:
    images: DetailImages
    normal: str | None  # the class whose patches are the bank; None looks for a subject instead
    rival: ErrorEstimate | None = None  # without detail, if the same answers chose between the two

    def take(self, rows: np.ndarray) -> "DetailPlan":
        return replace(self, images=self.images.take(rows))


class LearnedDetail(NamedTuple):
    detail: Detail
    features: Features  # of the training images, each without its own group in the bank
    look: Callable[[int], Look]  # at a training image, in the same way


def fit_detail(
    plan: DetailPlan, examples: Examples, labels: Labels, device: str
) -> tuple[Member, LearnedDetail]:
    focus: Focus = "flaw" if plan.normal in examples.class_names else "subject"
    if plan.normal in examples.class_names:
        rows = np.flatnonzero(labels.classes == examples.class_names.index(plan.normal))
        learned, by_fold = flaw_views(plan, NormalBank.of(plan.images, rows, labels.groups), labels.fold_rows)
    else:
        learned = _subject_views(plan.images)
        by_fold = [learned.features] * len(labels.fold_rows)
    views = [view for view in detail_views(focus) if view.weights[focus]]
    total = sum(view.weights[focus] for view in views)
    mix, kernels = (
        {view.name: view.weights[focus] / total for view in views},
        {view.name: view.kernel for view in views},
    )
    return fit_refitted(learned.features, by_fold, mix, kernels, labels, device), learned


def flaw_views(
    plan: DetailPlan, bank: NormalBank, folds: list[np.ndarray]
) -> tuple[LearnedDetail, list[Features]]:
    """The views under the whole bank, and under the bank without each of `folds`."""
    assert plan.normal is not None
    images, absences = plan.images, [NO_ROWS, *folds]
    levels = bank.levels(images, absences)

    def looks(row: int) -> list[Look]:
        patches = images[row]
        matches = Matches.of(patches.deep, bank.parts)
        return [
            FlawLook(patches, images.closer(row), matches, bank.allowed(row, absent), level)
            for absent, level in zip(absences, levels, strict=True)
        ]

    whole, *by_fold = _views(images, looks)
    return LearnedDetail(
        bank.kept(images.count, levels[0], plan.normal), whole, lambda row: looks(row)[0]
    ), by_fold


def _subject_views(images: DetailImages) -> LearnedDetail:
    def look(row: int) -> Look:
        return SubjectLook(images[row], images.closer(row))

    return LearnedDetail(Detail(images.count), _views(images, lambda row: [look(row)])[0], look)


def _views(images: DetailImages, looks: Callable[[int], list[Look]]) -> list[Features]:
    def within_share(row: int) -> list[Features]:
        claim(50_000_000 + 8000 * images.count)
        return [look.views() for look in looks(row)]

    each = map_in_threads(
        lambda row: within_budget(partial(within_share, row), "an image's detail"), range(len(images))
    )
    rows = progress.track(each, "Comparing the detail", len(images))
    return [
        {name: np.stack([row[name] for row in variant]) for name in variant[0]}
        for variant in zip(*rows, strict=True)
    ]
