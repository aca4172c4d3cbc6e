"""The images to label, in a random order that stays the same from run to run."""

import hashlib
import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

from handful.datasets import iter_items, passed_over_note
from handful.datasets.archives import StoredItem
from handful.datasets.sources import folders_among
from handful.errors import InputError
from handful.images import Item
from handful.images.items import BrokenItem
from handful.runtime import progress
from handful.runtime.files import file_digest, path_from

STAMP_PIECES = 16
PIECE_BYTES = 4096
NO_STAMP = "0-"  # of a file that cannot be read


@dataclass(frozen=True)
class Pool:
    """An image goes by its row. Any first rows are a sample drawn at random."""

    sources: Sequence[str]
    items: list[Item]
    home: Path  # the folder of the table of labels
    notes: list[str]

    @classmethod
    def of(cls, sources: Sequence[str], home: Path, seed: int) -> "Pool":
        for source in sources:
            if not os.path.lexists(source):
                raise InputError(f"{source}: there is no such file or folder; check the path.")
        passed_over: list[str] = []
        with progress.task("Listing the images", None):
            items = list(iter_items(list(sources), passed_over))
        for item in items:
            if isinstance(item, BrokenItem) and item.name in sources:
                raise InputError(f"{item.name}: {item.reason}.")
        if len(sources) > 1 or not folders_among(sources):  # only then can a file be listed twice
            place_of = _places_from(home)
            items = list({place_of(item.name): item for item in items}.values())
        lots = list(_lots(items, sources, seed))
        shuffled = [items[at] for at in sorted(range(len(items)), key=lots.__getitem__)]
        return cls(sources, shuffled, home, [passed_over_note(passed_over)] if passed_over else [])

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def place_of(self) -> Callable[[str], str]:
        """From an image's name to its path from `home`, which is how tables list it."""
        return _places_from(self.home)

    def place(self, row: int) -> str:
        return self.place_of(self.items[row].name)

    @cached_property
    def row_at(self) -> dict[str, int]:
        return {self.place_of(item.name): row for row, item in enumerate(self.items)}


def file_of(item: Item) -> Path | None:
    return item.archive if isinstance(item, StoredItem) else item.path


def size_of(item: Item) -> int | None:
    """Of the image's file, if that can be found."""
    try:
        return path.stat().st_size if (path := file_of(item)) else None
    except (OSError, ValueError):
        return None


def stamp_of(item: Item) -> str:
    """The file's size and a digest of pieces from all over it, by which it is known after a move."""
    size, path = size_of(item), file_of(item)
    digest = hashlib.sha256(repr((item.key, item.index)).encode() if isinstance(item, StoredItem) else b"")
    if not size or path is None:
        return NO_STAMP
    try:
        with path.open("rb") as file:
            pieces = []
            for start in range(0, size, max(PIECE_BYTES, size // STAMP_PIECES)):
                file.seek(start)
                pieces.append(file.read(PIECE_BYTES))
            digest.update(b"".join(pieces))
            # Pieces that repeat are blank background, and what tells images apart may lie between them.
            if len(set(pieces)) < len(pieces) and not isinstance(item, StoredItem):
                digest.update(file_digest(path).encode())
    except OSError:
        return NO_STAMP
    return f"{size}-{digest.hexdigest()[:20]}"


def _places_from(home: Path) -> Callable[[str], str]:
    @cache
    def start(folder: str) -> str:
        return path_from(home, Path(folder, "x"))[:-1]

    def place(name: str) -> str:
        folder, file = os.path.split(name)
        return start(folder) + file

    return place


def _lots(items: Sequence[Item], sources: Sequence[str], seed: int) -> Iterator[bytes]:
    """A random number for each image, which neither a move of its folder nor an added image changes."""
    folders = sorted((os.path.join(folder, "") for folder in folders_among(sources)), key=len)  # noqa: PTH118
    seen: Counter[str] = Counter()
    for item in items:
        for folder in folders:
            if item.name.startswith(folder):
                name = item.name[len(folder) :]
                break
        else:
            name = Path(item.name).name
        seen[name] = repeat = seen.get(name, 0) + 1
        yield hashlib.sha256(f"{seed} {repeat} {name}".encode(errors="surrogatepass")).digest()
