import os
import sys

import numpy as np
import pytest
from astropy.io import fits

from handful.datasets import iter_items
from handful.errors import UnreadableImageError
from handful.images import read_image

SKY = np.random.default_rng(0).integers(0, 30_000, (40, 48))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.fits"


@pytest.mark.parametrize("name", ["a.fits", "a.fits.gz", "a"])
@pytest.mark.parametrize("dtype", ["i2", "u2", "f4"])
def test_values_are_astropys(tmp_path, name, dtype):
    fits.writeto(tmp_path / name, SKY.astype(dtype))
    (item,) = iter_items(tmp_path)
    assert np.array_equal(item.read().pixels[..., 0], SKY)


def test_scaling_and_blanks(path):
    unit = fits.PrimaryHDU(np.int16([[4, -1]]))
    unit.header.update(BSCALE=0.5, BZERO=10, BLANK=-1)
    unit.writeto(path)
    assert np.array_equal(read_image(path).ravel(), [12, np.nan], equal_nan=True)


@pytest.mark.parametrize("kind", [fits.ImageHDU, fits.CompImageHDU])
def test_the_science_extension_is_read_and_not_its_companions(path, kind):
    sky = SKY.astype(np.int16)
    fits.HDUList([fits.PrimaryHDU(), kind(sky // 9, name="ERR"), kind(sky, name="SCI")]).writeto(path)
    assert np.array_equal(read_image(path)[..., 0], SKY)


@pytest.mark.parametrize(("shape", "bands"), [((1, 1), 1), ((3,), 3)])
def test_empty_axes_and_three_filters(path, shape, bands):
    fits.writeto(path, np.broadcast_to(SKY, (*shape, *SKY.shape)).copy())
    assert np.array_equal(read_image(path), np.dstack([SKY] * bands))


@pytest.mark.parametrize("as_cube", [True, False])
def test_more_planes_need_bands(path, as_cube):
    planes = np.stack([SKY + number for number in range(5)])
    units = [fits.PrimaryHDU(planes)] if as_cube else [fits.PrimaryHDU(), *map(fits.ImageHDU, planes)]
    fits.HDUList(units).writeto(path)
    with pytest.raises(UnreadableImageError, match=r"5 planes.*--bands all"):
        read_image(path)
    assert np.array_equal(read_image(path, bands="all"), planes.transpose(1, 2, 0))


def test_a_spectrum_and_a_cut_file_are_named(path):
    fits.writeto(path, SKY[0])
    with pytest.raises(UnreadableImageError, match="without an image"):
        read_image(path)
    fits.writeto(path, SKY, overwrite=True)
    os.truncate(path, 5760)
    with pytest.raises(UnreadableImageError, match="claims more data"):
        read_image(path)


def test_without_the_extra_it_is_named(path, monkeypatch):
    fits.writeto(path, SKY)
    monkeypatch.setitem(sys.modules, "astropy.io.fits", None)
    with pytest.raises(UnreadableImageError, match=r"handful\[fits\]"):
        read_image(path)
