import io
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageOps

from handful.datasets import iter_items
from handful.errors import UnreadableImageError
from handful.images import read_image

LOSSLESS = {"PNG": {}, "TIFF": {}, "BMP": {}, "PPM": {}, "JPEG2000": {}, "WEBP": {"lossless": True}}
LOSSY = {"JPEG": {"quality": 95}, "AVIF": {"quality": 95, "speed": 10}, "GIF": {}}


def saved(path, pixels, format, **options):
    (pixels if isinstance(pixels, Image.Image) else Image.fromarray(pixels)).save(path, format, **options)
    return path


def distance(first, second):
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).mean()


@pytest.mark.parametrize("format", [*LOSSLESS, *LOSSY])
def test_format_is_known_by_content(tmp_path, photo, format):
    path = saved(tmp_path / "wrong.JPG", photo, format, **(LOSSLESS | LOSSY)[format])
    assert distance(read_image(path), photo) <= (0 if format in LOSSLESS else 5)


@pytest.mark.parametrize("format", [*LOSSLESS, *LOSSY])
@pytest.mark.parametrize("kept", [0.1, 0.5, 0.9])
def test_truncated_file_is_refused(tmp_path, photo, format, kept):
    noise = np.random.default_rng(0).integers(0, 256, photo.shape, np.uint8)
    path = saved(tmp_path / "cut", noise, format, **(LOSSLESS | LOSSY)[format])
    os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(UnreadableImageError, match=r"cut: .*truncated"):
        read_image(path)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "AVIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied_once(tmp_path, photo, format, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    reference = Image.fromarray(photo)
    reference.info["exif"] = exif.tobytes()
    expected = np.asarray(ImageOps.exif_transpose(reference))
    path = saved(tmp_path / "turned", photo, format, exif=exif, **(LOSSLESS | LOSSY)[format])
    assert distance(read_image(path), expected) < 3
    with Image.open(path) as opened:
        assert distance(read_image(opened), expected) < 3
        assert distance(read_image(ImageOps.exif_transpose(opened)), expected) < 3


def test_damaged_exif_does_not_cost_the_image(tmp_path, photo):
    path = saved(tmp_path / "a.jpg", photo, "JPEG", exif=b"Exif\0\0nonsense here")
    assert distance(read_image(path), photo) < 3


