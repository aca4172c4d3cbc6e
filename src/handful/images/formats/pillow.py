"""The everyday formats, through Pillow, with other decoders only where Pillow would cut values to 8 bits."""

import logging
import os
import struct
import threading
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageMode

from handful.images.capture import capture_in
from handful.images.formats.imagej import display_table
from handful.images.limits import DEFLATE_RATIO, check_claim, check_size
from handful.images.picture import Picture, several_frames, upright
from handful.images.profiles import from_inks

# imagecodecs logs libpng's remarks about sound files.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

_opening = threading.Lock()
_PLUGINS = {
    "AVIF": "Avif",
    "BMP": "Bmp",
    "GIF": "Gif",
    "JPEG": "Jpeg",
    "JPEG 2000": "Jpeg2K",
    "PNG": "Png",
    "PNM": "Ppm",
    "TIFF": "Tiff",
    "WebP": "WebP",
}
# The most pixels that one byte of a file can stand for; the newer formats have no such bound.
_PIXELS_PER_BYTE = {"BMP": 128, "GIF": 4096, "JPEG": 1024, "PNG": 8 * DEFLATE_RATIO, "PNM": 8}
_PLAIN_MODES = ("L", "LA", "RGB", "RGBA", "I", "F", "I;16", "I;16B", "I;16L", "I;16N")


def decode(file: BinaryIO, format: str, *, at_least: int | None = None) -> Picture:
    image = _opened(file, _PLUGINS[format])
    columns, rows = image.size
    is_deep = _may_be_deep(image, format)
    # A progressive JPEG is held whole, whatever the scale that it is decoded at.
    _check_size(image, is_deep, at_least if format == "JPEG" and not image.info.get("progressive") else None)
    if format in _PIXELS_PER_BYTE:
        check_claim(rows * columns / _PIXELS_PER_BYTE[format], os.fstat(file.fileno()).st_size)
    if format != "TIFF":
        _refuse_frames(image)

    if format == "BMP":
        image.info["icc_profile"] = _bmp_profile(file)
    if is_deep:
        deep = _deep_pixels(image, file, format)
        has_alpha = deep.ndim == 3 and deep.shape[2] in (2, 4)
        profile = None if format == "JPEG 2000" else image.info.get("icc_profile")  # its decoder converts
        return Picture.of(
            upright(deep, _orientation(image)), format, alpha="yes" if has_alpha else "no", profile=profile
        )
    if at_least is None:
        return _loaded(image, format)
    image.draft(None, (at_least, at_least))
    turned = _orientation(image) in (5, 6, 7, 8)
    return replace(_loaded(image, format), size=(columns, rows) if turned else (rows, columns))


def _opened(file: BinaryIO, plugin: str) -> ImageFile.ImageFile:
    """Pillow's size limit is lower than ours and process-wide, so it is lifted only to read a header."""
    opener: type[ImageFile.ImageFile] = getattr(
        import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile"
    )
    with _opening:
        limit, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
        try:
            return opener(file)
        finally:
            Image.MAX_IMAGE_PIXELS = limit


def from_pillow(image: Image.Image) -> Picture:
    """Read an image that the caller opened."""
    _check_size(image)
    if image.format not in ("MPO", "HEIF") and image.tell() == 0:  # a later frame was chosen on purpose
        _refuse_frames(image)
    return _loaded(image, {"MPO": "JPEG", "WEBP": "WebP", None: "array"}.get(image.format, str(image.format)))


def _check_size(image: Image.Image, is_deep: bool = False, at_least: int | None = None) -> None:
    mode = ImageMode.getmode(image.mode)
    bands = max(len(mode.bands), (3 if image.mode == "P" else 1) + image.has_transparency_data)
    value_bytes = 2 if is_deep else np.dtype(mode.typestr).itemsize
    check_size(image.height, image.width, bands, value_bytes, at_least=at_least)


def _bmp_profile(file: BinaryIO) -> bytes | None:
    """Pillow passes over the profile that a version 5 header points to."""
    file.seek(14)
    header_bytes, space, offset, length = struct.unpack("<I52x4s52xII", file.read(120).ljust(120))
    if header_bytes != 124 or space != b"DEBM":
        return None
    file.seek(14 + offset)
    return file.read(min(length, os.fstat(file.fileno()).st_size))


def _refuse_frames(image: Image.Image) -> None:
    if getattr(image, "is_animated", False):
        raise several_frames("a stack of pages" if image.format == "TIFF" else "an animation")


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError):  # viewers show the pixels as stored when the EXIF block is damaged
        return None


def _loaded(image: Image.Image, format: str) -> Picture:
    table = _display_table(image) if image.format == "TIFF" and image.mode in ("L", "P") else None
    image.load()  # before the orientation is read: Pillow turns a TIFF as it loads, and drops the tag
    orientation = _orientation(image)
    if image.mode.startswith("I") and "transparency" in image.info:
        grey = np.asarray(image)
        return Picture.of(
            upright(np.where(grey == image.info["transparency"], 65535, grey), orientation), format
        )
    if table is not None:
        stored = np.asarray(image) if image.mode == "P" else ~np.asarray(image)  # Pillow has inverted it
        return Picture.of(upright(stored, orientation), format, display_table=table)
    plain = _in_plain_mode(image)
    pixels = np.asarray(plain)
    if image.format == "PPM" and plain.mode == "I":
        pixels = pixels.astype(np.uint16)
    profile = None if image.mode in ("CMYK", "LAB") else image.info.get("icc_profile")
    return Picture.of(
        upright(pixels, orientation),
        format,
        alpha="yes" if "A" in plain.mode else "no",
        profile=profile,
        capture=capture_in(image.getexif),
    )


def _display_table(tiff: Any) -> np.ndarray | None:
    names = ("ImageDescription", "PhotometricInterpretation", "ColorMap", "BitsPerSample")
    try:
        description, photometric, colormap, bits = (tiff.tag_v2.get(ExifTags.Base[name]) for name in names)
    except ValueError:  # Pillow reads tags on demand, and has closed the file of an image that is loaded
        if not tiff.filename:  # a closed stream
            return None
        with Path(tiff.filename).open("rb") as file:
            return _display_table(_opened(file, "Tiff"))
    return display_table(description, photometric, colormap, bits and bits[0])


def _in_plain_mode(image: Image.Image) -> Image.Image:
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        return from_inks(image)
    grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        mode = "LA" if grey else "RGBA"
    else:
        mode = image.mode if image.mode in _PLAIN_MODES else "L" if grey else "RGB"
    return image if mode == image.mode else image.convert(mode)


def _may_be_deep(image: ImageFile.ImageFile, format: str) -> bool:
    """Whether it may have more bits than Pillow would keep."""
    layout = image.tile[0].args if image.tile else None
    if format == "PNM":
        return image.mode == "RGB" and isinstance(layout, tuple) and layout[-1] > 255
    if format == "JPEG 2000":
        return image.mode in ("RGB", "RGBA", "LA", "I;16")
    return format == "PNG" and layout in ("RGB;16B", "RGBA;16B", "LA;16B")


def _deep_pixels(image: Any, file: BinaryIO, format: str) -> np.ndarray:
    file.seek(0)
    if format != "PNM":
        import imagecodecs

        return np.asarray(
            (imagecodecs.png_decode if format == "PNG" else imagecodecs.jpeg2k_decode)(file.read())
        )
    import cv2

    pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None:
        raise ValueError("not enough image data")
    white = image.tile[0].args[-1]
    return np.asarray(np.rint(pixels[..., ::-1] * (65535 / white)).clip(0, 65535), np.uint16)
