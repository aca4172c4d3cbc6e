"""Runs a model over images and counts their classes: the work of `handful count`."""

import os
import warnings
from array import array
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, repeat
from typing import Any, NamedTuple

import numpy as np

from handful.analysis.audit import Audit, read_audit
from handful.analysis.counts import (
    WHOLE,
    CountRow,
    Folders,
    count_classes,
    rows_by_sample,
    unknown_classes,
)
from handful.errors import InputError
from handful.features.extraction import extract, nothing_readable
from handful.features.extractor import Extractor
from handful.features.machine import Machine
from handful.images import Item
from handful.model import Model
from handful.model.prediction import Assessment, assess_items
from handful.model.shift_watch import ShiftWatch
from handful.runtime import progress
from handful.runtime.text import listed
from handful.trust.counting import uneven_sample

MANY_UNFAMILIAR = 0.1
DRAW = "`handful suggest --random`"


@dataclass(frozen=True)
class Census:
    rows: list[CountRow]
    basis: str  # what the intervals rest on, as a sentence
    notes: list[str]
    shift: str | None
    unreadable: list[tuple[str, str]]


def take_census(
    model: Model,
    items: Callable[[], Iterable[Item]],
    audit: Audit,
    machine: Machine,
    *,
    by_folder: bool = False,
    scheduler: str | None = None,
) -> Census:
    """`items` is called twice, so that an audit of other images is refused before the long work."""
    preview = _Listing(audit)
    images = sum(1 for _ in preview.follow(items()))
    _check_audit(audit, preview, [] if by_folder else preview.folders.names())

    listing = _Listing(audit)
    run = _Run.of(model, assess_items(model, listing.follow(items()), machine, scheduler), images)
    names = listing.folders.names() if by_folder else repeat(WHOLE)
    samples = list(compress(names, run.readable))
    rows = np.cumsum(run.readable) - 1
    found = {key: (int(rows[at]), item) for key, (at, item) in listing.found.items() if run.readable[at]}
    labels = _Labels.of(audit, found)
    _hold_out(model, machine, labels, dict(found.values()), run.probabilities)

    counts = count_classes(model, run.probabilities, run.unfamiliar, samples, labels.drawn, labels.known)
    if labels.skipped:
        counts = widened(counts, labels.skipped / (labels.skipped + labels.learned + len(labels.drawn)))
    notes = [*audit.notes, *_notes(model, audit, labels, run.unfamiliar)]
    if listing.repeats:
        notes.append(f"Images that were given more than once count once; left out: {listing.repeats:,}.")
    return Census(counts, _basis(model, labels), notes, run.shift, run.unreadable)


def count_images(
    model: Model, items: Iterable[Item], audit: Any, machine: Machine, inputs: Any = ()
) -> list[CountRow]:
    """The rows of `take_census`, with its messages as warnings. `items` come from `inputs`."""
    kept = list(items)
    census = take_census(model, lambda: kept, read_audit(audit, inputs), machine)
    left_out = [f"Left out {name}: {cause}." for name, cause in census.unreadable]
    for message in filter(None, [*left_out, *census.notes, census.shift]):
        warnings.warn(message, stacklevel=3)
    return census.rows


class _Run(NamedTuple):
    readable: np.ndarray  # (all images,); the next two hold only those that are
    probabilities: np.ndarray
    unfamiliar: np.ndarray
    unreadable: list[tuple[str, str]]
    shift: str | None

    @classmethod
    def of(cls, model: Model, answers: Iterator[Assessment], images: int) -> "_Run":
        watch, values = ShiftWatch(model), array("d")
        readable, unfamiliar, unreadable = [], [], []
        for answer in progress.track(answers, "Counting", images):
            watch.add(answer)
            readable.append(answer.probabilities is not None)
            if answer.probabilities is None:
                unreadable.append((answer.path, answer.note))
            else:
                values.extend(answer.probabilities)
                unfamiliar.append(answer.status == "unfamiliar")
        if not values:
            raise nothing_readable("{}: {}.".format(*unreadable[0]) if unreadable else "")
        probabilities = np.frombuffer(values).reshape(-1, len(model.classes))
        return cls(np.array(readable), probabilities, np.array(unfamiliar), unreadable, watch.message())


class _Listing:
    """Passes each image on once, and finds those of the audit among them."""

    def __init__(self, audit: Audit) -> None:
        self._audit = audit
        self.found: dict[Hashable, tuple[int, Item]] = {}  # by the audit's key
        self.folders = Folders()
        self.repeats = 0

    def follow(self, items: Iterable[Item]) -> Iterator[Item]:
        seen: set[Hashable] = set()
        for place, item in enumerate(items):
            # A link to a file is an image of its own, as a copy would be.
            entry = os.path.abspath(item.path) if item.path else item.identity  # noqa: PTH100
            if entry in seen:
                self.repeats += 1
                continue
            for key in (place, item.identity) if self._audit.drawn else ():
                if key in self._audit:
                    self.found.setdefault(key, (len(seen), item))
            seen.add(entry)
            self.folders.add(item)
            yield item


