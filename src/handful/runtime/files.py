"""Writes files so that a failed run leaves the earlier file whole."""

import os
import secrets
import shutil
import tempfile
from collections.abc import Iterator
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


def check_writable_folder(folder: Path, problem: str) -> None:
    """Refuse a folder in which no file can be made. Only trying tells: permissions are one cause of many."""
    try:
        with tempfile.NamedTemporaryFile(dir=folder, prefix="."):
            pass
    except FileNotFoundError as error:
        raise InputError(f"{problem}: the folder {folder} does not exist. Create it first.") from error
    except OSError as error:
        raise InputError(f"{problem}: {folder}: {error.strerror}. Choose another folder.") from error
