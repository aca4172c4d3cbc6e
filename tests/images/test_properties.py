"""Seeded property tests: what is written comes back, and damage never escapes as another exception."""

import io
from contextlib import suppress

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from PIL import Image

from handful.datasets import class_key, collect, iter_items
from handful.datasets.names import tidy
from handful.datasets.sheets import read_sheets
from handful.errors import UnreadableImageError
from handful.images import learn_intensity, read_image
from handful.runtime.tables import write_table

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
sides = st.integers(1, 9)
texts = st.text(
    st.sampled_from("=+-@'\",;|\t\r\n \\aé猫0") | st.characters(categories=["L", "N", "P", "S"]), max_size=6
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("properties")


@seeded
@given(
    pixels=arrays.arrays(
        st.sampled_from(["u1", "<u2", ">u2", "u4"]), st.tuples(sides, sides, st.integers(2, 13))
    ),
    compression=st.sampled_from([None, "zlib", "lzw", "packbits"]),
    tile=st.sampled_from([None, (16, 16)]),
)
def test_tiff_round_trip(folder, pixels, compression, tile):
    options = {
        "photometric": "minisblack",
        "planarconfig": "contig",
        "compression": compression,
        "tile": tile,
    }
    tifffile.imwrite(folder / "a.tif", pixels, **options)
    assert np.array_equal(read_image(folder / "a.tif"), pixels)


@seeded
@given(
    pixels=arrays.arrays("u1", st.tuples(sides, sides) | st.tuples(sides, sides, st.just(3))),
    format=st.sampled_from(["PNG", "BMP", "PPM", "TIFF", "JPEG2000"]),
)
def test_8_bit_round_trip(folder, pixels, format):
    Image.fromarray(pixels).save(folder / "a", format)
    assert np.array_equal(read_image(folder / "a"), np.atleast_3d(pixels))


@seeded
@given(
    images=arrays.arrays(
        st.sampled_from(["u1", "i1", "i2", "i4", "f4", "f8"]),
        st.tuples(sides, sides, sides),
        elements=st.integers(0, 127),
    ),
    name=st.sampled_from(["idx", "idx.gz"]),
    serial=st.uuids(),
)
def test_idx_round_trip(folder, write_idx, images, name, serial):
    items = iter_items(write_idx(folder / f"{serial}{images.shape}{name}", images))
    assert np.array_equal([item.read().pixels[..., 0] for item in items], images)


@seeded
@given(
    magnitudes=arrays.arrays("f4", st.tuples(sides, sides), elements=st.floats(0, 1e6, width=32)),
    data=st.data(),
)
def test_phoenix_round_trip_and_checksum(folder, phoenix_bytes, magnitudes, data):
    content = bytearray(phoenix_bytes(magnitudes))
    (folder / "chip").write_bytes(content)
    assert np.array_equal(read_image(folder / "chip")[..., 0], magnitudes)
    content[-data.draw(st.integers(1, 2 * magnitudes.nbytes))] ^= data.draw(st.integers(1, 255))
    (folder / "chip").write_bytes(content)
    with pytest.raises(UnreadableImageError, match="checksum"):
        read_image(folder / "chip")


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "JPEG2000"])
@pytest.mark.filterwarnings("ignore")
def test_damaged_file_is_read_or_refused(folder, photo, format):
    buffer = io.BytesIO()
    Image.fromarray(photo[:8, :8]).save(buffer, format)
    rng = np.random.default_rng(0)
    refused = 0
    for _ in range(60):
        content = np.frombuffer(buffer.getvalue(), np.uint8).copy()
        content[rng.integers(0, min(len(content), 200), 3)] = rng.integers(0, 64, 3)
        (folder / "damaged").write_bytes(content)
        try:
            assert read_image(folder / "damaged").ndim == 3
        except UnreadableImageError:
            refused += 1
    assert refused


@seeded
@given(
    images=st.lists(
        arrays.arrays(st.sampled_from(["u1", "u2", "i2", "i8", "f2", "f4", "f8"]), st.tuples(sides, sides)),
        min_size=1,
        max_size=3,
    )
)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_intensity_keeps_the_order_of_values(images):
    pictures = []
    for item in iter_items(images):
        with suppress(UnreadableImageError):
            pictures.append(item.read())
    for picture in pictures:
        with suppress(UnreadableImageError):
            mapped = learn_intensity(pictures).apply(picture)
            known = ~np.isnan(picture.pixels)
            assert mapped.dtype == np.uint8
            assert (np.diff(mapped[known][np.argsort(picture.pixels[known])].astype(int)) >= 0).all()


@settings(seeded, max_examples=150)
@given(rows=st.lists(st.tuples(texts, texts), min_size=1, max_size=4))
def test_csv_round_trip(folder, rows):
    write_table(folder / "t.csv", ["path", "label"], rows)
    assert read_sheets(folder / "t.csv")[0].rows[1:] == [list(row) for row in rows]


@settings(seeded, max_examples=25)
@given(label=texts.map(lambda text: f"{text}z"))  # never a number, a list or a word for a missing value
def test_label_round_trip_in_xlsx(folder, label):
    write_table(folder / "t.xlsx", ["path", "label"], [["a.png", label]])
    assert collect([folder / "t.xlsx"], split="train").labels == [tidy(label)]


@seeded
@given(name=st.text())
def test_class_key_is_stable(name):
    assert class_key(class_key(name)) == class_key(f" {name}\t") == class_key(tidy(name))
