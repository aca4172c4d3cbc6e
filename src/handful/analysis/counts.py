"""Counts the classes in a run of images, from a model's answers and any labels that people gave."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from handful.images import Item
from handful.model import Model
from handful.trust.counting import shares_with_intervals

WHOLE = "all"  # the sample's name when the input is not divided
UNFAMILIAR = "unfamiliar"


@dataclass(frozen=True)
class CountRow:
    sample: str
    class_name: str
    count: int
    share: float
    low: float  # `low` and `high` bound the share, at 95%
    high: float


def count_classes(
    model: Model,
    probabilities: np.ndarray,
    unfamiliar: np.ndarray,
    samples: Sequence[str],
    audit: Mapping[int, str],
    known: Mapping[int, str] | None = None,
) -> list[CountRow]:
    """For each sample, a row for each class and a last one for what is unfamiliar. Its shares sum to 1.

    `audit` holds the true classes of rows drawn at random, and `known` those of other rows that people
    labelled. If the model trained on an audited image, its `probabilities` must be the held-out ones.
    """
    labelled = {**(known or {}), **audit}
    names = [*model.classes, *sorted(set(labelled.values()) - set(model.classes))]
    memberships = np.zeros((len(samples), len(names) + 1))
    memberships[~unfamiliar, : len(model.classes)] = probabilities[~unfamiliar]
    memberships[unfamiliar, -1] = 1
    for row in labelled.keys() - audit.keys():
        memberships[row] = np.arange(len(names) + 1) == names.index(labelled[row])
    found = []
    for sample in dict.fromkeys(samples):
        rows = [row for row, name in enumerate(samples) if name == sample]
        audited = np.array([at for at, row in enumerate(rows) if row in audit], int)
        truth = np.array([names.index(audit[rows[at]]) for at in audited], int)
        shares = shares_with_intervals(memberships[rows], audited, truth).T.tolist()
        for name, (share, low, high) in zip([*names, UNFAMILIAR], shares, strict=True):
            found.append(CountRow(sample, name, round(share * len(rows)), share, low, high))
    return found


def folder_names(items: Iterable[Item]) -> list[str]:
    """Each image's sample under `--by folder`."""
    return [Path(item.name).parent.as_posix() for item in items]
