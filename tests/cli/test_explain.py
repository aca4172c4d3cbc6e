import re
import shutil

import pytest
from PIL import Image

from handful.report import explanations


def test_every_image_gets_an_overlay_and_a_place_on_a_page(
    command, digit_model, digit_folders, tmp_path, monkeypatch
):
    monkeypatch.setattr(explanations, "PAGE_IMAGES", 5)
    (tmp_path / "<b>torn.png").write_bytes(b"\x89PNG\r\n\x1a\n")
    inputs, folder = (digit_folders / "test" / "one", tmp_path / "<b>torn.png"), tmp_path / "why"
    code, _, errors = command("explain", digit_model, *inputs, "-o", folder)
    first, second = ((folder / name).read_text() for name in ("index.html", "page-2.html"))
    assert code == 0 and "Could not read" in errors
    assert 'href="page-2.html"' in first and 'href="index.html"' in second and "page-3" not in second
    assert "&lt;b&gt;torn.png" in second and str(tmp_path) not in first + second
    links = re.findall(r'href="(overlays/[^"]+)"', first + second)
    assert [Image.open(folder / link).size for link in links] == [(8, 8)] * 8
    similar = re.findall(r'A training image"></div><small>(\w+)', first)
    assert len(similar) == 15 and similar.count("one") > 12


def test_training_images_that_are_not_at_hand_can_be_given(command, digit_model, digit_folders, tmp_path):
    words = (
        "explain",
        digit_model,
        next(digit_folders.glob("test/one/*")),
        "-o",
        tmp_path / "why",
        "--no-cache",
    )
    assert "--training" in command(*words)[2]
    assert "A training image" not in (tmp_path / "why" / "index.html").read_text()
    assert command(*words, "--training", digit_folders / "test")[0] == 2
    assert command(*words, "--training", digit_folders / "train")[0] == 0
    assert "A training image" in (tmp_path / "why" / "index.html").read_text()


@pytest.mark.parametrize("name", ["index.html", "overlays/0001-08.png"])
def test_a_file_that_the_user_changed_is_kept(command, digit_model, digit_folders, tmp_path, name):
    words = "explain", digit_model, digit_folders / "test" / "one" / "08.png", "-o", tmp_path / "why"
    command(*words)
    (tmp_path / "why" / name).write_text("my notes")
    assert command(*words)[0] == 0
    assert [file.read_text() for file in tmp_path.rglob("*.kept.*")] == ["my notes"]


def test_overlays_are_not_mixed_into_the_images(command, digit_model, digit_folders):
    code, _, errors = command(
        "explain", digit_model, digit_folders / "test", "-o", digit_folders / "test" / "why"
    )
    assert code == 2 and "another folder" in errors and not (digit_folders / "test" / "why").exists()


def test_a_second_run_leaves_nothing_of_the_first_but_what_was_changed(
    command, digit_model, digit_folders, tmp_path, monkeypatch
):
    monkeypatch.setattr(explanations, "PAGE_IMAGES", 5)
    command("explain", digit_model, digit_folders / "test" / "one", "-o", tmp_path)
    (tmp_path / "overlays" / "0002-09.png").write_text("my notes")
    command("explain", digit_model, digit_folders / "test" / "one" / "10.png", "-o", tmp_path)
    assert {file.name for file in tmp_path.rglob("[!.]*.*")} == {"index.html", "0001-10.png", "0002-09.png"}


def test_a_later_fit_under_other_labels_does_not_rename_a_models_examples(command, digit_folders, tmp_path):
    for model, names in (("right", ("one", "zero")), ("swapped", ("zero", "one"))):
        for source, name in zip(("one", "zero"), names, strict=True):
            shutil.copytree(digit_folders / "train" / source, tmp_path / f"{model}-data" / name)
        command("fit", tmp_path / f"{model}-data", "-o", tmp_path / model, "--no-pretrained")
    command("explain", tmp_path / "right", digit_folders / "train" / "one" / "08.png", "-o", tmp_path / "why")
    page = (tmp_path / "why" / "index.html").read_text()
    assert re.findall(r'A training image"></div><small>(\w+)', page) == ["one"] * 3