def test_reduced_jpeg_keeps_its_full_upright_size(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6
    path = saved(tmp_path / "big.jpg", np.zeros((400, 800, 3), np.uint8), "JPEG", exif=exif)
    picture = next(iter_items(path)).read(at_least=60)
    assert (picture.pixels.shape, picture.size, picture.format) == ((200, 100, 3), (800, 400), "JPEG")


@pytest.mark.parametrize("format", ["JPEG", "TIFF"])
def test_cmyk_gives_its_colours(tmp_path, photo, format):
    path = saved(tmp_path / "inks", Image.fromarray(photo).convert("CMYK"), format)
    assert distance(read_image(path), photo) < 3


@pytest.mark.parametrize("format", ["PNG", "TIFF", "GIF", "BMP"])
def test_palette_is_expanded(tmp_path, photo, format):
    indexed = Image.fromarray(photo).quantize(16)
    assert np.array_equal(read_image(saved(tmp_path / "a", indexed, format)), indexed.convert("RGB"))


@pytest.mark.parametrize("format", ["PNG", "TIFF", "WEBP", "JPEG2000", None])
def test_transparency_is_laid_on_white(tmp_path, format):
    pixels = np.array([[[200, 0, 0, 255], [200, 0, 0, 0], [0, 0, 0, 51]]], np.uint8)
    source = saved(tmp_path / "a", pixels, format, **LOSSLESS[format]) if format else pixels
    assert read_image(source).tolist() == [[[200, 0, 0], [255, 255, 255], [204, 204, 204]]]


def test_transparent_palette_entry_is_white(tmp_path):
    indexed = Image.fromarray(np.array([[0, 1]], np.uint8)).convert("P")
    path = saved(tmp_path / "a.gif", indexed, "GIF", transparency=1)
    assert read_image(path)[0, :, 0].tolist() == [0, 255]


def test_white_drawing_on_nothing_is_laid_on_black(tmp_path):
    path = saved(tmp_path / "a.png", np.array([[[255, 255], [255, 0]]], np.uint8), "PNG")
    assert read_image(path).ravel().tolist() == [255, 0]


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize(
    "encode",
    [
        imagecodecs.png_encode,
        lambda pixels: imagecodecs.jpeg2k_encode(pixels, level=0),
        lambda pixels: b"P%d 6 5 65535\n" % (5 + (pixels.shape[2] == 3)) + pixels.astype(">u2").tobytes(),
    ],
)
def test_16_bit_values_are_kept(tmp_path, encode, bands):
    pixels = np.random.default_rng(0).integers(0, 4096, (5, 6, bands), np.uint16)
    (tmp_path / "deep").write_bytes(encode(pixels))
    assert read_image(tmp_path / "deep").dtype == np.uint16
    assert np.array_equal(read_image(tmp_path / "deep"), pixels)


@pytest.mark.parametrize("format", ["GIF", "PNG", "WEBP", "AVIF", "TIFF"])
def test_several_frames_are_refused(tmp_path, photo, format):
    path = saved(tmp_path / "a", photo, format, save_all=True, append_images=[Image.fromarray(photo[::-1])])
    with pytest.raises(UnreadableImageError, match=r"animation|stack"):
        read_image(path)
    with Image.open(path) as opened, pytest.raises(UnreadableImageError, match=r"animation|stack"):
        read_image(opened)


def test_mpo_gives_its_primary_image(tmp_path, photo):
    path = saved(tmp_path / "a", photo, "MPO", save_all=True, append_images=[Image.fromarray(photo[::-1])])
    assert distance(read_image(path), photo) < 3


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.jpg", b"", "empty"),
        ("a.jpg", b"<html>Not found</html>", "not an image"),
        ("a.NEF", b"II*\0\x08\0\0\0", "camera raw"),
        ("a.heic", b"\0\0\0\x18ftypheic" + bytes(12), "HEIC file is damaged"),
        ("a.jpg", None, "no such file"),
    ],
)
def test_refusal_names_file_and_cause(tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    with pytest.raises(UnreadableImageError, match=f"{name}: .*{cause}.*; "):
        read_image(tmp_path / name)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_named_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "a.png")
    with pytest.raises(UnreadableImageError, match="not a file"):
        next(iter_items(tmp_path)).read()


def test_arrays_in_common_layouts(photo):
    assert read_image(photo[..., 0]).shape == (48, 64, 1)
    assert np.array_equal(read_image(photo.transpose(2, 0, 1)), photo)
    assert read_image(np.ones((9, 9, 200), np.uint16)).shape == (9, 9, 200)
    assert read_image(np.eye(2, dtype=bool)).ravel().tolist() == [255, 0, 0, 255]
    assert np.isnan(read_image(np.ma.masked_equal([[1, 2]], 2))).ravel().tolist() == [False, True]


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros(9), "no image"),
        (np.zeros((0, 4)), "no pixels"),
        (np.zeros((13, 32, 32)), "stack"),
        (np.zeros((2, 8, 8, 3)), "stack"),
        (np.full((2, 2), "a"), "not numbers"),
        (np.full((2, 2), np.nan), "NaN"),
        (None, "not numbers"),
    ],
)
def test_arrays_that_are_no_image(array, cause):
    with pytest.raises(UnreadableImageError, match=cause):
        read_image(array)


def test_items_survive_pickling_and_threads(tmp_path, photo):
    path = saved(tmp_path / "a.png", photo, "PNG")
    np.savez(tmp_path / "a.npz", images=np.stack([photo] * 20))
    items = list(
        iter_items([path, tmp_path / "a.npz", photo, *[Image.open(io.BytesIO(path.read_bytes()))] * 8])
    )
    with ThreadPoolExecutor(4) as pool:
        pictures = list(pool.map(lambda item: item.read(), items))
    pictures += [item.read() for item in pickle.loads(pickle.dumps(items))]
    assert len(pictures) == 60 and all(np.array_equal(picture.pixels, photo) for picture in pictures)
    assert len(pickle.dumps(items[1])) < 1000


def test_ordinary_files_import_no_special_decoder(tmp_path, photo):
    saved(tmp_path / "a.jpg", photo, "JPEG")
    script = (
        "import sys; from handful.datasets import iter_items; next(iter_items(sys.argv[1])).read(); "
        "print(*{'tifffile', 'imagecodecs', 'pi_heif', 'chardet', 'openpyxl', 'sarkit', 'pydicom', 'astropy'}"
        " & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True).strip() == ""
