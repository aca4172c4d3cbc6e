"""Refits the model in the background whenever the labels change, and keeps its guesses for the pool."""

import numpy as np

from handful.app.book import Book, Snapshot
from handful.app.guesses import Guesses
from handful.app.jobs import Job
from handful.app.journal import NO_LABEL
from handful.app.reader import Reader
from handful.app.store import Store
from handful.features.machine import Machine
from handful.model.recipe import Recipe
from handful.runtime.threads import batched, map_in_threads

STRETCH = 1000  # images to score before the guesses are shown, and before each look for new labels
BATCH = 125


class Learner:
    def __init__(self, book: Book, reader: Reader, recipe: Recipe, machine: Machine) -> None:
        self.guesses: Guesses | None = None
        self.revision = 0  # of the labels that `guesses` come from, or that allowed none
        self.fitting = False
        self._book, self._reader, self._recipe, self._machine = book, reader, recipe, machine
        # What the latest model to see each image made of it.
        self._best, self._confidence = np.full(len(book.pool), NO_LABEL), np.zeros(len(book.pool))
        self.job = Job(self._catch_up)

    def on_images_read(self) -> None:
        if not self.job.problem:  # a fit that failed is tried again for new labels, not for each new image
            self.job.wake()

    def is_current(self, read: int) -> bool:
        """Whether the guesses are those of the present labels, for all of the first `read` images."""
        guesses = self.guesses
        up_to_date = self.revision == self._book.now.revision
        return up_to_date and (guesses is None or not len(self._unscored(guesses, read)))

    def _catch_up(self) -> None:
        while store := self._reader.store:
            self.job.pause()
            now, guesses = self._book.now, self.guesses
            if now.revision != self.revision:
                self._refit(now, store)
            elif guesses and len(rows := self._unscored(guesses, self._reader.read)):
                self._score(guesses, rows, store)
            else:
                return

    def _refit(self, now: Snapshot, store: Store) -> None:
        from handful.app.live_fit import fit_live

        self.fitting = True
        try:
            hardness = np.where(self._best == now.labels, 1 - self._confidence, 1)
            fit = fit_live(now, hardness, self._book.pool, store, self._recipe, self._machine)
            guesses = Guesses(fit) if fit else None
            if guesses:
                self._score(guesses, self._unscored(guesses, self._reader.read), store)
                guesses.outlook = self.guesses.outlook if self.guesses else None
            self.guesses, self.revision = guesses, now.revision
        finally:
            self.fitting = False
        if guesses and now.revision == self._book.now.revision:
            guesses.outlook = guesses.fit.outlook()

    def _unscored(self, guesses: Guesses, read: int) -> np.ndarray:
        """Some that are still to be labelled come first, and then the labelled ones, to be checked."""
        waiting = ~guesses.scored[:read]
        waiting[[row for row in list(self._book.unreadable) if row < read]] = False
        is_open = guesses.fit.now.labels[:read] == NO_LABEL
        is_late = np.cumsum(is_open) > 2 * STRETCH
        turns = np.where(is_open, 2 * is_late, 1)[waiting]
        return np.asarray(np.flatnonzero(waiting)[np.argsort(turns, kind="stable")])

    def _score(self, guesses: Guesses, unscored: np.ndarray, store: Store) -> None:
        rows = unscored[:STRETCH]
        for _ in map_in_threads(lambda batch: guesses.score(store.get(batch)), batched(rows, BATCH)):
            self.job.pause()
        if not len(guesses.doubtful) or np.any(guesses.fit.now.labels[rows] >= 0):
            guesses.find_doubtful()
        scored = guesses.scored
        self._best[scored], self._confidence[scored] = guesses.best[scored], guesses.confidence[scored]
