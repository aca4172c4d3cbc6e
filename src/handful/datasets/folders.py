"""Finds the images in a folder, and takes their classes from its subfolders."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from handful.datasets.archives import holds_images, read_archive
from handful.datasets.collection import Collection, Split, parts_for, split_named
from handful.datasets.names import class_key
from handful.errors import InputError, MissingPartError
from handful.images.formats import IMAGE_SUFFIXES, head_of, identify
from handful.images.formats.idx import idx_axes
from handful.images.formats.phoenix import target_type
from handful.images.items import BrokenItem, FileItem, Item
from handful.runtime.text import listed

_SYSTEM_NAMES = {
    *("thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "__pycache__", "@eadir"),
    *("$recycle.bin", "system volume information", "lost+found"),
}
# Overviews, masks and thumbnails: images by content, but only companions of another file.
_COMPANION_SUFFIXES = {".ovr", ".msk", ".thm"}
_SIDECAR_SUFFIXES = {
    *(".txt", ".json", ".xml", ".xmp", ".aae", ".md", ".yaml", ".yml", ".html", ".htm", ".log", ".csv"),
    *(".tsv", ".xlsx", ".tfw", ".jgw", ".pgw", ".wld", ".prj", ".aux", ".hdr", ".handful"),
}
_SPLIT_AFFIXES = {"set", "data", "images", "seg", ""}


def walk(folder: str, skipped: list[str] | None = None) -> Iterator[Item]:
    """Yield the images under `folder` in a stable order. `skipped` receives the files of unknown kinds."""
    yield from _walk(folder, set(), [] if skipped is None else skipped)


def read_folder(folder: str, split: Split) -> Collection:
    """Read class folders, or the part of a train/test layout that `split` asks for."""
    found = Collection()
    root = _part_of(folder, split, found.notes)
    skipped: list[str] = []
    loose: list[Item] = []
    for entry in _entries(root):
        if not _is_folder(entry):
            loose.extend(_file_items(entry, skipped))
        elif not _leads_back(entry):
            items = list(_walk(entry.path, {os.path.realpath(root)}, skipped))
            for item in items:
                found.add(item, entry.name)
            if not items:
                found.notes.append(f"{entry.path} holds no images, so it is not a class.")
    has_classes = bool(found.items)
    for item in loose:
        found.add(item, None)
    if not found.items:
        return _archive_in(root, split)
    _trust_phoenix_headers(found)
    if has_classes and (
        strays := [i.name for i, label in zip(found.items, found.labels, strict=True) if not label]
    ):
        found.notes.append(f"These images are in no class, so they have no label: {listed(strays)}.")
    if skipped:
        found.notes.append(f"Files that are not images were passed over: {listed(skipped)}.")
    return found


def archives_in(folder: str) -> list[str]:
    """List the IDX and NPZ files of images that lie directly in `folder`."""
    paths = [entry.path for entry in _entries(folder)]
    return [path for path in paths if holds_images(Path(path)) and idx_axes(Path(path)) not in (1, 2)]


def _entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not _is_clutter(entry.name)]
    except OSError as error:
        raise InputError(f"the folder cannot be listed ({error.strerror}); check its permissions") from error
    return sorted(entries, key=lambda entry: (unicodedata.normalize("NFC", entry.name), entry.name))


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in _SYSTEM_NAMES


def _is_folder(entry: os.DirEntry[str]) -> bool:
    try:
        return entry.is_dir()
    except OSError:  # a link to itself
        return False


def _leads_back(entry: os.DirEntry[str]) -> bool:
    """Is this a link to a folder that contains it?"""
    link = Path(entry.path)
    return entry.is_symlink() and link.parent.resolve().is_relative_to(link.resolve())


def _walk(folder: str, visited: set[str], skipped: list[str]) -> Iterator[Item]:
    real = os.path.realpath(folder)
    if real in visited:
        return
    visited.add(real)
    try:
        entries = _entries(folder)
    except InputError as error:
        yield BrokenItem(folder, None, str(error))
        return
    for entry in entries:
        if not _is_folder(entry):
            yield from _file_items(entry, skipped)
        elif not _leads_back(entry):
            yield from _walk(entry.path, visited, skipped)


def _file_items(entry: os.DirEntry[str], skipped: list[str]) -> Iterator[Item]:
    path = Path(entry.path)
    suffix = path.suffix.lower()
    if suffix in _COMPANION_SUFFIXES:
        return
    # MSTAR's chips end in a serial number, such as .015.
    if suffix in IMAGE_SUFFIXES or re.fullmatch(r"\.0\d\d", suffix) or identify(head_of(path)):
        yield FileItem(entry.path, path)
    elif suffix not in _SIDECAR_SUFFIXES:
        skipped.append(entry.path)


def _split_of(folder_name: str) -> str | None:
    words = [word for word in re.split(r"[\s_-]+", folder_name.lower()) if word not in _SPLIT_AFFIXES]
    return split_named(words) if len(words) == 1 else None


def _subfolders(folder: str) -> list[os.DirEntry[str]]:
    return [entry for entry in _entries(folder) if _is_folder(entry) and not _leads_back(entry)]


def _part_of(folder: str, split: Split, notes: list[str]) -> str:
    """Return the folder that holds the classes: `folder`, or a part of the train/test layout in it."""
    subfolders = _subfolders(folder)
    parts = {part: entry.path for entry in subfolders if (part := _split_of(entry.name))}
    if len(subfolders) == 1 and not parts:  # unpacking an archive often adds one level
        inner = _part_of(subfolders[0].path, split, notes)
        return folder if inner == subfolders[0].path else inner
    alone = len(subfolders) == 1 and bool(_subfolders(subfolders[0].path))
    if len(parts) < 2 and not alone:  # "train" beside "bus" and "car" is a class
        return folder
    usable = [parts[part] for part in parts_for(split) if part in parts]
    if not usable:
        raise MissingPartError(
            f"it holds no {split} part, only {listed(sorted(parts.values()))}; name one of those"
        )
    chosen = next((path for path in usable if _subfolders(path)), usable[0])
    notes.append(
        f"{folder} is split into {listed([entry.name for entry in subfolders])}; only {chosen} is used."
    )
    nested = _subfolders(chosen)
    return nested[0].path if len(nested) == 1 and nested[0].name == Path(chosen).name else chosen


def _archive_in(folder: str, split: Split) -> Collection:
    archives = archives_in(folder)
    if not archives:
        raise InputError("it holds no images; give a folder with one subfolder of images for each class")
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
