"""Finds the images in a folder, and takes their classes from its subfolders."""

import os
import re
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path

from handful.datasets.archives import holds_images, read_archive
from handful.datasets.collection import Collection, Origin, Split, parts_for, split_named
from handful.datasets.listing import entries, images_in, passed_over_note, subfolders, walk
from handful.datasets.masks import is_mask_folder, masks_among
from handful.datasets.names import class_key, means_no_label
from handful.datasets.origins import LEDGER
from handful.errors import InputError, MissingPartError
from handful.images.formats import IMAGE_SUFFIXES
from handful.images.formats.idx import idx_axes
from handful.images.formats.phoenix import target_type
from handful.runtime.text import listed

IN_NO_CLASS = "These images are in no class, so they have no label"
_SPLIT_AFFIXES = {"set", "data", "images", "seg", ""}


def read_folder(folder: str, split: Split, *, unwrap: bool = False) -> Collection:
    """Read class folders, or the part of a train/test layout that `split` asks for.

    With `unwrap`, a folder that would be the only class is taken for the level that an archive added.
    """
    found = Collection()
    root = _part_of(folder, split, found.notes)
    while unwrap and len(inner := _class_folders(root)) == 1 and _class_folders(inner[0].path):
        root = inner[0].path
        found.notes.append(f"The classes are looked for in {root}, the only folder at its level.")
    skipped: list[str] = []
    spare = [entry for entry in subfolders(folder) if means_no_label(entry.name)]
    second_sets = _second_sets(root)
    origin = Origin.GUESS if Path(root, LEDGER).is_file() else None
    for entry in subfolders(root) + (spare if root != folder and split == "train" else []):
        if entry.path in second_sets:
            found.notes.append(
                f"{entry.path} holds class folders itself, so it is left out. To use it, give it too."
            )
            continue
        items = list(walk(entry.path, skipped, outside=root))
        for item in items:
            found.add(item, None if means_no_label(entry.name) else entry.name, origin=origin)
        if not items:
            found.notes.append(f"{entry.path} holds no images, so it is not a class.")
        elif means_no_label(entry.name):
            found.notes.append(f"The images in {entry.path} are unlabelled. To make it a class, rename it.")
    loose = dict.fromkeys(images_in(root, skipped))
    for item in loose:
        found.add(item, None)
    if not found.items:
        return _archive_in(root, split)
    found = _without_masks(found, folder)
    _trust_phoenix_headers(found)
    pairs = zip(found.items, found.labels, strict=True)
    strays = [item.name for item, label in pairs if item in loose and not label]
    if found.classes and strays:
        found.notes.append(f"{IN_NO_CLASS}: {listed(strays)}.")
    if skipped:
        found.notes.append(passed_over_note(skipped))
    return found


def archives_in(folder: str) -> list[str]:
    """List the IDX and NPZ files of images that lie directly in `folder`."""
    paths = [entry.path for entry in entries(folder)]
    return [path for path in paths if holds_images(Path(path)) and idx_axes(Path(path)) not in (1, 2)]


def _without_masks(found: Collection, folder: str) -> Collection:
    masks = dict.fromkeys(masks_among(found.items, folder))
    if not masks:
        return found
    images = found.take(row for row, item in enumerate(found.items) if item not in masks)
    images.absorb(found)
    names = listed((item.name for item in masks), 2)
    images.notes.append(f"Masks of other images are left out, {len(masks):,} in all: {names}.")
    return images


def _class_folders(folder: str) -> list[os.DirEntry[str]]:
    """The subfolders that shape a layout, which those of documents or of masks do not."""
    found = subfolders(folder)
    names = [entry.name for entry in found]
    return [
        entry
        for entry in found
        if not (means_no_label(entry.name) or is_mask_folder(entry.name, names))
        and (next(walk(entry.path, []), None) or archives_in(entry.path))
    ]


def _second_sets(root: str) -> list[str]:
    """The subfolders that hold the class folders over again, as a nested copy or a test set does."""
    found = subfolders(root)
    names = {entry.name for entry in found}
    again = []
    for entry in found:
        if means_no_label(entry.name) or entry.name.isdecimal():  # class 3 may have sessions 1 and 2
            continue
        with suppress(InputError):  # a folder that cannot be listed is named when it is read
            inner = {each.name for each in subfolders(entry.path)} - {entry.name}
            if len(inner & names) >= max(2, len(names) / 2):
                again.append(entry.path)
    return again if len(found) - len(again) > 1 else []


