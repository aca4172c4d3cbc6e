"""Writes files so that a failed run leaves the earlier file whole."""

import errno
import hashlib
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

import platformdirs

from handful.errors import InputError

_NAME_BYTES = 200  # most disks allow 255, which leaves room for a number and an ending
_DISK_FAULTS = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EIO)


def cache_folder(chosen: str | Path | None, name: str) -> Path:
    """The folder that was `chosen`, or else `name` in the platform's cache folder."""
    folder = chosen or platformdirs.user_cache_path("handful") / name
    return Path(os.path.expanduser(folder)).absolute()  # noqa: PTH111 (Path's can raise)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def shortened(name: str) -> str:
    """As much of `name` as can be part of a longer file name."""
    name = name[:_NAME_BYTES]
    while len(name.encode(errors="replace")) > _NAME_BYTES:
        name = name[:-1]
    return name


def numbered(folder: Path, stem: str, suffix: str) -> Iterator[Path]:
    """Yield STEM.SUFFIX, STEM-2.SUFFIX and so on, without end."""
    return (folder / f"{stem}{f'-{number}' if number > 1 else ''}{suffix}" for number in count(1))


def first_unused(paths: Iterator[Path]) -> Path:
    return next(path for path in paths if not os.path.lexists(path))


def path_from(folder: Path, path: Path) -> str:
    """The way from `folder` to `path`, which still holds when both are moved together."""
    real, start = path.parent.resolve() / path.name, folder.resolve()
    return (Path(os.path.relpath(real, start)) if real.drive == start.drive else real).as_posix()


def hidden_beside(path: Path, role: str) -> Path:
    """The place for a helper of `path`. Readers of folders pass over names that start with a dot."""
    return path.with_name(f".{shortened(path.name)}.handful-{role}")


@contextmanager
def errors_naming(path: Path, stand_in: Path) -> Iterator[None]:
    """Have an error name `path` if it names `stand_in`, or no file, as a failed write does."""
    try:
        yield
    except OSError as error:
        names = {str(name) for name in (error.filename, error.filename2) if name is not None}
        if str(stand_in) in names or (not names and error.errno in _DISK_FAULTS):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise


@contextmanager
def scratch_beside(path: Path) -> Iterator[Path]:
    """Yield an unused, hidden path in the folder of `path`, and remove whatever is left there."""
    scratch = path.with_name(f"{_scratch_prefix(path)}{secrets.token_hex(6)}.part{path.suffix[:16]}")
    with errors_naming(path, scratch):
        try:
            yield scratch
        finally:
            scratch.unlink(missing_ok=True)


def clear_scratch(path: Path) -> None:
    """Remove the scratch files for `path` that a killed process left."""
    for scratch in path.parent.glob(f"{_scratch_prefix(path)}*.part*"):
        scratch.unlink(missing_ok=True)


def _scratch_prefix(path: Path) -> str:
    return f".handful-{zlib.crc32(ascii(path.name).encode()):08x}-"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `path` once the block has succeeded.

    This is for handful's private files. Whatever a user may open goes through `ownership.publishing`.
    """
    with scratch_beside(path) as scratch:
        yield scratch
        settle(scratch, like=path)
        scratch.replace(path)


def settle(scratch: Path, like: Path) -> None:
    """Force `scratch` onto the disk, and give it the permissions of the file whose place it will take."""
    with scratch.open("rb+") as written:
        os.fsync(written.fileno())
    if like.is_file():
        shutil.copymode(like, scratch)  # a private file stays private


def check_writable_folder(folder: Path, problem: str) -> None:
    """Refuse a folder in which no file can be made. Only trying tells: permissions are one cause of many."""
    try:
        # Not tempfile, which on Windows takes a refusal for a name in use, and tries two billion more.
        with scratch_beside(folder / "probe") as scratch:
            scratch.touch(exist_ok=False)
    except FileNotFoundError as error:
        raise InputError(f"{problem}: the folder {folder} does not exist. Create it first.") from error
    except OSError as error:
        raise InputError(f"{problem}: {folder}: {error.strerror}. Choose another folder.") from error
