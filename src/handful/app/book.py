"""The classes and answers as they stand. Every change is in the journal before it is here."""

import dataclasses
import threading
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from msgspec.structs import replace

from handful.app.journal import NO_LABEL, SKIPPED, Action, Answer, Cells, Journal
from handful.app.pool import Pool
from handful.app.relocation import key_for, locate
from handful.app.sample import sample_size
from handful.datasets import Origin, class_key
from handful.errors import InputError

UNDOABLE = 500


class ConflictError(InputError):
    """An action rests on something that has changed since the page showed it."""


@dataclasses.dataclass(frozen=True)
class Snapshot:
    revision: int
    classes: dict[int, str]  # by number, which is never used again for another class
    answers: dict[int, Answer]  # by row
    cells: dict[int, Cells]
    labels: np.ndarray  # (pool,)
    blind: np.ndarray  # (pool,) whether an image has an answer that no guess led to

    @property
    def skipped_in_sample(self) -> int:
        rows = np.flatnonzero(self.labels == SKIPPED).tolist()
        return sum(self.answers[row].origin is Origin.RANDOM for row in rows)


class Book:
    def __init__(self, journal: Journal, pool: Pool) -> None:
        self.lock = threading.RLock()
        self.pool = pool
        self.unreadable: dict[int, str] = {}  # the cause, by row, for those found so far
        self.settled: dict[str, bool] = {}
        self.listeners: list[Callable[[], None]] = []
        self.next_class = 0
        self.once_named: dict[str, int] = {}  # by `class_key`, the latest class that had each name
        self.latest = Action()
        self._journal = journal
        self._classes: dict[int, str] = {}
        self._answers: dict[str, Answer] = {}  # also of images that are not in this pool
        self._cells: dict[str, Cells] = {}
        self._history: dict[int, tuple[Action, Action]] = {}  # the latest actions, each with its inverse
        self._undoable: dict[int, str] = {}
        revision = 0
        for revision, action in journal:
            self._apply(revision, action)
        self._row_of = locate(reversed(self._answers), pool)
        # An undo may bring an answer back to an image that has none now.
        recent = [key for action, _ in reversed(self._history.values()) for key in action.answers]
        others = (key for key in [*recent, *self._cells] if key not in self._answers)
        self._row_of |= locate(others, pool, taken=self._row_of.values())
        self._key_of = {row: key for key, row in self._row_of.items()}
        empty = Snapshot(0, {}, {}, {}, np.full(len(pool), NO_LABEL), np.zeros(len(pool), bool))
        self.now = self._after(empty, revision, Action(answers={**self._answers}, cells=self._cells))

    @property
    def elsewhere(self) -> dict[str, tuple[Answer, Cells]]:
        """By key, the answers for images that are not in the pool. They stay in the journal."""
        with self.lock:
            absent = (key for key in self._answers if key not in self._row_of)
            return {key: (self._answers[key], self._cells.get(key, Cells())) for key in absent}

    @property
    def undoable(self) -> list[tuple[int, str]]:
        with self.lock:
            return [each for each in self._undoable.items() if each[0] in self._history]

    def summary(self, number: int) -> tuple[str, list[int]]:
        """A recent action's text, and the rows that it changed."""
        action = self._history[number][0]
        return action.text, [self._row_of[key] for key in action.answers if key in self._row_of]

    def key(self, row: int) -> str:
        if row not in self._key_of:
            self._row_of[self._key_of.setdefault(row, key_for(self.pool.items[row], self.pool))] = row
        return self._key_of[row]

    def keyed(self, answers: Mapping[int, Answer | None]) -> dict[str, Answer | None]:
        return {self.key(row): answer for row, answer in answers.items()}

    def answer(self, key: str) -> Answer | None:
        return self._answers.get(key)

    def keys_in(self, label: int) -> dict[str, Answer]:
        return {key: answer for key, answer in self._answers.items() if answer.label == label}

    def answered(self, now: Snapshot) -> np.ndarray:
        """(pool,) Whether the random sample has all that it can get of each image."""
        answered = now.blind.copy()
        answered[list(self.unreadable)] = True
        return answered

    def add_cells(self, cells: Mapping[int, Cells]) -> None:
        """Only those of answered images go into the journal, since a key costs a look at the file."""
        with self.lock:
            self.now = dataclasses.replace(self.now, cells={**self.now.cells, **cells})
            if new := self._new_cells(map(self.key, self.now.answers)):
                self.commit(Action(cells=new))

    def commit(self, action: Action) -> int:
        with self.lock:
            self._check(action)
            if action.undoes is None:
                answers = action.answers | self._sample_changes(action)
                action = replace(action, answers=answers, cells=self._new_cells(answers) | action.cells)
            number = self._journal.append(action)
            self._apply(number, action)
            self.now = self._after(self.now, number, action)
        for listener in self.listeners:
            listener()
        return number

    def undo(self, number: int) -> int:
        """Adds the opposite action, so to undo that one is to redo."""
        with self.lock:
            if number not in self._history:
                raise ConflictError("That can no longer be undone.")
            action, inverse = self._history[number]
            if any(
                _label(self._answers.get(key)) != _label(new) for key, new in action.answers.items()
            ) or any(self._classes.get(label) != name for label, name in action.classes):
                raise ConflictError("That cannot be undone, since a later action changed the same things.")
            return self.commit(inverse)

    def _check(self, action: Action) -> None:
        classes = {**self._classes, **dict(action.classes)}
        answers: Iterable[Answer | None] = action.answers.values()
        if any(name is None for _, name in action.classes):
            answers = (self._answers | action.answers).values()
        if any(_label(answer) >= 0 and not classes.get(_label(answer)) for answer in answers):
            raise ConflictError("That class was changed in another tab. The page now shows it as it is.")
        names = [name for name in classes.values() if name]
        if len(set(names)) < len(names):
            raise ConflictError("Two classes would then have the same name. Rename one first.")

    def class_named(self, name: str) -> int | None:
        """The class of just this spelling, or else of one that differs only in case."""
        alike = [label for label, each in self._classes.items() if class_key(each) == class_key(name)]
        return max(alike, key=lambda label: self._classes[label] == name, default=None)

    def _sample_changes(self, action: Action) -> dict[str, Answer | None]:
        """Answers become a test when their round is complete, and stay one when the pool grows.

        A gap ends the sample, or taking the labels off the model's mistakes would better its error.
        """
        after = self._after(self.now, 0, action)
        size, earlier_size = (sample_size(self.answered(each)) for each in (after, self.now))
        changes: dict[str, Answer | None] = {}
        for row in range(max(size, earlier_size)):
            old, new = (Origin.CHOSEN, Origin.RANDOM) if row < size else (Origin.RANDOM, Origin.CHOSEN)
            if (answer := after.answers.get(row)) and answer.blind and answer.origin is old:
                changes[self.key(row)] = replace(answer, origin=new)
        return changes

    def _new_cells(self, keys: Iterable[str]) -> dict[str, Cells]:
        """Those that the journal lacks. Without its groups, a later run would test on related images."""
        cells = ((key, self.now.cells.get(self._row_of.get(key, -1))) for key in keys)
        return {key: each for key, each in cells if each is not None and each != self._cells.get(key)}

    def _apply(self, number: int, action: Action) -> None:
        if action.text:
            self._history[number] = action, self._inverse(number, action)
            self._history.pop(number - UNDOABLE, None)
            if self._undoable.pop(action.undoes or 0, None) is None:
                self._undoable[number] = action.text
        self.once_named |= {class_key(name): label for label, name in action.classes if name}
        for key, answer in action.answers.items():
            self._answers.pop(key, None)  # so that the latest comes last
            if answer:
                self._answers[key] = answer
        changed = {**self._classes, **dict(action.classes)}
        self._classes = {label: name for label, name in sorted(changed.items()) if name}
        self.next_class = max(self.next_class, max(changed, default=-1) + 1)
        self._cells |= action.cells
        self.settled |= action.settled
        self.latest = action

    def _inverse(self, number: int, action: Action) -> Action:
        return Action(
            action.text,
            {key: self._answers.get(key) for key in action.answers},
            [(label, self._classes.get(label)) for label, _ in action.classes],
            settled={source: self.settled.get(source, False) for source in action.settled},
            undoes=number,
        )

    def _after(self, before: Snapshot, revision: int, action: Action) -> Snapshot:
        answers, labels, blind = dict(before.answers), before.labels.copy(), before.blind.copy()
        for key, answer in action.answers.items():
            if (row := self._row_of.get(key)) is not None:
                labels[row], blind[row] = _label(answer), bool(answer and answer.blind)
                answers.pop(row, None)
                if answer:
                    answers[row] = answer
        cells = {self._row_of[key]: each for key, each in action.cells.items() if key in self._row_of}
        cells = before.cells | cells if cells else before.cells
        return Snapshot(revision, self._classes, answers, cells, labels, blind)


def _label(answer: Answer | None) -> int:
    return answer.label if answer else NO_LABEL
