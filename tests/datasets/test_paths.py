from pathlib import Path

import pytest

from handful.datasets import collect, iter_items
from handful.errors import InputError


def found(rows, *folders, header="path,label"):
    """The file of each row, or None if it is missing."""
    Path("t.csv").write_text("\n".join([header, *rows]))
    collection = collect(["t.csv", *folders], split="train")
    items = [item for item, label in zip(collection.items, collection.labels, strict=True) if label]
    return [item.path.as_posix() if item.path.exists() else None for item in items]


def test_two_possible_files_are_an_error_that_a_folder_settles(make_images):
    make_images("train/1.png", "train/2.png", "test/1.png")
    with pytest.raises(
        InputError, match=r"row 2 names '1', .*test.1\.png, train.1\.png; give the right folder"
    ):
        found(["1,cat", "2,dog"], header="id,label")
    assert found(["1,cat", "2,dog"], "train", header="id,label") == ["train/1.png", "train/2.png"]
    assert [item.path.as_posix() for item in iter_items(["t.csv", "train"])] == ["train/1.png", "train/2.png"]


def test_a_file_missing_from_the_given_folder_is_not_taken_from_another(make_images):
    make_images("train/1.png", "train/2.png", "test/3.png")
    assert found(["1,a", "2,b", "3,a"], "train", header="id,label") == ["train/1.png", "train/2.png", None]


def test_a_table_that_finds_nothing_asks_for_the_folder(make_images):
    make_images("images/1.png", "tables/other.png")
    Path("tables/t.csv").write_text("path,label\n1.png,cat\n")
    with pytest.raises(InputError, match="give the images' folder"):
        collect(["tables/t.csv"], split="train").items[0].read()
    assert collect(["tables/t.csv", "images"], split="train").labels == ["cat"]


def test_a_table_of_a_few_images_overrules_their_subfolders_only_when_its_column_is_named(make_images):
    make_images(*(f"d/{'may' if number < 3 else 'june'}/{number}.png" for number in range(6)))
    with pytest.raises(InputError, match="--label-column"):
        found(["1.png,cat", "4.png,dog"], "d")
    assert collect(["t.csv", "d"], split="train", label_column="label").classes == {"cat", "dog"}


def test_two_extensions_are_an_error(make_images):
    make_images("a.png", "a.jpg")
    with pytest.raises(InputError, match="could be any of"):
        found(["a,cat"])


def test_another_column_tells_namesakes_apart(make_images):
    make_images("d/north/1.png", "d/south/1.png")
    rows = ["south,1.png,cat", "north,1.png,dog"]
    assert found(rows, header="camera,file,label") == ["d/south/1.png", "d/north/1.png"]


def test_a_folder_column_beats_a_namesake_beside_the_table(make_images):
    make_images("1.png", "may/1.png")
    assert found(["may,1.png,cat", ",1.png,dog"], header="folder,file,label") == ["may/1.png", "1.png"]


def test_foreign_paths_match_by_their_longest_ending(make_images):
    make_images("d/cat/1.png", "d/dog/1.png")
    assert found(["/home/ann/dog/1.png,a", r"D:\x\Cat\1.png,b"]) == ["d/dog/1.png", "d/cat/1.png"]


@pytest.mark.parametrize(
    ("rows", "files"),
    [
        (["/home/ann/cat/1.png,a"], [None]),
        (["/home/ann/fox/1.png,a", "/home/ann/dog/1.png,b"], [None, "dog/1.png"]),
        (["/mnt/fox/1.png,a", "/mnt/owl/1.png,b"], [None, None]),
        (["fox/1.png,a"], [None]),
        (["1.png,a", "3.png,a", "4.png,b"], [None, "3.png", "4.png"]),
    ],
)
def test_a_missing_file_is_not_replaced_by_a_namesake(make_images, rows, files):
    make_images("dog/1.png", "cat/2.png", "3.png", "4.png")
    assert found(rows) == files


def test_ids_that_lost_their_zeros_and_row_numbers_that_are_no_ids(make_images):
    make_images("d/000.png", "d/001.png", "d/100000.png")
    rows = ["0,1e+05,cat", "1,0.0,dog"]
    assert found(rows, header=",id,label") == ["d/100000.png", "d/000.png"]


def test_the_subfolders_of_a_tables_images_are_not_classes(make_images):
    make_images("d/may/1.png", "d/june/2.png", "d/june/3.png")
    assert found(["1.png,cat", "2.png,dog"], "d") == ["d/may/1.png", "d/june/2.png"]
