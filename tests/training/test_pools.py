import csv
import json

import numpy as np
import pytest
from PIL import Image

from handful import ImageClassifier

DIGITS = (1, 3, 8, 9)


def plain():
    return ImageClassifier(pretrained=False)


@pytest.fixture(scope="module")
def labelled(take_digits):
    return take_digits(dict.fromkeys(DIGITS, 5))


@pytest.fixture(scope="module")
def accuracy(take_digits):
    test = take_digits(dict.fromkeys(DIGITS, 60), skip=110)
    return lambda model: model.score(*test)


@pytest.mark.parametrize(
    ("counts", "cause"),
    [({8: 105, 1: 2, 3: 2, 9: 2}, "surplus"), ({5: 105}, "unlike"), ({2: 60, 6: 60}, "unlike")],
)
def test_a_skewed_or_strange_pool_does_no_harm(labelled, accuracy, take_digits, counts, cause):
    model = plain().fit(*labelled, unlabelled=take_digits(counts, skip=5)[0])
    assert any(cause in note for note in model.notes_)
    assert accuracy(model) >= accuracy(plain().fit(*labelled)) - 0.02


def test_an_image_of_the_pool_does_not_vouch_for_itself(labelled, take_digits):
    pool, other = (take_digits(dict.fromkeys(DIGITS, 80), skip)[0] for skip in (5, 90))
    model = plain().fit(*labelled, unlabelled=pool)
    own, new = (
        np.mean([answer.status == "unsure" for answer in model.assess(each)]) for each in (pool, other)
    )
    assert new > 0.03
    assert own > new / 2


def test_a_table_of_guesses_teaches_but_is_no_test(here, command, labelled, take_digits):
    for number, (image, digit) in enumerate(zip(*labelled, strict=True)):
        (here / "train" / str(digit)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(here / "train" / str(digit) / f"{number}.png")
    (here / "new").mkdir()
    for number, image in enumerate(take_digits(dict.fromkeys(DIGITS, 30), skip=5)[0]):
        Image.fromarray(image).save(here / "new" / f"{number}.png")

    def fit(*data):
        return json.loads(command("fit", *data, "-o", "m.handful", "--no-pretrained", "--json")[1])

    before = fit("train")["error"]
    assert command("predict", "m.handful", "new", "-o", "guesses.csv")[0] == 0
    code, _, messages = command("evaluate", "m.handful", "guesses.csv")
    assert code == 2 and "no test" in messages

    after = fit("train", "guesses.csv")
    with (here / "guesses.csv").open(encoding="utf-8-sig") as file:
        assert sum(after["counts"].values()) > 20 + len(list(csv.DictReader(file))) / 2
    assert after["error"]["high"] >= before["high"] - 0.01
    assert fit("guesses.csv")["error"]["estimate"] is None
