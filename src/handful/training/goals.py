"""Matches `--normal` and `--catch` to the classes that there are."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from handful.datasets import Collection
from handful.datasets.names import class_key, match_classes
from handful.errors import InputError
from handful.model.recipe import ANOMALOUS, Recipe
from handful.runtime.text import listed
from handful.trust.catch import Goal, Target


def place_of(name: str, classes: Sequence[str], option: str) -> int:
    (place,) = match_classes([name], classes)
    if place < 0:
        raise InputError(f"{option} names {name!r}, but the classes are {listed(classes, 10, quoted=True)}.")
    return place


def normal_class(recipe: Recipe, classes: Sequence[str]) -> int | None:
    return None if recipe.normal is None else place_of(recipe.normal, classes, "--normal")


def abnormal(normal: int, class_count: int) -> Target:
    return Target("abnormal", tuple(place for place in range(class_count) if place != normal))


def goals_of(recipe: Recipe, classes: Sequence[str]) -> list[Goal]:
    normal, goals = normal_class(recipe, classes), []
    for name, share in recipe.catch:
        if class_key(name) != ANOMALOUS or match_classes([name], classes) != [-1]:
            place = place_of(name, classes, "--catch")
            goals.append(Goal(Target(repr(classes[place]), (place,)), share))
        elif normal is None:
            raise InputError(
                f"--catch {ANOMALOUS} means any class but the normal one; name that with --normal."
            )
        elif len(classes) == 1:
            raise InputError(
                "Normal images alone cannot show how many defects are caught. Add a class of defects, or set "
                f"the share of normal images that pass with --catch {classes[normal]}=SHARE."
            )
        else:
            goals.append(Goal(abnormal(normal, len(classes)), share))
    return goals


def with_normal_labels(collection: Collection, normal: str | None, lone_folder: bool = True) -> Collection:
    """Labels as `normal` the images of a folder of that name or, with `lone_folder`, of any single one."""
    if normal is None or match_classes([normal], list(collection.classes)) != [-1]:
        return collection
    folders = {item.path.absolute().parent if item.path else None for item in collection.items}
    common = Path(os.path.commonpath(list(filter(None, folders)) or [Path()]))
    # Subfolders of a folder with the normal class's name are days or batches.
    named = class_key(common.name) == class_key(normal) and not collection.tables
    if not (named or (lone_folder and len(folders) == 1 and not collection.classes)):
        return collection
    if collection.classes and common in folders:
        raise InputError(
            f"{common} holds images and also folders, which may not be {normal!r}: "
            f"{listed(sorted(collection.classes), 5, quoted=True)}. Move defects out, beside it. "
            f"If all are {normal!r}, put the loose images into a subfolder too."
        )
    notes = [*collection.notes, f"All {len(collection.items):,} images are taken to be {normal!r}."]
    return replace(collection, labels=[normal] * len(collection.items), notes=notes)
