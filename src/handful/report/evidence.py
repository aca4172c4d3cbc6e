"""Where in an image the evidence for its class lies, found by hiding one part at a time."""

from dataclasses import dataclass

import cv2
import numpy as np

from handful.extraction import SKETCH, Machine, describe
from handful.model import Model
from handful.parallel import batched, map_in_threads
from handful.report.pictures import reduced
from handful.report.results import Results

IMAGES = 3
CELLS = 6  # along each side
BACKBONE_CELLS = 4  # each cell costs a pass through the network
LEAST_CONTRAST = 8  # in grey levels; an even image has no parts to tell apart
# A fall in log odds smaller than this is never drawn at full strength, so that noise does not glow.
FULL_STRENGTH = 0.7
_GLOW = np.array([255, 170, 0], np.float32)


@dataclass(frozen=True)
class Evidence:
    falls: np.ndarray  # (cells, cells): how far the class's log odds fall when that part is hidden
    confidence: float
    least_confidence: float  # with the most telling part hidden


def telling_rows(results: Results) -> list[int]:
    """Images of different classes that the model gets right, and is sure of if possible.

    They are taken in the order of their digests, so that a refit picks the same ones and finds them cached.
    """
    rows = np.flatnonzero((results.truth >= 0) & ~results.wrong)
    observed = results.examples.observed
    blank = observed.features[SKETCH][rows, ::4, ::4].std(axis=(1, 2)) < LEAST_CONTRAST
    rows = rows[np.lexsort((*observed.digests[rows].T, blank, results.unsure[rows], ~results.tested[rows]))]
    firsts = np.sort(np.unique(results.truth[rows], return_index=True)[1])
    return [int(row) for row in rows[firsts[:IMAGES]]]


def find_evidence(model: Model, image: np.ndarray, label: int, machine: Machine) -> Evidence:
    """Run the model itself on a prepared image, and on copies with a part faded to the median colour."""
    cells = BACKBONE_CELLS if model.extractor.backbones else CELLS
    ground = np.median(image[::2, ::2], axis=(0, 1)).astype(np.float32)
    contrast = ground - image
    down, across = (_windows(length, cells) for length in image.shape[:2])

    def probabilities(parts: list[int]) -> np.ndarray:
        covers = (np.outer(down[part // cells], across[part % cells]) * (part >= 0) for part in parts)
        images = [np.rint(image + cover[..., None] * contrast).astype(np.uint8) for cover in covers]
        return model.probabilities(describe(images, model.extractor, machine))

    whole_then_parts = batched(range(-1, cells * cells), cells * cells // 2 + 1)
    answers = np.vstack(list(map_in_threads(probabilities, whole_then_parts))) + 1e-300
    log_odds = np.log(answers[:, label]) - np.log(np.delete(answers, label, axis=1).sum(axis=1))
    falls = (log_odds[0] - log_odds[1:]).reshape(cells, cells)
    return Evidence(falls, float(answers[0, label]), float(answers[1:, label].min()))


def _windows(length: int, cells: int) -> np.ndarray:
    """(cells, length): 1 within a cell, then fading, since a hard edge would be evidence of its own."""
    offsets = (np.arange(length) + 0.5) * cells / length - (np.arange(cells)[:, None] + 0.5)
    return np.asarray(np.clip((0.8 - np.abs(offsets)) / 0.3, 0, 1), np.float32)


def heat_map(image: np.ndarray, evidence: Evidence, side: int) -> np.ndarray:
    """The image in grey, with a glow where hiding it costs the most."""
    grey = reduced(image, side).mean(axis=2, dtype=np.float32)
    size = [max(1, round(length * side / max(grey.shape))) for length in grey.shape[::-1]]
    # What hiding any part at all costs says nothing about where the evidence lies.
    excess = (evidence.falls - max(0.0, float(np.median(evidence.falls)))).clip(min=0)
    strength = (excess / max(excess.max(), FULL_STRENGTH)).astype(np.float32)
    glow = 0.7 * cv2.resize(strength, size, interpolation=cv2.INTER_CUBIC).clip(0, 1)[..., None]
    return np.asarray(np.rint(0.75 * cv2.resize(grey, size)[..., None] * (1 - glow) + glow * _GLOW), np.uint8)
