"""Applies a model to a stream of images, here or on a cluster."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from handful.errors import HandfulError
from handful.features.extraction import extract_batch
from handful.features.extractor import Features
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
    anomaly: float | None = None  # of a model that was told the normal class
    class_name: str | None = field(default=None, repr=False)  # the label as text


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
        names = [items[row].name for row in extracted.rows]
        found = assess_features(model, names, extracted.features, extracted.digests)
        answers |= dict(zip(extracted.rows.tolist(), found, strict=True))
    return [answers[row] for row in range(len(items))]


def assess_features(
    model: Model, names: Sequence[str], features: Features, digests: np.ndarray | None = None
) -> list[Assessment]:
    """With `digests`, an image that the model learned under its own guess gets its held-out answer."""
    probabilities, novelty, shift = model.scores(features)
    if model.guesses and digests is not None:
        probabilities = model.guesses.replacing(probabilities, digests)
    anomalies = model.anomalies(features)
    listed = [None] * len(names) if anomalies is None else anomalies.tolist()
    return [_answer(model, *row) for row in zip(names, probabilities, novelty, shift, listed, strict=True)]


def _answer(
    model: Model,
    name: str,
    probabilities: np.ndarray,
    novelty: float,
    shift: np.ndarray,
    anomaly: float | None,
) -> Assessment:
    if not np.isfinite([*probabilities, novelty]).all():
        raise HandfulError(
            f"The model's scores for {name} are not finite. It may have learned from damaged features: "
            "fit it again."
        )
    best = int(model.decide(probabilities))
    second = next(each for each in np.argsort(-probabilities, kind="stable") if each != best)
    confidence, abnormal = float(probabilities[best]), anomaly is not None and anomaly > 1
    status: Status = "ok"
    note = ""
    if novelty > 1 and not (model.is_detector and abnormal):
        status, note = "unfamiliar", "unlike the training images"
    elif confidence < model.calibration.unsure_below or confidence < probabilities[second]:
        chance = "near the limit" if model.is_detector else f"{probabilities[second]:.0%}"
        status, note = "unsure", f"could be {model.classes[second]} ({chance})"
    elif abnormal and best == model.normal:
        status, note = "unsure", "a part of it is abnormal, perhaps with a defect of a new kind"
    signs = tuple(shift.tolist())
    return Assessment(
        name, model.values[best], confidence, status, note, probabilities, signs, anomaly, model.classes[best]
    )
