"""Copies images into one folder for each class, never overwriting anything."""

import filecmp
import hashlib
import os
import re
import shutil
from collections.abc import Iterable
from itertools import count
from pathlib import Path

import numpy as np
from PIL import Image

from handful.errors import InputError
from handful.images import Item
from handful.runtime.files import check_writable_folder, scratch_beside

_UNSAFE = re.compile(r'[\x00-\x1f<>:"/\\|?*]|^[. ]|[. ]$')
_WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)
_NAME_BYTES = 200


def check_sort_folder(folder: Path, *, inputs: Iterable[Path] = ()) -> None:
    """Refuse a folder that cannot be made or written, or whose copies would land among `inputs`."""
    real = Path(os.path.realpath(folder))
    for source in inputs:
        if real.is_relative_to(os.path.realpath(source)):
            raise InputError(
                f"--sort-into {folder} lies inside {source}, so the copies would mix with the images "
                "being read. Choose a folder outside it."
            )
    nearest = next(place for place in (real, *real.parents) if os.path.lexists(place))
    check_writable_folder(nearest, f"Images cannot be sorted into {folder}")


def sort_into(folder: Path, item: Item, label: str, *, made: set[Path] | None = None) -> Path:
    """Copy `item` into `folder`/`label` and return the copy, which is numbered if its name is taken.

    `made` gathers the copies of one run. With it, an identical copy from an earlier run is kept
    instead, so that repeating a run adds nothing.
    """
    home = folder / _folder_name(label)
    if home.is_symlink():
        raise InputError(f"{home} is a link, which could lead outside {folder}. Remove it or sort elsewhere.")
    if home.exists() and not home.is_dir():
        raise InputError(
            f"{home} is a file, so it cannot hold the class {label!r}. Move it or sort elsewhere."
        )
    home.mkdir(parents=True, exist_ok=True)
    with scratch_beside(home / "copy") as scratch:
        stem, suffix = _copy(item, scratch)
        for number in count(1):
            target = home / f"{stem}{'' if number == 1 else f' ({number})'}{suffix}"
            if made is not None and target in made:
                continue
            if _claim(scratch, target) or (made is not None and _same_bytes(scratch, target)):
                break
    if made is not None:
        made.add(target)
    return target


def _folder_name(label: str) -> str:
    """Return `label` if it is a safe name everywhere, or else a safe name that no other label gets."""
    if label and not _UNSAFE.search(label) and not _WINDOWS_DEVICE.match(label) and label == _short(label):
        return label
    digest = hashlib.sha256(label.encode(errors="backslashreplace")).hexdigest()[:8]
    return f"{_short(re.sub(r'[.]', '_', _UNSAFE.sub('_', label)))}-{digest}"


def _short(name: str) -> str:
    return name.encode(errors="replace")[:_NAME_BYTES].decode(errors="ignore")


def _copy(item: Item, scratch: Path) -> tuple[str, str]:
    """Write the image to `scratch`; return the stem and suffix of its name."""
    if item.path is not None:
        shutil.copyfile(item.path, scratch)
        times = item.path.stat()
        os.utime(scratch, ns=(times.st_atime_ns, times.st_mtime_ns))
        return _short(item.path.stem), _short(item.path.suffix)[:16]
    stem = _short(re.sub(r"[^\w.-]+", "-", Path(item.name).name).strip("-."))
    pixels = item.read("all").pixels
    if pixels.dtype == np.uint8 and pixels.shape[2] in (1, 3):
        Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(scratch, "PNG")
        return stem, ".png"
    with scratch.open("wb") as file:
        np.save(file, pixels)
    return stem, ".npy"


def _same_bytes(scratch: Path, target: Path) -> bool:
    return target.is_file() and filecmp.cmp(scratch, target, shallow=False)


def _claim(scratch: Path, target: Path) -> bool:
    """Give the copy the name `target` if that is free. Creating it first keeps two runs apart."""
    try:
        target.touch(exist_ok=False)
    except FileExistsError:
        return False
    scratch.replace(target)
    return True
