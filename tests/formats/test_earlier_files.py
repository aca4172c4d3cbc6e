"""Files saved in each released format must give the answers that they gave then. Never write them again.

The fusion file has a term for every view, so a change in any view's values shows here.
"""

import json
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from safetensors import safe_open
from sklearn.datasets import load_digits

from handful import load
from handful.features.registry import VIEWS, BackboneView
from handful.model.migrations import STEPS
from handful.model.storage import FORMAT, encode_model

FOLDER = Path(__file__).parent
ANSWERS = json.loads((FOLDER / "answers.json").read_text())


def check_answers(model, name):
    answers = model.assess((load_digits().images[20:26] * 15).astype(np.uint8))
    np.testing.assert_allclose(
        [each.probabilities for each in answers], ANSWERS[name]["probabilities"], atol=3e-3
    )
    assert [each.status for each in answers] == ANSWERS[name]["statuses"]


@pytest.mark.parametrize("name", ANSWERS)
def test_an_earlier_file_gives_its_answers_also_once_saved_again(name, tmp_path):
    check_answers(load(FOLDER / name), name)
    load(FOLDER / name).save(tmp_path / name)
    check_answers(load(tmp_path / name), name)


@pytest.mark.parametrize("name", ANSWERS)
def test_an_earlier_file_opens_whole(name, command):
    with safe_open(FOLDER / name, "numpy") as file:
        stored, arrays = json.loads(file.metadata()["handful"]), len(file.keys())
    model = load(FOLDER / name)
    assert list(model.view_weights_.items()) == list(stored["model"]["shares"].items())
    assert len(safetensors.numpy.load(encode_model(model._model))) == arrays
    assert f"model format {stored['format']}." in command("info", FOLDER / name)[1]


def test_a_new_view_changes_no_saved_model(monkeypatch):
    monkeypatch.setitem(VIEWS, "last mean", BackboneView(name="last mean", meaning="New", pooling="mean"))
    for name in ("1-backbone.model", "1-fusion.model"):
        check_answers(load(FOLDER / name), name)


def test_every_earlier_format_has_a_step():
    assert list(STEPS) == list(range(1, FORMAT))
