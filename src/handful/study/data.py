"""A data set's training and test images, and the draws that every method shares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
import numpy as np

from handful.datasets import Collection, collect
from handful.datasets.names import match_classes
from handful.errors import InputError, MissingPartError
from handful.features.extractor import Extractor
from handful.features.machine import Machine
from handful.heads.labels import stratified_group_folds
from handful.images import Item
from handful.images.geometry import SHORTER_SIDE, Geometry
from handful.images.preparation import learn_preparation
from handful.runtime.text import listed
from handful.study.plan import Experiment, Plan
from handful.training.evidence import whole_groups
from handful.training.examples import read_examples, require_two_classes


@dataclass(frozen=True)
class Images:
    """`y` indexes the data set's classes, and rows with one number in `groups` are related."""

    items: list[Item]
    y: np.ndarray
    groups: np.ndarray
    digests: np.ndarray

    def take(self, rows: Sequence[int] | np.ndarray) -> "Images":
        return Images([self.items[row] for row in rows], self.y[rows], self.groups[rows], self.digests[rows])

    def absolute(self) -> "Images":
        return replace(self, items=[item.absolute() for item in self.items])

    def collection(self) -> Collection:
        found = Collection()
        for item, label, group in zip(self.items, self.y, self.groups, strict=True):
            found.add(item, str(label), str(group))
        return found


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
        notes.append(f"{folder} has none of {listed(names)}, so it stands in for {plan.own_data}.")
    if as_named and (absent := [name for name in names if name not in places]):
        notes.append(f"{folder} does not hold {listed(absent)}, so those experiments are left out.")
    places[None] = folder
    found = [(each, places[each.data], as_named) for each in plan.experiments if each.data in places]
    if not found:
        raise InputError(f"{folder} holds none of the plan's data sets: {listed(names)}.")
    return found


def load_data(source: Path, machine: Machine, notes: list[str]) -> DataSet:
    """Read a train/test layout, or set aside a third of each class, the same for every seed."""
    train, test = _labelled_parts(source, notes)
    # This only finds the unreadable and the repeated images. Each draw learns its own preparation.
    survey = learn_preparation(train.items)
    survey = msgspec.structs.replace(survey, geometry=Geometry("whole", SHORTER_SIDE))
    both = train.take(range(len(train.items)))
    for item, label in zip(test.items, test.labels, strict=True):
        both.add(item, label)
    examples = read_examples(both, survey, Extractor(), machine)
    notes += [f"{name} is left out: {cause}." for name, cause in examples.unreadable]

    images = Images(examples.items, examples.classes, examples.groups, examples.extracted.digests)
    trains = examples.extracted.rows < len(train.items)
    if test.items:
        tests = ~np.isin(images.groups, images.groups[trains])
        if repeats := np.count_nonzero(~trains & ~tests):
            notes.append(f"{source}: test images that repeat a training image are left out: {repeats:,}.")
    else:
        notes.append(f"{source} has no test part, so a third of each class is set aside as one.")
        images = replace(images, groups=whole_groups(examples))
        tests = _set_aside(images)
        trains = ~tests
    data = DataSet(
        list(examples.class_names), images.take(np.flatnonzero(trains)), images.take(np.flatnonzero(tests))
    )
    require_two_classes(data.classes)
    if lacking := [
        name for y, name in enumerate(data.classes) if y not in data.train.y or y not in data.test.y
    ]:
        raise InputError(
            f"{source} has too few distinct images of {listed(lacking)} to both train and test on."
        )
    return data


def _labelled_parts(source: Path, notes: list[str]) -> tuple[Collection, Collection]:
    """The training and the test part, under the first one's class names. The second may be empty."""
    train = collect([source], split="train")
    try:
        test = collect([source], split="test")
    except MissingPartError:
        test = Collection()
    if {item.name for item in train.items}.intersection(item.name for item in test.items):
        test = Collection()
    if unlabelled := [*train.labels, *test.labels].count(None):
        notes.append(f"Images without a label are left out: {unlabelled}.")
    train, test = (
        part.take(row for row, label in enumerate(part.labels) if label is not None) for part in (train, test)
    )

    classes, names = sorted(set(map(str, train.labels))), sorted(set(map(str, test.labels)))
    if len(classes) < 2:
        raise InputError(f"{source} has fewer than two classes; give one subfolder of images for each class.")
    places = dict(zip(names, match_classes(names, classes), strict=True))
    if unknown := [name for name, place in places.items() if place < 0]:
        raise InputError(f"{source} has test images, but no training images, of {listed(unknown)}.")
    test.labels = [classes[places[str(label)]] for label in test.labels]
    return train, test


def _set_aside(images: Images) -> np.ndarray:
    """One of three stratified group folds."""
    return np.asarray(stratified_group_folds(images.y, images.groups, 3, seed=0) == 1)
