import numpy as np
import pytest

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
