"""The pool's counts: people's labels where there are any, and guesses that the random sample corrects."""

from typing import TYPE_CHECKING

import numpy as np

from handful.app.book import Book
from handful.app.guesses import Guesses
from handful.app.journal import JUNK
from handful.app.sample import sample_size

if TYPE_CHECKING:
    from handful.analysis.counts import CountRow

JUNK_ROW = "(junk)"


def count_pool(book: Book, guesses: Guesses, by_folder: bool) -> list["CountRow"]:
    """Of the images that `guesses` covers. A skipped one counts by its guess, and junk has its own row."""
    from handful.analysis.counts import WHOLE, count_classes, folder_names

    now = guesses.fit.now
    rows = np.flatnonzero(guesses.scored)
    # The sample stands for the scored images only as far as none of its own is missing.
    waiting = np.setdiff1d(np.flatnonzero(~guesses.scored), list(book.unreadable))
    drawn = min(sample_size(book.answered(now)), waiting.min(initial=len(book.pool)))
    rows = rows[np.argsort([book.pool.items[row].name for row in rows])] if by_folder else rows
    names = now.classes | {JUNK: JUNK_ROW}
    given = {at: names[label] for at, label in enumerate(now.labels[rows].tolist()) if label in names}
    return count_classes(
        guesses.model,
        guesses.probabilities[rows].astype(float),
        guesses.unfamiliar[rows],
        folder_names(book.pool.items[row] for row in rows) if by_folder else [WHOLE] * len(rows),
        audit={at: name for at, name in given.items() if rows[at] < drawn},
        known={at: name for at, name in given.items() if rows[at] >= drawn},
    )
