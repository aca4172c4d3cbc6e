import warnings

import cv2
import numpy as np
import pytest
from PIL import Image

from handful import ImageClassifier

DIGITS = (0, 1, 4, 7)


@pytest.fixture(scope="module")
def model(take_digits):
    return ImageClassifier(pretrained=False).fit(*take_digits(dict.fromkeys(DIGITS, 12)))


def shift_lines(model, images):
    with warnings.catch_warnings(record=True) as told:
        warnings.simplefilter("always")
        model.assess(list(images))
    return [str(each.message) for each in told if str(each.message).startswith("shift:")]


@pytest.mark.parametrize("counts", [dict.fromkeys(DIGITS, 40), {0: 95, 1: 5}, {4: 100}, {7: 9}])
def test_an_ordinary_batch_is_no_shift_however_skewed(model, take_digits, counts):
    assert shift_lines(model, take_digits(counts, skip=12)[0]) == []


@pytest.mark.parametrize(
    ("edit", "sign"),
    [(lambda image: cv2.GaussianBlur(image, (0, 0), 0.8), "differ"), (lambda image: image // 2, "darker")],
)
def test_a_batch_that_has_moved_is_told_with_the_remedy(model, take_digits, edit, sign):
    (line,) = shift_lines(model, map(edit, take_digits(dict.fromkeys(DIGITS, 10), skip=12)[0]))
    assert sign in line and "drawn at random" in line


def test_a_few_strays_do_not_speak_for_the_batch(model, take_digits):
    noise = np.random.default_rng(0).integers(0, 255, (5, 8, 8), np.uint8)
    assert {answer.status for answer in model.assess(list(noise))} == {"unfamiliar"}
    assert shift_lines(model, [*noise, *take_digits(dict.fromkeys(DIGITS, 40), skip=12)[0]]) == []


def test_predict_prints_the_line_to_standard_error(here, command, digit_model, digit_folders):
    for file in (digit_folders / "test").rglob("*.png"):
        Image.open(file).point(lambda level: level // 3).save(here / file.name)
    code, output, messages = command("predict", digit_model, here)
    assert code == 0 and "shift" not in output.replace(str(here), "")
    assert sum(line.startswith("shift:") for line in messages.splitlines()) == 1
    assert "shift:" not in command("predict", digit_model, digit_folders / "test")[2]
