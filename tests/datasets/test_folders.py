import unicodedata
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from handful.datasets import class_key, collect, collect_images, iter_items
from handful.errors import InputError, UnreadableImageError


def listed(*sources, split="train"):
    found = collect(sources, split=split)
    return {Path(item.name).as_posix(): label for item, label in zip(found.items, found.labels, strict=True)}


def test_class_folders(make_images):
    make_images("d/snow fox/b.PNG", "d/snow fox/2020/may/a.jpg", "d/007/no extension", "d/loose.png")
    assert list(listed("d").items()) == [
        ("d/007/no extension", "007"),
        ("d/snow fox/2020/may/a.jpg", "snow fox"),
        ("d/snow fox/b.PNG", "snow fox"),
        ("d/loose.png", None),
    ]
    assert "loose.png" in collect(["d"], split="train").notes[0]


def test_clutter_is_neither_image_nor_class(here, make_images):
    make_images(
        "d/a/1.png", "d/a/._1.png", "d/a/1.tif.ovr", "d/__MACOSX/a/1.png", "d/.ipynb_checkpoints/1.png"
    )
    for name in (".DS_Store", "a/Thumbs.db", "a/1.xmp", "a/1.png.aux.xml", "a/1.json", "a/BMW.txt"):
        (here / "d" / name).write_text("BMW, not a bitmap")
    assert listed("d") == {"d/a/1.png": "a"}
    assert collect(["d"], split="train").notes == []


def test_broken_images_are_listed_and_unknown_files_noted(here, make_images):
    make_images("d/a/1.png")
    (here / "d/a/2.jpg").touch()
    (here / "d/a/clip.mov").write_text("film")
    (here / "d/b").mkdir()
    assert listed("d") == {"d/a/1.png": "a", "d/a/2.jpg": "a"}
    notes = " ".join(collect(["d"], split="train").notes)
    assert "clip.mov" in notes and "b holds no images" in notes


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("train", "test"),
        ("Train", "val"),
        ("training_set", "valid"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("x/train", "x/test"),
    ],
)
def test_train_and_test_are_not_classes(make_images, train, test):
    make_images(f"d/{train}/a/1.png", f"d/{train}/b/1.png", f"d/{test}/a/2.png")
    assert listed("d") == {f"d/{train}/a/1.png": "a", f"d/{train}/b/1.png": "b"}
    assert listed("d", split="test") == {f"d/{test}/a/2.png": "a"}
    assert "only" in collect(["d"], split="train").notes[0]


def test_train_among_vehicles_is_a_class(make_images):
    make_images("d/train/1.png", "d/bus/1.png", "d/test tube/1.png")
    assert set(listed("d").values()) == {"train", "bus", "test tube"}


def test_missing_part_is_an_error(make_images):
    make_images("d/train/a/1.png", "e/test/a/1.png", "e/val/a/1.png")
    with pytest.raises(InputError, match="no test part"):
        listed("d", split="test")
    with pytest.raises(InputError, match="no train part"):
        listed("e")


def test_links_and_loops(here, make_images):
    make_images("d/a/1.png", "elsewhere/2.png", "3.png")
    links = {
        "b": "elsewhere",
        "a/3.png": "3.png",
        "a/up": "d",
        "a/top": "",
        "a/self": "d/a/self",
        "again": "d",
    }
    for link, target in links.items():
        (here / "d" / link).symlink_to(here / target)
    (here / "elsewhere/back").symlink_to(here / "d")
    assert listed("d") == {"d/a/1.png": "a", "d/a/3.png": "a", "d/b/2.png": "b"}
    assert len(list(iter_items("d"))) == 3


def test_sources_add_up_and_spellings_merge(make_images):
    decomposed = unicodedata.normalize("NFD", "café")
    make_images("d/café/1.png", "d/café/2.png", f"e/{decomposed}/1.png", "e/tea/1.png")
    found = collect(["d", "e", "./d"], split="train")
    assert found.labels == ["café", "café", "café", "tea"]
    assert "one class, 'café'" in found.notes[-1]
    assert class_key(f" {decomposed}\xa0") == class_key("CAFÉ") != class_key("cafe")


def test_label_beats_none_and_conflict_is_an_error(here, make_images):
    make_images("d/a/1.png", "pool/2.png")
    (here / "t.csv").write_text("path,label\npool/2.png,b\nd/a/1.png,\n")
    assert listed("pool", "t.csv", "d") == {"pool/2.png": "b", "d/a/1.png": "a"}
    (here / "t.csv").write_text("path,label\nd/a/1.png,b\n")
    with pytest.raises(InputError, match=r"1\.png is labelled 'a'.*t\.csv.*'b'"):
        listed("d", "t.csv")


@pytest.mark.parametrize(
    ("name", "cause"), [("absent", "no such file"), ("empty", "no images"), ("x" * 300, "no such")]
)
def test_bad_source_is_named(here, name, cause):
    (here / "empty").mkdir()
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        listed(name)


def test_inputs_keep_their_order_and_broken_ones_their_place(here, make_images, photo):
    make_images("d/b.png", "d/a/z.png", "c.png")
    (here / "empty").mkdir()
    (here / "bad.csv").write_text("other,things\n1,2\n")
    items = list(
        iter_items(["./c.png", "absent.png", "empty", "bad.csv", "d", photo, Image.fromarray(photo)])
    )
    names = ["./c.png", "absent.png", "empty", "bad.csv", "d/a/z.png", "d/b.png", "image 0", "image 1"]
    assert [item.name.replace("\\", "/") for item in items] == names
    for item in items[1:4]:
        with pytest.raises(UnreadableImageError):
            item.read()


@pytest.mark.parametrize(
    ("shape", "count"),
    [((9, 8), 1), ((9, 8, 3), 1), ((32, 32, 13), 1), ((5, 8, 8), 5), ((5, 28, 20), 5), ((2, 9, 8, 3), 2)],
)
def test_lone_array_is_one_image_or_many(shape, count):
    assert len([item.read() for item in iter_items(np.ones(shape))]) == count


def test_python_sequences():
    found = collect_images(np.zeros((4, 8, 8)), ["Cat", "cat ", "cat ", ""], groups=[1, 1, 2.0, None])
    assert (found.labels, found.groups) == (["Cat", "cat", "cat", None], ["1", "1", "2", None])
    with pytest.raises(InputError, match="4 images but 1 labels"):
        collect_images(np.zeros((4, 8, 8)), ["a"])
    with pytest.raises(InputError, match="Reshape"):
        collect_images(np.zeros((2, 64)), ["a", "b"])
