"""Converts colours from a file's ICC profile to sRGB, which files without a profile are taken to be in."""

import io
from functools import lru_cache

import numpy as np
from PIL import Image, ImageCms

_ROUNDING = 3  # levels; the many profiles that stand for sRGB approximate its curve this closely
_INTENT, _FLAGS = ImageCms.Intent.RELATIVE_COLORIMETRIC, ImageCms.Flags.BLACKPOINTCOMPENSATION
_SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def in_srgb(pixels: np.ndarray, profile: bytes) -> np.ndarray:
    """Convert the first three bands of an 8-bit or 16-bit image. Floats may be on any scale, and stay."""
    is_colour = pixels.shape[2] >= 3 and pixels.dtype in (np.uint8, np.uint16)
    transform = _transform(profile) if is_colour else None
    if transform is None:
        return pixels
    converted = pixels.copy()
    for start in range(0, len(pixels), 1024):  # in strips, to keep the further copies small
        strip = converted[start : start + 1024, :, :3]
        strip[:] = _apply(transform, strip) if pixels.dtype == np.uint8 else _apply_deep(profile, strip)
    return converted


def from_inks(image: Image.Image) -> Image.Image:
    """Convert a CMYK image that has a profile."""
    try:
        inks = ImageCms.ImageCmsProfile(io.BytesIO(image.info["icc_profile"]))
        shown = ImageCms.profileToProfile(image, inks, ImageCms.createProfile("sRGB"), outputMode="RGB")
    except (OSError, ImageCms.PyCMSError):  # often an RGB profile left over from before the conversion
        shown = None
    return shown or image.convert("RGB")


@lru_cache(maxsize=16)
def _transform(profile: bytes) -> ImageCms.ImageCmsTransform | None:
    """None for sRGB under any name, and for a damaged or non-RGB profile, which viewers pass over too."""
    try:
        transform = ImageCms.buildTransform(
            io.BytesIO(profile), io.BytesIO(_SRGB), "RGB", "RGB", _INTENT, _FLAGS
        )
    except ImageCms.PyCMSError:
        return None
    colours = 17 * np.indices((16, 16, 16), np.uint8).reshape(3, 64, 64).transpose(1, 2, 0)
    return transform if np.abs(_apply(transform, colours).astype(int) - colours).max() > _ROUNDING else None


def _apply(transform: ImageCms.ImageCmsTransform, colours: np.ndarray) -> np.ndarray:
    return np.asarray(transform.apply(Image.fromarray(colours)))


def _apply_deep(profile: bytes, colours: np.ndarray) -> np.ndarray:
    """Pillow has no 16-bit colour."""
    from imagecodecs import cms_transform

    return cms_transform(
        np.ascontiguousarray(colours),
        profile,
        _SRGB,
        colorspace="rgb",
        outcolorspace="rgb",
        intent=_INTENT,
        flags=_FLAGS,
    )
