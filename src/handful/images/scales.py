"""Recognises the standard scales that programs store a displayable image on."""

import numpy as np

from handful.errors import UnreadableImageError

FULL_SCALES = (1, 255, 4095, 65535)
OVERSHOOT = 0.25  # how far resampling may ring past the ends of a scale
_SAMPLE_PIXELS = 20_000
FAINTEST_FRACTIONS = 32  # fractions that peak between 1 and this are measurements, not a 0 to 255 image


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
    if levels.min() >= 0 and levels.max() <= 255 and (np.abs(exact - levels) <= 1e-6 * levels).all():
        return np.asarray(levels, np.uint8)
    return None


def is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool((values == np.rint(values)).all())


def guess_full_scale(pixels: np.ndarray, dimmest: float, stretched: bool) -> float:
    """Find the value that is white in an image whose kind the training set did not hold.

    `dimmest` is the peak of the darkest training image, from 0 to 1. If training images were
    `stretched` to peak at white, amplitudes that were not are refused.
    """
    low, peak, whole = float(pixels.min()), float(pixels.max()), is_whole(pixels)
    slack = 0 if whole else OVERSHOOT
    scales = FULL_SCALES[:2] if not whole else FULL_SCALES if pixels.dtype.kind == "f" else FULL_SCALES[1:]
    scale = next((scale for scale in scales if -slack * scale <= low and peak <= (1 + slack) * scale), None)
    if scale is None or (not whole and scale == 255 and peak < FAINTEST_FRACTIONS):
        raise foreign_scale(pixels)
    if whole and scale <= 255:
        return scale
    if scale == 4095 and not (pixels % 16).any():
        return 255 * 16
    if stretched and peak != scale and _looks_like_amplitudes(pixels):
        raise foreign_scale(pixels)
    if whole and peak <= scale // 4 and peak / scale < dimmest / 2:
        return scale // 4  # 10 or 14 bits
    return scale


def foreign_scale(pixels: np.ndarray) -> UnreadableImageError:
    return UnreadableImageError(
        f"its values run from {pixels.min():.4g} to {pixels.max():.4g}, which is not the scale of the "
        "training images; convert it as they were converted, or train on images like this one"
    )


def _looks_like_amplitudes(pixels: np.ndarray) -> bool:
    """One band of faint clutter under a few bright returns."""
    return pixels.shape[2] == 1 and bool(0 < np.median(sample(pixels)) < pixels.max() / 5)
