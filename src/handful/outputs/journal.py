"""Keeps each answer of a run as it comes, so that a run that was stopped need not compute it again."""

import hashlib
import os
from array import array
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, groupby, tee
from typing import BinaryIO

import msgspec

from handful import __version__
from handful.datasets.archives import StoredItem
from handful.images import Item
from handful.model.prediction import Assessment
from handful.outputs import records
from handful.runtime.threads import batched

Assess = Callable[[Iterable[Item]], Iterator[Assessment]]
Answered = tuple[Item, Assessment]


class Entry(msgspec.Struct):
    model: str
    image: str  # see `_stamp`
    answer: Assessment


class Journal:
    """The answers of this run, after those of any unfinished runs before it."""

    def __init__(self, file: BinaryIO, model_digest: str) -> None:
        self._file = file
        self._model = f"{__version__} {model_digest[:24]}"
        self._offsets = array("q")  # of this run's answers, in order
        self._earlier: dict[str, int] = {}  # the offset of this model's answer, by stamp
        self.has_earlier_rows = False  # of any model
        self.readable = self.reused = 0
        for offset, entry in records.read_all(file, Entry):
            if entry.answer.status == "unreadable":  # tried again, since the cause may have passed
                continue
            self.has_earlier_rows = True
            if entry.model == self._model:
                self._earlier[entry.image] = offset

    def __len__(self) -> int:
        return len(self._offsets)

    def __iter__(self) -> Iterator[Assessment]:
        return map(self._read, self._offsets)

    @property
    def of_this_model(self) -> int:
        """How many images earlier runs have finished."""
        return len(self._earlier)

    def knows(self, item: Item) -> bool:
        return _stamp(item) in self._earlier

    def answer(
        self, items: Iterable[Item], assess: Assess, batch_size: int, reuse: bool
    ) -> Iterator[Answered]:
        """Yield each item with its answer, once that is safe from a kill.

        Only whole batches are reused. The others are then those of an unbroken run, down to the rounding.
        """
        batches = batched(((item, _stamp(item)) for item in items), batch_size)
        for is_known, stretch in groupby(
            batches, lambda batch: reuse and all(stamp in self._earlier for _, stamp in batch)
        ):
            stamped = chain.from_iterable(stretch)
            yield from self._recall(stamped) if is_known else self._compute(stamped, assess)

    def _recall(self, stamped: Iterable[tuple[Item, str]]) -> Iterator[Answered]:
        for item, stamp in stamped:
            self._offsets.append(self._earlier[stamp])
            self.readable += 1
            self.reused += 1
            yield item, self._read(self._earlier[stamp])

    def _compute(self, stamped: Iterable[tuple[Item, str]], assess: Assess) -> Iterator[Answered]:
        asked, waiting = tee(stamped)
        for answer, (item, stamp) in zip(assess(item for item, _ in asked), waiting, strict=True):
            self._offsets.append(self._append(Entry(self._model, stamp, answer)))
            self.readable += answer.status != "unreadable"
            yield item, answer

    def _append(self, entry: Entry) -> int:
        line = rest = records.encode(entry)
        self._file.seek(0, os.SEEK_END)
        while rest:  # a disk that is filling up takes only a part
            rest = rest[os.write(self._file.fileno(), rest) :]
        return self._file.tell() - len(line) + 1

    def _read(self, offset: int) -> Assessment:
        self._file.seek(offset)
        return records.decode(self._file.readline(), Entry).answer


def _stamp(item: Item) -> str:
    """A digest that changes with an image's name or file. It is taken before the image is read."""
    file = item.archive if isinstance(item, StoredItem) else item.path
    try:
        status = file.stat() if file else None
    except (OSError, ValueError):
        status = None
    state = status and (status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return hashlib.sha256(ascii((item.name, file and str(file.absolute()), state)).encode()).hexdigest()[:24]
