"""Runs a model over images and counts their classes: the work of `handful count`."""

import warnings
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import compress, groupby, repeat
from typing import Any, NamedTuple

import numpy as np

from handful.analysis.audit import Audit, read_audit
from handful.analysis.audit_matching import DRAW, AuditRows, Listing, check_draw, hold_out, unknown_labels
from handful.analysis.counts import (
    WHOLE,
    CountRow,
    count_classes,
)
from handful.features.extraction import nothing_readable
from handful.features.machine import Machine
from handful.images import Item
from handful.model import Model
from handful.model.prediction import Assessment, assess_items
from handful.model.recipe import ANOMALOUS
from handful.model.shift_watch import ShiftWatch
from handful.runtime import progress
from handful.runtime.text import listed
from handful.trust.counting import ENOUGH_AUDITED

MANY_UNFAMILIAR = 0.1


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
    preview = Listing(audit)
    images = sum(1 for _ in preview.follow(items()))
    check_draw(audit, preview, [] if by_folder else preview.folders.names())

    listing = Listing(audit)
    run = _Run.of(model, assess_items(model, listing.follow(items()), machine, scheduler), images)
    names = listing.folders.names() if by_folder else repeat(WHOLE)
    samples = list(compress(names, run.readable))
    rows = np.cumsum(run.readable) - 1
    found = {key: (int(rows[at]), item) for key, (at, item) in listing.found.items() if run.readable[at]}
    labels = AuditRows.of(model, audit, found)
    hold_out(model, machine, labels, dict(found.values()), run.probabilities)

    counts = count_classes(model, run.probabilities, run.unfamiliar, samples, labels.drawn, labels.known)
    if labels.skipped:
        counts = list(_allowing_for_skips(counts, labels, samples))
    notes = [*audit.notes, *_notes(model, labels, run.unfamiliar)]
    if listing.repeats:
        notes.append(f"Images that were given more than once count once; left out: {listing.repeats:,}.")
    return Census(counts, _basis(model, labels, samples), notes, run.shift, run.unreadable)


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


def widened(rows: list[CountRow], skipped: float) -> list[CountRow]:
    """The labeller would skip about this share of all images, and those could be of any class."""
    return [
        replace(row, low=row.low * (1 - skipped), high=row.high + (1 - row.high) * skipped) for row in rows
    ]


def _allowing_for_skips(counts: list[CountRow], labels: AuditRows, samples: list[str]) -> Iterator[CountRow]:
    """Each sample is widened by the whole audit's share of skipped images, or by its own if that is more."""
    skipped = Counter(samples[row] for row in labels.skipped)
    drawn = skipped + Counter(samples[row] for row in [*labels.drawn, *labels.learned])
    for name, rows in groupby(counts, lambda row: row.sample):
        yield from widened(
            list(rows), max(skipped.total() / drawn.total(), skipped[name] / (drawn[name] + 1))
        )


def _notes(model: Model, labels: AuditRows, unfamiliar: np.ndarray) -> Iterator[str]:
    if labels.absent:
        yield f"Rows of the audit left out, as their images are not among those counted: {labels.absent:,}."
    if chosen := len(labels.known) - len(labels.learned):
        yield f"Chosen images, which count as labelled but are no random sample: {chosen:,}."
    if labels.learned:
        yield f"Audited images that cannot test the model, since it trained on them: {len(labels.learned):,}."
    if labels.skipped:
        yield (
            f"Rows of the audit that were skipped: {len(labels.skipped):,}. Their images could be of any "
            "class, which widens every interval. Label them, if only as 'other'."
        )
    if unknown := unknown_labels(model, [*labels.drawn.values(), *labels.known.values()]):
        fate = f"each is taken to be {ANOMALOUS}" if model.is_detector else "each has a row of its own"
        yield f"Not classes of the model, so {fate}: {listed(unknown, quoted=True)}."
    if not labels.drawn and unfamiliar.mean() > MANY_UNFAMILIAR:
        yield f"{unfamiliar.mean():.0%} of the images are unfamiliar. They could be of any class, or of none."


def _basis(model: Model, labels: AuditRows, samples: list[str]) -> str:
    if labels.drawn:
        basis = (
            f"The intervals rest on the audit; images drawn at random and labelled: {len(labels.drawn):,}."
        )
        audited, sizes = Counter(samples[row] for row in labels.drawn), Counter(samples)
        few = sum(audited[name] < min(ENOUGH_AUDITED, size) for name, size in sizes.items())
        if few and len(sizes) > 1:
            basis += (
                f" A folder with under {ENOUGH_AUDITED} of them is assumed to be confused as the others are; "
                f"such folders: {few:,}."
            )
        return basis
    remedy = f"label about 100 drawn by {DRAW}, and give them as the audit"
    if model.is_detector:
        return (
            "The model saw no defect, so these counts are its alarms, and any image that passed may be "
            f"{ANOMALOUS} too. To measure that, {remedy}."
        )
    if model.error.estimate is None:
        return f"The model has too few images to know its confusions, so the intervals say little: {remedy}."
    return (
        "The intervals hold if the model confuses these images as it did its training images. "
        f"For narrower ones that hold in any case, {remedy}."
    )
