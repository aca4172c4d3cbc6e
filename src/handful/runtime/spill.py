"""Keeps arrays that are too many for memory in a temporary file, which goes when it is no longer used."""

import tempfile
import threading
import weakref
from collections.abc import Iterable

import numpy as np


class Spill:
    """Tuples of arrays by number. Safe across threads."""

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as this object)
        weakref.finalize(self, self._file.close)
        self._places: dict[int, tuple[int, int]] = {}
        self._lock = threading.Lock()

    def __contains__(self, number: int) -> bool:
        return number in self._places

    def __setitem__(self, number: int, arrays: Iterable[np.ndarray]) -> None:
        arrays = tuple(arrays)
        with self._lock:
            start = self._file.seek(0, 2)
            for array in arrays:
                np.save(self._file, array)
            self._places[number] = start, len(arrays)

    def __getitem__(self, number: int) -> list[np.ndarray]:
        start, count = self._places[number]
        with self._lock:
            self._file.seek(start)
            return [np.load(self._file) for _ in range(count)]
