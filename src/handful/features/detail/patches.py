"""An image as a grid of patch tokens at its own proportions, and a close-up of any place in it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from handful.features.backbone.embedding import pass_bytes
from handful.features.backbone.runner import Runner, cache_key, runner_for
from handful.features.backbone.weights import Backbone
from handful.features.cache import digest_of
from handful.features.machine import Machine
from handful.features.pixels import band_levels, colour_triples, merged_bands
from handful.graphs import Array, Size, concatenated
from handful.graphs.vectors import unit
from handful.images.geometry import Geometry, scaled_down
from handful.images.resizing import resize
from handful.runtime.memory import claim

PASS_PATCHES = 30 * 30
MOST_PASSES = 12
PIXELS_PER_PATCH = 36  # along its side; a frame that would shrink further is cut into tiles
OVERLAP = 2  # patches of context beyond a tile's edge
FRAME_PIXELS_PER_PATCH = 24  # what a close-up can use
LEAST_ROWS = 4
COMPARED_PATCHES = 256
EVEN_LEVEL = 120
# Steps of the golden ratio spread evenly over a grid of any width.
_SAMPLE = np.arange(1, COMPARED_PATCHES + 1) * (5**0.5 - 1) / 2 % 1
_GRIDS = ("middle", "deep")


def patch_count(typical_pixels: float) -> int:
    """How many patches frames of this area are cut into."""
    passes = typical_pixels / PIXELS_PER_PATCH**2 / PASS_PATCHES
    return PASS_PATCHES * min(math.ceil(passes), MOST_PASSES)


def least_side(count: int) -> int:
    return math.ceil(FRAME_PIXELS_PER_PATCH * math.sqrt(count))


def frame_of(toned: Array, geometry: Geometry, count: int) -> Array:
    """The image in three bands, no larger than `count` patches can use. Only a crop changes its shape."""
    image = geometry.apply(toned) if geometry.mode == "crop" else toned
    size = image.shape[:2]
    image = resize(image, *scaled_down(size, least_side(count) / np.sqrt(size[0] * size[1])))
    return colour_triples(_evenly_exposed(merged_bands(image, 3)))[0]


def _evenly_exposed(image: Array) -> Array:
    """Brought toward a middle grey, as far as that burns nothing out."""
    sample = image[::2, ::2].astype(np.int32)
    most = np.maximum(250 / np.maximum(sample.max(), 50), 1)
    gain = np.clip(EVEN_LEVEL / np.maximum(sample.mean(), 1), 0.7, most)
    return np.minimum(np.rint(image * gain.astype(np.float32)), 255).astype(np.uint8)


def grid_shape(frame: Array, count: int) -> tuple[Size, Size]:
    rows, columns = frame.shape[:2]
    across = np.maximum(
        LEAST_ROWS, round(np.sqrt(count * np.minimum(rows, columns) / np.maximum(rows, columns)))
    )
    along = round(count / across)
    return np.where(rows <= columns, across, along)[()], np.where(rows <= columns, along, across)[()]


def compared(rows: Array) -> Array:
    """A fixed sample of an image's patches, which stands for them all."""
    return rows[(_SAMPLE * rows.shape[0]).astype(np.int64)]


def rarity(tokens: Array, share: float) -> Array:
    """Each patch's cosine distance to the farthest of the nearest `share` of its own image."""
    rank = -int(share * COMPARED_PATCHES)
    return np.maximum(1 - np.partition(tokens @ compared(tokens).T, rank, axis=1)[:, rank], 1e-4)


class Lens(NamedTuple):
    span: float  # the side of a close-up, in the image's patches
    patches: int  # and in its own


class CloseUp(NamedTuple):
    token: Array
    middle_mean: Array
    deep_mean: Array
    deep_deviation: Array
    levels: Array


@dataclass(frozen=True)
class Patches:
    frame: Array
    middle_grid: Array  # float16 (rows, columns, values)
    deep_grid: Array

    @property
    def shape(self) -> tuple[Size, ...]:
        return self.deep_grid.shape[:2]

    @cached_property
    def middle(self) -> Array:
        """(patches, values)."""
        return self.middle_grid.astype(np.float32).reshape(-1, self.middle_grid.shape[2])

    @cached_property
    def deep(self) -> Array:
        """Less half of their mean, which takes out much of what exposure and batch add to them all."""
        tokens = self.deep_grid.astype(np.float32).reshape(-1, self.deep_grid.shape[2])
        return unit(tokens - tokens.mean(axis=0) / 2)

    @cached_property
    def deep_rarity(self) -> Array:
        return rarity(self.deep, 0.1)

    def centres(self, places: Array) -> Array:
        """(..., 2) The row and column of the middle of these patches."""
        return np.stack([places // self.shape[1], places % self.shape[1]], axis=places.ndim) + 0.5


@dataclass(frozen=True)
class PatchReader:
    backbone: Backbone
    machine: Machine

    def patches(self, toned: Array, geometry: Geometry, count: int, keep: bool = False) -> Patches:
        """They are large, so only those to `keep` go into the cache."""
        frame, cache = frame_of(toned, geometry, count), self.machine.cache
        claim(9 * least_side(count) ** 2 + pass_bytes(math.isqrt(2 * PASS_PATCHES) * 14) + 16_000 * count)
        if cache is None:
            return Patches(frame, *self._tiled(frame, count))
        device = self.machine.chosen_device
        key = f"{cache_key(self.backbone, device, by_patch=True)}-{count}-{digest_of(frame).hex()}"
        if (grids := cache.get(key)) is None:
            grids = dict(zip(_GRIDS, self._tiled(frame, count), strict=True))
            if keep:
                cache.put(key, grids)
        return Patches(frame, *grids.values())

    def close_up(self, patches: Patches, centre: Array, lens: Lens) -> CloseUp:
        """A square about the patch `centre`, enlarged."""
        frame, lengths = patches.frame, np.stack(patches.frame.shape[:2])
        steps = lengths / np.stack(patches.shape)
        side = math.floor(np.clip(lens.span * steps.mean(), 1, lengths.min()))
        top, left = np.clip(patches.centres(centre) * steps - side / 2, 0, lengths - side).astype(np.int64)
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

    def _tiled(self, frame: Array, count: int) -> Sequence[Array]:
        (rows, columns), side, passes = grid_shape(frame, count), self._side, max(1, count // PASS_PATCHES)
        image = resize(frame, rows * side, columns * side)
        down = np.clip(round(np.sqrt(passes * rows / columns)), 1, passes)
        across = math.ceil(passes / down)

        def tile(row: Size, column: Size) -> list[Array]:
            top, bottom = rows * row // down, rows * (row + 1) // down
            left, right = columns * column // across, columns * (column + 1) // across
            above, before = np.minimum(top, OVERLAP), np.minimum(left, OVERLAP)
            part = image[
                (top - above) * side : (bottom + OVERLAP) * side,
                (left - before) * side : (right + OVERLAP) * side,
            ]
            seen = self._run(part[None])
            inner = 0, slice(above, above + bottom - top), slice(before, before + right - left)
            return [seen[name][inner].astype(np.float16) for name in _GRIDS]

        return concatenated(down, lambda row: concatenated(across, partial(tile, row), axis=1))

    @property
    def _side(self) -> int:
        assert self.backbone.patch_side is not None
        return self.backbone.patch_side

    @cached_property
    def _run(self) -> Runner:
        return runner_for(self.backbone, self.machine.chosen_device, self.machine.local_copy, by_patch=True)
