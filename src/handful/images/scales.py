"""Recognises the standard scales that programs store a displayable image on."""

import numpy as np

from handful.errors import UnreadableImageError

FULL_SCALES = (1, 255, 4095, 65535)
OVERSHOOT = 0.25  # how far resampling may ring past the ends of a scale
_SAMPLE_PIXELS = 20_000


def sample(pixels: np.ndarray) -> np.ndarray:
    """Return up to about 20,000 evenly spread pixels as (pixels, bands), in float64."""
    flat = pixels.reshape(-1, pixels.shape[2])
    step = len(flat) // _SAMPLE_PIXELS + 1
    while np.gcd(step, pixels.shape[1]) > 1:  # or the sample would keep to a few columns
        step += 1
    return flat[::step].astype(np.float64)


def eight_bit_original(pixels: np.ndarray) -> np.ndarray | None:
    """Return the 8-bit image that `pixels` is an exact copy of, times 257 or 256 or divided by 255."""
    if pixels.dtype == np.uint8:
        return pixels
    glimpse = sample(pixels)
    for step in (257, 256, 1 / 255) if pixels.dtype.kind == "f" else (257, 256):
        if _levels(glimpse, step) is not None and (levels := _levels(pixels, step)) is not None:
            return levels
    return None


def _levels(values: np.ndarray, step: float) -> np.ndarray | None:
    exact = values.astype(np.float32) / np.float32(step)
    levels = np.rint(exact)
    if levels.min() >= 0 and levels.max() <= 255 and np.abs(exact - levels).max() < 1e-3:
        return levels.astype(np.uint8)
    return None


def guess_full_scale(pixels: np.ndarray, dimmest: float) -> float:
    """Find the value that is white in an image whose kind the training set did not hold.

    `dimmest` is the peak of the darkest training image, from 0 to 1.
    """
    low, peak = float(pixels.min()), float(pixels.max())
    whole = pixels.dtype.kind != "f" or bool((pixels == np.rint(pixels)).all())
    slack = 0 if whole else OVERSHOOT
    scales = FULL_SCALES if pixels.dtype.kind == "f" else FULL_SCALES[1:]
    scale = next((scale for scale in scales if peak <= scale * (1 + slack)), None)
    if scale is not None and whole and low >= 0:
        if scale > 255 and peak <= scale // 4 and peak / scale < dimmest / 2:
            return scale // 4  # 10 or 14 bits
        return 4080 if scale == 4095 and not (pixels % 16).any() else scale
    if scale in (1, 255) and low >= -slack * scale and (scale == 1 or peak >= 32):
        # Where every training image was stretched to peak at white, unstretched amplitudes must not pass.
        unstretched = pixels.shape[2] == 1 and dimmest > 0.9 and low < peak < 0.75 * scale
        if not unstretched:
            return scale
    raise UnreadableImageError(
        f"its values run from {low:.4g} to {peak:.4g}, which is not the scale of the training images; "
        "convert it as they were converted, or train on images like this one"
    )
