"""Writes the table of labels, and that of all images. Both are ordinary data for `handful fit`."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from handful.app.book import Book, Snapshot
from handful.app.guesses import Guesses
from handful.app.journal import JUNK, SKIPPED, Answer, Cells
from handful.app.pool import Pool
from handful.app.relocation import is_in_place
from handful.datasets import Origin
from handful.datasets.label_table import JUNK_MARK, MARK_COLUMN
from handful.datasets.origins import ORIGIN_COLUMN
from handful.runtime.ownership import withdraw
from handful.runtime.tables import Cell, write_table

MARKS = {SKIPPED: "skipped", JUNK: JUNK_MARK}
LABEL_COLUMNS = ("path", "label", ORIGIN_COLUMN)
GUESS_COLUMNS = (MARK_COLUMN, "guess", "guess_confidence", "guess_status")


class _Line(NamedTuple):
    own: list[Cell]
    cells: Cells


def write_labels(path: Path, book: Book) -> None:
    """A row for each image that has a class, also if this run's pool does not include it."""
    with book.lock:
        now, elsewhere = book.now, book.elsewhere
    lines = [
        _Line([book.pool.place(row), *_label_cells(answer, now)], now.cells.get(row, Cells()))
        for row, answer in now.answers.items()
        if answer.label >= 0
    ]
    lines += [
        _Line([key.split(" ", 1)[1], *_label_cells(answer, now)], cells)
        for key, (answer, cells) in elsewhere.items()
        if answer.label >= 0 and is_in_place(key, book.pool)
    ]
    if lines:
        _write(path, LABEL_COLUMNS, lines)
    else:
        withdraw(path)


def write_all_images(path: Path, book: Book, guesses: Guesses | None) -> None:
    now = book.now
    lines = (_line(row, book.pool, now, row in book.unreadable, guesses) for row in range(len(book.pool)))
    _write(path, (*LABEL_COLUMNS, *GUESS_COLUMNS), lines)


def _line(row: int, pool: Pool, now: Snapshot, unreadable: bool, guesses: Guesses | None) -> _Line:
    """An image that a person has answered gets no guess."""
    answer = now.answers.get(row)
    mark = MARKS.get(answer.label, "") if answer else "unreadable" * unreadable
    guess: list[Cell] = ["", "", ""]
    if guesses and guesses.scored[row] and (answer is None or answer.label == SKIPPED):
        name = now.classes.get(int(guesses.best[row]), "")
        guess = [name, round(float(guesses.confidence[row]), 3), guesses.status(row)]
    return _Line([pool.place(row), *_label_cells(answer, now), mark, *guess], now.cells.get(row, Cells()))


def _label_cells(answer: Answer | None, now: Snapshot) -> list[Cell]:
    if answer is None or answer.label < 0:  # `count --audit` must know of gaps in the sample
        return ["", Origin.RANDOM.value if answer and answer.origin is Origin.RANDOM else ""]
    return [now.classes[answer.label], answer.origin.value if answer.origin else ""]


def _write(path: Path, header: Sequence[str], unsorted: Iterable[_Line]) -> None:
    lines = sorted(unsorted, key=lambda line: line.own[0])
    group = ["group"] * any(line.cells.group for line in lines)
    others = list(dict.fromkeys(name for line in lines for name in line.cells.columns))
    rows = (
        [*own, *[cells.group or ""] * len(group), *(cells.columns.get(name, "") for name in others)]
        for own, cells in lines
    )
    titles = [f"your_{name}" if name in header else name for name in others]
    write_table(path, [*header, *group, *titles], rows)
