import os
from pathlib import Path

import numpy as np
import pytest

from handful.datasets import collect, iter_items
from handful.errors import InputError, UnreadableImageError
from handful.images import read_image

IMAGES = np.random.default_rng(0).integers(0, 256, (3, 6, 7), np.uint8)
CODES = np.array([1, 0, 1], np.uint8)


def pixels_of(items):
    return np.stack([item.read().pixels[..., 0] for item in items])


@pytest.mark.parametrize(
    "names",
    [("a-images-idx3-ubyte.gz", "a-labels-idx1-ubyte"), ("images.idx3-ubyte", "labels.idx1-ubyte.gz")],
)
def test_idx_with_its_labels_beside_it(here, write_idx, names):
    images, labels = write_idx(Path(names[0]), IMAGES), write_idx(Path(names[1]), CODES)
    found = collect([images], split="train")
    assert (found.labels, found.files, found.items[2].name) == (
        ["1", "0", "1"],
        {images, labels},
        f"{images}[2]",
    )
    assert np.array_equal(pixels_of(found.items), IMAGES)
    with pytest.raises(InputError, match="give the images file"):
        collect([labels], split="train")


def test_folder_of_idx_files_gives_the_part_asked_for(here, write_idx):
    for part, count in (("train", 3), ("t10k", 2)):
        write_idx(here / f"{part}-images-idx3-ubyte.gz", IMAGES[:count])
        write_idx(here / f"{part}-labels-idx1-ubyte.gz", CODES[:count])
    assert [len(collect(["."], split=split).items) for split in ("train", "test")] == [3, 2]


def test_idx_faults(here, write_idx):
    path = write_idx(here / "images.gz", IMAGES)
    assert "no labels file" in collect([path], split="train").notes[0]
    write_idx(here / "labels", CODES[:2])
    with pytest.raises(InputError, match="3 images but 2 labels"):
        collect([path], split="train")
    os.truncate(path, 100)
    with pytest.raises(UnreadableImageError, match="gzip stream is damaged"):
        next(iter_items(path)).read()


@pytest.mark.parametrize(
    ("arrays", "labels"),
    [
        ({"images": IMAGES, "labels": np.array(["b", "007", ""])}, ["b", "007", None]),
        ({"X": IMAGES, "y": np.array([1.0, 0.0, np.nan])}, ["1", "0", None]),
        ({"arr_0": IMAGES, "arr_1": np.array([b"a", b"b", b"a"])}, ["a", "b", "a"]),
        ({"x": IMAGES, "y": np.eye(2)[CODES], "class_names": np.array(["no", "yes"])}, ["yes", "no", "yes"]),
        (
            {"x_test": IMAGES[:1], "y_test": CODES[:1], "x_train": IMAGES, "y_train": CODES[:, None]},
            ["1", "0", "1"],
        ),
        ({"masks": IMAGES * 0, "images": IMAGES}, [None] * 3),
    ],
)
def test_npz_layouts(here, arrays, labels):
    np.savez_compressed("a.npz", **arrays)
    found = collect(["a.npz"], split="train")
    assert found.labels == labels and np.array_equal(pixels_of(found.items), IMAGES)


def test_npz_that_changed_is_read_again(here):
    for images in (IMAGES, IMAGES[1:]):
        np.savez("a.npz", images=images, groups=np.arange(len(images)))
        found = collect(["a.npz"], split="train")
        assert np.array_equal(pixels_of(found.items), images) and found.groups[1] == "1"


def test_table_may_name_images_in_an_archive(here):
    np.savez("a.npz", images=IMAGES)
    Path("t.csv").write_text("path,label\na.npz[2],cat\na.npz[9],cat\n")
    found = collect(["a.npz", "t.csv"], split="train")
    assert found.labels == [None, None, "cat", "cat"]
    with pytest.raises(UnreadableImageError, match="fewer images"):
        found.items[3].read()


class Tripwire:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_nothing_is_unpickled(here):
    objects = np.array([Tripwire()] * 3)
    np.savez("a.npz", images=IMAGES, labels=objects)
    np.savez("b.npz", images=objects)
    np.save("c.npy", objects[None])
    for name in ("a.npz", "b.npz"):
        with pytest.raises(InputError, match="pickled"):
            collect([name], split="train")
    with pytest.raises(UnreadableImageError, match="not numbers"):
        read_image("c.npy")
    assert not Path("unpickled").exists()
