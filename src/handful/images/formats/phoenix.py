"""MSTAR's Phoenix files: a text header, then big-endian magnitudes, then phases."""

import hashlib
import io
import math
from pathlib import Path
from typing import BinaryIO

import numpy as np

from handful.errors import UnreadableImageError
from handful.images.formats import head_of, identify
from handful.images.limits import check_claim, check_size
from handful.images.picture import Picture

_HEADER_END = b"[EndofPhoenixHeader]"
_MAX_HEADER_BYTES = 2**16


def decode(file: BinaryIO, format: str) -> Picture:
    header = _read_header(file)
    rows, columns = _count(header, "NumberOfRows"), _count(header, "NumberOfColumns")
    check_size(rows, columns, 1, 4)
    header_bytes = _count(header, "PhoenixHeaderLength")
    native_bytes = _count(header, "native_header_length", default="0")
    # Chips are float32. Clutter scenes, which have a native header, are uint16 with a calibration factor.
    dtype = np.dtype(">u2" if native_bytes else ">f4")
    plane_bytes = rows * columns * dtype.itemsize
    stored_bytes = file.seek(0, io.SEEK_END) - header_bytes - native_bytes
    check_claim(2 * plane_bytes, stored_bytes)
    if stored_bytes > 2 * plane_bytes and not native_bytes:  # the checksum does not cover the header
        raise _damaged(f"it holds more data than {columns} x {rows} pixels need")

    _verify(file, header.get("Chip_MD5_CheckSum", ""), start=header_bytes)
    file.seek(header_bytes + native_bytes)
    magnitudes = np.frombuffer(file.read(plane_bytes), dtype).reshape(rows, columns).astype(np.float32)
    if native_bytes:
        magnitudes *= _calibration(header) / 65535
    if not (np.isfinite(magnitudes).all() and magnitudes.min() >= 0):
        raise _damaged("some magnitudes are negative or not numbers")
    return Picture.of(magnitudes, format, radar=True)


def target_type(path: Path) -> str | None:
    """Return the class that a Phoenix file's header states; None for any other or a broken file."""
    if identify(head_of(path)) != "Phoenix":
        return None
    try:
        with path.open("rb") as file:
            return _read_header(file).get("TargetType") or None
    except (OSError, UnreadableImageError):
        return None


def _damaged(cause: str) -> UnreadableImageError:
    return UnreadableImageError(f"the Phoenix file is damaged: {cause}; copy it again")


def _read_header(file: BinaryIO) -> dict[str, str]:
    text, end, _ = file.read(_MAX_HEADER_BYTES).partition(_HEADER_END)
    if not end:
        raise _damaged("its header has no end")
    lines = (line.partition("=") for line in text.decode("latin-1").splitlines())
    return {key.strip(): value.strip() for key, _, value in lines}


def _count(header: dict[str, str], key: str, default: str = "") -> int:
    value = header.get(key) or default
    if not (value.isdecimal() and len(value) <= 18):
        raise _damaged(f"{key} is {value[:20]!r}, not a whole number")
    return int(value)


def _calibration(header: dict[str, str]) -> float:
    try:
        factor = float(header.get("SensorCalibrationFactor", ""))
    except ValueError:
        factor = math.nan
    if not 0 < factor < 1e30:
        raise _damaged("SensorCalibrationFactor is not a positive number")
    return factor


def _verify(file: BinaryIO, checksum: str, *, start: int) -> None:
    if not checksum:
        return
    file.seek(start)
    digest = hashlib.md5(usedforsecurity=False)
    while chunk := file.read(2**20):
        digest.update(chunk)
    if digest.hexdigest() != checksum.lower():
        raise _damaged("its data do not match the MD5 checksum in its header")
