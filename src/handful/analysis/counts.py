"""Turns a model's answers, and any labels that people gave, into the rows of a table of counts."""

import os
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np

from handful.datasets.archives import StoredItem
from handful.datasets.names import class_key
from handful.images import Item
from handful.model import Model
from handful.model.class_places import class_places
from handful.runtime.threads import single_threaded_libraries
from handful.trust.confusions import FalseAlarms
from handful.trust.counting import UNLABELLED, Counts, Evidence, Record, count_samples
from handful.trust.recalibration import Answers

WHOLE = "all"  # the sample's name when the input is not divided
UNFAMILIAR = "unfamiliar"


@dataclass(frozen=True)
class CountRow:
    """One class in one sample. `low` and `high` bound the share, at 95%."""

    sample: str
    class_name: str
    count: int
    share: float
    low: float
    high: float


@single_threaded_libraries()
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
    if not len(samples):
        return []
    labels = {**(known or {}), **audit}
    places = dict(zip(labels.values(), class_places(labels.values(), model), strict=True))
    unknown = sorted(name for name, place in places.items() if place < 0)
    places |= {name: place for place, name in enumerate(unknown, len(model.classes))}
    names, added = [*model.classes, *unknown], len(unknown)
    truth, audited = np.full(len(samples), UNLABELLED), np.zeros(len(samples), bool)
    truth[list(labels)] = [places[label] for label in labels.values()]
    audited[list(audit)] = True
    answers = Answers(
        np.pad(np.asarray(probabilities, float), ((0, 0), (0, added))), np.asarray(unfamiliar, bool)
    )

    rows = rows_by_sample(samples)
    counted = count_samples(Evidence(answers, truth, audited), list(rows.values()), _record(model, added))
    names.append(_unfamiliar_name(names))
    return [row for sample, counts in zip(rows, counted, strict=True) for row in _rows(sample, names, counts)]


def rows_by_sample(samples: Iterable[str]) -> dict[str, np.ndarray]:
    rows = defaultdict(list)
    for row, sample in enumerate(samples):
        rows[sample].append(row)
    return {sample: np.array(each) for sample, each in rows.items()}


class Folders:
    """Notes each image's folder, or the archive that holds it."""

    def __init__(self) -> None:
        self._numbers: dict[Path | None, int] = {}
        self._found = array("q")

    def add(self, item: Item) -> None:
        folder = item.archive if isinstance(item, StoredItem) else item.path and item.path.parent
        self._found.append(self._numbers.setdefault(folder, len(self._numbers)))

    def names(self) -> list[str]:
        """One for each image: the folder's path, less the start that all of them share."""
        paths = [Path(os.path.abspath(each)).parts if each else () for each in self._numbers]  # noqa: PTH100
        levels = zip(*(parts[:-1] for parts in paths if parts), strict=False)
        shared = len(list(takewhile(lambda level: len(set(level)) == 1, levels)))
        names = [Path(*parts[shared:]).as_posix() if parts else WHOLE for parts in paths]
        return [names[number] for number in self._found]


def folder_names(items: Iterable[Item]) -> list[str]:
    """Each image's sample under `--by folder`."""
    folders = Folders()
    for item in items:
        folders.add(item)
    return folders.names()


def _record(model: Model, added: int) -> Record:
    if model.is_detector and model.alarm:
        return FalseAlarms(model.alarm.false_alarms)
    tested = model.error.estimate is not None
    if tested and model.held_out is not None and len(model.held_out.classes):
        return model.held_out
    return np.pad(np.array(model.counts) * tested, (0, added))


def _unfamiliar_name(classes: Sequence[str]) -> str:
    name, taken = UNFAMILIAR, set(map(class_key, classes))
    while name in taken:
        name = f"({name})"
    return name


def _rows(sample: str, names: Sequence[str], counts: Counts) -> Iterator[CountRow]:
    """In whole images, which add up by the largest remainders."""
    images, whole = round(counts.estimate.sum()), np.floor(counts.estimate).astype(int)
    whole[np.argsort(whole - counts.estimate, kind="stable")[: images - whole.sum()]] += 1
    lows, highs = np.floor(counts.low.round(6)), np.ceil(counts.high.round(6))
    for name, count, low, high in zip(names, whole.tolist(), lows.tolist(), highs.tolist(), strict=True):
        yield CountRow(sample, name, count, count / images, low / images, high / images)
