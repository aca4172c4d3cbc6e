import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

from handful.datasets import collect
from handful.features.machine import Machine
from handful.features.registry import VIEWS, ImageView
from handful.model.storage import encode_model
from handful.training import fusion_recipe
from handful.training.fit import fit
from handful.training.pipeline import extract_training_data, train
from handful.training.recipes import make_recipe

opened = []


@pytest.fixture(scope="module", autouse=True)
def watch_files():
    watching = [True]
    sys.addaudithook(lambda event, details: watching and event == "open" and opened.append(details[0]))
    yield
    watching.clear()


@pytest.mark.parametrize("options", [{}, {"pretrained": False}, {"features": "hog"}])
def test_a_refit_under_other_labels_opens_no_file(digit_folders, tmp_path, options):
    folder = shutil.copytree(digit_folders / "train", tmp_path / "train")
    data = extract_training_data(collect([folder], split="train"), make_recipe(**options), [], Machine())
    first = fit(data).model
    shutil.rmtree(folder)

    opened.clear()
    again = fit(replace(data, examples=replace(data.examples, classes=2 - data.examples.classes))).model
    assert [name for name in opened if not str(name).startswith("/proc")] == []
    features = data.examples.extracted.features
    np.testing.assert_array_equal(first.scores(features).probabilities.argmax(axis=1), data.examples.classes)
    np.testing.assert_array_equal(
        again.scores(features).probabilities.argmax(axis=1), 2 - data.examples.classes
    )


def test_augmentations_give_one_model_whether_they_are_held_or_derived(digit_folders, monkeypatch):
    collection, recipe = collect([digit_folders], split="train"), make_recipe(pretrained=False)
    held = train(collection, recipe).model
    monkeypatch.setattr(fusion_recipe, "AUGMENTED_IMAGES", 0)
    assert encode_model(train(collection, recipe).model) == encode_model(held)


def test_one_entry_makes_a_view_part_of_every_command(command, digit_folders, tmp_path, monkeypatch):
    view = ImageView(
        name="new", meaning="A new look", function="pixels:pixels", size=8, family="new", standalone=True
    )
    for name in [
        name for name, each in VIEWS.items() if each.family == name
    ]:  # they would leave it no weight
        monkeypatch.setitem(VIEWS, name, replace(VIEWS[name], family=None))
    monkeypatch.setitem(VIEWS, view.name, view)
    for options in (["--no-pretrained"], ["--features", "new"]):
        code, output, _ = command("fit", digit_folders / "train", "-o", tmp_path / "m", *options)
        assert code == 0 and "%  new\n" in output and view.meaning in (tmp_path / "m.html").read_text("utf-8")
        assert command("predict", tmp_path / "m", digit_folders / "test" / "zero")[1].count(",zero,") >= 7
