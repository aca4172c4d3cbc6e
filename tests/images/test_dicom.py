import os
import sys
import tracemalloc
from functools import partial

import imagecodecs
import numpy as np
import pytest
from pydicom import Dataset, FileMetaDataset, uid
from pydicom.encaps import encapsulate

from handful.datasets import iter_items
from handful.errors import UnreadableImageError
from handful.images import read_image
from handful.runtime import memory

VALUES = np.random.default_rng(0).integers(0, 4096, (20, 24)).astype(np.uint16)


def scan(pixels=VALUES, bits=12, photometric="MONOCHROME2", **fields):
    dataset = Dataset()
    dataset.SOPClassUID = uid.SecondaryCaptureImageStorage
    dataset.file_meta = FileMetaDataset()
    dataset.set_pixel_data(pixels, photometric, bits)
    dataset.update(fields)
    return dataset


@pytest.fixture
def saved(tmp_path):
    def save(dataset, syntax=None, frame=None):
        if syntax:
            dataset.file_meta.TransferSyntaxUID, dataset.PixelData = syntax, encapsulate([bytes(frame)])
        dataset.save_as(tmp_path / "IM0001", enforce_file_format=True)
        return tmp_path / "IM0001"

    return save


@pytest.mark.parametrize("preamble", [bytes(128), b"II*\0\x08".ljust(128, b"\0")], ids=["empty", "TIFF"])
def test_a_file_is_found_by_its_content_and_its_window_is_ignored(saved, preamble):
    dataset = scan(WindowCenter=100, WindowWidth=10)
    dataset.preamble = preamble
    (item,) = iter_items(saved(dataset).parent)
    assert np.array_equal(item.read().pixels[..., 0], VALUES)


def test_an_old_file_without_a_header(tmp_path):
    dataset = scan()
    del dataset.file_meta
    dataset.save_as(tmp_path / "a", implicit_vr=True, little_endian=True)
    assert np.array_equal(read_image(tmp_path / "a")[..., 0], VALUES)


@pytest.mark.parametrize("fields", [{}, {"RescaleSlope": 2, "RescaleIntercept": -1024}])
@pytest.mark.parametrize("signed", [False, True])
def test_monochrome1_equals_its_monochrome2_twin(saved, fields, signed):
    values = VALUES.astype(np.int16) - 2048 if signed else VALUES
    expected = values.astype(float) * fields.get("RescaleSlope", 1) + fields.get("RescaleIntercept", 0)
    inverted = -1 - values if signed else 4095 - values
    assert np.array_equal(read_image(saved(scan(values, **fields)))[..., 0], expected)
    assert np.array_equal(read_image(saved(scan(inverted, 12, "MONOCHROME1", **fields)))[..., 0], expected)


def test_the_rescaling_of_an_enhanced_file(saved):
    rescaling, group = Dataset(), Dataset()
    rescaling.RescaleSlope, rescaling.RescaleIntercept = 0.5, 0
    group.PixelValueTransformationSequence = [rescaling]
    assert np.array_equal(read_image(saved(scan(SharedFunctionalGroupsSequence=[group])))[..., 0], VALUES / 2)


def test_eight_bits_stay_eight_bits(saved):
    dataset = scan(VALUES.astype(np.uint8), 8, RescaleSlope=1, RescaleIntercept=0)
    assert read_image(saved(dataset)).dtype == np.uint8


@pytest.mark.parametrize(
    ("syntax", "encode", "loss"),
    [
        (uid.JPEGLosslessSV1, partial(imagecodecs.jpeg8_encode, lossless=True, bitspersample=12), 0),
        (uid.JPEGExtended12Bit, partial(imagecodecs.jpeg8_encode, level=100, bitspersample=12), 3),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode, 0),
        (uid.JPEG2000Lossless, partial(imagecodecs.jpeg2k_encode, codecformat="j2k", reversible=True), 0),
    ],
)
def test_compressed_pixels(saved, syntax, encode, loss):
    pixels = read_image(saved(scan(), syntax, encode(VALUES)))
    assert np.abs(pixels[..., 0].astype(int) - VALUES).max() <= loss
    with pytest.raises(UnreadableImageError, match="DICOM file is damaged"):  # more than its header says
        read_image(saved(scan(VALUES[:8]), syntax, encode(VALUES)))


def test_run_length_encoding(saved):
    dataset = scan()
    dataset.compress(uid.RLELossless)
    assert np.array_equal(read_image(saved(dataset))[..., 0], VALUES)


def test_jpeg_colour_becomes_rgb_once(saved, photo):
    path = saved(scan(photo, 8, "YBR_FULL"), uid.JPEGBaseline8Bit, imagecodecs.jpeg8_encode(photo, 95))
    assert np.abs(read_image(path).astype(int) - photo).mean() < 2


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"NumberOfFrames": 3}, "3 frames"),
        ({"Rows": 60_000, "Columns": 60_000}, "limit"),
        ({"Rows": 9000}, "claims more data"),
    ],
)
def test_refusals(saved, fields, cause):
    with pytest.raises(UnreadableImageError, match=cause):
        read_image(saved(scan(**fields)))


def test_a_video_a_report_and_a_cut_file_are_named(saved):
    with pytest.raises(UnreadableImageError, match="MPEG2"):
        read_image(saved(scan(), uid.MPEG2MPML, b"video!"))
    report = scan()
    del report.Rows, report.PixelData
    with pytest.raises(UnreadableImageError, match="without an image"):
        read_image(saved(report))
    os.truncate(path := saved(scan()), path.stat().st_size - 20)
    with pytest.raises(UnreadableImageError, match="truncated"):
        read_image(path)


def test_without_the_extra_it_is_named(saved, monkeypatch):
    path = saved(scan())
    monkeypatch.setitem(sys.modules, "pydicom.pixels", None)
    with pytest.raises(UnreadableImageError, match=r"handful\[dicom\]"):
        read_image(path)


def peak_and_claim(path):
    def read():
        read_image(path)
        return tracemalloc.get_traced_memory()[1], memory._share.get().size

    tracemalloc.start()
    try:
        return memory.within_budget(read, "it")
    finally:
        tracemalloc.stop()


def test_a_damaged_length_takes_no_memory(saved):
    path = saved(scan())
    length = VALUES.nbytes.to_bytes(4, "little")
    path.write_bytes(path.read_bytes().replace(b"OW\0\0" + length, b"OW\0\0\0\0\0\x70"))
    assert peak_and_claim(path)[0] < 10**8


def test_the_claim_covers_a_conversion_to_rgb(saved):
    peak, claimed = peak_and_claim(saved(scan(np.zeros((1500, 1500, 3), np.uint8), 8, "YBR_FULL")))
    assert peak <= claimed
