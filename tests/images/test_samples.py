"""Files made by other programs, checked against their twins."""

import numpy as np
import pytest

from handful.datasets import collect, iter_items
from handful.errors import UnreadableImageError
from handful.images import learn_intensity, read_image

pytestmark = pytest.mark.filterwarnings("ignore:(read|open)_text is deprecated")  # inside sarkit

REFUSED = {
    "chi.gif": "animation",
    "iss634.webp": "animation",
    "multipage.tiff": "stack",
    "SLC_20160606_3FF3_Cargo_x25277_y9768.tif": "--bands iq",
}
SICD_1_2_0 = "cropped_sicd_120.nitf"
HOPPERS = [
    "hopper.avif",
    "hopper.bmp",
    "hopper.gif",
    "hopper.jpg",
    "hopper.Lab.tif",
    "hopper_orientation_6.webp",
]
TWINS = [
    *((f"pillow/{name}", "pillow/hopper.png") for name in HOPPERS),
    *((f"exif-orientation/Landscape_{n}.jpg", "exif-orientation/Landscape_1.jpg") for n in range(2, 9)),
    ("pillow/pil_sample_cmyk.jpg", "pillow/pil_sample_rgb.jpg"),
    ("pillow/tiff_strip_cmyk_jpeg.tif", "pillow/pil_sample_rgb.jpg"),
    ("pillow/hopper.pfm", "pillow/hopper_16bit.pgm"),
    ("pillow/16bit.cropped.jp2", "pillow/16bit.MM.cropped.tif"),
    ("pillow/tiff_strip_planar_16bit_RGB.tiff", "pillow/tiff_16bit_RGB.tiff"),
    ("heif/L_12__128x128.heif", "heif/L_8__128x128.heif"),
    ("pngsuite/basi6a16.png", "pngsuite/basn6a16.png"),
    ("pngsuite/tbbn2c16.png", "pngsuite/tbrn2c08.png"),
]


def shown(item):
    picture = item.read(at_least=128)
    return learn_intensity([picture]).apply(picture)


def test_every_sample_is_read_or_refused_by_name(real_data):
    items = list(iter_items(real_data / "formats"))
    files = [path for path in (real_data / "formats").glob("*/*") if path.stem != "LICENSE"]
    assert sorted(item.path for item in items) == sorted(files)
    for item in items:
        if item.path.name in REFUSED:
            with pytest.raises(UnreadableImageError, match=REFUSED[item.path.name]):
                item.read()
        elif item.path.name != SICD_1_2_0:
            assert np.ptp(shown(item)) > 50 or np.ptp(item.read().pixels) == 0, item.name


@pytest.mark.parametrize(("name", "twin"), TWINS)
def test_sample_matches_its_twin(real_data, name, twin):
    first, second = map(shown, iter_items([real_data / "formats" / name, real_data / "formats" / twin]))
    assert first.shape == second.shape and np.abs(first.astype(int) - second).mean() < 8


def test_heic_is_turned_once(real_data):
    assert read_image(real_data / "formats/heif/arrow.heic").shape == (4032, 3024, 3)


def test_model_of_mstar_jpegs_refuses_raw_chips_even_as_plain_arrays(real_data):
    jpegs = collect([real_data / "mstar"], split="train").items[::30]
    intensity = learn_intensity([item.read(at_least=64) for item in jpegs])
    chips = sorted((real_data / "formats/phoenix").iterdir())
    for item in iter_items([*chips, *map(read_image, chips)]):
        with pytest.raises(UnreadableImageError, match="training images"):
            intensity.apply(item.read())


def test_sicd_1_2_0_is_read_if_sarkit_knows_that_version(real_data):
    path = real_data / "formats/nitf" / SICD_1_2_0
    if "urn:SICD:1.2.0" in pytest.importorskip("sarkit.sicd").VERSION_INFO:
        pixels = read_image(path)
        assert pixels.shape == (5, 5, 1) and np.ptp(pixels) == pytest.approx(1426, abs=1)
    else:
        with pytest.raises(UnreadableImageError, match="SICD version"):
            read_image(path)


def test_sicd_is_radar(real_data):
    picture = next(iter_items(real_data / "formats/nitf/sicd_50x50.nitf")).read()
    assert (picture.format, picture.radar, picture.size) == ("SICD", True, (50, 50))


@pytest.mark.parametrize(("pixel_type", "magnitude"), [("RE16I_IM16I", 50), ("AMP8I_PHS8I", 30)])
def test_sicd_of_whole_numbers(real_data, tmp_path, pixel_type, magnitude):
    sicd = pytest.importorskip("sarkit.sicd")
    with (real_data / "formats/nitf/sicd_50x50.nitf").open("rb") as file:
        metadata = sicd.NitfReader(file).metadata
    metadata.xmltree.find("{*}ImageData/{*}PixelType").text = pixel_type
    pixels = np.empty((50, 50), sicd.PIXEL_TYPES[pixel_type]["dtype"])
    pixels[:] = (30, 40)
    with (tmp_path / "a").open("wb") as file, sicd.NitfWriter(file, metadata) as writer:
        writer.write_image(pixels)
    assert np.array_equal(read_image(tmp_path / "a"), np.full((50, 50, 1), magnitude))


def test_sidd_lookup_table_is_applied(real_data, tmp_path):
    sidd = pytest.importorskip("sarkit.sidd")
    with (real_data / "formats/nitf/cropped_sidd.nitf").open("rb") as file:
        metadata = sidd.NitfReader(file).metadata
    product = metadata.images[0]
    product.xmltree.find("{*}Display/{*}PixelType").text = "RGB8LU"
    product.lookup_table = np.array(
        [(n, 0, 255 - n) for n in range(256)], sidd.PIXEL_TYPES["RGB24I"]["dtype"]
    )
    with (tmp_path / "a").open("wb") as file, sidd.NitfWriter(file, metadata) as writer:
        writer.write_image(0, np.arange(25, dtype=np.uint8).reshape(5, 5))
    assert read_image(tmp_path / "a")[1, 2].tolist() == [7, 0, 248]
