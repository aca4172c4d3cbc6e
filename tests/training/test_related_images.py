"""Labels that mean nothing, on images in related threes: an honest estimate is no better than guessing."""

import json
from datetime import datetime, timedelta

import cv2
import numpy as np
import pytest
from PIL import ExifTags, Image

from handful import ImageClassifier
from tests.pictures import landscape

GROUPS = 16
START = datetime(2024, 5, 1, 8)


def tinted(group, shot):
    """Nothing but the colour is shared within a group, so the pictures prove no relation."""
    colour = np.random.default_rng(group).uniform(30, 225, 3)
    return (colour + (np.array(landscape(100 + 3 * group + shot, 48)) - 120.0) / 12).astype(np.uint8)


def exposed(group, shot):
    return (255 * (np.array(landscape(group)) / 255) ** (0.5, 1, 2)[shot]).astype(np.uint8)


def with_something_moved(group, shot):
    return cv2.circle(np.array(landscape(group)), (20 + 28 * shot, 30 + 15 * shot), 16, (20, 20, 20), -1)


@pytest.fixture
def fitted(here, command):
    def fit(picture=tinted, taken=None, folder=None, column=None, cell=None):
        lines = [f"path,label,{column}"]
        for group, shot in np.ndindex(GROUPS, 3):
            path = (
                here
                / "data"
                / "ab"[group % 2]
                / (folder(group, shot) if folder else "")
                / f"{group}-{shot}.png"
            )
            path.parent.mkdir(parents=True, exist_ok=True)
            exif = Image.Exif()
            exif[ExifTags.Base.Model] = "Trap"
            if taken:
                time = f"{taken(group, shot):%Y:%m:%d %H:%M:%S}"
                exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = time
            Image.fromarray(picture(group, shot)).save(path, exif=exif)
            lines.append(f"{path.relative_to(here)},{'ab'[group % 2]},{cell and cell(group, shot)}")
        (here / "labels.csv").write_text("\n".join(lines))
        source = "labels.csv" if column else "data"
        code, output, messages = command("fit", source, "-o", "m.handful", "--no-pretrained", "--json")
        assert code == 0
        return json.loads(output), messages

    return fit


def related(result):
    return [(len(each["paths"]), each["message"]) for each in result["findings"] if each["kind"] == "related"]


def a_second_apart(group, shot):
    return START + timedelta(minutes=group, seconds=shot)


@pytest.mark.parametrize("column", [None, "photographer"])
def test_without_a_sign_the_relation_flatters_the_estimate(fitted, column):
    result, _ = fitted(column=column, cell=lambda group, shot: shot)
    assert related(result) == []
    assert result["error"]["high"] < 0.4


@pytest.mark.parametrize(
    ("how", "basis"),
    [
        ({"picture": exposed}, "their pictures"),
        ({"picture": with_something_moved}, "their pictures"),
        ({"taken": a_second_apart}, "their capture times"),
        ({"column": "timestamp", "cell": a_second_apart}, "their capture times"),
        (
            {
                "column": "date_captured",
                "cell": lambda *shot: f"{a_second_apart(*shot):%d/%m/%Y %I:%M:%S %p}",
            },
            "their capture times",
        ),
        ({"column": "Animal no.", "cell": lambda group, shot: group}, "the column 'animal no.'"),
        ({"column": "Patient ID", "cell": lambda group, shot: f"P{group}"}, "the column 'patient id'"),
        ({"column": "seq_id", "cell": lambda group, shot: group}, "the column 'seq_id'"),
    ],
)
def test_related_images_are_left_out_together_and_shown(fitted, here, how, basis):
    result, messages = fitted(**how)
    assert result["error"]["high"] > 0.5
    assert f"related: Going by {basis}, 48 images form 16 groups".lower() in messages.lower()
    assert "Related images" in (here / "m.html").read_text()


@pytest.mark.parametrize(
    ("how", "basis"),
    [
        ({"folder": lambda group, shot: f"visit {group}"}, "their subfolders"),
        ({"column": "TileID", "cell": lambda group, shot: group}, "the column 'tileid'"),
        ({"column": "date", "cell": lambda group, shot: f"{group + 1}.5.2024"}, "their capture days"),
        ({"taken": lambda group, shot: START + timedelta(days=group, hours=shot)}, "their capture days"),
    ],
)
def test_where_groups_are_only_possible_the_interval_covers_both_estimates(fitted, how, basis):
    result, messages = fitted(**how)
    assert result["error"]["low"] < 0.1 and result["error"]["high"] > 0.5
    assert f"Images may be related by {basis}" in messages
    assert [count for count, _ in related(result)] == [48]


def test_subfolders_count_though_one_class_has_none(fitted):
    result, messages = fitted(folder=lambda group, shot: f"visit {group}" * (group % 2))
    assert "Images may be related by their subfolders" in messages
    assert result["error"]["high"] > 0.4


def test_the_upper_level_of_subfolders_counts_too(fitted):
    result, _ = fitted(folder=lambda group, shot: f"patient {group}/visit {shot}")
    assert result["error"]["high"] > 0.5


def plainly_two_classes(group, shot):
    return (
        np.array(landscape(100 + 3 * group + shot, 48)) * [(1, 0.2, 0.2), (0.2, 0.2, 1)][group % 2]
    ).astype(np.uint8)


@pytest.mark.parametrize(
    "how",
    [
        {"taken": lambda group, shot: START + timedelta(days=shot % 2, minutes=10 * group + shot)},
        {"column": "camera", "cell": lambda group, shot: shot % 2},
        {"column": "plant", "cell": lambda group, shot: ("oak", "ash")[group % 2]},
    ],
)
def test_two_days_cameras_or_kinds_do_not_spoil_a_good_estimate(fitted, how):
    result, _ = fitted(plainly_two_classes, **how)
    assert result["error"]["high"] < 0.15


def test_one_patient_for_each_class_gives_an_estimate_that_promises_nothing(fitted, command):
    result, messages = fitted(plainly_two_classes, column="patient", cell=lambda group, shot: group % 2)
    assert result["error"] == {"estimate": 0, "low": 0, "high": 1}
    assert "are related to one another" in messages
    assert json.loads(command("evaluate", "m.handful", "labels.csv", "--json")[1])["error"]["high"] > 0.5


def test_tiny_images_are_not_related_by_chance(take_digits):
    model = ImageClassifier(pretrained=False).fit(*take_digits(dict.fromkeys(range(10), 10)))
    assert [each for each in model.findings_ if each.kind == "related"] == []


@pytest.mark.parametrize("folder", ["{}", "synset-{}"])
def test_corrected_labels_do_not_turn_class_folders_into_groups(here, folder):
    paths = [here / folder.format("abcd"[row % 4]) / f"{row}.png" for row in range(32)]
    for row, path in enumerate(paths):
        path.parent.mkdir(exist_ok=True)
        Image.fromarray(tinted(row % 4, 20 + 3 * row)).save(path)
    model = ImageClassifier(pretrained=False).fit(paths, ["b", "c", "d", "a", *"abcd" * 7])
    assert not any("related" in note for note in model.notes_)
    assert model.error_.estimate < 0.25
