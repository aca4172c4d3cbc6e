import csv
import io
import json
import shutil
import subprocess
import sys
from importlib.metadata import version

import numpy as np
import pytest
from PIL import Image


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"))))


@pytest.fixture
def data(tmp_path, digit_folders, monkeypatch):
    """A working folder with a copy of the digits."""
    shutil.copytree(digit_folders, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_demo_does_the_whole_job_and_spares_other_folders(command, tmp_path):
    code, output, _ = command("demo", tmp_path / "demo")
    rows = rows_of((tmp_path / "demo" / "results.csv").read_text("utf-8"))
    assert (
        code == 0 and "The error on these images" in output and (tmp_path / "demo" / "digits.html").exists()
    )
    assert len(rows) == 300 and np.mean([row["label"] == row["path"][-10] for row in rows]) > 0.93
    assert command("demo", tmp_path)[0] == 2


def test_fit_names_what_it_left_out_and_prints_one_json_object(command, data):
    (data / "train" / "one" / "cut.png").write_bytes((data / "train" / "one" / "08.png").read_bytes()[:50])
    code, output, messages = command("fit", "train", "-o", "m.handful", "--no-pretrained", "--json")
    summary = json.loads(output)
    assert code == 0 and "cut.png" in messages and "left out: 1" in messages
    assert summary["classes"] == {"one": 8, "seven": 8, "zero": 8}
    assert 0 <= summary["error"]["low"] <= summary["error"]["estimate"] < summary["error"]["high"] < 0.5


def test_a_broken_unlabelled_file_is_named_and_a_test_folder_stays_unseen(command, data):
    (data / "train" / "stray.png").write_bytes((data / "train" / "one" / "08.png").read_bytes()[:50])
    code, _, messages = command("fit", "train", "-o", "m", "--no-pretrained")
    assert code == 0 and "Could not read train/stray.png" in messages
    (data / "m").chmod(0o600)
    assert (
        "Unlabelled images used: 0."
        in command("fit", ".", "-o", "m", "--no-pretrained", "--unlabelled", ".")[2]
    )
    assert (data / "m").stat().st_mode & 0o777 == 0o600


def test_evaluate_knows_a_training_image_that_was_saved_again(command, tmp_path):
    random = np.random.default_rng(0)
    for number in range(12):
        picture = Image.fromarray(random.integers(0, 256, (number + 3, 6, 3), np.uint8)).resize((1200, 900))
        for part in ("train", "test"):
            (tmp_path / part / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
        picture.save(jpeg := tmp_path / "train" / "ab"[number % 2] / f"{number}.jpg", quality=95)
        Image.open(jpeg).save(tmp_path / "test" / "ab"[number % 2] / f"{number}.bmp")
    command("fit", tmp_path, "-o", tmp_path / "m", "--effort", "fast")
    assert json.loads(command("evaluate", tmp_path / "m", tmp_path, "--json")[1])["trained_on"] == 12


def test_too_few_images_give_nulls(command, data):
    for file in [file for folder in data.glob("train/*") for file in sorted(folder.iterdir())[1:]]:
        file.unlink()
    summary = json.loads(command("fit", "train", "-o", "m", "--no-pretrained", "--json")[1])
    assert summary["error"] == {"estimate": None, "low": None, "high": None}


def test_predict_gives_a_row_for_each_input_in_order(command, data, digit_model):
    (data / "bad.png").write_bytes(b"not a picture")
    inputs = ["test/zero/00.png", "bad.png", "test/seven/16.png", "gone.jpg", "test/zero/00.png"]
    code, output, _ = command("predict", digit_model, *inputs, "--sort-into", "sorted")
    rows = rows_of(output)
    assert code == 0 and list(rows[0]) == ["path", "label", "confidence", "status", "note"]
    assert [(row["path"], row["label"]) for row in rows] == list(
        zip(inputs, ["zero", "", "seven", "", "zero"], strict=True)
    )
    assert rows[1]["status"] == "unreadable" and rows[1]["note"] and rows[1]["confidence"] == ""
    (copy,) = (data / "sorted").rglob("seven/16.png")
    assert copy.read_bytes() == (data / inputs[2]).read_bytes()


def test_with_nothing_readable_the_earlier_results_stay(command, data, digit_model):
    assert command("predict", digit_model, "test", "-o", "out.csv")[0] == 0
    before = (data / "out.csv").read_bytes()
    assert command("predict", digit_model, "gone.png", "-o", "out.csv")[0] == 2
    assert (data / "out.csv").read_bytes() == before


def test_evaluate_matches_classes_by_name_and_leaves_out_training_images(command, data, digit_model):
    shutil.move("test/one", "test/another")
    shutil.move("test/zero", "test/ZERO")
    shutil.copy("train/seven/16.png", "test/seven/again.png")
    code, output, messages = command("evaluate", digit_model, ".", "--json", "--report", "e.html")
    summary = json.loads(output)
    assert code == 0 and summary["error"]["estimate"] == 0
    assert (summary["images"], summary["trained_on"], list(summary["classes"])) == (16, 1, ["seven", "zero"])
    assert "also trained on" in messages and "no class 'another'" in messages


def test_features_are_the_same_as_csv_and_npz(command, data):
    for name in ("f.csv", "f.npz", "f.csv"):
        assert command("features", "train", "--features", "scene", "-o", name)[0] == 0
    rows, arrays = rows_of((data / "f.csv").read_text("utf-8")), np.load("f.npz")
    assert arrays["features"].shape == (24, 540) and arrays["labels"].tolist() == [
        row["label"] for row in rows
    ]
    np.testing.assert_array_equal(
        np.array([list(row.values())[2:] for row in rows], np.float32), arrays["features"]
    )


def test_a_paper_recipe_goes_through_the_same_commands(command, data):
    recipe = "--features pixels --size 8 --encoder gae --columns per-class --hidden 16,8 --set mu=-0.5"
    assert (
        command(
            "fit", "train", "-o", "m", *recipe.split(), "--set", "max_steps=80", "--unlabelled", "test/one"
        )[0]
        == 0
    )
    assert "gae (16,8, one column per class)" in command("info", "m")[1]
    assert json.loads(command("evaluate", "m", "test", "--json")[1])["error"]["estimate"] < 0.2


def test_a_cluster_gives_the_rows_of_a_local_run(command, data, digit_model, cluster):
    inputs = ["train", "gone.png", "test", "train"]
    local = command("predict", digit_model, *inputs)
    assert len(rows_of(local[1])) == 73
    assert command("predict", digit_model, *inputs, "--scheduler", cluster.address)[:2] == local[:2]
    command("features", "train", "--features", "hog", "-o", "here.csv")
    command("features", "train", "--features", "hog", "-o", "there.csv", "--scheduler", cluster.address)
    assert (data / "here.csv").read_bytes() == (data / "there.csv").read_bytes()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("fit train/zero -o m --no-pretrained", "no labelled images|two classes"),
        ("fit empty -o m --no-pretrained", "empty"),
        ("fit gone -o m", "no such file"),
        ("fit train -o gone/m", "does not exist"),
        ("fit train -o train/zero/00.png", "never overwrites"),
        ("fit train -o photos.zip", "never overwrites"),
        ("fit train -o m --hidden 10", "only to an encoder"),
        ("fit train -o m --encoder dae", "--features"),
        ("fit train -o m --features scene --size 10", "--size does not apply"),
        ("fit train -o m --features scene --effort fast", "--effort"),
        ("fit train -o m --features scene --unlabelled test", "needs an --encoder"),
        ("fit train -o m --no-pretrained --backbone resnet18", "--backbone does not apply"),
        ("fit train -o m --features hog --encoder dae --set noise", "NAME=VALUE"),
        ("fit train -o m --no-pretrained --unlabelled gone", "gone"),
        ("fit train -o m --crop 0", "--crop"),
        ("fit train -o m --device abacus", "--device"),
        ("fit train", "Missing option"),
        ("predict train/zero/00.png test", "not a handful model"),
        ("features train --features pixels -o f.txt", ".csv or .npz"),
    ],
)
def test_a_mistake_gets_a_message_and_exit_code_2(command, data, words, cause):
    (data / "empty").mkdir()
    shutil.make_archive("photos", "zip", "train")
    code, output, messages = command(*words.split())
    assert (code, output) == (2, "") and any(each in messages for each in cause.split("|"))
    assert not (data / "m").exists()


def test_the_version_is_the_installed_one(command):
    assert command("--version")[:2] == (0, f"handful {version('handful')}\n")


@pytest.mark.parametrize(
    "words", ["--help", "--version", "fit --help", "fit x -o m --effort hard", "predict"]
)
def test_help_and_usage_errors_import_nothing_heavy(words):
    script = "import sys; from handful.cli.main import run; run(sys.argv[1:]); print('numpy' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", script, *words.split()], capture_output=True, text=True)
    assert done.stdout.endswith("False\n")
