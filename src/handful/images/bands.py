"""Chooses an image's bands, and turns radar's I and Q bands into magnitudes."""

import re
from dataclasses import replace
from functools import lru_cache

import numpy as np

from handful.errors import InputError, UnreadableImageError
from handful.images.picture import Picture, composite, looks_like_alpha
from handful.images.profiles import in_srgb

Terms = tuple[tuple[int, ...], ...]
_TERM = re.compile(r"([1-9][0-9]{0,3})(?:\+([1-9][0-9]{0,3})j)?")
_NO_DATA_MARKS = (-9999, -32768, -99999)
_LARGEST_MEASUREMENT = 1e30  # GIS programs mark missing values with the ends of float32


@lru_cache
def parse_bands(bands: str) -> Terms | str:
    """Return "all", "iq", or for each band to make, the one or two (I, Q) bands it comes from, from 0.

    >>> parse_bands("4,3,2"), parse_bands("1+2j"), parse_bands("IQ")
    (((3,), (2,), (1,)), ((0, 1),), 'iq')
    """
    text = "".join(str(bands).lower().split())
    if text in ("all", "iq"):
        return text
    matches = [_TERM.fullmatch(term) for term in text.split(",")]
    terms = tuple(tuple(int(band) - 1 for band in match.groups() if band) for match in matches if match)
    if len(terms) < len(matches):
        raise InputError(
            f"--bands {bands!r} is not understood. Give band numbers counted from 1 (4,3,2), 'all', "
            "'iq' for radar bands in the order I,Q,I,Q, or the pairs themselves (1+3j,2+4j)."
        )
    return terms


def finish(picture: Picture, bands: str | None) -> Picture:
    """Bring a freshly decoded picture to its final form: real values, sRGB, no alpha, the chosen bands."""
    pixels, radar = picture.pixels, picture.radar
    pixels = pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
    choice = None if bands is None else parse_bands(bands)
    if pixels.dtype.kind == "b":
        pixels = (pixels != 0) * np.uint8(255)
    elif pixels.dtype.kind == "c":
        pixels, radar = np.abs(pixels), True
    if picture.profile:
        pixels = in_srgb(pixels, picture.profile)
    if picture.alpha == "yes" or (picture.alpha == "maybe" and choice is None and looks_like_alpha(pixels)):
        pixels = composite(pixels)
    pixels = _mark_missing(pixels)

    if choice == "iq" and not radar:
        choice = _consecutive_pairs(pixels.shape[2])
    if isinstance(choice, tuple):
        pixels = _choose(pixels, choice)
        radar = radar or all(len(term) == 2 for term in choice)
    elif choice is None and _may_be_iq(pixels):
        raise UnreadableImageError(
            f"its {pixels.shape[2]} bands swing about zero, as radar's I and Q bands do; pass --bands iq "
            "to use their magnitudes, or --bands all to use them as they are"
        )
    if pixels.dtype.kind == "f" and np.isnan(pixels).all():
        raise UnreadableImageError("every pixel is NaN or marked as no data; replace or remove it")
    return replace(picture, pixels=np.ascontiguousarray(pixels), radar=radar, alpha="no", profile=None)


def without(pixels: np.ndarray, missing: np.ndarray) -> np.ndarray:
    """Return `pixels` with NaN where `missing` is true."""
    if not missing.any():
        return pixels
    return np.where(missing, np.nan, pixels.astype(np.result_type(pixels, np.float32), copy=False))


def _mark_missing(pixels: np.ndarray) -> np.ndarray:
    if pixels.dtype.kind == "u":
        return pixels
    if pixels.dtype == np.float16:
        pixels = pixels.astype(np.float32)
    if pixels.dtype.kind == "f":
        pixels = without(pixels, np.abs(pixels) > _LARGEST_MEASUREMENT)
    lowest = np.fmin.reduce(pixels, axis=None)
    if float(lowest) in _NO_DATA_MARKS:
        marked = pixels == lowest
        if not (~marked & (pixels < lowest / 2)).any():  # a mark stands far from the real values
            return without(pixels, marked)
    return pixels


def _consecutive_pairs(count: int) -> Terms:
    if count % 2:
        raise UnreadableImageError(
            f"--bands iq needs pairs of bands and it has {count}; name the pairs, as in --bands 1+2j"
        )
    return tuple((band, band + 1) for band in range(0, count, 2))


def _choose(pixels: np.ndarray, terms: Terms) -> np.ndarray:
    highest = max(max(term) for term in terms) + 1
    if highest > pixels.shape[2]:
        raise UnreadableImageError(
            f"--bands asks for band {highest} and it has {pixels.shape[2]}; give an image with the same bands"
        )
    planes = [
        pixels[..., term[0]]
        if len(term) == 1
        else np.hypot(pixels[..., term[0]], pixels[..., term[1]], dtype=np.float32)
        for term in terms
    ]
    return np.stack(planes, axis=2)


def _may_be_iq(pixels: np.ndarray) -> bool:
    """Under a random phase, I and Q are each negative half of the time."""
    if pixels.dtype.kind == "u" or pixels.shape[2] % 2:
        return False
    negative, positive = (pixels < 0).sum(axis=(0, 1)), (pixels > 0).sum(axis=(0, 1))
    balanced = 2 * np.minimum(negative, positive) > np.maximum(negative, positive)
    return bool(balanced.reshape(-1, 2).all(axis=1).any())
