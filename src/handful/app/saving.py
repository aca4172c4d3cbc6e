"""Saves what the user asks for: the model with its report, the table of all images, and the counts."""

import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Literal, get_args

import msgspec

from handful.app.book import Book
from handful.app.files import Files
from handful.app.guesses import Guesses
from handful.app.jobs import Job, message_of
from handful.app.learner import Learner
from handful.app.reader import Reader
from handful.app.tables import write_all_images, write_labels
from handful.datasets import collect
from handful.errors import HandfulError, InputError
from handful.features.machine import Machine
from handful.model.recipe import Recipe
from handful.outputs.guard import check_output
from handful.outputs.models import check_model_output, save_model
from handful.runtime import progress
from handful.runtime.files import file_digest
from handful.runtime.ownership import is_untouched, matches_receipt

Product = Literal["table", "counts", "model"]
QUIET_SECONDS = 1  # between an action and the writing of the table of labels


class Outcome(msgspec.Struct, frozen=True):
    state: Literal["waiting", "saved", "failed"]
    revision: int = 0  # of the labels that were saved
    files: list[Path] = []
    notes: list[str] = []


class Saver:
    def __init__(
        self, book: Book, reader: Reader, learner: Learner, files: Files, recipe: Recipe, machine: Machine
    ) -> None:
        self.outcomes: dict[Product, Outcome] = {}
        self.notes: list[str] = []
        self._book, self._reader, self._learner = book, reader, learner
        self._files, self._recipe, self._machine = files, recipe, machine
        self._writing = threading.RLock()
        # A user's own table stays as it is until there is something to add to it.
        is_just_taken = files.labels.is_file() and book.latest.settled.get(file_digest(files.labels))
        self._written = book.now.revision if is_just_taken else 0
        self.job = Job(self._save_waiting)
        self.keeper = Job(self._keep_labels_soon)

    def ask(self, products: Iterable[Product]) -> None:
        self.outcomes = self.outcomes | dict.fromkeys(products, Outcome("waiting"))
        self.job.wake()

    def keep_labels(self) -> None:
        """Bring the table of labels up to the journal."""
        with self._writing:
            if (revision := self._book.now.revision) != self._written:
                self._write_labels()
                self._written = revision

    def _write_labels(self) -> None:
        table = self._files.labels
        is_theirs = table.is_file() and table.stat().st_size and not is_untouched(table, matches_receipt)
        is_unread = is_theirs and not self._book.settled.get(file_digest(table))
        write_labels(table, self._book)
        if is_unread:
            self.notes = [
                f"{table.name} was edited while the page was open, so those edits were not taken. "
                "Your version is kept beside it. To change labels in the table, stop handful first."
            ]

    def _keep_labels_soon(self) -> None:
        self.keeper.pause(QUIET_SECONDS)
        self.keep_labels()

    def _save_waiting(self) -> None:
        for product, save in zip(get_args(Product), (self._table, self._counts, self._model), strict=True):
            if self.outcomes.get(product) != Outcome("waiting"):
                continue
            revision = self._book.now.revision
            try:
                outcome = Outcome("saved", revision, *save())
            except BaseException as error:  # the other products may still be saved
                self.job.pause()
                outcome = Outcome("failed", notes=[message_of(error)])
            self.outcomes[product] = outcome

    @property
    def _problem(self) -> str | None:
        return self._learner.job.problem or self._reader.job.problem

    def _current_guesses(self) -> Guesses | None:
        read = self._reader.read
        with progress.task("Guessing with the latest labels", None):
            while not self._learner.is_current(read):
                if problem := self._problem:
                    raise HandfulError(problem)
                self.job.pause(0.05)
        return self._learner.guesses

    def _table(self) -> tuple[list[Path], list[str]]:
        check_output(self._files.table, inputs=())
        unread = len(self._book.pool) - self._reader.read
        # Until the first image is read, a backbone may be downloading.
        guesses = self._current_guesses() if self._reader.read and not self._problem else None
        write_all_images(self._files.table, self._book, guesses)
        if guesses is None:
            return [self._files.table], ["It holds no guesses, since no model is at work."]
        notes = [f"Images that are not read yet, and so have no guess: {unread:,}."] if unread else []
        return [self._files.table], notes

    def _counts(self) -> tuple[list[Path], list[str]]:
        from handful.analysis.counts import folder_names
        from handful.app.counting import count_pool
        from handful.report.counts import write_counts

        pool = self._book.pool
        if unread := len(pool) - self._reader.read:
            raise InputError(f"Counts need every image, and {unread:,} are still to be read. Save them then.")
        if (guesses := self._current_guesses()) is None:
            raise InputError("Counts need a model. Label images of at least two classes.")
        tables = [self._files.counts]
        if len(set(folder_names(pool.items))) > 1:
            tables.append(self._files.folder_counts)
        saved = []
        for table in tables:
            check_output(table, inputs=())
            counts = count_pool(self._book, guesses, by_folder=table == self._files.folder_counts)
            saved += [table, write_counts(counts.rows, table, counts.remarks)]
        return saved, []

    def _model(self) -> tuple[list[Path], list[str]]:
        """What `handful fit` makes of the table of labels."""
        from handful.analysis.checks import findings_of
        from handful.analysis.training_files import remember_files
        from handful.report.document import FIT_PAGE, write_fit_report
        from handful.report.page import page_beside
        from handful.training.class_words import only_for_classes
        from handful.training.pipeline import train

        if not (self._book.now.labels >= 0).any():
            raise InputError("A model needs labels. Label images of at least two classes.")
        with self._writing:
            self._write_labels()
            collection = collect([self._files.labels], split="train")
        path, report = self._files.model, page_beside(FIT_PAGE, self._files.model)
        check_model_output(path)
        check_output(report, inputs=collection.files)
        training = train(
            collection, only_for_classes(self._recipe, sorted(collection.classes)), machine=self._machine
        )
        save_model(training.model, path)
        remember_files(training, self._machine)
        write_fit_report(report, path.name, training, findings_of(training, self._machine), self._machine)
        skipped = self._book.now.skipped_in_sample
        caveat = (
            f"That leaves out the {skipped:,} that you skipped in the random sample, so it may be too low."
        )
        return [path, report], [*training.model.verdicts(), *[caveat] * bool(skipped)]
