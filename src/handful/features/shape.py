"""Grids of gradient orientations (HOG; Dalal and Triggs, 2005), and the frames that they are taken in."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from handful.features.augmentations import IDENTITY, Augmentation
from handful.images.geometry import resize, rim

SIDE = 64
DIRECTIONS = 12
_ANGLES = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
_UNIT_VECTORS = np.stack([np.cos(_ANGLES), np.sin(_ANGLES)]).astype(np.float32)
_CENTRE = np.full(2, (SIDE - 1) / 2)
_POINTS = np.indices((SIDE, SIDE), float)[::-1].reshape(2, -1).T  # (x, y), for OpenCV


def sketch(image: np.ndarray, side: int = SIDE) -> np.ndarray:
    """The image as a small grey square, uint8 (side, side)."""
    small = resize(image, side, side)
    if small.shape[2] == 3:
        return cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    return np.asarray(np.rint(small.mean(axis=2)), np.uint8)


def orientation_grid(grey: np.ndarray, cell: int = 8, blur: float = 1.0) -> np.ndarray:
    """Gradient energy in 12 directions for each cell, relative to the energy around that cell.

    A gradient g at angle t from a direction gives it `|g|^2 max(cos t, 0)^4`. Cells are blurred into
    their neighbours, so a small shift changes the result only a little.

    Parameters
    ----------
    grey : float32 array of shape (side, side), in [0, 1]
    cell : int
        A cell's side in pixels.
    blur : float
        The deviation, in pixels, of the smoothing before the gradient.

    Returns
    -------
    float32 array of shape (side // cell, side // cell, 12). Direction 0 points along the rows, to the
    right, and direction 3 down the columns.

    Examples
    --------
    >>> int(orientation_grid(np.tile(np.linspace(0, 1, 64, dtype=np.float32), (64, 1)))[4, 4].argmax())
    0
    """
    smooth = cv2.GaussianBlur(grey, (0, 0), blur)
    right, down = cv2.Sobel(smooth, -1, 1, 0, ksize=1), cv2.Sobel(smooth, -1, 0, 1, ksize=1)
    root = np.sqrt(np.sqrt(right * right + down * down)) + np.float32(1e-6)
    energy = _UNIT_VECTORS.T @ np.stack([right / root, down / root]).reshape(2, -1)
    np.maximum(energy, 0, out=energy)
    energy *= energy
    energy *= energy
    pooling = _pooling(len(grey), cell)
    grid = (pooling @ energy.reshape(DIRECTIONS, *grey.shape) @ pooling.T).transpose(1, 2, 0)
    total = grid.mean(axis=2)
    around = 0.9 * cv2.GaussianBlur(total, (0, 0), len(total) / 8) + 0.1 * total.mean() + 1e-6
    return np.asarray((grid / around[..., None] + 1e-12) ** 0.4, np.float32)


@functools.cache
def _pooling(side: int, cell: int) -> np.ndarray:
    return gaussian_cells(side, max(1, side // cell), 0.67)


def gaussian_cells(length: int, cells: int, width: float) -> np.ndarray:
    """(cells, length) weights that average positions into overlapping cells; `width` is in cells."""
    offsets = (np.arange(length) + 0.5) * cells / length - (np.arange(cells)[:, None] + 0.5)
    weights = np.exp(-0.5 * (offsets / width) ** 2) * (np.abs(offsets) < 4 * width + cells / length)
    return np.asarray(weights / weights.sum(axis=1, keepdims=True), np.float32)


def hog(image: np.ndarray, size: int) -> np.ndarray:
    """The orientation grid of the image at `size` x `size`, in cells of 8 pixels."""
    return orientation_grid(sketch(image, size) / np.float32(255)).ravel()


# A pose is a 2 x 3 affine map from a new frame to the old one, both measured from the centre.


@functools.cache
def _pose(augmentation: Augmentation = IDENTITY) -> np.ndarray:
    turn, zoom, shear, shift, mirror = augmentation
    cos, sin = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    linear = np.array([[cos, -sin], [sin, cos]]) @ np.array([[-1 if mirror else 1, shear], [0, 1]]) / zoom
    return np.column_stack([linear, shift])


def _as_it_is(grey: np.ndarray) -> np.ndarray:
    return _pose()


def _moments(grey: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mass that stands out from the background at each pixel, its centre and its covariance."""
    contrast = np.abs(cv2.GaussianBlur(grey, (0, 0), 1.5) - np.median(rim(grey))).ravel()
    mass = np.maximum(contrast - 0.3 * contrast.max(), 0).astype(float) + 1e-9
    mass /= mass.sum()
    centre = mass @ _POINTS
    offsets = _POINTS - centre
    return mass, centre, (offsets.T * mass) @ offsets + np.eye(2)


def _upright(grey: np.ndarray) -> np.ndarray:
    """Centre the object, take out its slant and bring it to a standard size, as is done for handwriting."""
    _, centre, spread = _moments(grey)
    slant, height = spread[0, 1] / spread[1, 1], np.sqrt(spread[1, 1])
    width = np.sqrt(spread[0, 0] - slant * spread[0, 1])
    linear = np.array([[1.2 * np.sqrt(width * height), slant * height], [0, height]]) / 13
    return np.column_stack([linear, centre - _CENTRE])


def _along_axis(grey: np.ndarray) -> np.ndarray:
    """Centre the object and turn its long axis upright, for things that may lie at any angle."""
    mass, centre, spread = _moments(grey)
    variances, axes = np.linalg.eigh(spread)
    along = (_POINTS - centre) @ axes
    axes = axes * np.where(mass @ (along * along * along) < 0, -1, 1)
    linear = axes * np.array([variances.prod() ** 0.25, np.sqrt(variances[1])]) / 12
    return np.column_stack([linear, centre - _CENTRE])


@dataclass(frozen=True, eq=False)
class ShapeGrid:
    """An orientation grid, in a frame that takes out one kind of variation."""

    frame: Callable[[np.ndarray], np.ndarray]
    cell: int
    blur: float = 1.0
    focus: float = np.inf  # the deviation of a window about the centre, as a share of the side

    def __call__(
        self, sketches: np.ndarray, augmentations: Sequence[Augmentation] = (IDENTITY,)
    ) -> np.ndarray:
        """Turn (n, 64, 64) sketches into float16 (n, augmentations, values)."""
        offsets = np.linspace(-0.5, 0.5, SIDE // self.cell)
        window = np.exp(-0.5 * np.add.outer(offsets**2, offsets**2) / self.focus**2).astype(np.float32)
        poses = [_pose(augmentation) for augmentation in augmentations]
        rows = np.empty((len(sketches), len(poses), window.size * DIRECTIONS), np.float16)
        for image_rows, levels in zip(rows, sketches, strict=True):
            grey = levels / np.float32(255)
            frame = self.frame(grey)
            for row, pose in zip(image_rows, poses, strict=True):
                grid = orientation_grid(_warp(grey, frame, pose), self.cell, self.blur)
                row[:] = (grid * window[..., None]).ravel()
        return rows


def _warp(grey: np.ndarray, frame: np.ndarray, pose: np.ndarray) -> np.ndarray:
    linear = frame[:, :2] @ pose[:, :2]
    affine = np.column_stack([linear, _CENTRE + frame[:, 2] + pose[:, 2] - linear @ _CENTRE])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(grey, affine, (SIDE, SIDE), flags=flags, borderMode=cv2.BORDER_REPLICATE)


central_detail = ShapeGrid(_as_it_is, cell=4, focus=0.21)
mirrored_shape = ShapeGrid(_as_it_is, cell=4, blur=1.7, focus=0.27)
upright_shape = ShapeGrid(_upright, cell=8)
aligned_shape = ShapeGrid(_along_axis, cell=8)
