"""Lists the files and the images under a folder, in a stable order and without the clutter."""

import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from pathlib import Path

from handful.errors import InputError
from handful.images.formats import IMAGE_SUFFIXES, head_of, identify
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
    *(".tsv", ".jsonl", ".xlsx", ".tfw", ".jgw", ".pgw", ".wld", ".prj", ".aux", ".hdr", ".handful"),
}


def walk(folder: str, skipped: list[str], outside: str | None = None) -> Iterator[Item]:
    """Yield the images under `folder`. `skipped` receives the files of unknown kinds."""
    for found in files_under(folder, set() if outside is None else {os.path.realpath(outside)}):
        yield from [found] if isinstance(found, Item) else _as_image(found, skipped)


def images_in(folder: str, skipped: list[str]) -> list[Item]:
    """The images that lie directly in `folder`."""
    return [
        item for entry in entries(folder) if not _is_folder(entry) for item in _as_image(entry.path, skipped)
    ]


def files_under(folder: str, visited: set[str] | None = None) -> Iterator[str | BrokenItem]:
    """Yield the path of each file, and an item for each folder that cannot be listed."""
    visited = set() if visited is None else visited
    real = os.path.realpath(folder)
    if real in visited:
        return
    visited.add(real)
    try:
        listing = entries(folder)
    except InputError as error:
        yield BrokenItem(folder, None, str(error))
        return
    for entry in listing:
        if not _is_folder(entry):
            yield entry.path
        elif not _leads_back(entry):
            yield from files_under(entry.path, visited)


def subfolders(folder: str) -> list[os.DirEntry[str]]:
    return [entry for entry in entries(folder) if _is_folder(entry) and not _leads_back(entry)]


def passed_over_note(paths: Sequence[str]) -> str:
    return f"Files that are not images were passed over: {listed(paths, 10)}."


def entries(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as listing:
            found = [entry for entry in listing if not _is_clutter(entry.name)]
    except OSError as error:
        raise InputError(f"the folder cannot be listed ({error.strerror}); check its permissions") from error
    return sorted(found, key=lambda entry: (unicodedata.normalize("NFC", entry.name), entry.name))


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


def _as_image(name: str, skipped: list[str]) -> Iterator[Item]:
    path = Path(name)
    suffix = path.suffix.lower()
    if suffix in _COMPANION_SUFFIXES:
        return
    # MSTAR's chips end in a serial number, such as .015.
    if suffix in IMAGE_SUFFIXES or re.fullmatch(r"\.0\d\d", suffix) or identify(head_of(path)):
        yield FileItem(name, path)
    elif suffix not in _SIDECAR_SUFFIXES:
        skipped.append(name)
