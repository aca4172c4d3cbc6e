"""Everything behind one run of the page, put together and taken down again."""

import gc
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from handful.app import imports
from handful.app.actions import ClassChange, add_class
from handful.app.book import Book
from handful.app.files import Files
from handful.app.jobs import Job
from handful.app.journal import open_journal
from handful.app.learner import Learner
from handful.app.pictures import Pictures
from handful.app.pool import Pool
from handful.app.reader import Reader
from handful.app.saving import Saver
from handful.datasets import class_key
from handful.datasets.columns import ColumnNames, NoLabelsError
from handful.datasets.listing import entries
from handful.datasets.sheets import is_table
from handful.datasets.sources import folders_among, kind_of
from handful.errors import InputError
from handful.features.machine import Machine
from handful.model.recipe import Recipe
from handful.outputs.guard import check_output
from handful.runtime.devices import resolve_device


class Workspace:
    def __init__(
        self, book: Book, files: Files, columns: ColumnNames, recipe: Recipe, machine: Machine, store: Path
    ) -> None:
        self.book, self.files, self.machine, self._columns = book, files, machine, columns
        self.offers: list[imports.Offer] = []
        self.pictures = Pictures(book, recipe)
        self.notes = [*book.pool.notes, *self._take_labels()]
        recipe = _with_classes_in(book, recipe)
        self.reader = Reader(book, self.pictures, _for_guesses(recipe), machine, store)
        self.learner = Learner(book, self.reader, _for_guesses(recipe), machine)
        self.saver = Saver(book, self.reader, self.learner, files, recipe, machine)
        self.scout = Job(self._look_in_folders)
        self.reader.is_refitting = lambda: self.learner.fitting
        self.reader.listeners.append(self.learner.on_images_read)
        book.listeners += [self.learner.job.wake, self.saver.keeper.wake]

    @property
    def jobs(self) -> list[Job]:
        return [self.reader.job, self.learner.job, self.saver.keeper, self.saver.job, self.scout]

    def close(self) -> None:
        for job in self.jobs:
            job.stop()
        try:
            self.saver.keep_labels()  # before the wait, which a second Ctrl-C may end
        finally:
            for job in self.jobs:
                job.join()
            if self.reader.store:
                self.reader.store.close()

    def _take_labels(self) -> list[str]:
        book = self.book
        if book.elsewhere and not book.now.answers:
            raise imports.other_images(self.files.labels)
        notes = imports.take_own_table(self.files.labels, book, self._columns)
        for source in book.pool.sources:
            if kind_of(source) in ("table", "archive"):
                notes += self._look_in(source)
        if absent := len(book.elsewhere):
            notes.append(
                f"Labelled images that are not among these, or whose files have changed: {absent:,}. "
                "Their labels are kept, and come back with them."
            )
        return notes

    def _look_in_folders(self) -> None:
        """In the background, since a large folder's layout takes seconds to make out."""
        for folder in folders_among(self.book.pool.sources):
            self.scout.pause_while(lambda: self.pictures.in_demand)
            if any(entry.is_dir() or is_table(Path(entry.path)) for entry in entries(folder)):
                self.notes += self._look_in(folder)

    def _look_in(self, source: str) -> list[str]:
        try:
            offer = imports.offer_of(source, self.book, self._columns)
        except InputError as error:
            if kind_of(source) == "table" and not isinstance(error.__cause__, NoLabelsError):
                raise
            return [f"No labels were taken from {error}"]
        if not offer.new_places(self.book):
            return []
        is_meant = kind_of(source) != "folder"  # a table that only lies among the images may be an old copy
        if offer.kind == "labels" and is_meant and offer.key not in self.book.settled:
            imports.accept(offer, self.book)
            return offer.found.notes
        if offer.kind != "folders" or len(offer.classes) > 1:  # a lone subfolder is no sign of classes
            self.offers.append(offer)
        return []


@contextmanager
def open_workspace(
    sources: Sequence[str], files: Files, columns: ColumnNames, recipe: Recipe, machine: Machine
) -> Iterator[Workspace]:
    if machine.device != "auto":
        resolve_device(machine.device)
    check_output(files.labels, inputs=map(Path, sources))
    with ExitStack() as stack:
        with _without_collecting():
            pool = Pool.of(sources, files.labels.parent, recipe.seed)
        book = Book(stack.enter_context(open_journal(files.journal)), pool)
        files.clear_scratch()
        if machine.cache:
            store = machine.cache.folder / "handful-pools"
        else:
            store = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="handful-")))
        workspace = Workspace(book, files, columns, recipe, machine, store)
        stack.callback(workspace.close)
        for job in workspace.jobs:
            job.wake()
        yield workspace


def _with_classes_in(book: Book, recipe: Recipe) -> Recipe:
    """Adds the new classes of `--class`. One that was renamed keeps its words, and one removed stays so."""
    words = {}
    for name, text in recipe.classes:
        if class_key(name) not in book.once_named:
            add_class(book, ClassChange(name=name))
        label = book.class_named(name)
        if present := book.now.classes.get(
            book.once_named.get(class_key(name), -1) if label is None else label
        ):
            words[present] = text
    return replace(recipe, classes=tuple(words.items()))


def _for_guesses(recipe: Recipe) -> Recipe:
    """Only the settings that choose the views. The others need every class, or the images themselves."""
    return Recipe(
        effort=recipe.effort,
        pretrained=recipe.pretrained,
        features=recipe.features,
        encoder=recipe.encoder,
        crop=recipe.crop,
        size=recipe.size,
        bands=recipe.bands,
        seed=recipe.seed,
        float32=recipe.float32,
        classes=recipe.classes,
    )


@contextmanager
def _without_collecting() -> Iterator[None]:
    """The garbage collector would go over a large pool's items again and again, and hold up every thread."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()