def _check_audit(audit: Audit, listing: _Listing, folders: Sequence[str]) -> None:
    """A count over all `folders` needs a draw from all of them."""
    if not audit.drawn:
        return
    drawn = [row for key, (row, _) in listing.found.items() if key in audit.drawn or key in audit.skipped]
    if audit.drawn.keys().isdisjoint(listing.found):
        raise InputError(
            "None of the audit's random images is among the images to count. "
            f"Give the folder that they were drawn from, or draw from this one with {DRAW}."
        )
    if not folders:
        return
    audited, samples = np.isin(np.arange(len(folders)), drawn), rows_by_sample(folders)
    if (place := uneven_sample(audited, list(samples.values()))) is not None:
        name, rows = list(samples.items())[place]
        raise InputError(
            f"The audit is no random sample of these images: {name} holds {len(rows) / len(folders):.0%} of "
            f"them, but {audited[rows].sum():,} of the {len(drawn):,} audited. Draw from all of them with "
            f"{DRAW}, or count each folder apart (--by folder)."
        )


@dataclass
class _Labels:
    """The audit, by row."""

    drawn: dict[int, str]
    known: dict[int, str]
    skipped: int
    learned: int = 0  # drawn images that test nothing, since the model knows them by heart

    @classmethod
    def of(cls, audit: Audit, found: dict[Hashable, tuple[int, Item]]) -> "_Labels":
        drawn, known = (
            {found[key][0]: label for key, label in labels.items() if key in found}
            for labels in (audit.drawn, audit.chosen)
        )
        return cls(drawn, known, len(audit.skipped & found.keys()))


def _hold_out(
    model: Model, machine: Machine, labels: _Labels, items: dict[int, Item], probabilities: np.ndarray
) -> None:
    """An audited image that the model trained on gets its held-out answer, or else leaves the sample."""
    if not (rows := list(labels.drawn)):
        return
    read = extract([items[row] for row in rows], model.preparation, Extractor(), machine, needed=False)
    held_out = model.held_out.by_digest() if model.held_out else {}
    for at in np.flatnonzero(model.trained_on(read.digests)):
        row, answer = rows[read.rows[at]], held_out.get(bytes(read.digests[at]))
        if answer is None:
            labels.known[row] = labels.drawn.pop(row)
            labels.learned += 1
        else:
            probabilities[row] = answer


def widened(rows: list[CountRow], skipped: float) -> list[CountRow]:
    """The labeller would skip about this share of all images, and those could be of any class."""
    return [
        replace(row, low=row.low * (1 - skipped), high=row.high + (1 - row.high) * skipped) for row in rows
    ]


def _notes(model: Model, audit: Audit, labels: _Labels, unfamiliar: np.ndarray) -> Iterator[str]:
    if absent := len(audit.drawn) + len(audit.chosen) - len(labels.drawn) - len(labels.known):
        yield f"Rows of the audit left out, since their images are not among those counted: {absent:,}."
    if chosen := len(labels.known) - labels.learned:
        yield f"Chosen images, which count as labelled but are no random sample: {chosen:,}."
    if labels.learned:
        yield f"Audited images that cannot test the model, since it trained on them: {labels.learned:,}."
    if labels.skipped:
        yield (
            f"Rows of the audit that were skipped: {labels.skipped:,}. Their images could be of any class, "
            "which widens every interval. Label them, if only as 'other'."
        )
    if unknown := unknown_classes(model, [*labels.drawn.values(), *labels.known.values()]):
        yield f"Not classes of the model, so each has a row of its own: {listed(unknown, quoted=True)}."
    if not labels.drawn and unfamiliar.mean() > MANY_UNFAMILIAR:
        yield f"{unfamiliar.mean():.0%} of the images are unfamiliar. They could be of any class, or of none."


def _basis(model: Model, labels: _Labels) -> str:
    if labels.drawn:
        return f"The intervals rest on the audit; images drawn at random and labelled: {len(labels.drawn):,}."
    remedy = f"label about 100 drawn by {DRAW}, and give them as the audit"
    if model.error.estimate is None:
        return f"The model has too few images to know its confusions, so the intervals say little: {remedy}."
    return (
        "The intervals hold if the model confuses these images as it did its training images. "
        f"For narrower ones that hold in any case, {remedy}."
    )
