"""Grids of gradient orientations (HOG; Dalal and Triggs, 2005), and the frames that they are taken in."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from handful.features.augmentations import IDENTITY, Augmentation
from handful.features.filters import blurred, gaussian_matrix, principal_axes, warped
from handful.graphs import Array, run_as_graph
from handful.images.geometry import rim
from handful.images.resizing import resize

SIDE = 64
DIRECTIONS = 12
GRAIN_BLURS = (0.5, 1, 2, 4)
_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
_UNIT_VECTORS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
_CENTRE = np.full(2, (SIDE - 1) / 2)
_POINTS = np.indices((SIDE, SIDE), float)[::-1].reshape(2, -1).T  # (x, y)
_LUMA = np.array([9798, 19235, 3735], np.float32) / 2**15  # sums of these are exact


def sketch(image: Array, side: int = SIDE) -> Array:
    """The image as a small grey square, uint8 (side, side)."""
    small = resize(image, side, side)
    if small.shape[2] == 3:
        return np.floor(small.astype(np.float32) @ _LUMA + 0.5).astype(np.uint8)
    return np.rint(small.mean(axis=2)).astype(np.uint8)


def orientation_grid(grey: Array, cell: int = 8, blur: float = 1.0) -> Array:
    """Gradient energy in 12 directions for each cell, relative to the energy around that cell.

    A gradient g at angle t from a direction gives it `|g|^2 max(cos t, 0)^4`. Cells are blurred into
    their neighbours, so a small shift changes the result only a little.

    Parameters
    ----------
    grey : float32 array of shape (n, side, side), in [0, 1]
    cell : int
        A cell's side in pixels.
    blur : float
        The deviation, in pixels, of the smoothing before the gradient.

    Returns
    -------
    float32 array of shape (n, side // cell, side // cell, 12). Direction 0 points along the rows, to the
    right, and direction 3 down the columns.

    Examples
    --------
    >>> ramp = np.tile(np.linspace(0, 1, 64, dtype=np.float32), (1, 64, 1))
    >>> int(orientation_grid(ramp)[0, 4, 4].argmax())
    0
    """
    grid = _energies(grey, cell, blur)
    total = grid.mean(axis=1, keepdims=True)
    around = 0.9 * blurred(total, total.shape[2] / 8) + 0.1 * total.mean(axis=(2, 3), keepdims=True) + 1e-6
    return np.exp(0.4 * np.log(grid / around + 1e-12)).transpose(0, 2, 3, 1)


def _energies(grey: Array, cell: int, blur: float) -> Array:
    """(n, directions, cells, cells)."""
    side = grey.shape[1]
    smoothing, pooling = gaussian_matrix(side, blur), gaussian_cells(side, max(1, side // cell), 0.67)
    differences = np.eye(side, k=1, dtype=np.float32) - np.eye(side, k=-1, dtype=np.float32)
    differences[[0, -1]] = 0
    slopes = differences @ smoothing
    right, down = smoothing @ grey @ slopes.T, slopes @ grey @ smoothing.T
    root = np.sqrt(np.sqrt(right * right + down * down)) + np.float32(1e-6)
    along = _UNIT_VECTORS @ np.stack([right / root, down / root], axis=1).reshape(-1, 2, side * side)
    energy = np.square(np.square(np.maximum(along, 0)))
    return pooling @ (energy.reshape(-1, DIRECTIONS, side, side) @ pooling.T)


def gaussian_cells(length: int, cells: int, width: float) -> np.ndarray:
    """(cells, length) weights that average positions into overlapping cells; `width` is in cells."""
    offsets = (np.arange(length) + 0.5) * cells / length - (np.arange(cells)[:, None] + 0.5)
    weights = np.exp(-0.5 * (offsets / width) ** 2) * (np.abs(offsets) < 4 * width + cells / length)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def hog(image: Array, size: int) -> Array:
    """The orientation grid of the image at `size` x `size`, in cells of 8 pixels."""
    return _hog(sketch(image, size))


@run_as_graph(0)
def _hog(levels: Array) -> Array:
    return orientation_grid(levels[None] / np.float32(255)).ravel()


def grain(sketches: Array) -> Array:
    """(n, values) The strength of gradients at four scales, in each direction and quarter of the image."""
    return np.stack([_grain(levels) for levels in sketches])


@run_as_graph(0)
def _grain(levels: Array) -> Array:
    energies = [blur * _energies(levels[None] / np.float32(255), SIDE // 2, blur) for blur in GRAIN_BLURS]
    return np.sqrt(np.sqrt(np.concatenate(energies).ravel() + 1e-9))


# A pose is a 2 x 3 affine map from a new frame to the old one, both measured from the centre.


@functools.cache
def _pose(augmentation: Augmentation = IDENTITY) -> np.ndarray:
    turn, zoom, shear, shift, mirror = augmentation
    cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    linear = np.array([[cos, -sin], [sin, cos]]) @ np.array([[-1 if mirror else 1, shear], [0, 1]]) / zoom
    return np.column_stack([linear, shift])


def _as_it_is(grey: Array) -> Array:
    return _pose()


def _moments(grey: Array) -> tuple[Array, Array, Array]:
    """The mass that stands out from the background at each pixel, its centre and its covariance."""
    contrast = np.abs(blurred(grey, 1.5) - np.median(rim(grey))).ravel()
    mass = np.maximum(contrast - 0.3 * contrast.max(), 0).astype(float) + 1e-9
    mass = mass / mass.sum()
    centre = mass @ _POINTS
    offsets = _POINTS.T - centre[:, None]
    return mass, centre, (offsets * mass) @ offsets.T + np.eye(2)


def _about(centre: Array, linear: Array) -> Array:
    return np.concatenate([linear, (centre - _CENTRE)[:, None]], axis=1)


def _upright(grey: Array) -> Array:
    """Centre the object, take out its slant and bring it to a standard size, as is done for handwriting."""
    _, centre, spread = _moments(grey)
    slant, height = spread[0, 1] / spread[1, 1], np.sqrt(spread[1, 1])
    width = np.sqrt(spread[0, 0] - slant * spread[0, 1])
    return _about(
        centre, np.stack([1.2 * np.sqrt(width * height), slant * height, 0, height]).reshape(2, 2) / 13
    )


def _along_axis(grey: Array) -> Array:
    """Centre the object and turn its long axis upright, for things that may lie at any angle."""
    mass, centre, spread = _moments(grey)
    variances, axes = principal_axes(spread)
    along = axes.T @ (_POINTS.T - centre[:, None])
    axes = axes * np.where((along * along * along) @ mass < 0, -1.0, 1.0)
    return _about(
        centre, axes * np.stack([(variances[0] * variances[1]) ** 0.25, np.sqrt(variances[1])]) / 12
    )


@dataclass(frozen=True)
class ShapeGrid:
    """An orientation grid, in a frame that takes out one kind of variation."""

    frame: Callable[[Array], Array]
    cell: int
    blur: float = 1.0
    focus: float = np.inf  # the deviation of a window about the centre, as a share of the side

    def __call__(self, sketches: Array, augmentations: Sequence[Augmentation] = (IDENTITY,)) -> Array:
        """Turn (n, 64, 64) sketches into float16 (n, augmentations, values)."""
        poses = np.stack([_pose(augmentation) for augmentation in augmentations])
        return np.stack([_shape_grids(levels, poses, self) for levels in sketches])


@run_as_graph(0, 1)
def _shape_grids(levels: Array, poses: Array, shape: ShapeGrid) -> Array:
    grey = levels / np.float32(255)
    frame = shape.frame(grey)
    linear = frame[:, :2] @ poses[:, :, :2]
    shifts = _CENTRE + frame[:, 2] + poses[:, :, 2] - linear @ _CENTRE
    posed = warped(grey[None], np.concatenate([linear, shifts[..., None]], axis=2), "border")[0]
    offsets = np.linspace(-0.5, 0.5, SIDE // shape.cell)
    window = np.exp(-0.5 * np.add.outer(offsets**2, offsets**2) / shape.focus**2).astype(np.float32)
    grids = orientation_grid(posed, shape.cell, shape.blur).reshape(-1, window.size * DIRECTIONS)
    return (grids * window.repeat(DIRECTIONS)).astype(np.float16)


central_detail = ShapeGrid(_as_it_is, cell=4, focus=0.21)
mirrored_shape = ShapeGrid(_as_it_is, cell=4, blur=1.7, focus=0.27)
upright_shape = ShapeGrid(_upright, cell=8)
aligned_shape = ShapeGrid(_along_axis, cell=8)
