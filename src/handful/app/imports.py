"""Takes over labels that were given elsewhere: in the page's table, or in the pool's folders and tables."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from handful.app.book import Book
from handful.app.journal import NO_LABEL, Action, Answer, Cells
from handful.app.pool import NO_STAMP, size_of
from handful.app.relocation import key_for
from handful.app.tables import GUESS_COLUMNS, LABEL_COLUMNS, MARKS
from handful.datasets import Collection, Origin, collect
from handful.datasets.columns import ColumnNames
from handful.datasets.label_table import MARK_COLUMN, read_label_table
from handful.datasets.names import match_classes
from handful.datasets.origins import ORIGIN_COLUMN
from handful.datasets.sources import add_up, folders_among, kind_of, naming
from handful.errors import InputError
from handful.runtime.files import file_digest
from handful.runtime.ownership import is_untouched, matches_receipt

_MARKED = {word: label for label, word in MARKS.items()}


@dataclass(frozen=True)
class Offer:
    """The labels that one of the pool's sources holds."""

    source: str
    found: Collection
    rows: dict[int, int]  # each image's row in the pool, by its place in `found`

    @cached_property
    def classes(self) -> list[str]:
        return sorted(self.found.classes)

    @cached_property
    def key(self) -> str:
        """Stays the same when the source moves, but not when its labels change."""
        pairs = ((self.found.items[at], self.found.labels[at]) for at in self.rows)
        labels = sorted((Path(item.name).name, size_of(item), label) for item, label in pairs if label)
        return hashlib.sha256(ascii(labels).encode()).hexdigest()[:16]

    @cached_property
    def kind(self) -> str:
        """Folders may be samples and not classes, and nobody may have looked at a model's results."""
        found = self.found
        pairs = zip(found.origins, found.columns, strict=True)
        if any(origin is Origin.GUESS and not cells.get(ORIGIN_COLUMN) for origin, cells in pairs):
            return "guesses"
        by_table = any(table.label for table in found.tables)
        return "folders" if kind_of(self.source) == "folder" and not by_table else "labels"

    def new_places(self, book: Book) -> list[int]:
        """Of images with a label here, and no answer in the page."""
        labels, found = book.now.labels, self.found
        return [
            at
            for at, row in self.rows.items()
            if labels[row] == NO_LABEL and (found.labels[at] or found.columns[at].get(MARK_COLUMN) in _MARKED)
        ]


def offer_of(source: str, book: Book, columns: ColumnNames) -> Offer:
    """Also tells `book` of the source's groups and other cells."""
    if kind_of(source) == "table":
        found = _read_table(source, book, columns)
    else:
        found = collect([source], split="train")
    rows = _rows_of(found, book)
    book.add_cells({row: cells for at, row in rows.items() if (cells := _cells(found, at)) != Cells()})
    return Offer(source, found, rows)


def accept(offer: Offer, book: Book) -> int:
    with book.lock:
        keys = {at: book.key(offer.rows[at]) for at in offer.new_places(book)}
        answers, classes = _answers(offer.found, keys, book)
        text = f"Took {len(answers):,} labels from {offer.source}"
        return book.commit(Action(text, answers, classes, settled={offer.key: True}))


def decline(offer: Offer, book: Book) -> int:
    return book.commit(Action(f"Left the labels in {offer.source} aside", settled={offer.key: True}))


def take_own_table(table: Path, book: Book, columns: ColumnNames) -> list[str]:
    """A table that is new to the journal, or that someone has edited, has the last word. Returns notes."""
    if not table.exists() or not table.stat().st_size:
        return []
    is_ours, digest = is_untouched(table, matches_receipt), file_digest(table)
    if (is_ours and book.now.revision) or book.settled.get(digest):
        return []
    found = _read_table(str(table), book, ColumnNames() if is_ours else columns)
    rows = _rows_of(found, book)
    if not rows:
        raise other_images(table)
    keys = {
        at: book.key(rows[at]) if at in rows else key_for(item, book.pool)
        for at, item in enumerate(found.items)
    }
    keys = {at: key for at, key in keys.items() if not key.startswith(NO_STAMP)}
    answers, classes = _answers(found, keys, book)
    changed = {key: answers.get(key) for key in keys.values() if _differs(answers.get(key), book.answer(key))}
    cells = {key: each for at, key in keys.items() if (each := _cells(found, at)) != Cells()}
    is_edit = bool(changed and book.now.answers)
    book.commit(
        Action(cells=cells, settled={digest: True})
        if not changed
        else Action(
            f"Took {len(changed):,} labels from {table.name}", changed, classes, cells, {digest: True}
        )
    )
    notes = [*found.notes]
    if is_edit:  # it may be a stale copy that a spreadsheet had open
        notes.append(
            f"Labels that were changed to match your edits to {table.name}: {len(changed):,}. "
            "Undo takes that back."
        )
    if missing := len(found.items) - len(keys):
        notes.append(f"Images that {table.name} lists, but that cannot be found: {missing:,}.")
    return notes


def other_images(table: Path) -> InputError:
    return InputError(
        f"{table} holds the labels of other images. Give a new table, as in --labels new-labels.csv; "
        "or, to go on with the same classes, give the earlier images too."
    )


def _read_table(name: str, book: Book, columns: ColumnNames) -> Collection:
    with naming(name):
        found = read_label_table(name, "train", columns, folders_among(book.pool.sources))
        found.held_out.clear()  # junk is nothing to learn from, but here it is an answer
        return add_up([(name, found)])


def _rows_of(found: Collection, book: Book) -> dict[int, int]:
    rows = (book.pool.row_at.get(book.pool.place_of(item.name)) for item in found.items)
    return {at: row for at, row in enumerate(rows) if row is not None and size_of(found.items[at])}


def _cells(found: Collection, at: int) -> Cells:
    cells = found.columns[at]
    ours = {*LABEL_COLUMNS, "group", *(GUESS_COLUMNS if MARK_COLUMN in cells else ())}
    return Cells(found.groups[at], {name: cell for name, cell in cells.items() if name not in ours})


def _differs(new: Answer | None, old: Answer | None) -> bool:
    """An empty cell clears a class, but says nothing of an image that was skipped or is junk."""
    return new.label != (old and old.label) if new else old is not None and old.label >= 0


def _answers(
    found: Collection, keys: dict[int, str], book: Book
) -> tuple[dict[str, Answer | None], list[tuple[int, str | None]]]:
    """The answers by key, and the classes to add for them."""
    names, known = sorted({name for at in keys if (name := found.labels[at])}), book.now.classes
    places = match_classes(names, list(known.values()))
    numbers = {name: list(known)[place] for name, place in zip(names, places, strict=True) if place >= 0}
    added = list(enumerate([name for name in names if name not in numbers], book.next_class))
    numbers |= {name: label for label, name in added}
    answers: dict[str, Answer | None] = {}
    for at, key in keys.items():
        name, origin = found.labels[at], found.origins[at]
        if name:
            answers[key] = Answer(numbers[name], origin, blind=origin in (None, Origin.RANDOM))
        elif (mark := found.columns[at].get(MARK_COLUMN, "")) in _MARKED:
            answers[key] = Answer(_MARKED[mark], origin or Origin.CHOSEN, blind=True)
    return answers, [*added]
