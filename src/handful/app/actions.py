"""What a person can do to the labels. Each is one action of the journal, and returns that one's number."""

import unicodedata
from typing import Annotated, Literal

import msgspec
from msgspec.structs import replace

from handful.app.book import Book, ConflictError
from handful.app.journal import JUNK, NO_LABEL, SKIPPED, Action, Answer
from handful.datasets import Origin
from handful.datasets.columns import labels_in, restored
from handful.datasets.names import tidy
from handful.datasets.table import Table
from handful.errors import InputError

LONGEST_NAME = 200
_STILL_A_TEST = {(Origin.RANDOM, "blind"), (None, "blind"), (None, "beside a guess")}
Row = Annotated[int, msgspec.Meta(ge=0)]
Label = Annotated[int, msgspec.Meta(ge=JUNK, lt=2**31)]


class Given(msgspec.Struct, frozen=True):
    image: Row
    label: Label | None  # None is the class that the request names
    was: int  # the label that the page showed
    # With no guess in sight; singly, beside a guess; or by accepting or correcting a screenful of guesses.
    how: Literal["blind", "beside a guess", "guess"]


class Labelling(msgspec.Struct, frozen=True):
    answers: Annotated[list[Given], msgspec.Meta(min_length=1)]
    name: str | None = None  # of a class that is added if need be


class ClassChange(msgspec.Struct, frozen=True):
    label: Label = NO_LABEL
    name: str = ""
    into: Label = NO_LABEL


def label_images(book: Book, request: Labelling) -> int:
    with book.lock:
        named, added = (None, []) if request.name is None else _class_for(book, request.name)
        answers: dict[int, Answer | None] = {}
        for given in request.answers:
            label = named if given.label is None else given.label
            if label is None or given.image >= len(book.pool):
                raise InputError("There is no such image or class.")
            if book.now.labels[given.image] not in (given.was, label):
                raise ConflictError(
                    "Some of these images were labelled in another tab, so nothing was changed. "
                    "The page now shows them as they are."
                )
            answers[given.image] = _answer(label, given.how, book.now.answers.get(given.image))
        names = book.now.classes | dict(added)
        return book.commit(Action(_described(answers, names), book.keyed(answers), [*added]))


def add_class(book: Book, change: ClassChange) -> int:
    with book.lock:
        label, added = _class_for(book, change.name)
        if not added:
            raise InputError(f"There is a class “{book.now.classes[label]}” already.")
        return book.commit(Action(f"Added the class “{added[0][1]}”", classes=[*added]))


def rename_class(book: Book, change: ClassChange) -> int:
    with book.lock:
        old, new = _name_of(book, change.label), _checked(change.name)
        if book.class_named(new) not in (None, change.label):
            raise InputError(f"There is a class “{new}” already. To make the two one, merge them.")
        return book.commit(Action(f"Renamed “{old}” to “{new}”", classes=[(change.label, new)]))


def merge_class(book: Book, change: ClassChange) -> int:
    with book.lock:
        text = f"Merged “{_name_of(book, change.label)}” into “{_name_of(book, change.into)}”"
        if change.label == change.into:
            raise InputError("Choose another class to merge this one into.")
        moved = {key: replace(each, label=change.into) for key, each in book.keys_in(change.label).items()}
        return book.commit(Action(text, {**moved}, [(change.label, None)]))


def remove_class(book: Book, change: ClassChange) -> int:
    with book.lock:
        text = f"Removed the class “{_name_of(book, change.label)}”"
        return book.commit(Action(text, dict.fromkeys(book.keys_in(change.label)), [(change.label, None)]))


def _answer(label: int, how: str, earlier: Answer | None) -> Answer | None:
    if label == NO_LABEL:
        return None
    checked = bool(earlier and earlier.label >= 0)
    # A test image stays one when its label is put right. Only those that a user brought are beside a guess.
    if earlier and (earlier.origin, how) in _STILL_A_TEST:
        return replace(earlier, label=label, checked=checked)
    return Answer(label, Origin.GUESS if how == "guess" else Origin.CHOSEN, how == "blind", checked)


def _described(answers: dict[int, Answer | None], names: dict[int, str]) -> str:
    images = f"{len(answers):,} image{'s' * (len(answers) > 1)}"
    label, *others = {answer.label if answer else NO_LABEL for answer in answers.values()}
    if others:
        return f"Confirmed {images}"
    marks = {NO_LABEL: f"Cleared {images}", SKIPPED: f"Skipped {images}", JUNK: f"Marked {images} as junk"}
    return marks.get(label) or f"Labelled {images} “{names.get(label)}”"


def _class_for(book: Book, text: str) -> tuple[int, list[tuple[int, str]]]:
    """The number of the class of this name, and the class to add if there is none."""
    name = _checked(text)
    label = book.class_named(name)
    return (book.next_class, [(book.next_class, name)]) if label is None else (label, [])


def _name_of(book: Book, label: int) -> str:
    if label not in book.now.classes:
        raise ConflictError("That class was removed in another tab.")
    return book.now.classes[label]


def _checked(text: str) -> str:
    name = tidy("".join(" " if unicodedata.category(letter) == "Cc" else letter for letter in text))
    if not 0 < len(name) <= LONGEST_NAME:
        raise InputError(f"A class needs a name of 1 to {LONGEST_NAME} characters.")
    if not _survives_a_table(name):
        raise InputError(f"In a table, “{name}” would not be read as one class. Choose another name.")
    return name


def _survives_a_table(name: str) -> bool:
    """Words such as NaN and #N/A, and lists, mean something else in a cell."""
    try:
        return labels_in(restored(Table(["label"], [2], [[name]])), [0], [0]) == [name]
    except InputError:
        return False
