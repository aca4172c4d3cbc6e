import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from PIL import Image

from handful.datasets import collect, iter_items, unlabelled_items
from handful.datasets.names import match_classes
from handful.errors import InputError


def labels(*sources, split="train", **options):
    found = collect(sources, split=split, **options)
    return {item.path.name: label for item, label in zip(found.items, found.labels, strict=True)}


@pytest.mark.parametrize("folder", ["no_label", "Unlabelled", "not labeled"])
def test_a_folder_may_stand_for_no_label(make_images, folder):
    make_images(
        "d/cat/1.png", "d/unknown/2.png", f"d/{folder}/3.png", "e/train/cat/1.png", f"e/{folder}/3.png"
    )
    assert labels("d") == {"1.png": "cat", "2.png": "unknown", "3.png": None}
    assert labels("e") == {"1.png": "cat", "3.png": None}


def test_a_lone_folder_is_an_extra_level_unless_it_is_a_class(make_images):
    make_images("zip/v1/pets/cat/1.png", "zip/v1/pets/dog/2.png", "new/cat/may/3.png", "new/cat/june/4.png")
    make_images("old/cat/5.png", "old/dog/6.png")
    assert labels("zip") == {"1.png": "cat", "2.png": "dog"}
    assert set(labels("zip", "old", "new").values()) == {"cat", "dog"}
    assert set(labels("new", split="test", classes=["cat", "dog"]).values()) == {"cat"}


def test_masks_are_left_out_but_photographs_of_masks_are_not(here, photo):
    mask = (photo[..., 0] > 99).astype(np.uint8) * 255
    masks = ["a/1_mask.png", "a/1_mask_1.png", "a/mask-2.jpg", "b/masks/3.png"]
    photos = ["a/1.png", "a/2.jpg", "b/images/3.png", "a/2_mask.png"]
    for names, pixels in ((masks, mask), (photos, photo), (["a/9_mask.png"], mask)):
        for name in names:
            (here / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(name)
    found = collect(["."], split="train")
    assert {item.path.as_posix() for item in found.items} == {*photos, "a/9_mask.png"}
    assert "4 in all" in found.notes[0]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        ("images/{0}/{1}.png", "masks/{0}/{1}.png"),
        ("{0}/{1}.png", "masks/{1}.png"),
        ("{0}/{1}.png", "{0} GT/{1}.png"),
        ("{0}/{1}.png", "{0}/ground_truth/{1}.png"),
        ("{0}/{1}_img.png", "{0}/{1}_label.bmp"),
        ("{0}/{1}.jpg", "{0}/{1}.png"),
    ],
)
def test_layouts_of_masks(here, photo, image, mask):
    for pattern, pixels in ((image, photo), (mask, (photo[..., 0] > 99).astype(np.uint8) * 255)):
        for number, name in enumerate(["cat", "dog"]):
            path = here / pattern.format(name, number)
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(path)
    found = collect(["."], split="train")
    assert [item.path.as_posix() for item in found.items] == [image.format("cat", 0), image.format("dog", 1)]
    assert found.labels == ["cat", "dog"]


def test_drawings_are_no_masks_of_each_other(make_images):
    make_images("gt/1.png", "lt/1.png", "lt/1.bmp")
    for name in ("gt/1.png", "lt/1.png", "lt/1.bmp"):
        Image.fromarray(255 * np.eye(8, dtype=np.uint8)).save(name)
    assert collect(["."], split="train").labels == ["gt", "lt", "lt"]


@pytest.mark.parametrize(
    ("classes", "others"),
    [
        ("d/pets", ["d/docs/a.txt"]),
        ("d/train", ["d/meta/a.txt"]),
        ("d/train", ["d/evaluation/cat/3.png"]),
        ("d/train", ["d/test1/3.png"]),
        ("d", ["d/d/cat/3.png", "d/d/dog/4.png"]),
    ],
)
def test_other_folders_of_a_download_are_not_classes(make_images, here, classes, others):
    make_images(f"{classes}/cat/1.png", f"{classes}/dog/2.png", *(name for name in others if "png" in name))
    for name in others:
        (here / name).parent.mkdir(exist_ok=True)
        (here / name).touch()
    assert labels("d") == {"1.png": "cat", "2.png": "dog"}


def test_the_folder_named_test_beats_its_synonyms(make_images):
    make_images("d/train/a/1.png", "d/holdout/a/2.png", "d/test/a/3.png", "d/test1/a/4.png")
    assert labels("d", split="test") == {"3.png": "a"}


