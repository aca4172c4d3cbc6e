"""Where a model looked in an image: at its focus if it sees detail, and otherwise by occlusion."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np

from handful.analysis.occlusion import find_evidence
from handful.errors import UnreadableImageError
from handful.features.batch import Batch
from handful.features.detail.views import Look, scaled_heat
from handful.features.machine import Machine
from handful.images import Item
from handful.model import Model
from handful.runtime.memory import claim, within_budget
from handful.runtime.threads import map_in_threads

FULL_FALL = 0.7  # in log odds


@dataclass(frozen=True)
class Heat:
    cells: np.ndarray  # from 0 to 1, over the model's frame
    frame: tuple[float, float, float, float]  # its top, left, height and width, as shares of the image's
    size: tuple[int, int]  # of the image

    def at(self, rows: int, columns: int) -> np.ndarray:
        """Over the whole image at this size; 0 where a crop left it out."""
        top, left, height, width = np.multiply(self.frame, (rows, columns) * 2)
        down, across = height / self.cells.shape[0], width / self.cells.shape[1]
        placing = np.array([[across, 0, left + across / 2 - 0.5], [0, down, top + down / 2 - 0.5]])
        heat: np.ndarray = cv2.warpAffine(
            self.cells.astype(np.float32),
            placing,
            (columns, rows),
            flags=cv2.INTER_CUBIC,
            borderMode=cv2.BORDER_REPLICATE,
        )
        heat[: max(0, round(top))] = heat[max(0, round(top + height)) :] = 0
        heat[:, : max(0, round(left))] = heat[:, max(0, round(left + width)) :] = 0
        heat /= max(1, heat.max())  # a cubic overshoots, and clipping would flatten the peak
        return np.asarray(np.maximum(heat, 0, out=heat))


def find_heat(model: Model, item: Item, machine: Machine, label: int | None = None) -> Heat:
    """Occlusion explains `label`, or else the model's own answer."""
    return within_budget(partial(_heat, model, item, machine, label), item.name)


def heat_map(model: Model, item: Item, machine: Machine) -> np.ndarray:
    """Float (rows, columns) from 0 to 1, at the image's own size."""

    def whole() -> np.ndarray:
        heat = find_heat(model, item, machine)
        claim(4 * heat.size[0] * heat.size[1])
        return heat.at(*heat.size)

    try:
        return within_budget(whole, item.name)
    except UnreadableImageError as error:
        raise UnreadableImageError(f"{item.name}: {error}.") from error


def heat_maps(model: Model, items: Iterable[Item], machine: Machine) -> list[np.ndarray]:
    return list(map_in_threads(lambda item: heat_map(model, item, machine), items))


def focus_heat(model: Model, look: Look, size: tuple[int, int]) -> Heat:
    geometry = model.preparation.geometry
    return Heat(look.heat(), geometry.frame_in(size) if geometry.mode == "crop" else (0, 0, 1, 1), size)


def _heat(model: Model, item: Item, machine: Machine, label: int | None) -> Heat:
    preparation = model.preparation
    picture = preparation.read(item)
    if look := Batch(preparation, model.extractor, machine).look_at(item, picture):
        return focus_heat(model, look, picture.size)
    falls = find_evidence(model, preparation.apply(picture), label, machine)
    # What hiding any part at all costs says nothing about where the evidence lies.
    cells = scaled_heat(falls - max(0.0, float(np.median(falls))), FULL_FALL)
    return Heat(cells, preparation.geometry.frame_in(picture.size), picture.size)
