"""Applies a model to a stream of images, here or on a cluster."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from handful.errors import HandfulError
from handful.features.batch import Batch, Wanted
from handful.features.machine import Machine
from handful.features.streaming import map_items
from handful.images import Item
from handful.images.items import MemoryItem
from handful.model import Model
from handful.model.fitted import Scores
from handful.model.status import STATUS_OF_DOUBT, STATUSES, Doubt, Status, decisions

COLUMNS = ("path", "label", "confidence", "status", "note")
BGR_NOTE = (
    "unlike the training images, but like them with red and blue swapped: arrays must be RGB, "
    "and OpenCV's are BGR; convert with cv2.cvtColor(image, cv2.COLOR_BGR2RGB)"
)
_NOTES = {
    Doubt.NONE: "",
    Doubt.UNFAMILIAR: "unlike the training images",
    Doubt.ABNORMAL_PART: "a part of it is abnormal, perhaps with a defect of a new kind",
}


@dataclass(frozen=True)
class Assessment:
    """One image's answer. An unreadable image has no label, confidence or probabilities."""

    path: str
    label: str | bool | int | float | None
    confidence: float | None
    status: Status
    note: str
    probabilities: np.ndarray | None
    shift_signs: tuple[float, ...] = field(default=(), repr=False)  # for a `ShiftWatch`
    anomaly: float | None = None  # of a model that was told the normal class
    class_name: str | None = field(default=None, repr=False)  # the label as text


def assess_items(
    model: Model, items: Iterable[Item], machine: Machine | None = None, scheduler: str | None = None
) -> Iterator[Assessment]:
    """Yield one answer for each item, in order, holding only a few batches at a time."""
    plan = Batch(
        model.preparation, model.extractor, machine or Machine(), needs_digests=model.guesses is not None
    )
    return map_items(_assess_batch, items, model, plan, scheduler)


def _assess_batch(model: Model, batch: Batch) -> list[Assessment]:
    answers, items = _answers(model, batch), batch.items
    swapped = {
        row: other
        for row, item in enumerate(items)
        if answers[row].status == "unfamiliar" and (other := _with_red_and_blue_swapped(item, model))
    }
    if swapped:
        for row, second in zip(
            swapped,
            _answers(model, replace(batch, items=list(swapped.values()), read_ahead=None)),
            strict=True,
        ):
            if second.status in ("ok", "unsure"):
                answers[row] = replace(answers[row], note=BGR_NOTE)
    return answers


def _with_red_and_blue_swapped(item: Item, model: Model) -> Item | None:
    """None unless the model sees colour and `item` is an array such as OpenCV gives: BGR or BGRA."""
    if model.preparation.intensity.bands != 3 or not isinstance(item, MemoryItem):
        return None
    if not isinstance(item.image, np.ndarray) or item.image.shape[2:] not in ((3,), (4,)):
        return None
    return replace(item, image=item.image[..., [2, 1, 0, 3][: item.image.shape[2]]])


def _answers(model: Model, batch: Batch) -> list[Assessment]:
    items, extracted = batch.items, batch.extract(scored_by(model))
    answers = {
        row: Assessment(items[row].name, None, None, "unreadable", cause, None)
        for row, cause in extracted.unreadable.items()
    }
    if len(extracted.rows):
        names = [items[row].name for row in extracted.rows]
        found = answers_of(model, names, Scores(**extracted.features), extracted.digests)
        answers |= dict(zip(extracted.rows.tolist(), found, strict=True))
    return [answers[row] for row in range(len(items))]


def scored_by(model: Model) -> Wanted:
    """The fields of `Scores` in place of the features, so that no view is computed needlessly."""
    return lambda features: {
        name: each for name, each in model.scores(features)._asdict().items() if each is not None
    }


def answers_of(
    model: Model, names: Sequence[str], scores: Scores, digests: np.ndarray | None = None
) -> list[Assessment]:
    """With `digests`, an image that the model learned under its own guess gets its held-out answer."""
    if model.guesses and digests is not None:
        scores = scores._replace(probabilities=model.guesses.replacing(scores.probabilities, digests))
    for row in np.flatnonzero(~np.isfinite(scores.probabilities.sum(axis=1) + scores.novelty)).tolist():
        raise HandfulError(
            f"The model's scores for {names[row]} are not finite. It may have learned from damaged features: "
            "fit it again."
        )
    answers = []
    for row, (best, second, doubt) in enumerate(zip(*decisions(model, scores), strict=True)):
        probabilities = scores.probabilities[row]
        answers.append(
            Assessment(
                names[row],
                model.values[best],
                float(probabilities[best]),
                STATUSES[STATUS_OF_DOUBT[doubt]],
                _note(model, doubt, second, probabilities[second]),
                probabilities,
                tuple(scores.shift[row].tolist()),
                None if scores.anomaly is None else float(scores.anomaly[row]),
                model.classes[best],
            )
        )
    return answers


def _note(model: Model, doubt: Doubt, second: int, chance: float) -> str:
    if doubt == Doubt.RIVAL_CLASS:
        return (
            f"could be {model.classes[second]} ({'near the limit' if model.is_detector else f'{chance:.0%}'})"
        )
    return _NOTES[doubt]
