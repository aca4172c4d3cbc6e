"""Where the evidence for an image's class lies, by hiding one part at a time (Zeiler and Fergus, 2014)."""

from functools import partial

import numpy as np

from handful.features.computing import ImageFeatures, Views, working_bytes
from handful.features.machine import Machine
from handful.model import Model
from handful.runtime.memory import claim, within_budget
from handful.runtime.threads import batched, map_in_threads

CELLS = 6  # along each side
BACKBONE_CELLS = 5  # each cell costs a pass through the network
BATCH_BYTES = 2**24  # of the faded copies that go through the model together


def find_evidence(model: Model, image: np.ndarray, label: int | None, machine: Machine) -> np.ndarray:
    """(cells, cells) How far the log odds of `label` fall when each part is faded to the median colour."""
    cells = BACKBONE_CELLS if model.extractor.backbones else CELLS
    ground = np.median(image[::2, ::2], axis=(0, 1)).astype(np.float32)
    contrast = ground - image
    down, across = (_windows(length, cells) for length in image.shape[:2])
    # One head judges every copy, or a change of head would pass for evidence.
    head = model.head_for(ImageFeatures([image], model.extractor, machine))

    def probabilities(parts: list[int]) -> np.ndarray:
        claim(12 * image.nbytes + working_bytes([image] * len(parts), model.extractor))  # three float copies
        covers = (np.outer(down[part // cells], across[part % cells]) * (part >= 0) for part in parts)
        images = [np.rint(image + cover[..., None] * contrast).astype(np.uint8) for cover in covers]
        return model.calibration.probabilities(
            head.scores(Views(ImageFeatures(images, model.extractor, machine)))
        )

    together = min(cells * cells // 2 + 1, max(1, BATCH_BYTES // image.nbytes))
    jobs = (partial(probabilities, parts) for parts in batched(range(-1, cells * cells), together))
    answers = np.vstack(list(map_in_threads(partial(within_budget, subject="a heat map"), jobs))) + 1e-300
    label = int(model.decide(answers[0])) if label is None else label
    log_odds = np.log(answers[:, label]) - np.log(np.delete(answers, label, axis=1).sum(axis=1))
    return np.asarray(log_odds[0] - log_odds[1:]).reshape(cells, cells)


def _windows(length: int, cells: int) -> np.ndarray:
    """(cells, length): 1 within a cell, then fading, since a hard edge would be evidence of its own."""
    offsets = (np.arange(length) + 0.5) * cells / length - (np.arange(cells)[:, None] + 0.5)
    return np.asarray(np.clip((0.8 - np.abs(offsets)) / 0.3, 0, 1), np.float32)
