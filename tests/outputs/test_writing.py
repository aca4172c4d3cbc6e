import codecs
import errno
import io
import os
import zipfile
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import openpyxl
import pytest

from handful.datasets import collect
from handful.errors import InputError
from handful.outputs.guard import check_output
from handful.runtime.tables import write_table

RESULTS = ["path", "label", "confidence", "status", "note"]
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
    ],
)
def test_bad_output_path(here, make_images, name, cause):
    make_images("a.png", "image.csv", "folder/b.png")
    write_table(Path("input.csv"), RESULTS, [])
    Path("link.csv").symlink_to("input.csv")
    Path("locked.csv").touch(0o444)
    np.savez("set.npz", images=np.zeros((2, 8, 8)))
    with pytest.raises(InputError, match=cause):
        check_output(Path(name), inputs=[Path("absent.png"), here / "input.csv"])


def test_checking_a_path_leaves_nothing_behind(here):
    check_output(Path("new.csv"), inputs=[])
    with pytest.raises(InputError, match=r"must end in \.csv or \.xlsx"):
        check_output(Path("new.txt"), inputs=[], suffixes=(".csv", ".xlsx"))
    assert not list(here.iterdir())


def test_a_folder_that_refuses_is_tried_once(here, monkeypatch):
    tries = []

    def refuse(path, *options):
        tries.append(path)
        raise PermissionError(errno.EACCES, "Access is denied", path)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="Access is denied"):
        patch.setattr("os.open", refuse)
        patch.setattr("tempfile._os", SimpleNamespace(**vars(os) | {"name": "nt"}))
        patch.setattr("tempfile.TMP_MAX", 50)
        check_output(Path("new.csv"), inputs=[])
    assert len(tries) == 1


def test_a_workbook_does_not_depend_on_the_time(here):
    write_table(Path("t.xlsx"), ["a"], [[1]])
    with zipfile.ZipFile("t.xlsx") as archive:
        assert {member.date_time[0] for member in archive.infolist()} == {1980}
    assert openpyxl.load_workbook("t.xlsx").properties.modified.year == 1980


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_a_disk_that_fills_at_any_point_is_an_error_that_names_the_output(here, name):
    resource = pytest.importorskip("resource")
    rows = [[f"image {number}", number] for number in range(300)]
    write_table(Path(name), ["a", "b"], rows)
    before = {path: path.read_bytes() for path in here.iterdir()}
    needed = len(before[here / name])
    if name.endswith(".xlsx"):
        with zipfile.ZipFile(name) as archive:
            needed = archive.getinfo("xl/worksheets/sheet1.xml").file_size
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    for room in (10, needed // 2, needed - 1):
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
        try:
            with pytest.raises(OSError) as caught:
                write_table(Path(name), ["a", "b"], rows)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert caught.value.filename == name
        assert {path: path.read_bytes() for path in here.iterdir()} == before
