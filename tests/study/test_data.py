import shutil

import cv2
import numpy as np
import pytest
from PIL import Image

from handful.errors import InputError
from handful.features.machine import Machine
from handful.model.recipe import Recipe
from handful.study.data import load_data, locate
from handful.study.matrices import extract_matrices
from handful.study.plan import PRESETS, read_plan


def test_draws_are_balanced_and_nested(digits):
    data = load_data(digits, Machine(), [])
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
    data = load_data(folder, Machine(), notes)
    assert np.bincount(data.test.y).tolist() == [6, 6, 6]
    train, test = ({item.path.read_bytes() for item in part.items} for part in (data.train, data.test))
    assert not train & test
    assert "set aside" in notes[0]


def write_twins(folder, twins_folder):
    """Twelve photo-like PNGs in two classes, and each one again as a JPEG."""
    for number in range(12):
        random = np.random.default_rng(number)
        layers = (cv2.resize(random.normal(size=(n, n, 3)), (96, 96)) / n**0.4 for n in (3, 6, 12, 24, 48))
        picture = Image.fromarray((120 + 50 * sum(layers)).clip(0, 255).astype(np.uint8))
        for place, suffix in ((folder, "png"), (twins_folder, "jpg")):
            (place / "ab"[number % 2]).mkdir(parents=True, exist_ok=True)
            picture.save(place / "ab"[number % 2] / f"{number}.{suffix}")


def test_a_jpeg_twin_stays_on_the_side_of_its_original(tmp_path):
    write_twins(tmp_path, tmp_path)
    data = load_data(tmp_path, Machine(), [])
    train, test = ({item.path.stem for item in part.items} for part in (data.train, data.test))
    assert (len(train), len(test), len(train | test)) == (8, 4, 12)


def test_a_test_image_that_repeats_a_training_image_is_no_test(tmp_path):
    write_twins(tmp_path / "train", tmp_path / "test")
    for number in range(4):
        (tmp_path / "train" / "ab"[number % 2] / f"{number}.png").unlink()
    notes = []
    data = load_data(tmp_path, Machine(), notes)
    assert sorted(item.path.stem for item in data.test.items) == list("0123")
    assert "left out: 8" in notes[0]


def test_the_preparation_is_learned_from_the_draw_alone(tmp_path):
    random = np.random.default_rng(0)
    images = (random.random((24, 8, 8)) * np.repeat([100.5, 9000.5], 12)[:, None, None] + 5000).astype("f4")
    np.savez(
        tmp_path / "set.npz",
        x_train=images,
        y_train=np.arange(24) % 2,
        x_test=images[:2] * 0 + 5000 + 90 * random.random((2, 8, 8)),
        y_test=[0, 1],
    )
    data = load_data(tmp_path / "set.npz", Machine(), [])
    faint = extract_matrices(
        data.train.take(range(12)), data.test, Recipe(features="pixels", size=8), 0, Machine()
    )
    assert np.ptp(faint.train.X) > 0.7


def test_a_masked_centre_is_black_in_training_and_test_images(digits):
    data, recipe = load_data(digits, Machine(), []), Recipe(features="pixels", size=8)
    masked, whole = (extract_matrices(data.train, data.test, recipe, share, Machine()) for share in (0.5, 0))
    for found, unmasked in zip(masked[:2], whole[:2], strict=True):
        expected = unmasked.X.reshape(-1, 8, 8).copy()
        assert expected[:, 2:6, 2:6].any()
        expected[:, 2:6, 2:6] = 0
        np.testing.assert_array_equal(found.X, expected.reshape(-1, 64))


def test_an_unreadable_image_is_named_and_left_out(digits):
    (digits / "train" / "3" / "0.png").write_bytes(b"not an image")
    notes = []
    assert len(load_data(digits, Machine(), notes).train.items) == 35
    assert "0.png is left out" in notes[0]


@pytest.mark.parametrize(
    ("part", "message"), [("train", "no training images, of 8"), ("test", "too few distinct images of 8")]
)
def test_a_class_needs_both_parts(digits, part, message):
    shutil.rmtree(digits / part / "8")
    with pytest.raises(InputError, match=message):
        load_data(digits, Machine(), [])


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
