import os
import shutil
import sys
import warnings
from pathlib import Path

import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from handful.model.storage import load_model
from handful.outputs.models import save_model
from handful.runtime.tables import write_table

COMMANDS = {
    "out.csv": "predict {model} {data} -o",
    "out.xlsx": "predict {model} {data} -o",
    "features.csv": "features {data} --features pixels --size 8 -o",
    "out.npz": "features {data} --features pixels --size 8 -o",
    "out.html": "evaluate {model} {data} --report",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_only_an_untouched_output_is_replaced(here, command, digit_model, digit_folders, name):
    def run(data):
        words = [word.format(model=digit_model, data=digit_folders / data) for word in COMMANDS[name].split()]
        code, _, messages = command(*words, name, "--no-cache")
        assert code == 0
        return messages

    output, theirs = Path(name), b"id,species\n1,wren\n"
    output.write_bytes(theirs)
    kept = output.with_stem(f"{output.stem}.kept")
    assert f"kept as {kept}" in run("test")
    first, names = output.read_bytes(), sorted(here.iterdir())

    assert "kept" not in run(".") + run("train" if name != "out.html" else "test")
    assert sorted(here.iterdir()) == names and (output.read_bytes() != first or name == "out.html")

    edited = bytearray(output.read_bytes())
    edited[len(edited) // 2] ^= 1
    status = output.stat()
    output.write_bytes(edited)
    os.utime(output, ns=(status.st_atime_ns, status.st_mtime_ns))
    second = output.with_stem(f"{output.stem}.kept-2")
    assert f"kept as {second}" in run("test")
    assert (kept.read_bytes(), second.read_bytes(), output.read_bytes()) == (theirs, edited, first)


def test_an_edit_made_during_the_run_is_kept(here):
    def rows():
        yield ["new"]
        Path("t.csv").write_text("corrected")

    write_table(Path("t.csv"), ["a"], [["old"]])
    with pytest.warns(UserWarning, match="t.kept.csv"):
        write_table(Path("t.csv"), ["a"], rows())
    assert Path("t.kept.csv").read_text() == "corrected"


@pytest.mark.filterwarnings("error")
def test_an_empty_or_identical_file_is_not_worth_keeping(here):
    Path("a.csv").touch()
    write_table(Path("a.csv"), ["a"], [[1]])
    shutil.copy("a.csv", "b.csv")
    write_table(Path("b.csv"), ["a"], [[1]])
    assert sorted(path.name for path in here.glob("[!.]*")) == ["a.csv", "b.csv"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_private_output_stays_private_while_it_is_written_too(here):
    def rows():
        yield from ([scratch.stat().st_mode & 0o007] for scratch in here.glob(".*.part.csv"))

    Path("t.csv").touch()
    Path("t.csv").chmod(0o640)
    write_table(Path("t.csv"), ["others"], rows())
    assert Path("t.csv").read_text("utf-8-sig") == "others\n0\n"
    assert Path("t.csv").stat().st_mode & 0o777 == 0o640


def test_a_link_is_never_written_through(here):
    Path("mine.csv").write_text("mine")
    Path("t.csv").symlink_to("mine.csv")
    with pytest.warns(UserWarning, match="kept"):
        write_table(Path("t.csv"), ["a"], [])
    assert Path("mine.csv").read_text() == Path("t.kept.csv").read_text() == "mine"


@pytest.mark.parametrize("change", ["none", "a value", "metadata"])
def test_only_a_model_as_it_was_saved_is_replaced(here, digit_model, change):
    shutil.copy(Path(__file__).parents[1] / "formats" / "1-hog.model", "m.handful")
    path = Path("m.handful")
    if change == "a value":
        path.write_bytes(path.read_bytes()[:-4] + b"mine")
    if change == "metadata":
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() | {"owner": "me"}
        save_file(load_file(path), path, metadata)
    before = path.read_bytes()
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        save_model(load_model(digit_model), path)
    assert path.read_bytes() == digit_model.read_bytes()
    assert [file.read_bytes() for file in here.glob("*.kept*")] == [before] * len(told)
    assert len(told) == (change != "none")
