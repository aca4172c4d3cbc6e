"""The pool's counts: people's labels where there are any, and guesses that the random sample corrects."""

from typing import NamedTuple

import numpy as np

from handful.analysis.census import widened
from handful.analysis.counts import WHOLE, CountRow, count_classes, folder_names
from handful.app.book import Book, Snapshot
from handful.app.guesses import Guesses
from handful.app.journal import JUNK, SKIPPED
from handful.app.sample import sample_size
from handful.datasets import Origin

JUNK_ROW = "(junk)"


class PoolCounts(NamedTuple):
    rows: list[CountRow]
    remarks: list[str]  # what the figures rest on
    images: int


def count_pool(book: Book, guesses: Guesses, by_folder: bool) -> PoolCounts:
    """Of the images that `guesses` covers. A skipped one is estimated, and junk has a row of its own."""
    now, scored = guesses.fit.now, guesses.scored.copy()
    rows = np.flatnonzero(scored)
    # The sample ends before the first of its images that has no guess yet.
    waiting = np.setdiff1d(np.flatnonzero(~scored), list(book.unreadable))
    drawn = int(min(sample_size(book.answered(now)), waiting.min(initial=len(book.pool))))
    if by_folder:
        rows = np.array(sorted(rows.tolist(), key=lambda row: book.pool.items[row].name))
    names = now.classes | {JUNK: JUNK_ROW}
    given = {at: names[label] for at, label in enumerate(now.labels[rows].tolist()) if label in names}
    audit = {at: name for at, name in given.items() if rows[at] < drawn}
    counts = count_classes(
        guesses.model,
        guesses.probabilities[rows],
        guesses.unfamiliar[rows],
        folder_names(book.pool.items[row] for row in rows) if by_folder else [WHOLE] * len(rows),
        audit=audit,
        known={at: name for at, name in given.items() if at not in audit},
    )
    estimated, skipped = len(rows) - len(given), int(np.count_nonzero(now.labels[:drawn] == SKIPPED))
    if skipped:  # as large a share of the estimated images may be of any class
        counts = widened(counts, skipped / (skipped + len(audit)) * estimated / len(rows))
    return PoolCounts(counts, _remarks(now, estimated, len(audit), skipped, len(book.unreadable)), len(rows))


def _remarks(now: Snapshot, estimated: int, audited: int, skipped: int, unreadable: int) -> list[str]:
    confirmed = sum(answer.origin is Origin.GUESS for answer in now.answers.values())
    remarks = (
        (not estimated, "Every image that is counted has a label, so nothing is estimated."),
        (estimated, f"Images without a label, whose classes are estimated: {estimated:,}."),
        (
            estimated and audited,
            f"A random sample of {audited:,} corrects the guesses; a larger one narrows the intervals.",
        ),
        (
            estimated and not audited,
            "No random sample checks the guesses yet. Label one before you quote these figures.",
        ),
        (skipped, f"Skipped in the sample, which widens every interval: {skipped:,}."),
        (confirmed, f"Guesses that were confirmed or corrected, and are taken as right: {confirmed:,}."),
        (unreadable, f"Files that cannot be read, and are not counted: {unreadable:,}."),
    )
    return [text for applies, text in remarks if applies]
