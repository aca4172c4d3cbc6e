"""Writes the answers of `predict` as a table, and keeps the finished rows of a run that stops."""

import os
import shutil
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from handful.errors import InputError
from handful.images import Item
from handful.model.prediction import COLUMNS, Assessment
from handful.outputs.journal import Journal
from handful.runtime.files import clear_scratch, errors_naming, hidden_beside, numbered, shortened
from handful.runtime.ownership import is_untouched, matches_receipt, withdraw
from handful.runtime.tables import Cell, write_table


@dataclass(frozen=True)
class Layout:
    """The columns of a table of results."""

    classes: Sequence[str]
    probabilities: bool = False
    anomaly: bool = False

    @property
    def header(self) -> list[str]:
        return [
            *COLUMNS,
            *["anomaly"] * self.anomaly,
            *(f"p({name})" for name in self.classes if self.probabilities),
        ]

    def row(self, answer: Assessment) -> list[Cell]:
        confidence: Cell = "" if answer.confidence is None else round(answer.confidence, 4)
        cells = [answer.path, answer.class_name or "", confidence, answer.status, answer.note]
        if self.anomaly:
            cells.append("" if answer.anomaly is None else round(answer.anomaly, 4))
        if not self.probabilities:
            return cells
        if answer.probabilities is None:
            return [*cells, *[""] * len(self.classes)]
        return [*cells, *(round(each, 6) for each in answer.probabilities.tolist())]


def write_results(path: Path | None, answers: Iterable[Assessment], layout: Layout) -> None:
    """None is standard output."""
    write_table(path, layout.header, map(layout.row, answers))


@contextmanager
def journalled_results(path: Path, layout: Layout, model_digest: str) -> Iterator[Journal]:
    """Yield a journal whose answers are written to `path` once the block has succeeded.

    If anything fails, the journal stays, and a warning says where the finished rows are.
    """
    place = _journal_beside(path)
    with errors_naming(path, place), place.open("a+b") as file:
        if path.is_file() and not file.tell():
            shutil.copymode(path, place)  # private results stay private
        journal = Journal(file, model_digest)
        try:
            yield journal
            write_results(path, journal, layout)
        except BaseException:
            if journal.readable:
                _keep_rows(journal, path, layout)
            elif not journal.has_earlier_rows:
                file.close()
                place.unlink(missing_ok=True)
            raise


def check_start(journal: Journal, path: Path, items: Iterable[Item], resume: bool) -> None:
    """Refuse to resume a run that is not this one, and warn of finished rows that would go unused."""
    rows = f"The finished rows for {path}"
    remedy = "Repeat the command that was stopped, or leave out --resume to start again."
    if not resume:
        if journal.of_this_model:
            warnings.warn(
                f"An earlier run finished {journal.of_this_model:,} rows for {path}. "
                "This one starts again; to use them, stop it and add --resume.",
                stacklevel=1,
            )
    elif journal.of_this_model:
        if not any(map(journal.knows, items)):
            raise InputError(f"{rows} are of other inputs, or of images that have changed since. {remedy}")
    elif journal.has_earlier_rows:
        raise InputError(f"{rows} came from another model, or another release of handful. {remedy}")


def clear_unfinished(journal: Journal, path: Path) -> None:
    """Remove what stopped runs left beside `path`, now that it is complete."""
    try:
        _journal_beside(path).unlink(missing_ok=True)
        if journal.has_earlier_rows:
            clear_scratch(path)
            for partial in takewhile(os.path.lexists, _partial_tables(path)):
                withdraw(partial)
    except OSError as error:  # on Windows, one that is open in Excel
        warnings.warn(f"{error.filename} is no longer needed, but cannot be removed.", stacklevel=1)


def _keep_rows(journal: Journal, path: Path, layout: Layout) -> None:
    kept = _journal_beside(path)
    if len(journal) >= journal.of_this_model:  # or else an earlier run's table holds more
        try:
            partial = next(
                each
                for each in _partial_tables(path)
                if not os.path.lexists(each) or is_untouched(each, matches_receipt)
            )
            write_results(partial, journal, layout)
            shutil.copymode(kept, partial)
            kept = partial
        except OSError:
            pass  # such as a full disk: the journal has the rows, and the first error is the one to tell
    warnings.warn(
        f"{path} was not written. The {max(len(journal), journal.of_this_model):,} finished rows are kept in "
        f"{kept}. To go on from there, repeat the command with --resume.",
        stacklevel=1,
    )


def _journal_beside(path: Path) -> Path:
    return hidden_beside(path, "journal")


def _partial_tables(path: Path) -> Iterator[Path]:
    return numbered(path.parent, f"{shortened(path.name.removesuffix('.csv'))}.partial", ".csv")
