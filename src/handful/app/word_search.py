"""Finds the pool's images by words, if a backbone can read them."""

import numpy as np

from handful.app.store import Store
from handful.features.batch import Extracted
from handful.features.machine import Machine
from handful.features.registry import TOKEN
from handful.graphs.vectors import unit
from handful.training.class_words import class_directions, reads_words


class WordSearch:
    def __init__(self, store: Store, size: int, machine: Machine) -> None:
        self._store, self._size, self._machine = store, size, machine
        self._embeddings: np.ndarray | None = None  # float16 (pool, values)

    @property
    def available(self) -> bool:
        return reads_words(self._store.preparation, self._store.extractor)

    def add(self, found: Extracted) -> None:
        if self.available and len(found.rows):
            values = found.features[TOKEN.key(str(self._store.extractor.worded))]
            if self._embeddings is None:
                self._embeddings = np.zeros((self._size, values.shape[1]), np.float16)
            self._embeddings[found.rows] = unit(values.astype(np.float32))

    def ranked(self, words: str, rows: np.ndarray) -> np.ndarray:
        """`rows`, those that the words fit best first."""
        directions = class_directions([words], self._store.preparation, self._store.extractor, self._machine)
        if directions is None or self._embeddings is None:
            return rows[:0]
        fits = np.einsum("ij,j->i", self._embeddings, directions[0], dtype=np.float32)
        return np.asarray(rows[np.argsort(-fits[rows], kind="stable")])
