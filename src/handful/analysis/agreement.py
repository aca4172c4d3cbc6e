"""Compares an exported graph with `predict`, on the same pixels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from handful.errors import UnreadableImageError
from handful.features.batch import Batch
from handful.features.machine import Machine
from handful.graphs.running import open_session
from handful.images import Item, Picture, parse_bands
from handful.images.items import MemoryItem
from handful.images.resizing import resize
from handful.model import Model
from handful.model.export import INPUT
from handful.model.fitted import Scores
from handful.model.prediction import answers_of, scored_by
from handful.model.status import STATUSES
from handful.runtime import progress
from handful.runtime.memory import claim, within_budget
from handful.runtime.threads import map_in_threads

LEAST_AGREEMENT = 0.995
TIE = 0.02  # in probability; two answers this close differ by rounding at a threshold, and not by a fault
MADE_UP_SIZES = ((24, 31), (150, 150), (512, 512), (641, 300))
WORKING_COPIES = 8


@dataclass(frozen=True)
class Agreement:
    """The shares of images on which an exported file gave `predict`'s label and status."""

    images: int
    made_up: int  # how many of them were made up, to try other sizes
    labels: float
    statuses: float
    largest_gap: float  # between two probabilities

    def describe(self) -> str:
        real = f"{self.images - self.made_up:,} real and " * (self.images > self.made_up)
        return (
            f"Checked against predict on {real}{self.made_up} made-up images: {self.labels:.1%} of labels "
            f"and {self.statuses:.1%} of statuses agree, and probabilities differ by at most "
            f"{self.largest_gap:.1g}."
        )


def compare(graph: bytes, model: Model, items: Sequence[Item], machine: Machine) -> tuple[Agreement, bool]:
    """On those of `items` that can be read, and a few more. Also says whether the graph passes."""
    session, made_up = open_session(graph), list(_made_up(model))
    plan = Batch(model.preparation, model.extractor, replace(machine, device="cpu", keeps_features=False))

    def compared(item: Item) -> tuple[bool, bool, float] | None:
        try:
            return within_budget(partial(_compared, session, model, plan, item), item.name)
        except UnreadableImageError:
            return None

    tried = [*items, *made_up]
    rows = progress.track(map_in_threads(compared, tried), "Checking against predict", len(tried))
    labels, statuses, gaps = np.array([row for row in rows if row]).T
    agreement = Agreement(
        len(gaps), len(made_up), float(labels.mean()), float(statuses.mean()), float(gaps.max())
    )
    # Among a few images, one that lies on a threshold must not count as the half percent.
    spared = max((1 - LEAST_AGREEMENT) * len(gaps), 1)
    faults = np.count_nonzero(~(gaps <= TIE)), np.count_nonzero(labels * statuses == 0)
    return agreement, bool(max(faults) <= spared and np.mean(gaps <= TIE) > 0.9)


def _compared(session: Any, model: Model, plan: Batch, item: Item) -> tuple[bool, bool, float]:
    preparation = model.preparation
    picture = item.read(preparation.bands, legacy=preparation.legacy_reading)
    pixels = preparation.intensity.apply(picture)
    if places := _places_of_bands(model):  # the graph chooses them itself
        chosen, pixels = pixels, np.zeros((*pixels.shape[:2], max(places) + 1), np.uint8)
        pixels[..., places] = chosen
    claim(WORKING_COPIES * pixels.nbytes)
    seen = replace(plan, items=[_item_of(pixels, item.name)]).extract(scored_by(model))
    for cause in seen.unreadable.values():
        raise UnreadableImageError(cause)
    (answer,) = answers_of(model, [item.name], Scores(**seen.features))
    outputs = dict(
        zip((each.name for each in session.get_outputs()), session.run(None, {INPUT: pixels}), strict=True)
    )
    label = model.classes[int(outputs.get("label", outputs["probabilities"].argmax()))]
    gap = float(np.abs(outputs["probabilities"] - answer.probabilities).max())
    return label == answer.class_name, STATUSES[int(outputs["status"])] == answer.status, gap


def _item_of(pixels: np.ndarray, name: str) -> Item:
    """A bare array of few rows or many bands would be taken for a stack, or to have its bands first."""
    return MemoryItem(name, None, Picture.of(pixels, "array"))


def _places_of_bands(model: Model) -> list[int]:
    choice = model.preparation.bands and parse_bands(model.preparation.bands)
    return [term[0] for term in choice] if isinstance(choice, tuple) else []


def _made_up(model: Model) -> Iterator[Item]:
    """Blotches with some noise on them."""
    random, places = np.random.default_rng(0), _places_of_bands(model)
    bands = max(places) + 1 if places else model.preparation.intensity.bands
    for size in MADE_UP_SIZES:
        blotches = resize(random.integers(0, 200, (5, 7, bands), np.uint8), *size).clip(0, 215)
        yield _item_of(blotches + random.integers(0, 40, blotches.shape, np.uint8), "a made-up image")
