"""Finds the class, if any, whose images are the others' without their defects."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from handful.datasets.names import bare
from handful.features.detail.focus import Matches, anomaly_of, flaw_scores
from handful.heads.labels import Labels
from handful.runtime.threads import map_in_threads
from handful.training.detail_images import DetailImages
from handful.training.detail_recipe import NO_ROWS
from handful.training.normal_bank import NormalBank

HINTS = {
    "good",
    "ok",
    "okay",
    "normal",
    "pass",
    "healthy",
    "intact",
    "clean",
    "nodefect",
    "nondefective",
    "defectfree",
}
HINT_WORTH = 0.08
BANK_IMAGES = 5  # of each class
LEAST_BACKING = 0.18


class NormalClass(NamedTuple):
    name: str
    asymmetry: float  # how much further, in log anomaly, the other classes lie from it than it does from them
    hinted: bool  # by its name


def find_normal_class(images: DetailImages, labels: Labels, names: Sequence[str]) -> NormalClass | None:
    """Its patches are all found in the other classes, while each of those has some of its own."""
    classes = np.flatnonzero(labels.counts > 1).tolist()
    if len(classes) < 2:
        return None
    members = [np.flatnonzero(labels.classes == each) for each in classes]
    banks = [NormalBank.of(images, rows, labels.groups, BANK_IMAGES) for rows in members]

    def anomalies(row: int) -> list[np.ndarray]:
        patches = images[row]
        distances = (
            Matches.of(patches.deep, bank.parts).distances(bank.allowed(row, NO_ROWS)) for bank in banks
        )
        return [anomaly_of(flaw_scores(each, patches)) for each in distances]

    scores = np.log(list(map_in_threads(anomalies, range(len(images)))))
    between = np.array([scores[rows].mean(axis=0) for rows in members])  # an image's class, then the bank's
    asymmetry = (between - between.T).sum(axis=0) / (len(classes) - 1)
    hinted = [bare(names[each]) in HINTS for each in classes]
    backing = asymmetry + HINT_WORTH * np.array(hinted)
    # A class with small defects is found in the others too, but its own images differ more.
    best = int((backing - between.diagonal() / 2).argmax())
    found = NormalClass(names[classes[best]], float(asymmetry[best]), hinted[best])
    return found if backing[best] > LEAST_BACKING else None