def _split_of(folder_name: str) -> str | None:
    words = [word for word in re.split(r"[\s_-]+", folder_name.lower()) if word not in _SPLIT_AFFIXES]
    return split_named(words) if len(words) == 1 else None


def _part_of(folder: str, split: Split, notes: list[str]) -> str:
    """Return the folder that holds the classes: `folder`, or a part of the train/test layout in it."""
    folders = _class_folders(folder)
    parts: dict[str, str] = {}
    for entry in folders:
        if (part := _split_of(entry.name)) and (part not in parts or entry.name.lower() == part):
            parts[part] = entry.path
    if len(folders) == 1 and not parts:  # unpacking an archive often adds one level
        inner = _part_of(folders[0].path, split, notes)
        return folder if inner == folders[0].path else inner
    alone = len(folders) == 1 and bool(_class_folders(folders[0].path))
    if len(parts) < 2 and not alone:  # "train" beside "bus" and "car" is a class
        return folder
    usable = [parts[part] for part in parts_for(split) if part in parts]
    if not usable:
        raise MissingPartError(
            f"it holds no {split} part, only {listed(sorted(parts.values()))}; name one of those"
        )
    chosen = next((path for path in usable if _class_folders(path)), usable[0])
    notes.append(
        f"{folder} is split into {listed([entry.name for entry in folders])}; only {chosen} is used."
    )
    nested = _class_folders(chosen)
    return nested[0].path if len(nested) == 1 and nested[0].name == Path(chosen).name else chosen


def _archive_in(folder: str, split: Split) -> Collection:
    archives = archives_in(folder)
    if not archives:
        raise MissingPartError(
            "it holds no images; give a folder with one subfolder of images for each class"
        )
    parts = [split_named(re.split(r"[\W_]+", Path(archive).name)) for archive in archives]
    best = next((part for part in parts_for(split) if part in parts), None)
    usable = [archive for archive, part in zip(archives, parts, strict=True) if part == best]
    if len({archive.removesuffix(".gz") for archive in usable}) != 1:
        raise MissingPartError(
            f"it is not clear which of {listed(archives)} is the {split} part; name the file"
        )
    found = read_archive(usable[0], split)
    found.files.update(map(Path, archives))
    found.notes.insert(0, f"{folder} holds no image files; {usable[0]} is used.")
    return found


def _trust_phoenix_headers(found: Collection) -> None:
    """Label Phoenix files by their headers, unless each folder stands for one kind of target anyway."""
    targets = {
        index: target
        for index, item in enumerate(found.items)
        if item.path and item.path.suffix.lower() not in IMAGE_SUFFIXES and (target := target_type(item.path))
    }
    in_folder = defaultdict(set)
    for index, target in targets.items():
        label = found.labels[index]
        in_folder[label and class_key(label)].add(class_key(target))
    kinds = set().union(*in_folder.values())
    one_each = len(in_folder) == len(kinds) and all(len(held) == 1 for held in in_folder.values())
    if (
        None not in in_folder
        and one_each
        and all(_agree(str(name), *held) for name, held in in_folder.items())
    ):
        return
    chips, files = Counter(found.labels[index] for index in targets), Counter(found.labels)
    for index, label in enumerate(found.labels):
        # In a folder of chips, other files such as previews belong to no class.
        found.labels[index] = targets.get(index, None if 2 * chips[label] >= files[label] else label)
    found.notes.append(
        f"The folders do not match the targets in the Phoenix headers, so {len(targets)} files take their "
        f"class from the header's TargetType: {listed(sorted(set(targets.values())), 12)}."
    )


def _agree(folder: str, target: str) -> bool:
    """Does a folder such as "BRDM_2" name a target such as "brdm2_truck"?"""
    folder, target = (re.sub(r"[\W_]", "", name) for name in (folder, target))
    return bool(folder and target) and (folder in target or target in folder)
