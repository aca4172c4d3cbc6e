"""Applies a model to a stream of images, here or on a cluster."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from handful.errors import HandfulError
from handful.features.extraction import extract_batch
from handful.features.machine import Machine
from handful.features.streaming import map_items
from handful.images import Item
from handful.images.items import MemoryItem
from handful.model import Model

Status = Literal["ok", "unsure", "unfamiliar", "unreadable"]
COLUMNS = ("path", "label", "confidence", "status", "note")
BGR_NOTE = (
    "unlike the training images, but like them with red and blue swapped: arrays must be RGB, "
    "and OpenCV's are BGR; convert with cv2.cvtColor(image, cv2.COLOR_BGR2RGB)"
)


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


def assess_items(
    model: Model, items: Iterable[Item], machine: Machine | None = None, scheduler: str | None = None
) -> Iterator[Assessment]:
    """Yield one answer for each item, in order, holding only a few batches at a time."""
    return map_items(_assess_batch, items, model, machine or Machine(), scheduler)


def _assess_batch(model: Model, machine: Machine, items: list[Item]) -> list[Assessment]:
    answers = _answers(model, machine, items)
    swapped = {
        row: other
        for row, item in enumerate(items)
        if answers[row].status == "unfamiliar" and (other := _with_red_and_blue_swapped(item, model))
    }
    if swapped:
        for row, second in zip(swapped, _answers(model, machine, list(swapped.values())), strict=True):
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


def _answers(model: Model, machine: Machine, items: list[Item]) -> list[Assessment]:
    extracted = extract_batch(items, model.preparation, model.extractor, machine)
    answers = {
        row: Assessment(items[row].name, None, None, "unreadable", cause, None)
        for row, cause in extracted.unreadable.items()
    }
    if len(extracted.rows):
        probabilities, *signs = model.scores(extracted.features)
        if model.guesses:
            probabilities = model.guesses.replacing(probabilities, extracted.digests)
        for row, *scores in zip(extracted.rows, probabilities, *signs, strict=True):
            answers[row] = answer(model, items[row].name, *scores)
    return [answers[row] for row in range(len(items))]


def answer(
    model: Model, name: str, probabilities: np.ndarray, novelty: float, shift: np.ndarray
) -> Assessment:
    if not np.isfinite([*probabilities, novelty]).all():
        raise HandfulError(
            f"The model's scores for {name} are not finite. It may have learned from damaged features: "
            "fit it again."
        )
    best, second = np.argsort(-probabilities, kind="stable")[:2]
    confidence = float(probabilities[best])
    status: Status = "ok"
    note = ""
    if novelty > 1:
        status, note = "unfamiliar", "unlike the training images"
    elif confidence < model.calibration.unsure_below:
        status, note = "unsure", f"could be {model.classes[second]} ({probabilities[second]:.0%})"
    return Assessment(
        name, model.values[best], confidence, status, note, probabilities, tuple(shift.tolist())
    )
