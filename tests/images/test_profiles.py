import pickle
import struct

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms

from handful.datasets import iter_items
from handful.images import read_image
from handful.images.profiles import in_srgb

ADOBE_RGB = imagecodecs.cms_profile("adobergb")
SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def in_adobe_rgb(photo, white=255):
    """By the two spaces' published curves and primaries."""
    share = photo / 255
    linear = np.where(share <= 0.04045, share / 12.92, ((share + 0.055) / 1.055) ** 2.4)
    mixed = linear @ np.array([[0.71513, 0.28487, 0], [0, 1, 0], [0, 0.04116, 0.95884]]).T
    return np.rint(white * mixed ** (256 / 563)).astype(np.min_scalar_type(white))


def distance(pixels, photo):
    return np.abs(pixels.astype(float) - photo).mean()


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
def test_wide_gamut_colours_are_converted(tmp_path, photo, format):
    wide, path = in_adobe_rgb(photo), tmp_path / "a"
    options = {} if format == "TIFF" else {"quality": 100}
    Image.fromarray(wide).save(path, format, icc_profile=ADOBE_RGB, **options)
    assert distance(read_image(path), photo) < 2.5 and distance(wide, photo) > 6
    with Image.open(path) as opened:
        sent = pickle.loads(pickle.dumps(next(iter_items([opened]))))
    assert distance(sent.read().pixels, photo) < 2.5


def test_sixteen_bits_are_kept(tmp_path, photo):
    tifffile.imwrite(tmp_path / "a.tif", in_adobe_rgb(photo, 65535), iccprofile=ADOBE_RGB)
    pixels = read_image(tmp_path / "a.tif")
    assert pixels.dtype == np.uint16 and distance(pixels / 257, photo) < 0.5


def test_transparency_is_no_colour(tmp_path, photo):
    alpha = np.full(photo.shape[:2], 255, np.uint8)
    alpha[0] = 0
    Image.fromarray(np.dstack([in_adobe_rgb(photo), alpha])).save(tmp_path / "a.png", icc_profile=ADOBE_RGB)
    pixels = read_image(tmp_path / "a.png")
    assert (pixels[0] == 255).all() and distance(pixels[1:], photo[1:]) < 1


def test_bmp_with_a_profile(tmp_path, photo):
    data = in_adobe_rgb(photo)[::-1, :, ::-1].tobytes()
    header = struct.pack("<I2i2H40x4s52x2I4x", 124, 64, 48, 1, 24, b"DEBM", 124 + len(data), len(ADOBE_RGB))
    (tmp_path / "a.bmp").write_bytes(b"BM" + struct.pack("<8xI", 138) + header + data + ADOBE_RGB)
    assert distance(read_image(tmp_path / "a.bmp"), photo) < 1


def test_jpeg_2000_with_a_profile(tmp_path, photo):
    plain = imagecodecs.jpeg2k_encode(in_adobe_rgb(photo), codecformat="jp2", reversible=True)
    header, colour = plain.index(b"jp2h") - 4, plain.index(b"colr") - 4
    box = struct.pack(">I4sB2x", 11 + len(ADOBE_RGB), b"colr", 2) + ADOBE_RGB
    data = bytearray(plain[:colour] + box + plain[colour + 15 :])
    struct.pack_into(">I", data, header, struct.unpack_from(">I", plain, header)[0] + len(box) - 15)
    (tmp_path / "a.jp2").write_bytes(data)
    assert distance(read_image(tmp_path / "a.jp2"), photo) < 1


def test_an_iphones_display_p3_is_converted(real_data):
    item = next(iter_items(real_data / "formats/heif/arrow.heic"))
    converted, stored = (item.read(legacy=legacy).pixels[::16, ::16] for legacy in (False, True))
    assert np.ptp(converted, axis=2).mean() > 1.1 * np.ptp(stored, axis=2).mean()


@pytest.mark.parametrize("profile", [SRGB, imagecodecs.cms_profile("gray", gamma=1.8), b"damaged"], ids=len)
def test_srgb_and_unusable_profiles_leave_the_pixels_alone(photo, profile):
    assert in_srgb(photo, profile) is photo
