"""Which images wait in each of the page's views, at one moment."""

from functools import cached_property

import numpy as np

from handful.app.book import Book
from handful.app.guesses import Guesses
from handful.app.journal import NO_LABEL
from handful.app.sample import HELD_BACK


class Queues:
    """Each is an array of rows, in the order in which they are best shown."""

    def __init__(self, book: Book, guesses: Guesses | None) -> None:
        self.now, self.guesses = book.now, guesses
        self.answered = book.answered(self.now)
        self.readable = np.ones(len(book.pool), bool)
        self.readable[list(book.unreadable)] = False
        self.open = np.flatnonzero((self.now.labels == NO_LABEL) & self.readable)

    @cached_property
    def guessed(self) -> np.ndarray:
        """The surest first. A guess of a class that has since been removed is none."""
        if not (guesses := self.guesses):
            return self.open[:0]
        rows = self.open[self.open >= HELD_BACK]
        rows = rows[guesses.scored[rows] & np.isin(guesses.best[rows], list(self.now.classes))]
        return np.asarray(rows[np.argsort(-guesses.confidence[rows], kind="stable")])

    @property
    def unsure(self) -> np.ndarray:
        rows = self.guessed
        return rows[self.guesses.unsure[rows]][::-1] if self.guesses else rows

    @property
    def unfamiliar(self) -> np.ndarray:
        if not self.guesses:
            return self.guessed
        rows = self.guessed[self.guesses.unfamiliar[self.guessed]]
        return np.asarray(rows[np.argsort(-self.guesses.novelty[rows], kind="stable")])

    @property
    def doubtful(self) -> np.ndarray:
        if not self.guesses:
            return self.guessed
        rows, answers = self.guesses.doubtful, self.now.answers
        rows = rows[self.now.labels[rows] == self.guesses.fit.now.labels[rows]]
        return np.array([row for row in rows.tolist() if not answers[row].checked], int)
