"""An image as a grid of patch tokens at its own proportions, and a close-up of any place in it."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, product
from typing import NamedTuple

import cv2
import numpy as np

from handful.features.backbone.embedding import pass_bytes
from handful.features.backbone.runner import Runner, cache_key, runner_for
from handful.features.backbone.weights import Backbone
from handful.features.cache import digest_of
from handful.features.machine import Machine
from handful.features.pixels import band_levels, colour_triples, merged_bands
from handful.images import Picture
from handful.images.geometry import resize
from handful.images.preparation import Preparation
from handful.runtime.devices import resolve_device
from handful.runtime.memory import claim

PASS_PATCHES = 30 * 30
MOST_PASSES = 12
PIXELS_PER_PATCH = 36  # along its side; a frame that would shrink further is cut into tiles
OVERLAP = 2  # patches of context beyond a tile's edge
FRAME_PIXELS_PER_PATCH = 24  # what a close-up can use
LEAST_ROWS = 4
COMPARED_PATCHES = 256
EVEN_LEVEL = 120


def patch_count(typical_pixels: float) -> int:
    """How many patches frames of this area are cut into."""
    passes = typical_pixels / PIXELS_PER_PATCH**2 / PASS_PATCHES
    return PASS_PATCHES * min(math.ceil(passes), MOST_PASSES)


def least_side(count: int) -> int:
    return math.ceil(FRAME_PIXELS_PER_PATCH * math.sqrt(count))


def frame_of(picture: Picture, preparation: Preparation, count: int) -> np.ndarray:
    """The image in three bands, no larger than `count` patches can use. Only a crop changes its shape."""
    image = preparation.toned(picture)
    if preparation.geometry.mode == "crop":
        image = preparation.geometry.apply(image)
    scale = least_side(count) / math.sqrt(image[..., 0].size)
    if scale < 1:
        image = resize(image, *(max(1, round(length * scale)) for length in image.shape[:2]))
    return np.ascontiguousarray(colour_triples(_evenly_exposed(merged_bands(image, 3)))[0])


def _evenly_exposed(image: np.ndarray) -> np.ndarray:
    """Brought toward a middle grey, as far as that burns nothing out."""
    sample = image[::2, ::2]
    most = max(1.0, 250 / max(float(sample.max()), 50))
    gain = np.clip(EVEN_LEVEL / max(float(sample.mean()), 1), 0.7, most)
    return cv2.convertScaleAbs(image, alpha=gain).reshape(image.shape)


def grid_shape(frame: np.ndarray, count: int) -> tuple[int, int]:
    short, long = sorted(frame.shape[:2])
    across = max(LEAST_ROWS, round(math.sqrt(count * short / long)))
    along = round(count / across)
    return (across, along) if frame.shape[0] == short else (along, across)


def unit(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(vectors / (np.linalg.norm(vectors, axis=-1, keepdims=True) + np.float32(1e-6)))


def compared(rows: np.ndarray) -> np.ndarray:
    """A fixed sample of an image's patches, which stands for them all."""
    return rows[np.random.default_rng(0).permutation(len(rows))[:COMPARED_PATCHES]]


def rarity(tokens: np.ndarray, share: float) -> np.ndarray:
    """Each patch's cosine distance to the farthest of the nearest `share` of its own image."""
    others = compared(tokens)
    rank = -max(2, int(share * len(others)))
    return np.asarray(np.maximum(1 - np.partition(tokens @ others.T, rank, axis=1)[:, rank], 1e-4))


class Lens(NamedTuple):
    span: float  # the side of a close-up, in the image's patches
    patches: int  # and in its own


class CloseUp(NamedTuple):
    token: np.ndarray
    middle_mean: np.ndarray
    deep_mean: np.ndarray
    deep_deviation: np.ndarray
    levels: np.ndarray


