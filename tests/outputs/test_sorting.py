import csv
import io
import os
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from handful.datasets import iter_items
from handful.errors import UnreadableImageError
from handful.images import read_image
from handful.images.preparation import Preparation
from handful.outputs.sorting import Sorter
from handful.outputs.sorting.ledger import Ledger
from handful.outputs.sorting.names import folder_names


def files(folder="out"):
    paths = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def sort(labels, model="first"):
    """Sort images, given as {path: label}, into out/."""
    sorter = Sorter(Ledger(Path("out")), set(labels.values()), model)
    for path, label in labels.items():
        sorter.add(next(iter_items(path)), label, "ok")
    sorter.finish()
    return sorter


def test_the_folder_shows_the_latest_rows_with_doubtful_images_apart(
    digits, command, digit_model, swapped_model
):
    Image.fromarray(np.random.default_rng(0).integers(0, 256, (8, 8), np.uint8)).save("test/noise.png")
    for model in (digit_model, digit_model, swapped_model):
        code, output, _ = command("predict", model, "test", "--sort-into", "out")
        rows = list(csv.DictReader(io.StringIO(output)))
        apart = {"ok": "", "unsure": "_unsure/", "unfamiliar": "_unfamiliar/"}
        assert code == 0 and {"ok", "unfamiliar"} <= {row["status"] for row in rows}
        assert files() == {
            f"{apart[row['status']]}{row['label']}/{Path(row['path']).name}": Path(row["path"]).read_bytes()
            for row in rows
        }
    assert len(list(iter_items("out"))) == 25


def test_names_are_kept_apart_and_a_rerun_adds_nothing(make_images):
    make_images("a/1.png", "b/1.png")
    make_images("c/1.png")
    for _ in range(2):
        sort(dict.fromkeys(["a/1.png", "b/1.png", "c/1.png"], "cat"))
        assert files() == {
            f"cat/{name}.png": Path(folder, "1.png").read_bytes()
            for folder, name in {"a": "1", "b": "1 (2)", "c": "1 (3)"}.items()
        }


def test_what_a_person_did_outlasts_other_models(make_images):
    names = ["moved.png", "edited.png", "renamed.png", "deleted.png", "left.png"]
    make_images(*names)
    sort(dict.fromkeys(names, "cat"))
    Path("out/dog").mkdir()
    Path("out/cat/moved.png").rename("out/dog/moved.png")
    Path("out/cat/renamed.png").rename("out/cat/best.png")
    Path("out/cat/edited.png").write_bytes(b"retouched")
    Path("out/cat/deleted.png").unlink()
    Path("out/cat/notes.txt").write_text("mine")
    theirs = {name: contents for name, contents in files().items() if name != "cat/left.png"}
    for label in ("fox", "owl"):
        sort(dict.fromkeys(names, label), model=label)
        guessed = ("edited.png", "deleted.png", "left.png")
        assert files() == theirs | {f"{label}/{name}": Path(name).read_bytes() for name in guessed}
    assert not Path("out/fox").exists()


