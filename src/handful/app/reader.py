"""Reads the whole pool in the background, in its random order, so that what is read is a fair sample."""

import importlib
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from msgspec.structs import replace

from handful.analysis.look_alikes import COMPACT_VALUES, Projection
from handful.app.book import Book
from handful.app.jobs import Job
from handful.app.pictures import Pictures
from handful.app.store import Store
from handful.datasets import Collection
from handful.features.batch import Extracted
from handful.features.machine import Machine
from handful.features.registry import CLOSER
from handful.images.sampling import SAMPLE_IMAGES
from handful.model.recipe import Recipe
from handful.runtime.threads import thread_count

if TYPE_CHECKING:
    from handful.app.word_search import WordSearch

PROJECTION_IMAGES = 128
CLOSELY_SEEN_IMAGES = 2000  # a larger pool is read three times as fast, by the first look alone
URGENT_IMAGES = 300  # after these, reading gives way to pictures and refits
YIELD_SECONDS = 1.5  # for each step, or someone who labels without a break would stop it
STEP_SECONDS = 0.2
LONGEST_STEP = 128  # images


class Reader:
    def __init__(
        self, book: Book, pictures: Pictures, recipe: Recipe, machine: Machine, folder: Path
    ) -> None:
        self.store: Store | None = None
        self.search: WordSearch | None = None
        self.read = 0  # the rows before this one are in the store, or unreadable
        self.is_refitting: Callable[[], bool] = lambda: False
        self.listeners: list[Callable[[], None]] = []
        self._book, self._pictures = book, pictures
        self._recipe, self._machine, self._folder = recipe, machine, folder
        self._projection: Projection | None = None
        self._compact = np.zeros((len(book.pool), COMPACT_VALUES), np.float32)
        self._projected = 0
        self.job = Job(self._read_all)

    def closest(self, anchors: list[int], candidates: np.ndarray, count: int) -> np.ndarray:
        """Roughly the `count` of `candidates` that are most like the `anchors`."""
        if len(candidates) <= count or self._projection is None or self.store is None:
            return candidates[:count]
        features = self.store.get(anchors).features
        likeness = self._compact[: self.read] @ self._projection(features).mean(axis=0)
        return np.asarray(candidates[np.argsort(-likeness[candidates])[:count]])

    def _read_all(self) -> None:
        importlib.import_module("scipy.cluster.hierarchy")  # for the first screen, while the browser starts
        self.job.pause_while(lambda: self._pictures.in_demand)
        from handful.app.word_search import WordSearch

        store = self.store = self.store or self._open_store()
        search = self.search = self.search or WordSearch(store, len(self._book.pool), self._machine)
        step = least = thread_count() * self._machine.batch_size
        total = len(self._book.pool)
        while self.read < total:
            self.job.pause()
            if self.read >= URGENT_IMAGES:
                self.job.pause_while(lambda: self._pictures.in_demand or self.is_refitting(), YIELD_SECONDS)
            end, began = min(total, self.read + step), time.monotonic()
            projects = end >= PROJECTION_IMAGES
            search.add(found := store.get(range(self._projected if projects else self.read, end)))
            if projects:
                self._project(found, store, end)
            self.read = end
            is_quick = time.monotonic() - began < STEP_SECONDS  # as when the features are stored already
            step = max(least, min(2 * step, LONGEST_STEP) if is_quick else step // 2)
            for listener in self.listeners:
                listener()

    def _project(self, found: Extracted, store: Store, end: int) -> None:
        if len(found.rows):
            self._projection = self._projection or Projection.learn(found.features, store.extractor)
            self._compact[found.rows] = self._projection(found.features)
        self._projected = end

    def _open_store(self) -> Store:
        from handful.training.pipeline import plan_training

        sample = Collection()
        for item in self._book.pool.items[:SAMPLE_IMAGES]:
            sample.add(item, None)
        preparation, extractor = plan_training(sample, self._recipe, self._machine)
        if len(self._book.pool) > CLOSELY_SEEN_IMAGES:
            backbones = {role: each for role, each in extractor.backbones.items() if role != CLOSER}
            extractor = replace(extractor, backbones=backbones)
        self._machine = self._machine.for_work(len(self._book.pool) * extractor.core_seconds)
        self._pictures.preparation = preparation
        self._book.unreadable.clear()  # the first few images may have had other bands than most
        return Store(
            self._book.pool, preparation, extractor, self._machine, self._folder, self._book.unreadable
        )
