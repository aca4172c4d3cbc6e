"""A model of format 1 reads files as release 0.1.0 did. That release made the models and their answers."""

import json
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image

from handful import load

FOLDER = Path(__file__).parent


def pattern(bands, step=0):
    rows, columns, band = np.ogrid[:16, :16, :bands]
    return ((rows * (9 + step) + columns * (5 + 3 * band) + 70 * band) % 256).astype(np.uint8)


def write_pictures(folder):
    """Files that are read otherwise today, and the same opened with Pillow."""
    profile, ramp = imagecodecs.cms_profile("adobergb"), np.arange(256, dtype=np.uint16) * 256
    imagej = {"description": "ImageJ=1.54f\n", "metadata": None}
    green = np.stack([0 * ramp, ramp, 0 * ramp])
    Image.fromarray(pattern(3)).save(folder / "0.png", icc_profile=profile)
    tifffile.imwrite(folder / "1.tif", pattern(3, 1), iccprofile=profile)
    tifffile.imwrite(folder / "2.tif", pattern(1)[..., 0], colormap=green, **imagej)
    tifffile.imwrite(folder / "3.tif", pattern(1)[..., 0], photometric="miniswhite", **imagej)
    channels = pattern(2).transpose(2, 0, 1)
    tifffile.imwrite(folder / "4.tif", channels, imagej=True, colormap=green, metadata={"axes": "CYX"})
    (folder / "5.tif").write_bytes(tiff_marked_as_dicom(pattern(1, 2)))
    paths = sorted(folder.iterdir())
    return [*paths, *(opened(path) for path in paths[:4])]


def opened(path):
    with Image.open(path) as image:
        image.load()
        return image


def tiff_marked_as_dicom(pixels):
    tags = {256: 16, 257: 16, 258: 8, 262: 1, 273: 134, 278: 16, 279: 256}
    entries = b"".join(struct.pack("<HHII", tag, 3, 1, value) for tag, value in tags.items())
    header = b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries
    return header.ljust(128, b"\0") + b"DICM\x02\0" + pixels.tobytes()


def write_stacks(folder, steps=(0, 1)):
    for step in steps:
        stains = (pattern(3, step) * np.uint16([100, 1, 30]) + 100).transpose(2, 0, 1)
        tifffile.imwrite(folder / f"{step:02}.tif", stains, imagej=True, metadata={"axes": "CYX"})
    return sorted(folder.iterdir())


@pytest.mark.parametrize(
    ("name", "write"), [("1-colour.model", write_pictures), ("1-stack.model", write_stacks)]
)
def test_files_get_the_released_answers_also_once_the_model_is_saved_again(name, write, tmp_path):
    expected, inputs = json.loads((FOLDER / "reading.json").read_text())[name], write(tmp_path)
    load(FOLDER / name).save(tmp_path / name)
    for path in (FOLDER / name, tmp_path / name):
        np.testing.assert_allclose(load(path).predict_proba(inputs), expected, atol=1e-4)
