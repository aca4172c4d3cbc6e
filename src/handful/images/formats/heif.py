"""HEIC and HEIF, through pi-heif."""

from typing import BinaryIO

import numpy as np
import pi_heif

from handful.images.capture import capture_in_block
from handful.images.limits import check_size
from handful.images.picture import Picture, composite, several_frames


def decode(file: BinaryIO, format: str) -> Picture:
    """Read the primary image. libheif turns it upright, so its EXIF orientation must not be applied again."""
    if pi_heif.get_file_mimetype(file.read(16)).endswith("-sequence"):
        raise several_frames("an animation")
    container = pi_heif.open_heif(file, convert_hdr_to_8bit=False)
    image = container[container.primary_index]
    bands, _, depth = image.mode.partition(";")
    check_size(image.size[1], image.size[0], len(bands), 2 if depth else 1)
    pixels = np.array(image)
    if image.has_alpha:
        if pixels.dtype == np.uint16:  # 10 or 12 bits were shifted up, so opaque falls short of 65535
            pixels[..., -1] |= pixels[..., -1] >> image.info["bit_depth"]
        pixels = composite(pixels, premultiplied=image.premultiplied_alpha)
    return Picture.of(
        pixels,
        format,
        profile=image.info.get("icc_profile"),
        capture=capture_in_block(image.info.get("exif")),
    )
