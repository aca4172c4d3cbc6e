"""Fixtures that write small images and archives."""

import gzip
import hashlib
import struct

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def photo():
    """A smooth 48 x 64 colour image with no symmetry."""
    rows, columns = np.mgrid[:48, :64]
    return np.dstack([rows * 5, columns * 4, 255 - rows * 2 - columns * 2]).astype(np.uint8)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def make_images(here):
    """Write a small, different PNG at each relative path."""

    def make(*names):
        for shade, name in enumerate(names):
            (here / name).parent.mkdir(parents=True, exist_ok=True)
            Image.new("L", (4, 3), shade).save(here / name, "PNG")

    return make


@pytest.fixture(scope="session")
def phoenix_bytes():
    def build(magnitudes, target="t72_tank", native=0, **fields):
        planes = np.stack([magnitudes, np.ones_like(magnitudes)])
        data = bytes(native) + planes.astype(">u2" if native else ">f4").tobytes()
        fields = {
            "PhoenixHeaderLength": "#####",
            "native_header_length": native,
            "Chip_MD5_CheckSum": hashlib.md5(data).hexdigest(),
            "NumberOfRows": magnitudes.shape[0],
            "NumberOfColumns": magnitudes.shape[1],
            "TargetType": target,
        } | fields
        lines = "".join(f"{key}= {value}\n" for key, value in fields.items())
        header = f"\n[PhoenixHeaderVer01.04]\n{lines}[EndofPhoenixHeader]\n"
        return header.replace("#####", f"{len(header):05d}").encode() + data

    return build


@pytest.fixture(scope="session")
def write_idx():
    def write(path, array, claimed_shape=None):
        code = {"u1": 0x08, "i1": 0x09, "i2": 0x0B, "i4": 0x0C, "f4": 0x0D, "f8": 0x0E}[array.dtype.str[1:]]
        header = struct.pack(f">2xBB{array.ndim}I", code, array.ndim, *(claimed_shape or array.shape))
        data = header + array.astype(array.dtype.newbyteorder(">")).tobytes()
        path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
        return path

    return write
