"""Gives each image one copy, in the folder of its answer, and leaves alone what a person has done there."""

import hashlib
import io
import os
import re
import shutil
import warnings
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath

import numpy as np
from msgspec.structs import replace
from PIL import Image

from handful.datasets.names import REVIEW_FOLDERS
from handful.errors import InputError
from handful.images import Item
from handful.outputs.sorting.ledger import Copy, Ledger, has_digest, state_of
from handful.outputs.sorting.names import folder_names
from handful.runtime.files import file_digest, path_from, scratch_beside, shortened

FAILURES_TOLD = 5


@dataclass(frozen=True)
class Original:
    name: str  # for its copy
    digest: str
    contents: Path | bytes  # bytes for an image that is not a file of its own


class Sorter:
    """One run's copies. One that fails is counted in `failures`, and the run goes on."""

    def __init__(self, ledger: Ledger, classes: Sequence[str], model_digest: str) -> None:
        self.folder = ledger.folder
        self.failures = 0
        self._ledger, self._names, self._model = ledger, folder_names(classes), model_digest
        self._has_begun = False
        self._last_number: dict[Path, int] = {}  # of each name that has been met twice
        self._earlier: dict[tuple[str, str], list[Copy]] = defaultdict(list)  # not yet met in this run
        for copy in ledger.copies:
            self._earlier[copy.name, copy.digest].append(copy)
        self._theirs = Counter(file_digest(path) for path in ledger.theirs if os.access(path, os.R_OK))

    def add(self, item: Item, label: str, status: str) -> None:
        home = PurePosixPath(REVIEW_FOLDERS.get(status, ""), self._names[label])
        try:
            if not self._has_begun:
                self._ledger.begin()
                self._has_begun = True
            self._sort(item, home)
        except (OSError, InputError) as error:
            self._fail(f"{item.name} could not be copied to {self.folder / home}", error)

    def finish(self) -> None:
        """Remove other models' copies of images that were not in this run, unless one is the last copy."""
        removed = orphans = 0
        for copy in chain.from_iterable(self._earlier.values()):
            if copy.model == self._model:
                continue
            if copy.source is None or not has_digest(self.folder.resolve() / copy.source, copy.digest):
                orphans += 1
                continue
            try:
                removed += self._ledger.remove(copy)
            except OSError as error:
                self._fail(f"The earlier copy {self.folder / copy.place} could not be removed", error)
        others = f"Copies in {self.folder} that another model sorted"
        if removed:
            warnings.warn(f"{others}, of images not in this run, were removed: {removed:,}.", stacklevel=1)
        if orphans:
            warnings.warn(f"{others} stay, since their original files are gone: {orphans:,}.", stacklevel=1)

    def _sort(self, item: Item, home: PurePosixPath) -> None:
        if item.path and item.path.resolve().is_relative_to(self.folder.resolve()):
            raise InputError("it is in the sorted folder already")
        original = _original(item)
        source = path_from(self.folder, item.path) if item.path else None
        same = self._earlier.get((original.name, original.digest))
        earlier = same.pop() if same else None
        if earlier is None and self._theirs[original.digest]:
            self._theirs[original.digest] -= 1  # a person has placed it, which beats a guess
        elif earlier is None or not self._is_in(earlier, home):
            self._copy(original, source, self._made(home))
            if earlier is not None:
                self._ledger.remove(earlier)
        elif (earlier.model, earlier.source) != (self._model, source):
            self._ledger.add(replace(earlier, model=self._model, source=source))

    def _is_in(self, copy: Copy, home: PurePosixPath) -> bool:
        folder = self.folder / home
        return folder.is_dir() and (self.folder / copy.place).parent.samefile(folder)

    def _made(self, home: PurePosixPath) -> Path:
        folder = self.folder
        for name in home.parts:
            folder /= name
            if folder.is_symlink():
                raise InputError(f"{folder} is a link, which could lead outside {self.folder}")
            if folder.is_file():
                raise InputError(f"{folder} is a file")
            folder.mkdir(exist_ok=True)
            if name not in (names := os.listdir(folder.parent)):  # noqa: PTH208 (only names are needed)
                # A case-blind disk has it under another spelling, which the ledger must use.
                folder = next(each for each in map(folder.with_name, names) if each.samefile(folder))
        return folder

    def _copy(self, original: Original, source: str | None, home: Path) -> None:
        with scratch_beside(self._ledger.file) as scratch:
            if isinstance(original.contents, Path):
                status = original.contents.stat()
                scratch.touch(status.st_mode & 0o666 | 0o600)  # a private image stays private
                shutil.copyfile(original.contents, scratch)
                os.utime(scratch, ns=(status.st_atime_ns, status.st_mtime_ns))
            else:
                scratch.write_bytes(original.contents)
            target = self._unused(home / original.name)
            place = target.relative_to(self.folder).as_posix()
            # Listed first, so that a kill leaves no copy that passes for a person's.
            self._ledger.add(
                Copy(place, original.name, original.digest, state_of(scratch), source, self._model)
            )
            target.touch(exist_ok=False)  # which keeps two runs apart
            try:
                scratch.replace(target)
            except OSError:
                target.unlink()
                raise

    def _unused(self, wanted: Path) -> Path:
        """The numbers go on from the last one, since every image of a run may have the same name."""
        target = wanted
        while os.path.lexists(target):
            number = self._last_number[wanted] = self._last_number.get(wanted, 1) + 1
            target = wanted.with_name(f"{wanted.stem} ({number}){wanted.suffix}")
        return target

    def _fail(self, what: str, error: Exception) -> None:
        self.failures += 1
        if self.failures <= FAILURES_TOLD:
            warnings.warn(f"{what}: {getattr(error, 'strerror', None) or error}.", stacklevel=1)


def _original(item: Item) -> Original:
    if item.path is not None:
        name = shortened(item.path.stem) + item.path.suffix[:16]
        return Original(re.sub(r"^\.", "_", name), file_digest(item.path), item.path)  # never hidden
    stem = shortened(re.sub(r"[^\w.-]+", "-", Path(item.name).name).strip("-."))
    pixels, file = item.read("all").pixels, io.BytesIO()
    if is_plain := pixels.dtype == np.uint8 and pixels.shape[2] in (1, 3):
        Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file, "PNG")
    else:
        np.save(file, pixels)
    contents = file.getvalue()
    return Original(f"{stem}{'.png' if is_plain else '.npy'}", hashlib.sha256(contents).hexdigest(), contents)
