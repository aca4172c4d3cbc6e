"""The everyday formats, through Pillow, with other decoders only where Pillow would cut values to 8 bits."""

import io
import logging
import os
from dataclasses import replace
from importlib import import_module
from typing import BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageFile

from handful.images.limits import DEFLATE_RATIO, check_claim, check_size
from handful.images.picture import Picture, several_frames, upright

# imagecodecs logs libpng's remarks about sound files.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())

# Opening through the format's own class puts our size limit in place of Pillow's lower, process-wide one.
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
    plugin = _PLUGINS[format]
    opener = getattr(import_module(f"PIL.{plugin}ImagePlugin"), f"{plugin}ImageFile")
    image: ImageFile.ImageFile = opener(file)
    columns, rows = image.size
    check_size(rows, columns)
    if format in _PIXELS_PER_BYTE:
        check_claim(rows * columns / _PIXELS_PER_BYTE[format], os.fstat(file.fileno()).st_size)
    if format != "TIFF":
        _refuse_frames(image)

    deep = _deep_pixels(image, file, format)
    if deep is not None:
        has_alpha = deep.ndim == 3 and deep.shape[2] in (2, 4)
        return Picture.of(upright(deep, _orientation(image)), format, alpha="yes" if has_alpha else "no")
    if at_least is None:
        return _loaded(image, format)
    image.draft(None, (at_least, at_least))
    turned = _orientation(image) in (5, 6, 7, 8)
    return replace(_loaded(image, format), size=(columns, rows) if turned else (rows, columns))


def from_pillow(image: Image.Image) -> Picture:
    """Read an image that the caller opened."""
    check_size(image.height, image.width)
    if image.format not in ("MPO", "HEIF") and image.tell() == 0:  # a later frame was chosen on purpose
        _refuse_frames(image)
    return _loaded(image, {"MPO": "JPEG", "WEBP": "WebP", None: "array"}.get(image.format, str(image.format)))


def _refuse_frames(image: Image.Image) -> None:
    if getattr(image, "is_animated", False):
        raise several_frames("a stack of pages" if image.format == "TIFF" else "an animation")


def _orientation(image: Image.Image) -> object:
    try:
        return image.getexif().get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError):  # viewers show the pixels as stored when the EXIF block is damaged
        return None


def _loaded(image: Image.Image, format: str) -> Picture:
    image.load()  # before the orientation is read: Pillow turns a TIFF as it loads, and drops the tag
    orientation = _orientation(image)
    if image.mode.startswith("I") and "transparency" in image.info:
        grey = np.asarray(image)
        return Picture.of(
            upright(np.where(grey == image.info["transparency"], 65535, grey), orientation), format
        )
    plain = _in_plain_mode(image)
    pixels = np.asarray(plain)
    if image.format == "PPM" and plain.mode == "I":
        pixels = pixels.astype(np.uint16)
    return Picture.of(upright(pixels, orientation), format, alpha="yes" if "A" in plain.mode else "no")


def _in_plain_mode(image: Image.Image) -> Image.Image:
    if image.mode == "CMYK" and image.info.get("icc_profile"):
        return _from_inks(image)
    grey = image.mode in ("1", "L", "LA", "La")
    if image.has_transparency_data:
        mode = "LA" if grey else "RGBA"
    else:
        mode = image.mode if image.mode in _PLAIN_MODES else "L" if grey else "RGB"
    return image if mode == image.mode else image.convert(mode)


def _from_inks(image: Image.Image) -> Image.Image:
    from PIL import ImageCms

    try:
        inks = ImageCms.ImageCmsProfile(io.BytesIO(image.info["icc_profile"]))
        shown = ImageCms.profileToProfile(image, inks, ImageCms.createProfile("sRGB"), outputMode="RGB")
    except (OSError, ImageCms.PyCMSError):  # often an RGB profile left over from before the conversion
        shown = None
    return shown or image.convert("RGB")


def _deep_pixels(image: ImageFile.ImageFile, file: BinaryIO, format: str) -> np.ndarray | None:
    """Decode colour that may have more than 8 bits. Return None for what Pillow reads whole."""
    layout = image.tile[0].args if image.tile else None
    if (format == "PNG" and layout in ("RGB;16B", "RGBA;16B", "LA;16B")) or (
        format == "JPEG 2000" and image.mode in ("RGB", "RGBA", "LA", "I;16")
    ):
        import imagecodecs

        file.seek(0)
        return np.asarray(
            (imagecodecs.png_decode if format == "PNG" else imagecodecs.jpeg2k_decode)(file.read())
        )
    if format == "PNM" and image.mode == "RGB" and isinstance(layout, tuple) and layout[-1] > 255:
        import cv2

        file.seek(0)
        pixels = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
        if pixels is None:
            raise ValueError("not enough image data")
        return np.asarray(np.rint(pixels[..., ::-1] * (65535 / layout[-1])).clip(0, 65535), np.uint16)
    return None
