import codecs
import errno
import io
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from handful.datasets import collect, iter_items
from handful.errors import InputError
from handful.images import read_image
from handful.outputs.guard import check_output
from handful.outputs.sorting import check_sort_folder, sort_into
from handful.runtime.tables import write_table

RESULTS = ["path", "label", "confidence", "status", "note"]
SUGGESTIONS = ["path", "label", "guess", "reason"]
FORMULAS = ["=1+1", "+ve", "-1", "@home", "'=quoted", "'tis"]


def test_formulas_are_text_and_numbers_are_numbers(here):
    stream = io.StringIO()
    write_table(stream, ["a", "b", "c"], [["=1+1", -0.5, np.float32(0.25)], ["é", "-1", np.float64(2)]])
    assert stream.getvalue() == "a,b,c\n'=1+1,-0.5,0.25\né,'-1,2.0\n"
    write_table(here / "t.xlsx", ["a", "b"], [["=1+1", -0.5], ["bell\a\udcff", 1]])
    cells = openpyxl.load_workbook("t.xlsx").active[2]
    assert [(cell.value, cell.data_type) for cell in cells] == [("=1+1", "s"), (-0.5, "n")]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_our_table_reads_back_unchanged(make_images, name):
    make_images(*(f"{text}.png" for text in FORMULAS))
    write_table(Path(name), ["path", "label"], [[f"{text}.png", text] for text in FORMULAS])
    found = collect([name], split="train")
    assert found.labels == FORMULAS
    assert [item.name for item in found.items] == [f"{text}.png" for text in FORMULAS]
    assert Path(name).read_bytes().startswith((codecs.BOM_UTF8, b"PK"))


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
@pytest.mark.parametrize("fault", [KeyboardInterrupt(), OSError(errno.ENOSPC, "No space left on device")])
def test_failed_run_leaves_the_earlier_file_whole(here, name, fault):
    def rows():
        yield ["new"]
        raise fault

    (here / name).write_text("earlier")
    with pytest.raises(type(fault)):
        write_table(here / name, ["a"], rows())
    assert [(path.name, path.read_text()) for path in here.iterdir()] == [(name, "earlier")]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent/out.csv", "does not exist"),
        ("folder", "it is a folder"),
        ("a.png/out.csv", "cannot be written"),
        ("x" * 300, "cannot be written"),
        ("locked.csv", "read-only"),
        ("input.csv", "one of the inputs"),
        ("link.csv", "one of the inputs"),
        ("a.png", "an image"),
        ("image.csv", "an image"),
        ("set.npz", "a data set"),
        ("labels.csv", "table of labels"),
        ("species.csv", "table of labels"),
        ("filled.xlsx", "table of labels"),
        ("corrected.csv", "table of labels"),
        ("corrected.xlsx", "table of labels"),
    ],
)
def test_bad_output_path(here, make_images, name, cause):
    make_images("a.png", "image.csv", "folder/b.png")
    write_table(Path("input.csv"), RESULTS, [])
    Path("link.csv").symlink_to("input.csv")
    Path("locked.csv").touch(0o444)
    np.savez("set.npz", images=np.zeros((2, 8, 8)))
    Path("labels.csv").write_text("File;Class\na.png;cat\n")
    Path("species.csv").write_text("id,species,site\na.png,cat,1\n")
    Path("corrected.csv").write_bytes(b"path,label,confidence,status,note\r\na.png,dog,0.9,ok,\r\n")
    if name.endswith(".xlsx"):
        write_table(Path("filled.xlsx"), SUGGESTIONS, [["a.png", "cat", "dog", ""]])
        write_table(Path("corrected.xlsx"), RESULTS, [["a.png", "cat", 0.9, "ok", ""]])
        workbook = openpyxl.load_workbook("corrected.xlsx")
        workbook.properties.lastModifiedBy = "a spreadsheet"
        workbook.save("corrected.xlsx")
    with pytest.raises(InputError, match=cause):
        check_output(Path(name), inputs=[Path("absent.png"), here / "input.csv"])


def test_our_earlier_output_may_be_replaced(here):
    for suffix in (".csv", ".xlsx"):
        write_table(Path(f"results{suffix}"), RESULTS, [["a.png", "cat", 0.9, "ok", ""]])
        write_table(Path(f"next{suffix}"), SUGGESTIONS, [["a.png", "", "cat", "unsure"]])
    write_table(
        Path("features.csv"), ["path", "label", *(f"f{n}" for n in range(20))], [["a.png", "cat", *[0] * 20]]
    )
    np.savez("features.npz", features=np.zeros((2, 20)), paths=["a", "b"])
    Path("model.handful").write_bytes(b"\x02\0\0\0\0\0\0\0{}")
    before = sorted(here.iterdir())
    for path in [*before, Path("new.csv")]:
        check_output(path, inputs=[])
    assert sorted(here.iterdir()) == before
    with pytest.raises(InputError, match=r"must end in \.csv or \.xlsx"):
        check_output(Path("new.txt"), inputs=[], suffixes=(".csv", ".xlsx"))


def test_sorting_copies_and_keeps_names_apart(here, make_images):
    make_images("in/a/1.png", "in/b/1.png")
    make_images("in/c/1.png")
    items = list(iter_items("in"))
    for _ in range(2):
        made = set()
        copies = [sort_into(Path("out"), item, "cat", made=made) for item in items]
        assert [copy.name for copy in copies] == ["1.png", "1 (2).png", "1 (3).png"]
    assert [copy.read_bytes() for copy in copies] == [item.path.read_bytes() for item in items]
    assert len(list(Path("out/cat").iterdir())) == 3
    assert sort_into(Path("out"), items[0], "cat").name == "1 (4).png"


def test_no_label_leads_outside_the_folder(here, make_images):
    make_images("1.png")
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
    homes = {sort_into(here / "out", next(iter_items("1.png")), label).resolve().parent for label in labels}
    assert len(homes) == len(labels) and {home.parent for home in homes} == {here / "out"}
    assert sorted(path.name for path in here.iterdir()) == ["1.png", "out"]
    (here / "out/cat").symlink_to(here)
    with pytest.raises(InputError, match="is a link"):
        sort_into(here / "out", next(iter_items("1.png")), "cat")


@pytest.mark.parametrize(("dtype", "name"), [(np.uint8, "a.npz-0.png"), (np.float32, "a.npz-0.npy")])
def test_image_from_an_archive_is_sorted_as_a_file(here, photo, dtype, name):
    np.savez("a.npz", images=photo[None].astype(dtype))
    copy = sort_into(here, next(iter_items("a.npz")), "cat")
    assert copy.name == name and np.array_equal(read_image(copy), photo)


def test_sort_folder_is_checked_early(here, make_images):
    make_images("in/1.png")
    check_sort_folder(Path("new/deeper"), inputs=[Path("in")])
    assert list(here.iterdir()) == [here / "in"]
    with pytest.raises(InputError, match="lies inside in"):
        check_sort_folder(Path("in/sorted"), inputs=[Path("in")])
    with pytest.raises(InputError, match="cannot be sorted into"):
        check_sort_folder(Path("in/1.png"))
