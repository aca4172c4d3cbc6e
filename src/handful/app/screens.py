"""Deals a screenful of images for one of the page's views. A screen never changes once it is dealt."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import msgspec
import numpy as np

from handful.analysis.look_alikes import likeness, side_by_side
from handful.analysis.selection import most_remote, most_telling
from handful.analysis.similarity import similarity_without_labels
from handful.app.actions import Row
from handful.app.journal import NO_LABEL
from handful.app.queues import Queues
from handful.app.sample import HELD_BACK, ROUND, next_drawn
from handful.app.workspace import Workspace
from handful.datasets import Origin
from handful.datasets.names import tidy
from handful.errors import InputError
from handful.runtime.threads import single_threaded_libraries

View = Literal[
    "alike",
    "worth",
    "random",
    "review",
    "unsure",
    "unfamiliar",
    "doubtful",
    "labelled",
    "unreadable",
    "like",
    "words",
]
WITH_GUESSES = ("worth", "review", "unsure", "unfamiliar", "doubtful")
MOST_CARDS = 400
LONGEST_WORDS = 200
WORTH_SCREEN = 24
CANDIDATES = 600  # compared in full, for what is worth labelling and for more like this
COMPARED_LABELS = 150
REMOTE_SHARE = 0.6  # of the chosen images, to find the classes that have no label yet


class Request(msgspec.Struct, frozen=True):
    view: View
    count: Annotated[int, msgspec.Meta(ge=1, le=MOST_CARDS)] = 40
    label: int | None = None  # the class to review or to list
    anchors: list[Row] = []  # for more like these
    words: Annotated[str, msgspec.Meta(max_length=LONGEST_WORDS)] = ""  # to search for
    passed: list[Row] = []  # shown before, and left as they were


class Card(msgspec.Struct):
    id: int
    name: str
    label: int
    origin: Origin | None = None
    blind: bool = False
    checked: bool = False
    drawn: bool = False  # at random, and asked for now
    guess: int | None = None
    confidence: float | None = None
    status: str | None = None
    unreadable: str | None = None


class Screen(msgspec.Struct):
    cards: list[Card]
    waiting: int  # in this view, with the cards but without those passed
    label: int | None
    model: int | None  # the revision of the labels that its guesses come from
    rough: bool = False  # arranged before the images' features were there


def card_of(workspace: Workspace, row: int) -> Card:
    answer, book = workspace.book.now.answers.get(row), workspace.book
    name = tidy(Path(*Path(book.pool.items[row].name).parts[-2:]).as_posix())
    card = Card(row, name, NO_LABEL, unreadable=book.unreadable.get(row))
    return msgspec.structs.replace(card, **msgspec.structs.asdict(answer)) if answer else card


@single_threaded_libraries()
def deal(workspace: Workspace, request: Request) -> Screen:
    if any(row >= len(workspace.book.pool) for row in request.anchors):
        raise InputError("There is no such image.")
    dealer = _Dealer(workspace, request)
    rows = dealer.deal()
    for row in rows:  # read now, so that an action has no file to wait for
        workspace.book.key(row)
    guesses = dealer.queues.guesses
    cards, model = [dealer.card(row) for row in rows], guesses.fit.now.revision if guesses else None
    return Screen(cards, dealer.waiting, dealer.label, model, dealer.rough)


class _Dealer:
    def __init__(self, workspace: Workspace, request: Request) -> None:
        self.workspace, self.request = workspace, request
        self.queues = Queues(workspace.book, workspace.learner.guesses)
        self.read, self.store = workspace.reader.read, workspace.reader.store
        self.label, self.waiting, self.rough = request.label, 0, False
        self.drawn: list[int] = []

    def deal(self) -> list[int]:
        queues, view = self.queues, self.request.view
        match view:
            case "alike":
                return self._arranged(self._first(queues.open))
            case "random":
                self.drawn = next_drawn(queues.answered, min(self.request.count, HELD_BACK)).tolist()
                self.waiting = int(np.count_nonzero(~queues.answered))
                return self._arranged(self.drawn)
            case "worth":
                return self._worth()
            case "review":
                return self._review()
            case "unsure" | "unfamiliar":
                return self._arranged(self._first(getattr(queues, view)))
            case "doubtful":
                return self._first(queues.doubtful)
            case "labelled":
                latest = np.array([*reversed(queues.now.answers)], int)
                return self._first(
                    latest if self.label is None else latest[queues.now.labels[latest] == self.label]
                )
            case "unreadable":
                return self._first(np.flatnonzero(~queues.readable))
            case "like":
                return self._like()
            case "words":
                search, read = self.workspace.reader.search, queues.open[queues.open < self.read]
                return self._first(search.ranked(tidy(self.request.words), read)) if search else []

    def card(self, row: int) -> Card:
        card, guesses = card_of(self.workspace, row), self.queues.guesses
        card.drawn = row in self.drawn
        is_test = card.drawn or row < HELD_BACK or card.origin is Origin.RANDOM
        if is_test and not (card.label >= 0 and card.origin is None):
            return card
        if self.request.view in WITH_GUESSES and guesses and guesses.best[row] in self.queues.now.classes:
            card.guess, card.confidence = int(guesses.best[row]), float(guesses.confidence[row])
            card.status = guesses.status(row)
        return card

    def _unpassed(self, rows: np.ndarray) -> np.ndarray:
        rows = rows[~np.isin(rows, self.request.passed)]
        self.waiting = len(rows)
        return rows

    def _first(self, rows: np.ndarray) -> list[int]:
        return list(self._unpassed(rows)[: self.request.count].tolist())

    def _gram(self, rows: Sequence[int]) -> tuple[list[int], np.ndarray]:
        """Those of `rows` that can be read, and the kernel among them."""
        assert self.store
        found = self.store.get(rows)
        if not len(found.rows):
            return [], np.zeros((0, 0))
        return found.rows.tolist(), similarity_without_labels(found.features, self.store.extractor)

    def _arranged(self, rows: list[int]) -> list[int]:
        self.rough = bool(rows) and max(rows) >= self.read
        seen, gram = self.workspace.pictures.glance(rows) if self.rough or not rows else self._gram(rows)
        rest = [row for row in rows if row not in seen and row not in self.workspace.book.unreadable]
        return [*(seen[at] for at in side_by_side(gram)), *rest]

    def _review(self) -> list[int]:
        """Without a class, that of the surest screenful, so that the model learns before the hard ones."""
        guesses, rows = self.queues.guesses, self._unpassed(self.queues.guessed)
        if not guesses or not len(rows):
            return []
        count, best = self.request.count, guesses.best[rows]
        if self.label not in best:
            self.label = max(
                np.unique(best).tolist(),
                key=lambda label: guesses.confidence[rows[best == label][:count]].sum(),
            )
        return self._arranged(self._first(rows[best == self.label]))  # the wrong ones tend to look alike

    def _compared(self, labelled: np.ndarray) -> list[int]:
        """Few enough of these rows, and none that would have to be waited for."""
        labelled = labelled[labelled < self.read]
        return list(labelled[:: max(1, -(-len(labelled) // COMPARED_LABELS))].tolist())

    def _worth(self) -> list[int]:
        queues, guesses = self.queues, self.queues.guesses
        count, rows = min(self.request.count, WORTH_SCREEN), self._unpassed(queues.open)
        drawn = next_drawn(queues.answered, 1)
        self.drawn = drawn[np.isin(drawn, rows)][: count // 2].tolist() if count > ROUND else []
        rows = rows[(rows < self.read) & ~np.isin(rows, self.drawn)]
        if len(rows) < count and self.read < len(queues.answered):
            return []
        doubt = np.where(guesses.scored, guesses.doubt, 0.5) if guesses else np.ones(len(queues.answered))
        if len(rows) > CANDIDATES:  # half are a fair sample, and half the most doubted
            rest = rows[CANDIDATES // 2 :]
            rows = np.append(rows[: CANDIDATES // 2], rest[np.argsort(-doubt[rest], kind="stable")])
        known = [*self._compared(np.flatnonzero(queues.now.labels != NO_LABEL)), *self.drawn]
        seen, gram = (
            self._gram([*rows[:CANDIDATES].tolist(), *known]) if self.store else ([], np.zeros((0, 0)))
        )
        is_known = np.isin(seen, known)
        candidates, covered = np.flatnonzero(~is_known), np.flatnonzero(is_known).tolist()
        room = count - len(self.drawn)
        picked = most_telling(gram, doubt[seen], candidates, round(room * (1 - REMOTE_SHARE)), covered)
        picked += most_remote(gram, candidates, room - len(picked), [*covered, *picked])
        # Apart, since the guess on a look-alike would give away the one that is held back.
        parts = picked, np.flatnonzero(np.isin(seen, self.drawn)).tolist()
        return [seen[part[at]] for part in parts for at in side_by_side(gram[np.ix_(part, part)])]

    def _like(self) -> list[int]:
        anchors, now = self.request.anchors[-COMPARED_LABELS:], self.queues.now
        rows = self._unpassed(self.queues.open[~np.isin(self.queues.open, anchors)])
        if not self.store or not len(self.store.get(anchors).rows):
            return []
        shortlist = self.workspace.reader.closest(anchors, rows[rows < self.read], CANDIDATES).tolist()
        # Only beside labelled anchors are the other classes' images known to be something else.
        own = now.labels[anchors]
        others = self._compared(
            np.flatnonzero((now.labels >= 0) & ~np.isin(now.labels, own) & (own >= 0).all())
        )
        seen, gram = self._gram([*shortlist, *anchors, *others])
        wanted, unwanted = (np.flatnonzero(np.isin(seen, each)).tolist() for each in (anchors, others))
        ranked = np.array(seen)[np.argsort(-likeness(gram, wanted, unwanted), kind="stable")]
        return list(ranked[np.isin(ranked, shortlist)][: self.request.count].tolist())