@pytest.mark.parametrize(
    ("table", "header", "sources"),
    [
        ("t.csv", "file,label,split,nest", ["t.csv", "d"]),
        ("d/metadata.csv", "file,label,split,nest", ["d"]),
        ("d/about.csv", "file,animal,split,nest,site", ["d"]),
    ],
)
def test_a_tables_split_and_groups_hold_beside_class_folders(make_images, table, header, sources):
    make_images("d/cat/1.png", "d/cat/2.png", "d/dog/3.png", "d/dog/4.png")
    rows = ["1.png,cat,train,p", "2.png,cat,test,q", "3.png,dog,train,r", "4.png,dog,test,s"]
    Path(table).write_text("\n".join([header, *(row + ",x" * ("site" in header) for row in rows)]))
    assert labels(*sources) == {"1.png": "cat", "3.png": "dog"}
    assert labels(*sources, split="test") == {"2.png": "cat", "4.png": "dog"}
    assert collect(sources, split="train", group_column="nest").groups == ["p", "r"]
    assert {item.path.name for item in unlabelled_items(sources)} == {"1.png", "3.png"}


def test_treatment_groups_and_results_among_class_folders_are_not_used(make_images):
    make_images("d/cat/1.png", "d/cat/2.png", "d/dog/3.png")
    Path("d/out.csv").write_text("path,label,confidence,status,note\n1.png,cat,1,ok,\n3.png,dog,1,ok,\n")
    Path("d/t.csv").write_text("file,group\n1.png,treated\n2.png,treated\n3.png,control\n")
    found = collect(["d"], split="train")
    assert found.groups == [None] * 3 and Path("d/out.csv") not in found.files
    Path("d/t.csv").write_text("file,group\n1.png,p\n2.png,q\n3.png,r\n")
    assert collect(["d"], split="train").groups == ["p", "q", "r"]


def test_a_table_that_corrects_class_folders_is_used_or_named(make_images):
    make_images("d/cat/1.png", "d/cat/2.png", "d/dog/3.png")
    Path("d/fixed.csv").write_text("file,label\n1.png,cat\n2.png,dog\n3.png,dog\n")
    assert labels("d")["2.png"] == "cat" and "fixed.csv" in collect(["d"], split="train").notes[0]
    Path("d/fixed.csv").rename("d/metadata.csv")
    assert labels("d")["2.png"] == "dog"


def test_subfolders_with_their_own_metadata_are_not_classes(make_images):
    make_images("d/may/1.png", "d/may/2.png", "d/june/3.png", "d/june/4.png")
    Path("d/may/metadata.csv").write_text("file,label\n1.png,cat\n2.png,dog\n")
    Path("d/june/metadata.csv").write_text("file,label\n3.png,cat\n4.png,dog\n")
    with pytest.raises(InputError, match="several tables"):
        labels("d")
    assert list(labels("d/may/metadata.csv", "d/june/metadata.csv").values()) == ["cat", "dog"] * 2


def test_a_table_inside_the_folder_labels_its_part(make_images):
    make_images("d/train/1.png", "d/train/2.png", "d/train/3.png", "d/test/1.png", "d/test/2.png")
    Path("d/train/metadata.csv").write_text("file_name,label\n1.png,cat\n2.png,dog\n")
    Path("d/test/_classes.csv").write_text("filename,cat,dog\n1.png,0,1\n2.png,1,0\n")
    assert labels("d") == {"1.png": "cat", "2.png": "dog", "3.png": None}
    assert labels("d", split="test") == {"1.png": "dog", "2.png": "cat"}
    Path("d/train/old.csv").write_text("file_name,label\n1.png,dog\n2.png,cat\n")
    with pytest.raises(InputError, match="several tables"):
        labels("d")


def test_class_folders_beat_a_table_and_results_label_nothing(make_images):
    make_images("d/a/1.png", "d/a/2.png", "d/b/3.png", "pool/1.png", "pool/2.png")
    Path("d/notes.csv").write_text("file,light\n1.png,day\n2.png,night\n3.png,day\n")
    Path("pool/out.csv").write_text("path,label,confidence,status,note\n1.png,a,1,ok,\n2.png,b,1,ok,\n")
    assert set(labels("d").values()) == {"a", "b"}
    assert "notes.csv" in collect(["d"], split="train").notes[0]
    assert set(labels("d", label_column="light").values()) == {"day", "night"}
    assert set(labels("pool").values()) == {None}
    Path("pool/sites.csv").write_text("file,site\n1.png,north\n2.png,south\n")
    assert collect(["d", "pool"], split="train").classes == {"a", "b"}


