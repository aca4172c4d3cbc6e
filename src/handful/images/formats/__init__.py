"""Knows a file's format by its first bytes, and hands it to that format's decoder."""

import io
import os
import re
import stat
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

from handful.errors import InputError, UnreadableImageError
from handful.images.picture import Picture

HEAD_BYTES = 512
GZIP = b"\x1f\x8b"

# format: (its first bytes, the module that decodes it)
_FORMATS = {
    # First, since its 128 free bytes may hold a TIFF header. Old files begin with their first fields instead.
    "DICOM": (
        rb".{128}DICM\x02\0|\x02\0[\0\x01]\0(UL|OB)|\x08\0[\0\x05\x08\x16]\0(UL|CS|UI|.\0\0\0)",
        "dicom",
    ),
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
    "FITS": (rb"SIMPLE  = +[TF]", "fits"),
    "NumPy": (rb"\x93NUMPY", "arrays"),
}
_SIGNATURES = {name: re.compile(start, re.DOTALL) for name, (start, _) in _FORMATS.items()}
# format: (the extra that reading it needs, a module that the extra brings)
_EXTRAS = {
    "DICOM": ("dicom", "pydicom.pixels"),
    "FITS": ("fits", "astropy.io.fits"),
    "NITF": ("sar", "sarkit.sicd"),
}

# Camera raw files are often TIFF inside, with a thumbnail where the image should be.
RAW_SUFFIXES = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".pef", ".raf", ".rw2"})
# A file with one of these endings is meant as an image, so it is named if it cannot be read.
IMAGE_SUFFIXES = RAW_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".mpo", ".png", ".apng", ".tif", ".tiff", ".webp", ".avif", ".heic"),
    *(".heif", ".hif", ".bmp", ".gif", ".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".jp2", ".j2k", ".jpx"),
    *(".nitf", ".ntf", ".npy", ".dcm", ".dicom", ".fits", ".fit", ".fts", ".fz"),
    *(".jxl", ".psd", ".svg", ".tga", ".exr"),
}


def identify(head: bytes) -> str | None:
    """Name the image format that begins with `head`."""
    if head.startswith(GZIP):  # astronomy's archives serve FITS so
        return "FITS" if _SIGNATURES["FITS"].match(_inflated(head)) else None
    return next((name for name, signature in _SIGNATURES.items() if signature.match(head)), None)


def _inflated(head: bytes) -> bytes:
    try:
        return zlib.decompressobj(wbits=31).decompress(head, HEAD_BYTES)
    except zlib.error:
        return b""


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


class _BoundedFile(io.BufferedReader):
    """Python allocates all that `read` asks for, so a damaged length would pass for a lack of memory."""

    def read(self, size: int | None = -1, /) -> bytes:
        if size is not None and size > 2**20:
            size = min(size, os.fstat(self.fileno()).st_size)
        return super().read(size)


def decode(
    path: Path, *, at_least: int | None = None, pages_as_bands: bool = False, tiff_first: bool = False
) -> Picture:
    """Decode the image file at `path`. With `tiff_first`, a file that is both DICOM and TIFF is a TIFF."""
    with explained("file"):
        if not stat.S_ISREG(path.stat().st_mode):
            raise UnreadableImageError("it is a folder or a device, not a file; give an image file")
        with _BoundedFile(io.FileIO(os.fspath(path))) as file:
            head = file.read(HEAD_BYTES)
            file.seek(0)
            format = _format_of(path, head)
            if tiff_first and _SIGNATURES["TIFF"].match(head):
                format = "TIFF"
            if format in _EXTRAS:
                _require(format, *_EXTRAS[format])
            decoder = import_module(f"{__name__}.{_FORMATS[format][1]}").decode
            options: dict[str, dict[str, object]] = {
                "FITS": {"pages_as_bands": pages_as_bands},
                "JPEG": {"at_least": at_least},
                "TIFF": {"pages_as_bands": pages_as_bands},
            }
            with explained(f"{format} file"):
                picture: Picture = decoder(file, format, **options.get(format, {}))
                return picture


def _require(format: str, extra: str, module: str) -> None:
    try:
        import_module(module)
    except ImportError as error:
        raise UnreadableImageError(
            f"it is a {format} file, and reading it needs the extra '{extra}': pip install 'handful[{extra}]'"
        ) from error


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
