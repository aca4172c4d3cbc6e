"""Knows a file's format by its first bytes, and hands it to that format's decoder."""

import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from handful.errors import InputError, UnreadableImageError
from handful.images.picture import Picture

HEAD_BYTES = 64

# format: (its first bytes, the module that decodes it)
_FORMATS = {
    "JPEG": (rb"\xff\xd8\xff", "pillow"),
    "PNG": (rb"\x89PNG\r\n\x1a\n", "pillow"),
    "TIFF": (rb"II[*+]\0|MM\0[*+]", "tiff"),
    "WebP": (rb"RIFF....WEBP", "pillow"),
    "AVIF": (rb"....ftyp(avi[fs]|m(if|sf)1(....){1,6}avi[fs])", "pillow"),
    "HEIC": (rb"....ftyp(he[iv][cxms]|m(if|sf)1)", "heif"),
    "BMP": (rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0", "pillow"),
    "GIF": (rb"GIF8[79]a", "pillow"),
    "PNM": (rb"P[1-6fF]\s+(#|\d+\s+[\d#])", "pillow"),
    "JPEG 2000": (rb"\0\0\0\x0cjP  \r\n\x87\n|\xff\x4f\xff\x51", "pillow"),
    "Phoenix": (rb"\s*\[PhoenixHeaderVer", "phoenix"),
    "NITF": (rb"NITF0\d\.\d\d|NSIF01\.0", "nitf"),
    "NumPy": (rb"\x93NUMPY", "arrays"),
}
_SIGNATURES = {name: re.compile(start, re.DOTALL) for name, (start, _) in _FORMATS.items()}

# Camera raw files are often TIFF inside, with a thumbnail where the image should be.
RAW_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2"})
# A file with one of these endings is meant as an image, so it is named if it cannot be read.
IMAGE_SUFFIXES = RAW_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".tif", ".tiff", ".webp", ".avif", ".heic"),
    *(".heif", ".hif", ".bmp", ".gif", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".jp2", ".j2k", ".jpx"),
    *(".nitf", ".ntf", ".npy", ".dcm", ".jxl", ".psd", ".svg", ".tga", ".exr", ".fits"),
}


def identify(head: bytes) -> str | None:
    """Name the image format that begins with `head`."""
    return next((name for name, signature in _SIGNATURES.items() if signature.match(head)), None)


def head_of(path: Path) -> bytes:
    """Return a file's first bytes, or none if it is not a plain file that can be read."""
    try:
        if not path.is_file():
            return b""
        with path.open("rb") as file:
            return file.read(HEAD_BYTES)
    except OSError:
        return b""


@contextmanager
def explained(format: str) -> Iterator[None]:
    """Turn whatever a decoder raises on a bad file into a cause and a remedy."""
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError as error:
        raise UnreadableImageError("there is no such file; check the path") from error
    except PermissionError as error:
        raise UnreadableImageError("permission to read it is denied; change its permissions") from error
    except MemoryError as error:
        raise UnreadableImageError("there is not enough memory to read it; reduce it") from error
    except Exception as error:  # decoders raise nearly every type on damaged data
        detail = " ".join(str(error).split())[:120] or type(error).__name__
        raise UnreadableImageError(
            f"the {format} is damaged, truncated or of an unusual kind ({detail}); copy or save it again"
        ) from error


def decode(path: Path, *, at_least: int | None = None, pages_as_bands: bool = False) -> Picture:
    """Decode the image file at `path`."""
    with explained("file"):
        if not stat.S_ISREG(path.stat().st_mode):
            raise UnreadableImageError("it is a folder or a device, not a file; give an image file")
        with path.open("rb") as file:
            head = file.read(HEAD_BYTES)
            file.seek(0)
            format = _format_of(path, head)
            decoder = import_module(f"{__name__}.{_FORMATS[format][1]}").decode
            options: dict[str, dict[str, object]] = {
                "JPEG": {"at_least": at_least},
                "TIFF": {"pages_as_bands": pages_as_bands},
            }
            with explained(f"{format} file"):
                picture: Picture = decoder(file, format, **options.get(format, {}))
                return picture


def _format_of(path: Path, head: bytes) -> str:
    if not head:
        raise UnreadableImageError("the file is empty; copy or download it again")
    format = identify(head)
    if path.suffix.lower() in RAW_SUFFIXES and format in ("TIFF", None):
        raise UnreadableImageError("it is a camera raw file; export it as JPEG or TIFF")
    if format is None:
        raise UnreadableImageError(
            "its content is not an image in a format that handful reads; save it as PNG, JPEG or TIFF"
        )
    return format