def test_a_copy_that_a_person_moves_back_stays_there(make_images):
    make_images("1.png")
    sort({"1.png": "cat"})
    sort({"1.png": "dog"}, model="second")
    Path("out/dog").rename("out/cat")
    sort({"1.png": "dog"}, model="second")
    assert list(files()) == ["cat/1.png"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_copy_is_as_private_as_its_original(make_images):
    make_images("private.png", "usual.png")
    Path("private.png").chmod(0o400)
    sort({"private.png": "cat", "usual.png": "cat"})
    assert Path("out/cat/private.png").stat().st_mode & 0o777 == 0o600
    assert Path("out/cat/usual.png").stat().st_mode == Path("usual.png").stat().st_mode


def test_many_images_of_one_name_do_not_each_try_every_number(make_images, monkeypatch):
    make_images(*(names := [f"{number}/image.png" for number in range(40)]))
    tried, lexists = [], os.path.lexists
    monkeypatch.setattr(os.path, "lexists", lambda path: tried.append(path) or lexists(path))
    sort(dict.fromkeys(names, "cat"))
    assert len(files()) == 40 and "cat/image (40).png" in files() and len(tried) < 200


def test_other_batches_stay_until_another_model_comes_and_a_last_copy_always(make_images):
    make_images("1.png", "2.png", "3.png")
    sort({"1.png": "cat", "2.png": "cat"})
    sort({"3.png": "cat"})
    assert len(files()) == 3
    Path("1.png").write_bytes(b"another picture under the same name")
    with pytest.warns(UserWarning, match="were removed: 1|are gone: 1"):
        sort({"3.png": "dog"}, model="second")
    assert sorted(files()) == ["cat/1.png", "dog/3.png"]


def test_a_copy_that_a_kill_left_empty_is_made_again(make_images):
    make_images("1.png")
    sort({"1.png": "cat"})
    Path("out/cat/1.png").write_bytes(b"")
    sort({"1.png": "cat"})
    assert files() == {"cat/1.png": Path("1.png").read_bytes()}


def test_no_label_leads_outside_the_folder_or_shares_one(here, make_images):
    labels = [
        "../x",
        "..",
        ".",
        f"{here}/x",
        "a/b",
        "a_b",
        "a\\b",
        "C:x",
        "NUL",
        "",
        "é" * 300,
        ".git",
        "a\0",
    ]
    labels += ["a", "A", "\u00e9", "e\u0301", "_Unsure"]
    make_images(*(names := [f"in/{number}.png" for number in range(len(labels))]))
    sort(dict(zip(names, labels, strict=True)))
    homes = {Path(name).parent.as_posix().casefold() for name in files()}
    assert len(homes) == len(labels) and not any("/" in home for home in homes) and "_unsure" not in homes
    assert sorted(path.name for path in here.iterdir()) == ["in", "out"]
    assert folder_names(["A", "a", "B"]) == {"a": "a", "A": "A-559aead0", "B": "B"}
    Path("out/cat").symlink_to(here)
    with pytest.warns(UserWarning, match="is a link"):
        assert sort({"in/0.png": "cat"}).failures == 1


@pytest.mark.parametrize(("dtype", "name"), [(np.uint8, "a.npz-0.png"), (np.float32, "a.npz-0.npy")])
def test_image_from_an_archive_is_sorted_as_a_file(here, photo, dtype, name):
    np.savez("a.npz", images=photo[None].astype(dtype))
    for label in ("dog", "cat"):
        sort({"a.npz": label}, model=label)
    assert list(files()) == [f"cat/{name}"] and np.array_equal(read_image(f"out/cat/{name}"), photo)


@pytest.mark.parametrize(
    ("folder", "cause"),
    [
        ("train", "no record"),
        ("train/zero", "a folder for each class"),
        ("train/new/deeper", "a folder for each class"),
        ("photos", "no record"),
        ("papers", "no record"),
        ("test/sorted", "lies inside test"),
        (".", "holds the input test"),
        ("photos/1.png", "cannot be sorted into"),
    ],
)
def test_a_folder_of_the_users_is_refused(digits, make_images, command, digit_model, folder, cause):
    make_images("photos/1.png", "papers/2020/a.txt")
    before = sorted(digits.rglob("*"))
    code, _, messages = command("predict", digit_model, "test", "--sort-into", folder, "-o", "r.csv")
    assert code == 2 and cause in messages and sorted(digits.rglob("*")) == before


def test_a_folder_may_hold_the_results_too(digits, command, digit_model):
    Path("out").mkdir()
    assert command("predict", digit_model, "test", "-o", "out/r.csv")[0] == 0
    assert command("predict", digit_model, "test", "-o", "out/r.csv", "--sort-into", "out")[0] == 0
    assert len(files()) == 25


def test_copies_without_a_record_are_left_as_they_are(digits, command, digit_model):
    shutil.copytree("test", "out")
    for _ in range(2):
        code, _, messages = command("predict", digit_model, "test", "--sort-into", "out")
        assert code == 0 and "out-2" in messages
    assert files() == files("test") and len(files("out-2")) == 24 and not Path("out-3").exists()


def test_a_sorted_folder_that_became_training_data_is_refused(
    digits, command, digit_model, swapped_model, monkeypatch
):
    for model in (swapped_model, digit_model):  # both were trained on these very images
        assert command("predict", model, "train", "--sort-into", "check")[0] == 0
    command("predict", digit_model, "test", "--sort-into", "out")
    assert command("fit", "out", "-o", "second", "--features", "hog")[0] == 0
    before = files()
    code, _, messages = command("predict", "second", "train", "--sort-into", "out")
    assert code == 2 and "was trained on" in messages and files() == before

    def short_of_memory(preparation, item):
        if "out" in item.path.parts:
            raise UnreadableImageError("it cannot be read") from MemoryError()
        return read(preparation, item)

    read = Preparation.read
    monkeypatch.setattr(Preparation, "read", short_of_memory)
    code, _, messages = command("predict", "second", "train", "--sort-into", "out")
    assert code == 1 and "not enough memory" in messages and files() == before
