"""Knows which files in a sorted folder are handful's copies. All the others are a person's."""

import os
from collections.abc import Iterator
from pathlib import Path

import msgspec

from handful.datasets.origins import LEDGER
from handful.outputs import records
from handful.runtime.files import clear_scratch, file_digest, replacing
from handful.runtime.ownership import is_untouched


class Copy(msgspec.Struct, frozen=True):
    place: str  # within the folder
    name: str  # before any number was added
    digest: str
    state: tuple[int, int]  # see `state_of`
    source: str | None  # the original file, from the folder; None for an image in an archive
    model: str  # the digest of the model that chose the place
    removed: bool = False  # so a file that comes to this place later is a person's


class Ledger:
    """`copies` are where handful put them and unchanged; `theirs` were put, moved or changed by a person."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.file = folder, folder / LEDGER
        self.copies: list[Copy] = []
        self.theirs: list[Path] = []
        self._unfilled: list[Path] = []
        listed = {}
        if self.file.is_file():
            with self.file.open("rb") as file:
                listed = {copy.place: copy for _, copy in records.read_all(file, Copy)}
        for path in files_in(folder):
            copy = listed.get(path.relative_to(folder).as_posix())
            if copy is None or copy.removed:
                self.theirs.append(path)
            elif not path.stat().st_size:  # a run was killed between taking a name and filling it
                self._unfilled.append(path)
            elif state_of(path) == copy.state or has_digest(path, copy.digest):
                self.copies.append(copy)
            else:
                self.theirs.append(path)

    def begin(self) -> None:
        """Forget the copies that are no longer ours, so that one that a person moves back stays theirs."""
        self.folder.mkdir(parents=True, exist_ok=True)
        clear_scratch(self.file)
        for path in self._unfilled:
            path.unlink(missing_ok=True)
        with replacing(self.file) as scratch, scratch.open("wb") as file:
            file.writelines(map(records.encode, self.copies))

    def add(self, copy: Copy) -> None:
        with self.file.open("ab") as file:
            file.write(records.encode(copy))

    def remove(self, copy: Copy) -> bool:
        """Delete a copy, and the folders that this empties, if every byte of it is still as it was made."""
        path = self.folder / copy.place
        if not has_digest(path, copy.digest):
            return False
        path.unlink()
        self.add(msgspec.structs.replace(copy, removed=True))
        for parent in Path(copy.place).parents[:-1]:
            try:
                (self.folder / parent).rmdir()
            except OSError:  # it holds other files
                break
        return True


def files_in(folder: Path) -> Iterator[Path]:
    """The visible files at any depth. Links are not followed, so nothing outside `folder` is ever removed."""
    for parent, subfolders, names in os.walk(folder):
        subfolders[:] = [name for name in subfolders if not name.startswith(".")]
        paths = (Path(parent, name) for name in names if not name.startswith("."))
        yield from (path for path in paths if path.is_file() and not path.is_symlink())


def state_of(path: Path) -> tuple[int, int]:
    """The size and time, which spare a run from reading every earlier copy."""
    status = path.stat()
    return status.st_size, status.st_mtime_ns


def has_digest(path: Path, digest: str) -> bool:
    return is_untouched(path, lambda file: file_digest(file) == digest)
