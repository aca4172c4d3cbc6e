"""One decoded image, and the steps that every format shares: orientation and transparency."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from handful.errors import UnreadableImageError
from handful.images.capture import UNKNOWN, Capture

# What the last band is. TIFF writers tag a fourth band as alpha unasked, so that tag is only a "maybe".
Alpha = Literal["no", "yes", "maybe"]


@dataclass(frozen=True, eq=False)
class Picture:
    """An image in its own values. Missing values are NaN."""

    pixels: np.ndarray  # (rows, columns, bands)
    size: tuple[int, int]  # (rows, columns) at full resolution, even when `pixels` was decoded smaller
    format: str
    radar: bool = False  # the values are known to be radar magnitudes
    alpha: Alpha = "no"  # always "no" once an `Item` has read it
    channels: bool = False  # the bands were recorded one by one, as stains are, and are not a colour's parts
    profile: bytes | None = None  # the ICC profile, until an `Item` has converted the colours
    display_table: np.ndarray | None = None  # how ImageJ shows each value; it is no part of the values
    capture: Capture = UNKNOWN

    @classmethod
    def of(cls, pixels: np.ndarray, format: str, **facts: Any) -> "Picture":
        """Wrap pixels that were decoded at full resolution, with or without a band axis."""
        return cls(np.atleast_3d(pixels), (pixels.shape[0], pixels.shape[1]), format, **facts)


def several_frames(what: str) -> UnreadableImageError:
    return UnreadableImageError(f"it is {what}, not one image; save the frames as separate files")


def several_pages(count: int, pages: str = "pages") -> UnreadableImageError:
    return UnreadableImageError(
        f"it is a stack of {count} {pages}, not one image; save the {pages} as separate files, "
        "or pass --bands all if they are the bands of one image"
    )


def upright(pixels: np.ndarray, orientation: object) -> np.ndarray:
    """Undo an EXIF or TIFF orientation. Anything but 2 to 8 means that there is nothing to undo."""
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        pixels = pixels[:, ::-1]
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels


def _opaque(pixels: np.ndarray) -> float:
    if pixels.dtype.kind == "f":
        return 255 if pixels[..., -1].max() == 255 else 1
    return 65535 if pixels.dtype == np.uint16 else 255


def looks_like_alpha(pixels: np.ndarray) -> bool:
    """Tell transparency from a measurement such as infrared, which is seldom at either end of its range."""
    last, opaque = pixels[..., -1], _opaque(pixels)
    if last.max() != opaque or last.min() < 0:
        return False
    return bool(np.mean((last == 0) | (last == opaque)) >= 0.25)


def composite(pixels: np.ndarray, *, premultiplied: bool = False) -> np.ndarray:
    """Lay an image whose last band is alpha on white, or on black if all that shows of it is white."""
    colour, alpha, white = pixels[..., :-1], pixels[..., -1:], _opaque(pixels)
    if alpha.min() == white:
        return colour
    shown = np.empty_like(colour)
    for start in range(0, len(pixels), 256):  # in strips, to keep the float copies small
        strip = slice(start, start + 256)
        cover = alpha[strip].astype(np.float32) / white
        blend = colour[strip] * (1 if premultiplied else cover) + white * (1 - cover)
        shown[strip] = blend if pixels.dtype.kind == "f" else np.rint(blend.clip(0, white))
    if shown.min() == white and alpha.min() < alpha.max():
        shown[:] = alpha
    return shown
