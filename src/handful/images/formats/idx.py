"""IDX, the format of MNIST: two zero bytes, a type code, the number of axes, their lengths, the values."""

import gzip
import io
import struct
import zlib
from pathlib import Path

import numpy as np

from handful.errors import UnreadableImageError
from handful.images.formats import GZIP, head_of
from handful.images.formats.arrays import Layout
from handful.images.limits import DEFLATE_RATIO, check_archive, check_claim

_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_CHUNK_BYTES = 2**24


def idx_axes(path: Path) -> int:
    """Return the number of axes of an IDX file (1 for labels, 3 or 4 for images), or 0 for another file."""
    try:
        with _open(path) if head_of(path) else io.BytesIO() as file:
            return _axes(file.read(4))
    except (OSError, EOFError, zlib.error):
        return 0


def read_idx(path: Path) -> np.ndarray:
    try:
        with _open(path) as file:
            layout = _read_layout(file)
            ratio = DEFLATE_RATIO if isinstance(file, gzip.GzipFile) else 1
            check_archive(layout.nbytes, ratio * path.stat().st_size)
            values = bytearray()  # grows with what is really there, whatever the header claims
            while chunk := file.read(min(_CHUNK_BYTES, layout.nbytes + 1 - len(values))):
                values += chunk
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UnreadableImageError(f"its gzip stream is damaged ({error}); download it again") from error
    check_claim(layout.nbytes, len(values))
    if len(values) > layout.nbytes:
        raise UnreadableImageError("it holds more data than its IDX header says; download it again")
    return np.frombuffer(values, layout.dtype).reshape(layout.shape)


def _open(path: Path) -> io.BufferedIOBase:
    return gzip.open(path) if head_of(path).startswith(GZIP) else path.open("rb")


def _axes(magic: bytes) -> int:
    is_idx = len(magic) == 4 and magic[:2] == b"\0\0" and magic[2] in _TYPES and 1 <= magic[3] <= 4
    return magic[3] if is_idx else 0


def _read_layout(file: io.BufferedIOBase) -> Layout:
    magic = file.read(4)
    axes = _axes(magic)
    if not axes:
        raise UnreadableImageError("it does not begin as an IDX file does; download it again")
    lengths = file.read(4 * axes)
    check_claim(4 * axes, len(lengths))
    shape = struct.unpack(f">{axes}I", lengths)
    if 0 in shape:
        raise UnreadableImageError(f"its array of shape {shape} is empty; give a file that holds images")
    return Layout(shape, np.dtype(_TYPES[magic[2]]))