def test_folders_that_differ_in_case_are_two_classes(make_images):
    make_images("d/a/1.png", "e/A/2.png", "e/b/3.png", "4.png", "5.png")
    Path("t.csv").write_text("path,label\n4.png,A\n5.png,B\n")
    assert list(labels("d", "e", "t.csv").values()) == ["a", "A", "b", "A", "b"]
    assert match_classes(["A", "a", "B", "Cc"], ["a", "A", "b", "cc", "CC"]) == [1, 0, 2, -1]


def test_files_that_are_passed_over_are_reported(make_images, here):
    make_images("card/1.jpg")
    for name in ("2.AVI", "IM0003", "1.xmp", "Thumbs.db"):
        (here / "card" / name).write_text("no image")
    passed_over = []
    assert len(list(iter_items("card", passed_over))) == 1
    assert [Path(name).name for name in passed_over] == ["2.AVI", "IM0003"]


def test_no_test_part_enters_the_unlabelled_pool(make_images):
    make_images("d/train/a/1.png", "d/test/a/2.png", "p/3.png", "p/4.png")
    stack = np.zeros((1, 8, 8))
    np.savez("a.npz", x_train=stack, x_test=stack, x_extra=stack)
    np.savez("b.npz", x_test=stack)
    table = pd.DataFrame({"path": ["p/3.png", "p/4.png"], "split": ["train", "test"], "x": 1, "y": 2})
    table.to_csv("t.csv")
    names = [Path(item.name).name for item in unlabelled_items(["d", "a.npz", "t.csv"])]
    assert names == ["1.png", "a.npz[x_train:0]", "a.npz[x_extra:0]", "3.png"]
    held_out = collect(["t.csv"], split="train", label_column="x").held_out
    for items in (unlabelled_items(table), unlabelled_items("p", held_out)):
        assert [item.path.name for item in items] == ["3.png"]
    for source, cause in (("b.npz", "only images for testing"), ("gone", "no such file")):
        with pytest.raises(InputError, match=cause):
            unlabelled_items(source)


def test_tensors_in_a_list_are_images_or_batches():
    image = torch.rand(3, 8, 9, requires_grad=True)
    items = list(iter_items([image, torch.stack([image] * 2)]))
    assert [item.read().pixels.shape for item in items] == [(8, 9, 3)] * 3


def test_commands_take_column_names_and_say_what_they_used(here, command, take_digits):
    images, digits = take_digits({0: 4, 1: 3})
    Path("d").mkdir()
    for number, image in enumerate([*images, *take_digits({7: 1})[0]]):
        Image.fromarray(image).save(f"d/{number}.png")
    rows = [f"{number},Aves,{('owl', 'wren')[digit]},{number}" for number, digit in enumerate(digits)]
    Path("d/t.csv").write_text(
        "\n".join(["id,class,species,nest", *(row.replace(",", ".png,", 1) for row in rows)])
    )
    fit = ("fit", "d", "-o", "m.handful", "--features", "pixels")
    code, _, messages = command(*fit)
    assert code == 2 and "--label-column" in messages
    columns = ("--label-column", "species", "--group-column", "nest")
    output = command(*fit, *columns)[1]
    assert "labels from 'species'; groups from 'nest'" in output and "4  owl\n       3  wren" in output
    assert json.loads(command(*fit, *columns, "--json")[1])["counts"] == {"owl": 4, "wren": 3}
    assert "labels from 'species'" in command("check", "d", "--no-pretrained", *columns)[2]
    assert command("suggest", "d/t.csv", "d", "--no-pretrained", *columns)[0] == 0
    assert pd.read_csv("suggestions.csv")["path"].tolist() == ["d/7.png"]


def test_features_written_among_the_images_label_nothing(make_images, command):
    make_images("d/1.png", "d/2.png")
    for first, second in (("cat", "dog"), ("dog", "cat")):
        Path("d/metadata.csv").write_text(f"file_name,label\n1.png,{first}\n2.png,{second}\n")
        assert command("features", "d", "--features", "pixels", "-o", "d/features.csv")[0] == 0
        assert labels("d") == {"1.png": first, "2.png": second}
