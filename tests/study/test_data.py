import shutil

import numpy as np
import pytest

from handful.errors import InputError
from handful.study.data import load_data, locate
from handful.study.plan import PRESETS, Experiment, View, read_plan
from handful.study.views import Views


def test_draws_are_balanced_and_nested(digits):
    data = load_data(digits, [])
    small, large = data.draw(7, seed=1), data.draw(30, seed=1)
    assert sorted(np.bincount(data.train.y[small])) == [2, 2, 3]
    assert set(small) < set(large)
    assert set(small) != set(data.draw(7, seed=2))
    assert [data.can_draw(size) for size in (2, 3, 36, 37)] == [False, True, True, False]


def test_without_a_test_part_a_third_is_set_aside_and_copies_stay_together(tmp_path, write_digits):
    folder = write_digits(tmp_path / "plain", 0, 9)
    for path in list(folder.glob("*/*.png")):
        shutil.copy(path, path.with_stem(f"{path.stem} copy"))
    notes = []
    data = load_data(folder, notes)
    assert np.bincount(data.test.y).tolist() == [6, 6, 6]
    train, test = ({item.path.read_bytes() for item in part.items} for part in (data.train, data.test))
    assert not train & test
    assert "set aside" in notes[0]


def test_a_masked_centre_is_black_in_training_and_test_images(digits):
    views, rows = Views(load_data(digits, [])), np.arange(36)
    masked, whole = (
        views.matrices(Experiment("e", [], mask_centre=share), View("pixels", 8), rows) for share in (0.5, 0)
    )
    for found, expected in zip(masked[:2], whole[:2], strict=True):
        expected = expected.reshape(-1, 8, 8).copy()
        assert expected[:, 2:6, 2:6].any()
        expected[:, 2:6, 2:6] = 0
        np.testing.assert_array_equal(found, expected.reshape(-1, 64))


def test_an_unreadable_image_is_named_and_left_out(digits):
    (digits / "train" / "3" / "0.png").write_bytes(b"not an image")
    notes = []
    assert len(load_data(digits, notes).train.items) == 35
    assert "0.png is left out" in notes[0]


@pytest.mark.parametrize(
    ("part", "message"), [("train", "no training images, of 8"), ("test", "too few images of 8")]
)
def test_a_class_needs_both_parts(digits, part, message):
    shutil.rmtree(digits / part / "8")
    with pytest.raises(InputError, match=message):
        load_data(digits, [])


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_runs_on_other_data_without_claiming_the_papers_figures(preset, digits):
    plan = read_plan(preset)
    located = locate(plan, digits, [])
    assert {(each.data, source, published) for each, source, published in located} == {
        (plan.own_data, digits, False)
    }


def test_a_preset_finds_its_sets_in_or_as_the_folder(tmp_path):
    (tmp_path / "mstar").mkdir()
    for folder in (tmp_path, tmp_path / "mstar"):
        notes = []
        located = locate(read_plan("yang-sun"), folder, notes)
        assert {(each.data, source) for each, source, _ in located} == {("mstar", tmp_path / "mstar")}
        assert "mnist" in notes[0]
