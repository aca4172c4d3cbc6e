import sys

import numpy as np
import pytest
import tifffile

from handful.datasets import collect, iter_items
from handful.errors import UnreadableImageError
from handful.images import learn_intensity, read_image


def chips(count, shape=(32, 24)):
    """Complex clutter with a median magnitude near 0.04, and a few bright returns."""
    rng = np.random.default_rng(0)
    field = 0.035 * (rng.normal(size=(count, *shape)) + 1j * rng.normal(size=(count, *shape)))
    field[:, 10:13, 10:13] *= np.linspace(6, 30, count)[:, None, None]
    return field.astype(np.complex64)


def pictures(images):
    return [item.read() for item in iter_items(list(images))]


def stretched(chip):
    return np.rint(255 * np.abs(chip) / np.abs(chip).max()).astype(np.uint8)


def test_phoenix_chip(tmp_path, phoenix_bytes):
    magnitudes = np.abs(chips(1)[0])
    (tmp_path / "HB03787.015").write_bytes(phoenix_bytes(magnitudes))
    picture = next(iter_items(tmp_path)).read()
    assert picture.radar and np.array_equal(picture.pixels[..., 0], magnitudes)


def test_phoenix_clutter_is_calibrated(tmp_path, phoenix_bytes):
    (tmp_path / "a").write_bytes(
        phoenix_bytes(np.array([[0, 65535]]), native=512, SensorCalibrationFactor=4.5)
    )
    assert read_image(tmp_path / "a").ravel() == pytest.approx([0, 4.5])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"Chip_MD5_CheckSum": "0" * 32}, "checksum"),
        ({"NumberOfRows": 33}, "truncated"),
        ({"NumberOfRows": 31}, "more data"),
        ({"NumberOfRows": 10**9}, "limit"),
        ({"NumberOfRows": -3}, "NumberOfRows"),
        ({"NumberOfColumns": ""}, "NumberOfColumns"),
    ],
)
def test_damaged_phoenix_file(tmp_path, phoenix_bytes, fields, cause):
    (tmp_path / "a").write_bytes(phoenix_bytes(np.abs(chips(1)[0]), **fields))
    with pytest.raises(UnreadableImageError, match=cause):
        read_image(tmp_path / "a")


@pytest.mark.parametrize(
    ("folders", "labels", "noted"),
    [
        (["17_DEG/COL1/T72", "17_DEG/COL1/BMP2"], ["bmp2_tank", "t72_tank"], True),
        (["15_DEG", "17_DEG"], ["t72_tank", "bmp2_tank"], True),
        (["T72/SN_132", "BMP-2"], ["BMP-2", "T72"], False),
        (["BMP2", "T72"], ["t72_tank", "bmp2_tank"], True),
    ],
)
def test_phoenix_header_overrules_folders(tmp_path, phoenix_bytes, folders, labels, noted):
    for folder, target in zip(folders, ["t72_tank", "bmp2_tank"], strict=True):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "HB1.000").write_bytes(phoenix_bytes(np.ones((2, 2)), target))
    found = collect([tmp_path], split="train")
    assert found.labels == labels
    assert any("TargetType" in note for note in found.notes) == noted


def test_complex_values_become_magnitudes(tmp_path):
    chip = chips(1)[0]
    tifffile.imwrite(tmp_path / "a.tif", chip)
    np.save(tmp_path / "a.npy", chip)
    for picture in pictures([chip, tmp_path / "a.tif", tmp_path / "a.npy"]):
        assert picture.radar and np.array_equal(picture.pixels[..., 0], np.abs(chip))


@pytest.mark.parametrize("dtype", [np.float32, np.int16])
def test_i_and_q_need_bands(dtype):
    first, second = np.rint(chips(2) * 5000)
    item = next(iter_items(np.dstack([first.real, first.imag, second.real, second.imag]).astype(dtype)))
    with pytest.raises(UnreadableImageError, match="--bands iq"):
        item.read()
    assert item.read("iq").radar and not item.read("all").radar
    assert item.read("iq").pixels == pytest.approx(np.abs(np.dstack([first, second])), rel=1e-6)
    assert item.read("3+4j").pixels[..., 0] == pytest.approx(np.abs(second), rel=1e-6)


def test_decibels_are_not_taken_for_i_and_q():
    assert read_image(20 * np.log10(np.abs(chips(2))).transpose(1, 2, 0)).shape == (32, 24, 2)


def test_raw_magnitudes_are_compressed_unasked():
    raw = pictures(chips(8))
    intensity = learn_intensity(raw)
    assert intensity.radar and "square root" in intensity.describe()
    assert 25 < np.median(intensity.apply(raw[0])) < 90
    assert np.array_equal(intensity.apply(pictures([np.abs(chips(8)[0])])[0]), intensity.apply(raw[0]))


@pytest.mark.parametrize(
    "form", [stretched, lambda chip: stretched(chip) / 255, lambda chip: abs(chip) / abs(chip).max()]
)
def test_raw_model_refuses_stretched_chips(form):
    with pytest.raises(UnreadableImageError, match="raw radar magnitudes"):
        learn_intensity(pictures(chips(8))).apply(pictures([form(chips(1)[0])])[0])


@pytest.mark.parametrize(
    "form", [lambda chip: chip, np.abs, lambda chip: (np.abs(chip) * 3000).astype(np.uint16)]
)
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_stretched_model_refuses_raw_chips(form, dtype):
    intensity = learn_intensity(pictures(stretched(chip).astype(dtype) for chip in chips(8)))
    for picture in pictures(map(form, chips(8))):
        with pytest.raises(UnreadableImageError, match="training images"):
            intensity.apply(picture)


def test_magnitudes_saved_as_plain_floats_are_treated_alike():
    intensity = learn_intensity(pictures(np.abs(chips(4)) / 2))
    assert intensity.exponent == 0.5
    with pytest.raises(UnreadableImageError, match="stretched for display"):
        intensity.apply(pictures([stretched(chips(1)[0])])[0])


def test_radar_in_other_units_is_refused():
    with pytest.raises(UnreadableImageError, match="scale"):
        learn_intensity(pictures(chips(8))).apply(pictures(chips(1) * 5000)[0])


def test_nitf_without_the_extra_names_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "sarkit.sicd", None)
    (tmp_path / "a.nitf").write_bytes(b"NITF02.10" + bytes(400))
    with pytest.raises(UnreadableImageError, match=r"handful\[sar\]"):
        read_image(tmp_path / "a.nitf")