@dataclass(frozen=True)
class Patches:
    frame: np.ndarray
    middle_grid: np.ndarray  # float16 (rows, columns, values)
    deep_grid: np.ndarray

    @property
    def shape(self) -> tuple[int, ...]:
        return self.deep_grid.shape[:2]

    @cached_property
    def middle(self) -> np.ndarray:
        """(patches, values)."""
        return self.middle_grid.reshape(-1, self.middle_grid.shape[2]).astype(np.float32)

    @cached_property
    def deep(self) -> np.ndarray:
        """Less half of their mean, which takes out much of what exposure and batch add to them all."""
        tokens = self.deep_grid.reshape(-1, self.deep_grid.shape[2]).astype(np.float32)
        return unit(tokens - tokens.mean(axis=0) / 2)

    @cached_property
    def deep_rarity(self) -> np.ndarray:
        return rarity(self.deep, 0.1)


@dataclass(frozen=True)
class PatchReader:
    backbone: Backbone
    machine: Machine

    def patches(self, frame: np.ndarray, count: int, keep: bool = False) -> Patches:
        """They are large, so only those to `keep` go into the cache."""
        claim(3 * frame.nbytes + pass_bytes(math.isqrt(2 * PASS_PATCHES) * 14) + 16_000 * count)
        cache = self.machine.cache
        key = f"{cache_key(self.backbone, by_patch=True)}-{count}-{digest_of(frame).hex()}"
        grids = cache.get(key) if cache else None
        if grids is None:
            grids = self._tiled(frame, *grid_shape(frame, count))
            if cache and keep:
                cache.put(key, grids)
        return Patches(frame, grids["middle"], grids["deep"])

    def close_up(self, patches: Patches, centre: int, lens: Lens) -> CloseUp:
        """A square about the patch `centre`, enlarged."""
        frame = patches.frame
        steps = np.divide(frame.shape[:2], patches.shape)
        side = int(np.clip(lens.span * steps.mean(), 1, min(frame.shape[:2])))
        middle = (np.array(np.unravel_index(centre, patches.shape)) + 0.5) * steps
        top, left = np.clip(middle - side / 2, 0, np.subtract(frame.shape[:2], side)).astype(int)
        part = resize(frame[top : top + side, left : left + side], *[lens.patches * self._side] * 2)
        seen, inset = self._run(part[None]), len(part) // 6
        over = 0, 1, 2
        return CloseUp(
            seen["token"][0],
            seen["middle"].mean(over),
            seen["deep"].mean(over),
            seen["deep"].std(over),
            band_levels(part[inset:-inset, inset:-inset]),
        )

    def _tiled(self, frame: np.ndarray, rows: int, columns: int) -> dict[str, np.ndarray]:
        side = self._side
        image = resize(frame, rows * side, columns * side)
        passes = max(1, round(rows * columns / PASS_PATCHES))
        down = int(np.clip(round(math.sqrt(passes * rows / columns)), 1, passes))
        grids: dict[str, np.ndarray] = {}
        for (top, bottom), (left, right) in product(_spans(rows, down), _spans(columns, -(-passes // down))):
            first_row, first_column = max(0, top - OVERLAP), max(0, left - OVERLAP)
            tile = image[
                first_row * side : (bottom + OVERLAP) * side, first_column * side : (right + OVERLAP) * side
            ]
            seen = self._run(np.ascontiguousarray(tile[None]))
            for name in ("middle", "deep"):
                tokens = seen[name][
                    0, top - first_row : bottom - first_row, left - first_column : right - first_column
                ]
                grid = grids.setdefault(name, np.empty((rows, columns, tokens.shape[2]), np.float16))
                grid[top:bottom, left:right] = tokens
        return grids

    @property
    def _side(self) -> int:
        assert self.backbone.patch_side is not None
        return self.backbone.patch_side

    @cached_property
    def _run(self) -> Runner:
        return runner_for(
            self.backbone, resolve_device(self.machine.device), self.machine.local_copy, by_patch=True
        )


def _spans(length: int, parts: int) -> list[tuple[int, int]]:
    return list(pairwise(length * part // parts for part in range(parts + 1)))
