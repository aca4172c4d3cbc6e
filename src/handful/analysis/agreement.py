"""Compares an exported graph with `predict`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from handful.errors import UnreadableImageError
from handful.features.batch import Batch, Extracted
from handful.features.detail.views import Look
from handful.features.machine import Machine
from handful.graphs.running import open_session
from handful.images import Item, Picture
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
LARGEST_GAP = 0.02  # in a probability, the anomaly or the map
ROUNDING = 1e-4
MADE_UP_SIZES = ((24, 31), (150, 150), (512, 512), (641, 300))
WORKING_COPIES = 8


@dataclass(frozen=True)
class Agreement:
    """The shares of images on which an exported file gave `predict`'s label and status."""

    images: int
    made_up: int  # how many of them were made up, to try other sizes
    reduced: int  # how many are JPEGs that `predict` decodes at a reduced scale
    labels: float
    statuses: float
    largest_gap: float  # between two probabilities

    def describe(self) -> str:
        real = f"{self.images - self.made_up:,} real and " * (self.images > self.made_up)
        return (
            f"Checked against predict on {real}{self.made_up} made-up images: {self.labels:.1%} of labels "
            f"and {self.statuses:.1%} of statuses agree, and probabilities differ by at most "
            f"{self.largest_gap:.1g}."
        ) + (
            f" Of these, {self.reduced:,} are large JPEGs, which predict decodes at a reduced scale, and so "
            "sees a little differently."
        ) * bool(self.reduced)


class _Outcome(NamedTuple):
    same_label: bool
    same_status: bool
    gap: float
    is_faulty: bool  # it differs even on the very same pixels
    reduced: bool


def compare(graph: bytes, model: Model, items: Sequence[Item], machine: Machine) -> tuple[Agreement, bool]:
    """On those of `items` that can be read, and a few more. Also says whether the graph passes."""
    session, made_up = open_session(graph), list(_made_up(model))
    plan = Batch(model.preparation, model.extractor, replace(machine, device="cpu", keeps_features=False))

    def compared(item: Item) -> _Outcome | None:
        try:
            return within_budget(partial(_compared, session, model, plan, item), item.name)
        except UnreadableImageError:
            return None

    tried = [*items, *made_up]
    outcomes = progress.track(map_in_threads(compared, tried), "Checking against predict", len(tried))
    labels, statuses, gaps, faults, reduced = np.array(list(filter(None, outcomes))).T
    agreement = Agreement(
        len(gaps),
        len(made_up),
        int(reduced.sum()),
        float(labels.mean()),
        float(statuses.mean()),
        float(gaps.max()),
    )
    return agreement, bool(faults.mean() <= 1 - LEAST_AGREEMENT and not faults[-len(made_up) :].any())


def _compared(session: Any, model: Model, plan: Batch, item: Item) -> _Outcome:
    preparation = model.preparation
    picture = item.read(preparation.bands, legacy=preparation.legacy_reading)
    pixels = preparation.intensity.apply(picture)
    if places := [term[0] for term in preparation.band_terms]:  # the graph chooses them itself
        chosen, pixels = pixels, np.zeros((*pixels.shape[:2], max(places) + 1), np.uint8)
        pixels[..., places] = chosen
    claim(WORKING_COPIES * pixels.nbytes)
    names = [each.name for each in session.get_outputs()]
    outputs = dict(zip(names, session.run(None, {INPUT: pixels}), strict=True))
    label = model.classes[int(outputs.get("label", outputs["probabilities"].argmax()))]

    def against(given: Item) -> _Outcome:
        looks: list[Look] = []
        seen = replace(plan, items=[given]).extract(scored_by(model), looks.append)
        for cause in seen.unreadable.values():
            raise UnreadableImageError(cause)
        (answer,) = answers_of(model, [item.name], Scores(**seen.features))
        expected = {
            "probabilities": answer.probabilities,
            "anomaly": answer.anomaly,
            "map": looks and looks[-1].heat(),
        }
        gaps = {
            name: float(np.abs(outputs[name] - expected[name]).max()) for name in outputs.keys() & expected
        }
        same = label == answer.class_name, STATUSES[int(outputs["status"])] == answer.status
        # Only an answer that lies on a threshold may fall the other way.
        is_sound = all(gap <= LARGEST_GAP for gap in gaps.values()) and (
            all(same) or _is_near_a_limit(model, seen)
        )
        return _Outcome(*same, gaps["probabilities"], not is_sound, given is item)

    on_same_pixels = against(_item_of(pixels, item.name))
    if preparation.read(item).pixels.shape[:2] == picture.size:
        return on_same_pixels
    return against(item)._replace(is_faulty=on_same_pixels.is_faulty)


def _is_near_a_limit(model: Model, seen: Extracted) -> bool:
    scores = Scores(**seen.features)
    second, first = np.sort(scores.probabilities[0])[-2:]
    distances = first - second, first - model.calibration.unsure_below, scores.novelty[0] - 1
    return bool(np.abs(distances).min() < ROUNDING)


def _item_of(pixels: np.ndarray, name: str) -> Item:
    """A bare array of few rows or many bands would be taken for a stack, or to have its bands first."""
    return MemoryItem(name, None, Picture.of(pixels, "array"))


def _made_up(model: Model) -> Iterator[Item]:
    """Blotches with some noise on them."""
    random, terms = np.random.default_rng(0), model.preparation.band_terms
    bands = max(terms)[0] + 1 if terms else model.preparation.intensity.bands
    for size in MADE_UP_SIZES:
        blotches = resize(random.integers(0, 200, (5, 7, bands), np.uint8), *size).clip(0, 215)
        yield _item_of(blotches + random.integers(0, 40, blotches.shape, np.uint8), "a made-up image")
