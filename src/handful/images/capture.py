"""When, by which camera and of whom an image was taken. It only groups images, and no model keeps it."""

import struct
from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from PIL import ExifTags, Image

_TAGS = ExifTags.Base


class Capture(NamedTuple):
    camera: str = ""
    time: datetime | None = None
    patient: str | None = None


UNKNOWN = Capture()


def capture_in(read_exif: Callable[[], Image.Exif]) -> Capture:
    """Only the original time counts: editors overwrite the other one, with one second for a whole batch."""
    try:
        exif = read_exif()
        details = exif.get_ifd(ExifTags.IFD.Exif)
        if (taken := details.get(_TAGS.DateTimeOriginal)) is None:
            return UNKNOWN
        time = datetime.strptime(str(taken).strip("\0 "), "%Y:%m:%d %H:%M:%S")
    except (SyntaxError, ValueError, OSError, struct.error):  # a damaged block, or a clock that was never set
        return UNKNOWN
    return Capture(f"{exif.get(_TAGS.Model)} {details.get(_TAGS.BodySerialNumber)}", time)


def capture_in_block(block: bytes | None) -> Capture:
    def read() -> Image.Exif:
        (exif := Image.Exif()).load(block or b"")
        return exif

    return capture_in(read)
