"""A data set's training and test images, and the draws that every method shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np

from handful.errors import InputError, UnreadableImageError
from handful.extraction import digest_of
from handful.images import collect
from handful.images.items import Item
from handful.images.listing import Collection
from handful.images.names import class_key, some
from handful.parallel import batched, map_in_threads
from handful.progress import track
from handful.study.plan import Experiment, Plan

HELD_OUT_SHARE = 1 / 3


@dataclass(frozen=True)
class Images:
    """`y` indexes the data set's classes, and rows with one number in `groups` are related."""

    items: list[Item]
    y: np.ndarray
    groups: np.ndarray

    def take(self, rows: Sequence[int] | np.ndarray) -> "Images":
        return Images([self.items[row] for row in rows], self.y[rows], self.groups[rows])


@dataclass(frozen=True)
class DataSet:
    classes: list[str]
    train: Images
    test: Images

    def can_draw(self, size: int) -> bool:
        return bool(len(self.classes) <= size <= len(self.classes) * np.bincount(self.train.y).min())

    def draw(self, size: int, seed: int) -> np.ndarray:
        """Rows of `size` training images, as equal among the classes as can be.

        Under one seed, a larger draw contains the smaller ones.
        """
        random = np.random.default_rng(seed)
        count = len(self.classes)
        wanted = size // count + (random.permutation(count) < size % count)
        members = [random.permutation(np.flatnonzero(self.train.y == label)) for label in range(count)]
        return np.sort(np.concatenate([rows[:n] for rows, n in zip(members, wanted, strict=True)]))


def locate(plan: Plan, folder: Path, notes: list[str]) -> list[tuple[Experiment, Path, bool]]:
    """Pair experiments with their data, and say whether their published figures are for that set."""
    if not folder.exists():
        raise InputError(f"{folder} does not exist; check the path given to --data.")
    names = sorted({experiment.data for experiment in plan.experiments if experiment.data})
    places: dict[str | None, Path] = {name: folder / name for name in names if (folder / name).exists()}
    as_named = True
    if not places and folder.resolve().name in names:
        places[folder.resolve().name] = folder
    elif not places and plan.own_data in names:
        places[plan.own_data], as_named = folder, False
        notes.append(f"{folder} has none of {some(names)}, so it stands in for {plan.own_data}.")
    if as_named and (absent := [name for name in names if name not in places]):
        notes.append(f"{folder} does not hold {some(absent)}, so those experiments are left out.")
    places[None] = folder
    found = [(each, places[each.data], as_named) for each in plan.experiments if each.data in places]
    if not found:
        raise InputError(f"{folder} holds none of the plan's data sets: {some(names)}.")
    return found


def load_data(source: Path, notes: list[str]) -> DataSet:
    """Read a train/test layout, or set aside a third of each class, the same for every seed."""
    listed, listed_test = collect([source], split="train"), collect([source], split="test")
    spellings = {class_key(label): label for label in listed.labels if label}
    keys = sorted(spellings)
    if len(keys) < 2:
        raise InputError(f"{source} has fewer than two classes; give one subfolder of images for each class.")
    if unknown := sorted({name for name in listed_test.labels if name and class_key(name) not in spellings}):
        raise InputError(f"{source} has test images, but no training images, of {some(unknown)}.")

    train = _usable(listed, keys, notes)
    if {item.name for item in listed.items}.isdisjoint(item.name for item in listed_test.items):
        test = _usable(listed_test, keys, notes)
    else:
        notes.append(f"{source} has no test part, so a third of each class is set aside as one.")
        held = _set_aside(train)
        train, test = train.take(np.flatnonzero(~held)), train.take(np.flatnonzero(held))
    if lacking := [spellings[key] for y, key in enumerate(keys) if y not in train.y or y not in test.y]:
        raise InputError(f"{source} has too few images of {some(lacking)} to both train and test on.")
    return DataSet([spellings[key] for key in keys], train, test)


def _usable(collection: Collection, keys: list[str], notes: list[str]) -> Images:
    """The labelled images that can be read. Copies of one image form a group, unless they have their own."""
    labelled = [(row, class_key(label)) for row, label in enumerate(collection.labels) if label]
    if unlabelled := len(collection.items) - len(labelled):
        notes.append(f"Images without a label are left out: {unlabelled}.")
    chunks = map_in_threads(_fingerprints, batched([collection.items[row] for row, _ in labelled], 64))
    fingerprints = track(chain.from_iterable(chunks), "Checking the images", len(labelled))

    index = {key: number for number, key in enumerate(keys)}
    numbers: dict[str | bytes, int] = {}
    items, y, groups = [], [], []
    for (row, key), fingerprint in zip(labelled, fingerprints, strict=True):
        if isinstance(fingerprint, UnreadableImageError):
            notes.append(f"{collection.items[row].name} is left out: {fingerprint}.")
            continue
        items.append(collection.items[row])
        y.append(index[key])
        groups.append(numbers.setdefault(collection.groups[row] or fingerprint, len(numbers)))
    return Images(items, np.array(y, int), np.array(groups, int))


def _fingerprints(items: Sequence[Item]) -> list[bytes | UnreadableImageError]:
    found: list[bytes | UnreadableImageError] = []
    for item in items:
        try:
            found.append(digest_of(item.read(at_least=32).pixels))
        except UnreadableImageError as error:
            found.append(error)
    return found


def _set_aside(images: Images) -> np.ndarray:
    random = np.random.default_rng(0)
    held = np.zeros(len(images.y), bool)
    for label in np.unique(images.y):
        groups = np.unique(images.groups[images.y == label])
        taken = np.unique(images.groups[held & (images.y == label)])
        missing = max(0, round(len(groups) * HELD_OUT_SHARE) - len(taken))
        held |= np.isin(images.groups, random.permutation(np.setdiff1d(groups, taken))[:missing])
    return held
