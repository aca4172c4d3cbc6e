import io
import struct
import subprocess
import sys
import zipfile
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from handful.datasets import collect, sheets
from handful.errors import InputError

CAPPED = """
import resource, sys
import tifffile
from handful.errors import UnreadableImageError
from handful.datasets import iter_items

used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 150 * 2**20,) * 2)
for item in iter_items(sys.argv[1:]):
    try:
        print(item.name, item.read(at_least=200).size)
    except UnreadableImageError as error:
        print(item.name, error)
"""


def encoded(format):
    buffer = io.BytesIO()
    Image.new("RGB", (8, 8)).save(buffer, format)
    return bytearray(buffer.getvalue())


def write_claims(folder, side, write_idx, phoenix_bytes):
    """Write tiny files whose headers claim `side` x `side` pixels."""
    png, jpeg, bmp, gif = map(encoded, ("PNG", "JPEG", "BMP", "GIF"))
    struct.pack_into(">II", png, 16, side, side)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, side, side)
    struct.pack_into("<II", bmp, 18, side, side)
    struct.pack_into("<HH", gif, 6, side, side)
    npy, stack = io.BytesIO(), io.BytesIO()
    for buffer, shape in ((npy, (side, side)), (stack, (9, side, side))):
        np.lib.format.write_array_header_1_0(buffer, {"descr": "<f4", "fortran_order": False, "shape": shape})
    files = {"png": png, "jpg": jpeg, "bmp": bmp, "gif": gif, "npy": npy.getvalue()}
    files["ppm"] = b"P6 %d %d 255\n" % (side, side) + bytes(9)
    files["000"] = phoenix_bytes(np.ones((2, 2)), NumberOfRows=side, NumberOfColumns=side)
    for suffix, data in files.items():
        (folder / f"{side}.{suffix}").write_bytes(data)
    with zipfile.ZipFile(folder / f"{side}.npz", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("images.npy", stack.getvalue())
    for suffix in ("idx", "gz"):
        write_idx(folder / f"{side}.{suffix}", np.ones((1, 2, 2), np.uint8), (9, side, side))
    for compression in ("none", "zlib"):
        tifffile.imwrite(
            path := folder / f"{side}.{compression}.tif",
            np.ones((8, 8), "f4"),
            compression=compression,
            metadata=None,
        )
        with tifffile.TiffFile(path, mode="r+") as tiff:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                tiff.pages[0].tags[tag].overwrite(side)


@pytest.mark.skipif(sys.platform != "linux", reason="caps memory as Linux does")
def test_false_headers_are_refused_before_the_memory_is_taken(here, write_idx, phoenix_bytes):
    for side in (15_000, 60_000):
        write_claims(here, side, write_idx, phoenix_bytes)
    names = sorted(path.name for path in here.iterdir())
    lines = subprocess.check_output([sys.executable, "-c", CAPPED, *names], text=True).splitlines()
    assert len(lines) == len(names) == 24
    assert [line for line in lines if "claims more data" not in line and "past the limit" not in line] == []


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.webp"])
def test_pillows_lower_limit_does_not_apply(here, monkeypatch, name):
    Image.new("RGB", (4, 3)).save(name)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 2)
    assert collect([name], split="train").items[0].read().size == (3, 4)
    assert Image.MAX_IMAGE_PIXELS == 2


def test_table_past_the_limit(here, monkeypatch):
    monkeypatch.setattr(sheets, "MAX_TABLE_BYTES", 1000)
    (here / "t.csv").write_text("path,label\n" + "a.png,cat\n" * 200)
    with zipfile.ZipFile("t.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 2000)
    for name in ("t.csv", "t.xlsx"):
        with pytest.raises(InputError, match="past the limit"):
            collect([name], split="train")
