"""FITS, through Astropy. Rows keep their stored order, as in the arrays that Astropy gives."""

import math
import os
import warnings
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from handful.errors import UnreadableImageError
from handful.images.formats import GZIP
from handful.images.limits import DEFLATE_RATIO, check_claim, check_size
from handful.images.picture import Picture, several_pages

# Astropy warns of every card that strays from the standard, in files that it reads well.
warnings.filterwarnings("ignore", module=r"astropy\.io\.fits")

_SCIENCE = ("PRIMARY", "SCI", "IMAGE")  # beside these, other extensions hold masks, weights and errors


def decode(file: BinaryIO, format: str, *, pages_as_bands: bool = False) -> Picture:
    file_bytes = os.fstat(file.fileno()).st_size * (DEFLATE_RATIO if file.read(2) == GZIP else 1)
    file.seek(0)
    with fits.open(file, memmap=False) as units:
        images = _science_images(units)
        rows, columns = images[0].shape[-2:]
        planes = sum(math.prod(image.shape[:-2]) for image in images)
        is_colour = len(images) == 1 and planes == 3
        if planes > 1 and not (is_colour or pages_as_bands):
            raise several_pages(planes, "planes")
        check_size(rows, columns, planes, max(_value_bytes(image.header) for image in images))
        check_claim(
            sum(image.size for image in images if not isinstance(image, fits.CompImageHDU)), file_bytes
        )
        pixels = np.concatenate([image.data.reshape(-1, rows, columns) for image in images])
    return Picture.of(np.moveaxis(pixels, 0, 2), format, channels=planes > 1)


def _science_images(units: fits.HDUList) -> list[Any]:
    images = [unit for unit in units if unit.is_image and len(unit.shape) >= 2]
    images = [image for image in images if image.name in _SCIENCE] or images
    if not images:
        raise UnreadableImageError(
            "it is a FITS file without an image, such as a table or a spectrum; give the image files"
        )
    if len({image.shape[-2:] for image in images}) > 1:
        raise UnreadableImageError(
            f"it is a FITS file with {len(images)} images of several sizes; save them as separate files"
        )
    return images


def _value_bytes(header: fits.Header) -> int:
    """Astropy turns whole numbers into floats to scale them or to mark blanks."""
    stored = abs(int(header["BITPIX"])) // 8
    becomes_float = header["BITPIX"] > 0 and any(key in header for key in ("BSCALE", "BZERO", "BLANK"))
    return (4 if stored <= 2 else 8) if becomes_float else stored
