"""Writes output files so that a failed run leaves the earlier file whole, and users' data stays."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from handful.errors import InputError


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield an unused, hidden path in the folder of `path`, and remove whatever is left there."""
    scratch = path.with_name(f".{secrets.token_hex(8)}.part{path.suffix}")
    try:
        yield scratch
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded."""
    with scratch_beside(path) as scratch:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        if path.exists():
            shutil.copymode(path, scratch)  # a private file stays private
        scratch.replace(path)


def check_output(path: Path, *, inputs: Iterable[Path], suffixes: Collection[str] | None = None) -> None:
    """Refuse, before the long work, a path that cannot be written or that holds the user's data.

    `suffixes` lists the endings allowed, such as (".csv", ".xlsx"). An earlier model, report or
    results file may be replaced.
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

    from handful.images.user_data import user_data_in  # only needed when the file exists

    if what := "one of the inputs" if is_input else user_data_in(path):
        raise InputError(f"{path} is {what}, and handful never overwrites that. Choose another name.")


def check_writable_folder(folder: Path, problem: str) -> None:
    """Refuse a folder in which no file can be made. Only trying tells: permissions are one cause of many."""
    try:
        with tempfile.NamedTemporaryFile(dir=folder, prefix="."):
            pass
    except FileNotFoundError as error:
        raise InputError(f"{problem}: the folder {folder} does not exist. Create it first.") from error
    except OSError as error:
        raise InputError(f"{problem}: {folder}: {error.strerror}. Choose another folder.") from error


def _same_file(path: Path, other: Path) -> bool:
    try:
        return path.samefile(other)
    except (OSError, ValueError):
        return False
