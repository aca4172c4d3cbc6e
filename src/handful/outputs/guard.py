"""Refuses, before the long work, an output path that cannot be written or is plainly a mistake."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from handful.errors import InputError
from handful.runtime.files import check_writable_folder


def check_output(path: Path, *, inputs: Iterable[Path], suffixes: Collection[str] | None = None) -> None:
    """Refuse, before the long work, a path that cannot be written, an input, an image or a data set.

    `suffixes` lists the endings allowed, such as (".csv", ".xlsx"). Any other file in the way is
    judged when the output is ready, by `runtime.ownership`.
    """
    problem = f"{path} cannot be written"
    try:
        if path.is_dir():
            raise InputError(f"{problem}: it is a folder. Give a file name.")
        if suffixes is not None and path.suffix.lower() not in suffixes:
            raise InputError(f"{problem}: its name must end in {' or '.join(suffixes)}.")
        check_writable_folder(path.parent, problem)
        status = path.stat()
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"{problem}: {error.strerror}. Choose another name.") from error

    if not path.is_file():
        raise InputError(f"{problem}: it is a device or a pipe. Give a file name.")
    if not (status.st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InputError(f"{problem}: it is read-only. Choose another name.")
    is_input = any(_same_file(path, source) for source in inputs)
    if what := "one of the inputs" if is_input else _images_in(path):
        raise InputError(f"{path} is {what}, and handful never overwrites that. Choose another name.")


def _images_in(path: Path) -> str | None:
    from handful.datasets.archives import holds_images
    from handful.images.formats import head_of, identify

    return "an image" if identify(head_of(path)) else "a data set" if holds_images(path) else None


def _same_file(path: Path, other: Path) -> bool:
    try:
        return path.samefile(other)
    except (OSError, ValueError):
        return False
