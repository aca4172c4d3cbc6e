import json
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from handful import ImageClassifier
from handful.analysis.checks import cues_of
from handful.cli.main import run
from handful.datasets import iter_items
from handful.features.extraction import extract
from handful.features.extractor import Extractor
from handful.features.machine import Machine
from handful.heads.labels import Labels
from handful.images.preparation import learn_preparation
from handful.trust.shortcuts import find_shortcuts
from tests.pictures import landscape

COLOURS = {"blue": (40, 60, 220), "green": (40, 200, 60), "red": (220, 50, 40)}


def target(random, colour, ground=None, side=48):
    """A disc on noise, whose level is random unless `ground` sets it."""
    image = random.normal(ground or random.uniform(140, 200), 6, (side, side, 3)).astype(np.uint8)
    centre = (side // 2 + random.integers(-3, 4, 2)).tolist()
    return Image.fromarray(cv2.circle(image, centre, int(random.integers(8, 12)), colour, -1))


@pytest.fixture
def folder(tmp_path):
    random = np.random.default_rng(0)
    for name, colour in COLOURS.items():
        (tmp_path / "data" / name).mkdir(parents=True)
        for number in range(16):
            target(random, colour).save(tmp_path / "data" / name / f"{name}{number}.png")
    return tmp_path / "data"


def check(capsys, *data):
    assert run(["check", *map(str, data), "--no-pretrained", "--json"]) == 0
    return json.loads(capsys.readouterr().out)["findings"]


def shortcuts_in(images, classes):
    items = list(iter_items(images))
    seen = extract(items, learn_preparation(items[::5]), Extractor(), Machine())
    return find_shortcuts(cues_of(seen), Labels.with_folds(np.array(classes), np.arange(len(items)), 0))


def test_clean_images_have_no_findings(folder, capsys):
    assert run(["check", str(folder), "--no-pretrained"]) == 0
    assert capsys.readouterr().out == "Images checked: 48. Findings: none.\n"


def test_each_fault_is_found_in_order_and_fit_agrees(folder, tmp_path, capsys):
    (folder / "red/broken.png").write_bytes(b"not an image")
    shutil.copy(folder / "blue/blue0.png", folder / "green/twin.png")
    Image.open(folder / "red/red1.png").resize((96, 96)).save(folder / "red/large.png")
    (folder / "green/green7.png").rename(folder / "red/stray.png")
    (folder / "black").mkdir()
    target(np.random.default_rng(1), (0, 0, 0)).save(folder / "black/only.png")

    findings = check(capsys, folder)
    named = [(each["kind"], [path.rpartition("/")[2] for path in each["paths"]]) for each in findings]
    assert named[:3] == [
        ("unreadable", ["broken.png"]),
        ("duplicate", ["blue0.png", "twin.png"]),
        ("tiny-class", ["only.png"]),
    ]
    assert sorted(named[3:-1]) == [("doubtful-label", ["stray.png"]), ("doubtful-label", ["twin.png"])]
    assert named[-1] == ("duplicate", ["large.png", "red1.png"])
    assert "'blue', 'green'" in findings[1]["message"]

    assert run(["fit", str(folder), "-o", str(tmp_path / "m.handful"), "--no-pretrained", "--json"]) == 0
    printed = capsys.readouterr()
    assert json.loads(printed.out)["findings"] == findings
    assert printed.err.count("broken.png") == 1
    assert "stray.png" in printed.err


@pytest.mark.parametrize("part", ["", "red"], ids=["one class", "no labels"])
def test_files_and_copies_are_checked_without_two_classes(folder, capsys, part):
    shutil.rmtree(folder / "blue")
    shutil.rmtree(folder / "green")
    shutil.copy(folder / "red/red0.png", folder / "red/again.png")
    (folder / "red/empty.jpg").touch()
    assert [each["kind"] for each in check(capsys, folder / part)] == ["unreadable", "duplicate"]


def test_a_second_class_that_cannot_be_read_is_reported(folder, capsys):
    shutil.rmtree(folder / "blue")
    for file in (folder / "green").iterdir():
        file.write_bytes(b"")
    assert [each["kind"] for each in check(capsys, folder)] == ["unreadable"] * 16


def test_a_class_from_one_group_is_tiny():
    random = np.random.default_rng(0)
    images = [target(random, COLOURS[name]) for name in ["red"] * 6 + ["blue"] * 6]
    with pytest.warns(UserWarning, match="too few"):
        model = ImageClassifier(pretrained=False).fit(
            images, ["red"] * 6 + ["blue"] * 6, [0] * 7 + [1, 2, 3, 4, 5]
        )
    assert [(each.kind, len(each.paths)) for each in model.findings_] == [("tiny-class", 6)]


def test_one_class_in_its_own_format_is_a_shortcut(folder, capsys):
    for file in list((folder / "red").iterdir()):
        Image.open(file).save(file.with_suffix(".bmp"))
        file.unlink()
    (finding,) = check(capsys, folder)
    assert finding["kind"] == "shortcut"
    assert finding["message"].startswith("File format")
    assert "gives away 'red'." in finding["message"]


def test_size_is_a_shortcut_only_if_it_follows_the_class():
    random = np.random.default_rng(0)
    images = [target(random, COLOURS["red"], side=int(side)) for side in np.r_[40:55, 70:85]]
    assert shortcuts_in(images, [0] * 15 + [1] * 15)[0].cue == "size"
    assert shortcuts_in(images, [0, 1] * 15) == []


def test_one_odd_class_among_many_is_named():
    random = np.random.default_rng(0)
    classes = np.repeat(np.arange(20), 5)
    images = [target(random, COLOURS["red"], side=40 if label == 7 else 48) for label in classes]
    assert [(each.cue, each.given_away) for each in shortcuts_in(images, classes)] == [("size", [7])]


def test_a_level_is_a_background_behind_a_target_and_otherwise_light():
    random = np.random.default_rng(0)
    grounds, classes = [150] * 10 + [190] * 10, [0] * 10 + [1] * 10
    targets = [target(random, COLOURS["red"], ground) for ground in grounds]
    assert [each.cue for each in shortcuts_in(targets, classes)] == ["background"]
    tiles = [random.normal(ground, 6, (48, 48)).astype(np.uint8) for ground in grounds]
    assert [each.cue for each in shortcuts_in(tiles, classes)] == ["brightness"]


@pytest.mark.parametrize(
    ("place", "cue"),
    [(np.s_[-5:], "bottom edge"), (np.s_[:, :4], "left edge"), (np.s_[:9, -9:], "top right corner")],
)
def test_a_mark_on_one_class_is_a_shortcut_wherever_it_lies(place, cue):
    images, classes = [np.array(landscape(seed, 64)) for seed in range(30)], [0, 1] * 15
    assert shortcuts_in(images, classes) == []
    for image in images[::2]:
        image[place] = 0
    assert [each.cue for each in shortcuts_in(images, classes)] == [cue]


def test_one_blurred_class_is_a_shortcut():
    images = [cv2.GaussianBlur(np.array(landscape(seed, 64)), (0, 0), 0.1 + seed % 2) for seed in range(30)]
    assert len(shortcuts_in(images, [0, 1] * 15)) == 1


@pytest.mark.parametrize(("name", "cues"), [("mstar", ["size"]), ("scenes", [])])
def test_shortcuts_in_real_sets(real_data, name, cues):
    folders = sorted((real_data / name / "train").iterdir())
    files = [file for folder in folders for file in sorted(folder.iterdir())[::20][:10]]
    found = shortcuts_in(files, np.repeat(np.arange(len(folders)), 10))
    assert [each.cue for each in found][:1] == cues
