"""Class names as evidence. These tests download SigLIP 2 once."""

import csv
import json

import numpy as np
import pytest

from handful import ImageClassifier, load
from handful.datasets.fit_inputs import collect_images
from handful.features.machine import Machine
from handful.training.class_words import words_for
from handful.training.pipeline import extract_training_data
from handful.training.recipes import make_recipe
from tests.pictures import write_photos


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    return write_photos(tmp_path_factory.mktemp("photos"))


def test_names_alone_give_a_model_that_claims_no_estimate(command, photos, tmp_path):
    classes = "--class", "01_Katze", "--class", "cupOfCoffee", "--class", "x9=a rocket on its launch pad"
    code, output, _ = command("fit", *classes, "-o", model := tmp_path / "m.handful", "--json")
    told = json.loads(output)
    assert code == 0 and told["error"]["estimate"] is None and "no estimate" in told["verdict"]
    assert told["counts"] == {"01_Katze": 0, "cupOfCoffee": 0, "x9": 0} and told["report"] is None

    assert command("predict", model, photos[0].parent, "-o", tmp_path / "out.csv")[0] == 0
    rows = list(csv.DictReader((tmp_path / "out.csv").open(encoding="utf-8-sig")))
    assert [(row["label"], row["status"]) for row in rows] == [(name, "unsure") for name in told["counts"]]
    assert "no estimate" in command("info", model)[1]
    assert {(row.low, row.high) for row in load(model).count(photos)[:3]} == {(0, 1)}
    assert load(model).classes["x9"] == "a rocket on its launch pad"

    (tmp_path / "truth.csv").write_text(f"path,label\n{photos[0]},01_Katze\n{photos[1]},x9\n")
    assert (
        json.loads(command("evaluate", model, tmp_path / "truth.csv", "--json")[1])["error"]["estimate"]
        == 0.5
    )
    assert "goes by the class names alone" in (tmp_path / "m.evaluation.html").read_text(encoding="utf-8")


def test_predicting_needs_no_text_tower_and_keeps_the_callers_labels(photos, monkeypatch):
    model = ImageClassifier(classes={10: "三毛猫", 2: "une tasse de café"}).fit()
    monkeypatch.setattr("handful.features.wording.embed_texts", None)
    assert model.predict(photos[:2]).tolist() == [10, 2] and model.classes_.tolist() == [2, 10]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "name each class with --class"),
        (["--class", "cat"], "at least two classes"),
        (["--class", "cat", "--class", "Cat"], "twice"),
        (["--class", "cat", "--class", "dog", "--effort", "fast"], "needs --effort best"),
        (["--class", "cat", "--class", "dog", "--catch", "cat=0.9"], "need labelled images"),
        (["--class", "cat", "--class", "dog", "--backbone", "resnet18"], "--backbone does not apply"),
        (["DATA", "--class", "eight=a snowman"], "the classes are 'one', 'seven', 'zero'"),
    ],
)
def test_names_that_cannot_be_used_are_refused(command, digit_folders, tmp_path, options, message):
    words = [digit_folders / "train" if word == "DATA" else word for word in options]
    code, _, errors = command("fit", *words, "-o", tmp_path / "m")
    assert code == 2 and message in errors


def test_a_leading_number_stays_where_it_alone_tells_two_classes_apart():
    assert words_for(["1_star", "5_star", "07_NoRating"], make_recipe()) == ["1 star", "5 star", "no rating"]


def test_words_that_an_ascii_locale_left_undecoded_are_read():
    assert words_for(["x"], make_recipe(classes={"x": "un caf\udcc3\udca9"})) == ["un café"]


def test_an_array_of_classes_keeps_its_numbers():
    assert ImageClassifier(classes=np.array([10, 2])).fit().classes_.tolist() == [2, 10]


def test_names_that_many_bands_rule_out_are_said_to_be():
    images = np.random.default_rng(0).integers(0, 256, (2, 8, 8, 5), np.uint8)
    collection, recipe = collect_images(images, ["a", "b"]), make_recipe(classes=["a"], bands="all")
    data = extract_training_data(collection, recipe, (), Machine())
    assert data.directions is None and any("class names are not used" in note for note in data.notes)
