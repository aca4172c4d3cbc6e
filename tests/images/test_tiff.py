import io
import os

import numpy as np
import pytest
import tifffile
from PIL import Image

from handful.datasets import iter_items
from handful.errors import InputError, UnreadableImageError
from handful.images import learn_intensity, parse_bands, read_image


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.tif"


def measurements(bands, dtype=np.uint16):
    return np.random.default_rng(0).integers(1, 250, (20, 24, bands)).astype(dtype)


@pytest.mark.parametrize("bands", [2, 4, 13])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32])
@pytest.mark.parametrize("layout", ["contig", "separate", "channels", "default"])
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_all_bands_are_used(path, bands, dtype, layout):
    pixels = measurements(bands, dtype)
    first = pixels.transpose(2, 0, 1)
    if layout == "default":  # tags a fourth band as alpha, and writes other counts as a page for each row
        tifffile.imwrite(path, pixels)
    elif layout == "channels":
        tifffile.imwrite(path, first, imagej=True, metadata={"axes": "CYX"})
    else:
        data = pixels if layout == "contig" else first
        tifffile.imwrite(path, data, photometric="minisblack", planarconfig=layout, compression="zlib")
    assert np.array_equal(read_image(path), pixels)


def test_bands_are_chosen_from_1(path):
    tifffile.imwrite(path, measurements(13), photometric="minisblack", planarconfig="contig")
    assert np.array_equal(read_image(path, bands="4, 3,2"), measurements(13)[..., [3, 2, 1]])
    with pytest.raises(UnreadableImageError, match="band 14 and it has 13"):
        read_image(path, bands="14")


@pytest.mark.parametrize("text", ["", "0", "1,,2", "red", "1+2", "-1", "1-3"])
def test_bad_bands_are_refused_with_the_syntax(text):
    with pytest.raises(InputError, match="counted from 1"):
        parse_bands(text)


@pytest.mark.parametrize("subifds", [None, 2])
@pytest.mark.parametrize("metadata", [None, {}])
def test_overviews_are_ignored(path, photo, subifds, metadata):
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(photo, subifds=subifds, metadata=metadata)
        tiff.write(photo[::2, ::2], subfiletype=1, metadata=metadata)
        tiff.write(photo[::5, ::5], subfiletype=1, metadata=metadata)
    assert np.array_equal(read_image(path), photo)


@pytest.mark.parametrize("options", [{}, {"metadata": None}, {"imagej": True, "metadata": {"axes": "ZYX"}}])
def test_stack_is_refused_unless_its_pages_are_called_bands(path, options):
    tifffile.imwrite(path, measurements(5).transpose(2, 0, 1), **options)
    with pytest.raises(UnreadableImageError, match="stack of 5 pages"):
        read_image(path)
    assert np.array_equal(read_image(path, bands="all"), measurements(5))
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(UnreadableImageError, match=r"truncated|stack"):
        read_image(path)


@pytest.mark.parametrize("shape", [(8, 8, 13), (40, 40, 30)])
def test_patch_with_many_bands_is_no_stack(path, shape):
    pixels = np.random.default_rng(0).random(shape)
    tifffile.imwrite(path, pixels)
    assert np.array_equal(read_image(path), pixels)


def test_jpeg_inside_tiff(path, photo):
    tifffile.imwrite(path, photo, compression="jpeg")
    assert np.abs(read_image(path).astype(int) - photo).mean() < 3


def test_white_is_zero(path):
    tifffile.imwrite(path, np.array([[0, 55]], np.uint8), photometric="miniswhite")
    assert read_image(path).ravel().tolist() == [255, 200]


def test_premultiplied_alpha(path):
    pixels = np.array([[[100, 0, 0, 128], [9, 9, 9, 255]]], np.uint8)
    tifffile.imwrite(path, pixels, photometric="rgb", extrasamples=["assocalpha"])
    assert read_image(path).tolist() == [[[227, 127, 127], [9, 9, 9]]]


@pytest.mark.parametrize(
    ("dtype", "mark", "tagged"),
    [
        ("u2", 65535, True),
        ("f4", -1.5, True),
        ("f4", -9999, False),
        ("i2", -32768, False),
        ("f4", -3.4e38, False),
        ("f4", np.inf, False),
    ],
)
def test_no_data_becomes_nan(path, dtype, mark, tagged):
    tags = [(42113, "s", 0, str(mark))] if tagged else []
    tifffile.imwrite(path, np.array([[7, mark]], dtype), extratags=tags)
    assert np.array_equal(read_image(path).ravel(), [7, np.nan], equal_nan=True)


def test_lowest_value_of_a_full_signed_range_is_a_value():
    assert read_image(np.array([[-32768, -30000, 32767]], np.int16)).min() == -32768


@pytest.mark.parametrize(
    ("options", "bands", "gain", "own_range"),
    [
        ({"imagej": True, "metadata": {"axes": "CYX"}}, None, 4, True),
        ({"ome": True, "photometric": "minisblack", "metadata": {"axes": "CYX"}}, None, 4, True),
        ({"photometric": "minisblack", "metadata": None}, "all", 4, True),
        ({"photometric": "rgb", "planarconfig": "separate"}, None, 4, False),
        ({"photometric": "rgb", "planarconfig": "separate"}, None, 120, True),  # tifffile's guess for a stack
    ],
)
def test_stains_have_their_own_ranges_and_colours_share_one(path, options, bands, gain, own_range):
    tifffile.imwrite(path, (measurements(3) * np.uint16([gain, 1, gain])).transpose(2, 0, 1), **options)
    picture = next(iter_items(path)).read(bands)
    intensity = learn_intensity([picture])
    mapped = intensity.apply(picture)
    assert (np.ptp(mapped[..., 1]) > 0.9 * np.ptp(mapped[..., 0])) == own_range
    assert intensity.describe().startswith("3-band" if own_range else "Colour")


GREEN = np.uint16([[0], [256], [0]]) * np.arange(256, dtype=np.uint16)
IMAGEJ = {"description": "ImageJ=1.54f\n", "metadata": None}


@pytest.mark.parametrize("table", [{"colormap": GREEN}, {"photometric": "miniswhite"}])
def test_imagej_display_table_changes_no_value(path, table):
    values = measurements(1, np.uint8)
    tifffile.imwrite(path, values[..., 0], **table, **IMAGEJ)
    with Image.open(path) as opened:
        assert np.array_equal(read_image(path), values) and np.array_equal(read_image(opened), values)


def test_a_loaded_tiff_is_read_after_its_stream_has_closed():
    values = measurements(1, np.uint8)
    with io.BytesIO() as stream:
        Image.fromarray(values[..., 0]).save(stream, "TIFF", description="from a scanner")
        (opened := Image.open(stream)).load()
    assert np.array_equal(read_image(opened), values)


def test_imagej_channels_under_a_display_table_are_all_read(path):
    values = measurements(2, np.uint8)
    tifffile.imwrite(path, values.transpose(2, 0, 1), imagej=True, colormap=GREEN, metadata={"axes": "CYX"})
    assert np.array_equal(read_image(path), values)


@pytest.mark.parametrize(
    ("palette", "options"),
    [(GREEN, {}), (np.random.default_rng(0).permuted(GREEN[[1, 1, 1]], axis=1), IMAGEJ)],
)
def test_indexed_colour_is_expanded(path, palette, options):
    indices = measurements(1, np.uint8)[..., 0]
    tifffile.imwrite(path, indices, colormap=palette, **options)
    assert np.array_equal(read_image(path), palette.T[indices] >> 8)
