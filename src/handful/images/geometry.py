"""How images of many shapes are brought to a common frame, chosen from the training images."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal

import cv2
import msgspec
import numpy as np

from handful.graphs import Array, Size, when
from handful.images.resizing import resize

SHORTER_SIDE = 256  # no view looks closer than this, unless --size asks for it
LONGEST_SIDE = 2048
BLUR = 2.5  # pixels; enough to quiet speckle


class Geometry(msgspec.Struct, frozen=True):
    """`whole` keeps the image, `pad` squares it with its background, and `crop` cuts about the centre."""

    mode: Literal["whole", "pad", "crop"]
    side: int  # the crop's side, or else the shorter side that larger images are reduced to

    def apply(self, image: Array) -> Array:
        if self.mode == "crop":
            return centre_square(image, self.side)
        image = resize(image, *self.reduced_size(image.shape[:2]))
        return centre_square(image, np.maximum(*image.shape[:2])) if self.mode == "pad" else image

    def reduced_size(self, size: Sequence[Size]) -> Sequence[Size]:
        """The rows and columns before any padding. A crop reduces nothing."""
        shorter, longer = np.minimum(size[0], size[1]), np.maximum(size[0], size[1])
        decisive = longer if self.mode == "pad" else shorter
        scale = np.minimum(self.side / decisive, LONGEST_SIDE / longer)
        return size if self.mode == "crop" else scaled_down(size, scale)

    def frame_in(self, size: tuple[int, int]) -> tuple[float, float, float, float]:
        """The top, left, height and width of what `apply` gives, as shares of an image of this size."""
        if self.mode == "whole":
            return 0, 0, 1, 1
        height, width = ((self.side if self.mode == "crop" else max(size)) / length for length in size)
        return (1 - height) / 2, (1 - width) / 2, height, width

    def describe(self) -> str:
        return {
            "whole": "Each image is used whole, resized to a square.",
            "pad": "Each image is used whole, padded to a square with its plain background.",
            "crop": f"Each image is cropped to {self.side} x {self.side} pixels about its centre.",
        }[self.mode]


def scaled_down(size: Sequence[Size], scale: Any) -> list[Size]:
    """A `scale` above 1 leaves it as it is."""
    return [np.maximum(1, round(length * np.minimum(scale, 1))) for length in size]


def rim(image: Array) -> Array:
    """The outermost pixels, in a row."""
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def centre_square(image: Array, side: Size) -> Array:
    """Cut a square about the centre, filling what the image does not cover with its rim's median."""
    top, left = (np.maximum(0, (length - side) // 2) for length in image.shape[:2])
    part = image[top : top + side, left : left + side]

    def padded() -> list[Array]:
        square, ground = part, np.median(rim(image), axis=0).astype(image.dtype)
        for axis in (0, 1):
            spare, shape = side - square.shape[axis], square.shape
            before, after = (
                np.broadcast_to(ground, (*shape[:axis], length, *shape[axis + 1 :]))
                for length in (spare // 2, spare - spare // 2)
            )
            square = np.concatenate([before, square, after], axis)
        return [square]

    covers = (part.shape[0] == side) & (part.shape[1] == side)
    return when(covers, lambda: [part], padded)[0].reshape(side, side, image.shape[2])


def has_plain_background(images: Sequence[np.ndarray]) -> bool:
    """Whether most images are objects cut out on an even ground, so that padding adds no edge."""
    rims = (rim(image).astype(np.int16) for image in images)
    evenness = [np.mean(np.abs(pixels - np.median(pixels, axis=0)) <= 8) for pixels in rims]
    return bool(np.median(evenness) > 0.85)


def are_speckled_chips(images: Iterable[np.ndarray]) -> bool:
    """Whether grey images show what radar chips do: a bright target amid fine, even speckle."""
    return bool(np.mean([_is_speckled_chip(image[..., 0].astype(np.float32)) for image in images]) > 0.7)


def _is_speckled_chip(amplitude: np.ndarray) -> bool:
    if min(amplitude.shape) < 32:
        return False
    smooth = cv2.GaussianBlur(amplitude, (0, 0), BLUR)
    distance = _distance_from_centre(amplitude.shape)
    outer = distance > 0.7
    level, grain = amplitude[outer].mean(), amplitude[outer].std()
    # Speckle's deviation is about half its mean (Rayleigh), and most of it goes with a light blur.
    speckled = 0.25 * level < grain < 1.2 * level and smooth[outer].std() < 0.6 * grain
    # The target stands alone near the centre. Spots all over a noisy field are no chip.
    peak = smooth[distance <= 0.5].max() - level
    return bool(speckled and peak > 3 * grain and smooth[outer].max() - level < 0.5 * peak)


def _distance_from_centre(shape: tuple[int, ...]) -> np.ndarray:
    """0 at the centre and 1 at the edges, in square rings."""
    return np.asarray(np.maximum.outer(*(np.abs(np.linspace(-1, 1, length)) for length in shape[:2])))


def chip_side(chips: Sequence[np.ndarray]) -> int:
    """The side of a centre crop that holds the targets and their shadows, and little more clutter.

    Where the targets allow, it fits inside every chip, so that a chip's size says nothing of its class.
    """
    reaches = [_target_reach(chip.mean(axis=2, dtype=np.float32)) for chip in chips]
    if np.median(reaches) == 0:  # no targets: these are tiles of terrain or sea
        return int(np.median([min(chip.shape[:2]) for chip in chips]))
    side = 2 * np.quantile(reaches, 0.75)
    return int(min(max(32, 8 * np.ceil(side / 8)), max(max(chip.shape[:2]) for chip in chips)))


def _target_reach(chip: np.ndarray) -> float:
    """How far from the centre the patch about the brightest spot extends, bright or dark, in pixels."""
    smooth = cv2.GaussianBlur(chip, (0, 0), BLUR)
    distance = _distance_from_centre(chip.shape)
    clutter = smooth[distance > 0.7]
    level = np.median(clutter)
    deviation = (smooth - level) / (1.5 * np.median(np.abs(clutter - level)) + 1e-6)
    peak = np.argmax(np.where(distance <= 0.7, deviation, 0))
    if deviation.flat[peak] < 6:
        return 0
    unusual = cv2.dilate((np.abs(deviation) > 3).astype(np.uint8), np.ones((5, 5), np.uint8))
    patches = cv2.connectedComponents(unusual)[1]
    return float(np.abs(np.argwhere(patches == patches.flat[peak]) - np.array(chip.shape) / 2).max())
