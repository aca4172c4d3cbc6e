"""Resizes a batch on a GPU, for the backbones and for the views that start from a small copy."""

import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from handful.features.computing import input_key
from handful.features.extractor import Extractor
from handful.features.pixels import TINT_SIDE
from handful.features.registry import SKETCH, TINT
from handful.features.shape import SIDE, sketch
from handful.images.geometry import Geometry
from handful.images.resizing import resize_matrix
from handful.runtime.devices import using_device
from handful.runtime.threads import batched, torch_threads

STEP_VALUES = 2**26  # that are floats on the device at a time


def resized_on(
    device: str, images: Sequence[np.ndarray], geometry: Geometry, extractor: Extractor
) -> dict[str, Any]:
    """Each backbone's input, which stays on the device, and the sketch and the tint.

    The images are grey or colour, and may still lack the reduction that a `whole` geometry makes.
    """
    sides = {input_key(role): backbone.size for role, backbone in extractor.backbones.items()}
    sides |= {SKETCH.name: SIDE, TINT.name: TINT_SIDE}
    alike = defaultdict(list)
    for row, image in enumerate(images):
        alike[image.shape].append(row)
    steps = [
        (rows, np.stack([images[row] for row in rows]))
        for same in alike.values()
        for rows in batched(same, max(1, STEP_VALUES // images[same[0]].size))
    ]
    with torch_threads(1), using_device(device):
        squares = {
            key: torch.empty((len(images), side, side, images[0].shape[2]), dtype=torch.uint8, device=device)
            for key, side in sides.items()
        }
        for rows, stacked in steps:
            planes = torch.from_numpy(stacked).to(device).permute(0, 3, 1, 2).contiguous().float()
            planes = _resized(planes, *geometry.reduced_size(stacked.shape[1:3]))
            for key, side in sides.items():
                squares[key][rows] = _resized(planes, side, side).byte().permute(0, 2, 3, 1)
        small, tints = (squares.pop(view.name).cpu().numpy() for view in (SKETCH, TINT))
        inputs = {key: values.expand(-1, -1, -1, 3)[:, None] for key, values in squares.items()}
    return inputs | {SKETCH.name: np.stack([sketch(each) for each in small]), TINT.name: tints}


def _resized(planes: torch.Tensor, rows: int, columns: int) -> torch.Tensor:
    """As `resize`: what shrinks does so first, and each step ends on whole levels."""
    for size in ((min(rows, planes.shape[2]), min(columns, planes.shape[3])), (rows, columns)):
        if size != planes.shape[2:]:
            down, across = (
                _matrix(*pair, planes.device) for pair in zip(planes.shape[2:], size, strict=True)
            )
            planes = (down @ (planes @ across.T)).round().clamp(0, 255)
    return planes


@functools.lru_cache(maxsize=512)
def _matrix(old: int, new: int, device: torch.device) -> torch.Tensor:
    return torch.from_numpy(resize_matrix(old, new)).to(device)
