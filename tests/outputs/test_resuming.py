import errno
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from handful.model import prediction
from handful.outputs import records

KILLED_AFTER_19 = """
import itertools, os, sys
from handful.cli.main import run
from handful.model import prediction
real = prediction.assess_items
def assess_items(*arguments, **options):
    yield from itertools.islice(real(*arguments, **options), 19)
    os._exit(9)
prediction.assess_items = assess_items
run(sys.argv[1:])
"""


@pytest.fixture
def predict(digits, command, digit_model, monkeypatch):
    """Run `predict`, with Ctrl-C after `stop` answers. Return the exit code, messages and images computed."""
    real = prediction.assess_items

    def call(*options, model=digit_model, inputs=("test",), output="r.csv", stop=None):
        computed = []

        def assess_items(*arguments, **options):
            for answer in real(*arguments, **options):
                if len(computed) == stop:
                    raise KeyboardInterrupt
                computed.append(answer.path)
                yield answer

        monkeypatch.setattr(prediction, "assess_items", assess_items)
        code, _, messages = command("predict", model, *inputs, "-o", output, "--device", "cpu", *options)
        return code, messages, len(computed)

    return call


def leftovers():
    return [path.name for path in Path().iterdir() if "part" in path.name or "journal" in path.name]


@pytest.mark.parametrize(("name", "partial"), [("r.csv", "r.partial.csv"), ("r.xlsx", "r.xlsx.partial.csv")])
def test_a_stopped_run_keeps_its_rows_and_resumes_to_the_same_bytes(predict, name, partial):
    predict(output="whole.csv")
    predict(output=f"whole-{name}")
    code, messages, _ = predict(output=name, stop=11)
    assert code == 1 and f"11 finished rows are kept in {partial}" in messages and not Path(name).exists()
    assert Path(partial).read_bytes().splitlines() == Path("whole.csv").read_bytes().splitlines()[:12]
    predict("--resume", output=name, stop=10)
    assert predict("--resume", output=name)[::2] == (0, 8)
    assert Path(name).read_bytes() == Path(f"whole-{name}").read_bytes() and not leftovers()


def test_a_killed_run_with_a_torn_record_resumes(predict, digit_model):
    predict(output="whole.csv")
    words = ["predict", digit_model, "test", "-o", "r.csv", "--device", "cpu"]
    assert subprocess.run([sys.executable, "-c", KILLED_AFTER_19, *words]).returncode == 9
    (journal,) = Path().glob(".*journal")
    os.truncate(journal, journal.stat().st_size - 20)
    predict("--resume", stop=7)
    code, messages, computed = predict("--resume")
    assert (code, computed) == (0, 8) and "earlier run: 16." in messages
    assert Path("r.csv").read_bytes() == Path("whole.csv").read_bytes() and not leftovers()


def test_another_model_or_other_inputs_are_refused_and_lose_nothing(predict, swapped_model):
    predict(stop=16)
    code, messages, _ = predict("--resume", model=swapped_model)
    assert code == 2 and "another model" in messages
    code, messages, _ = predict("--resume", inputs=["train"])
    assert code == 2 and "other inputs" in messages
    assert "add --resume" in predict(stop=1)[1]
    assert len(Path("r.partial.csv").read_bytes().splitlines()) == 17
    assert predict("--resume")[::2] == (0, 8)


@pytest.mark.parametrize("change", ["replaced", "removed", "added", "mended"])
def test_changed_images_are_computed_again(predict, change):
    image, other = Path("test/one/08.png"), Path("train/zero/00.png")
    if change == "mended":
        image.write_bytes(b"cut short")
    predict(stop=20)
    if change == "removed":
        image.unlink()
    else:
        shutil.copy(other, image.with_name("00.png") if change == "added" else image)
    code, _, computed = predict("--resume")
    predict(output="whole.csv")
    assert code == 0 and computed < 20 and Path("r.csv").read_bytes() == Path("whole.csv").read_bytes()


def test_a_results_file_that_is_locked_at_the_end_costs_no_row(predict, monkeypatch):
    predict(inputs=["train"])
    earlier, replace = Path("r.csv").read_bytes(), os.replace

    def locked(source, target):
        if Path(target).name == "r.csv":
            raise PermissionError(errno.EACCES, "Access is denied", str(source), None, str(target))
        replace(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(os, "replace", locked)
        code, messages, _ = predict()
    assert code == 1 and "has it open (r.csv)" in messages and Path("r.csv").read_bytes() == earlier
    rows = Path("r.partial.csv").read_bytes()
    assert predict("--resume")[::2] == (0, 0)
    assert Path("r.csv").read_bytes() == rows and not list(Path().glob("*kept*"))


def test_partial_rows_that_were_edited_stay(predict):
    predict(stop=3)
    Path("r.partial.csv").write_text("corrected")
    assert "r.partial-2.csv" in predict("--resume", stop=9)[1]
    assert predict("--resume")[0] == 0
    assert leftovers() == ["r.partial.csv"] and Path("r.partial.csv").read_text() == "corrected"


def test_a_failed_copy_costs_no_row_and_is_made_up_for(predict, monkeypatch):
    copy = shutil.copyfile

    def failing(source, target):
        if source.name == "08.png":
            raise OSError(errno.ENOSPC, "No space left on device", str(source), None, str(target))
        copy(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "copyfile", failing)
        code, messages, _ = predict("--sort-into", "sorted")
    assert code == 1 and "08.png could not be copied" in messages
    assert len(Path("r.csv").read_bytes().splitlines()) == 25
    assert predict("--sort-into", "sorted", "--resume")[::2] == (0, 0)
    assert len(list(Path("sorted").rglob("*.png"))) == 24 and not leftovers()


def test_resume_needs_a_file_but_no_earlier_run(predict, command, digit_model):
    assert command("predict", digit_model, "test", "--resume")[0] == 2
    assert predict("--resume")[::2] == (0, 24)
    assert predict(inputs=["gone.png"])[0] == 2 and not leftovers()


def test_a_record_comes_back_whole():
    @dataclass
    class Record:
        name: str
        label: str | bool | int | float
        numbers: np.ndarray | None

    record = Record("\udcff\n猫", 7, np.float32([0.1, np.inf]))
    back = records.decode(records.encode(record), Record)
    assert (back.name, back.label, back.numbers.tobytes()) == (record.name, 7, record.numbers.tobytes())
