"""The features of the pool's images. They are kept on disk, since 100,000 images have 3 GB of them."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
import numpy as np

from handful import __version__
from handful.app.pool import Pool, file_of
from handful.features.batch import Extracted
from handful.features.cache import MAX_BYTES, FeatureCache
from handful.features.extraction import extract
from handful.features.extractor import Extractor, Features
from handful.features.machine import Machine
from handful.images.capture import Capture
from handful.images.preparation import Preparation

ROOM_PER_IMAGE = 200_000  # bytes; an image of many bands needs most of that
_FACTS = "(facts)"


class _Facts(msgspec.Struct, array_like=True):
    digest: bytes
    size: tuple[int, int]
    format: str
    capture: Capture


class Store:
    """Unlike the feature cache, it finds an image's features without decoding the image."""

    def __init__(
        self,
        pool: Pool,
        preparation: Preparation,
        extractor: Extractor,
        machine: Machine,
        folder: Path,
        unreadable: dict[int, str],
    ) -> None:
        self.preparation, self.extractor = preparation, extractor
        self._pool, self._machine, self._unreadable = pool, machine, unreadable
        self._cache = FeatureCache(folder, max(MAX_BYTES, ROOM_PER_IMAGE * len(pool)))
        self._settings = hashlib.sha256(
            msgspec.msgpack.encode((__version__, preparation, extractor))
        ).hexdigest()

    def close(self) -> None:
        self._cache.close()

    def get(self, wanted: Iterable[int]) -> Extracted:
        """Its `rows` are those of `wanted` that can be read, in order. What is not kept yet is computed."""
        keys = {row: self._key(row) for row in map(int, wanted) if row not in self._unreadable}
        entries = {row: entry for row, key in keys.items() if (entry := self._cache.get(key))}
        for row, entry in self._computed([row for row in keys if row not in entries]).items():
            self._cache.put(keys[row], entry)
            entries[row] = entry
        rows = [row for row in keys if row in entries]
        facts = [msgspec.msgpack.decode(entries[row].pop(_FACTS).tobytes(), type=_Facts) for row in rows]
        names = entries[rows[0]] if rows else {}
        return Extracted(
            rows=np.array(rows, int),
            digests=np.array([np.frombuffer(each.digest, np.uint8) for each in facts]),
            sizes=np.array([each.size for each in facts]),
            formats=np.array([each.format for each in facts], object),
            captures=[each.capture for each in facts],
            features={name: np.stack([entries[row][name] for row in rows]) for name in names},
            unreadable={},
        )

    def _computed(self, rows: Sequence[int]) -> dict[int, Features]:
        if not rows:
            return {}
        items = [self._pool.items[row] for row in rows]
        found = extract(items, self.preparation, self.extractor, self._machine, needed=False)
        self._unreadable |= {rows[at]: cause for at, cause in found.unreadable.items()}
        entries = {}
        for at, place in enumerate(found.rows):
            size = int(found.sizes[at, 0]), int(found.sizes[at, 1])
            facts = _Facts(bytes(found.digests[at]), size, found.formats[at], found.captures[at])
            entries[rows[place]] = {name: values[at] for name, values in found.features.items()} | {
                _FACTS: np.frombuffer(msgspec.msgpack.encode(facts), np.uint8)
            }
        return entries

    def _key(self, row: int) -> str:
        item = self._pool.items[row]
        try:
            status = (file_of(item) or Path(item.name)).stat()
        except (OSError, ValueError):  # reading it will name the cause
            return ""
        file = status.st_ino or Path(item.name).absolute()  # some network drives number no file
        return f"{self._settings} {file} {status.st_size} {status.st_mtime_ns} {Path(item.name).name}"
