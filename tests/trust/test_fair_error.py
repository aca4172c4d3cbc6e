import numpy as np
import pytest

from handful.heads.labels import Labels
from handful.trust.error import ErrorEstimate, cross_validated_error
from handful.trust.fair_error import fair_error

ROWS = np.arange(80)
LABELS = Labels.with_folds(ROWS % 2, ROWS, 0)
NONE = ROWS < 0


def test_chosen_images_do_not_inflate_the_estimate():
    wrong = ROWS >= 36
    error, tested = fair_error(wrong, LABELS, ROWS >= 40, NONE)
    assert error.estimate == pytest.approx(0.1)
    assert error.low < 0.1 < error.high < 0.35
    assert (tested == (ROWS < 40)).all()
    assert fair_error(wrong, LABELS, NONE, NONE).error == cross_validated_error(wrong, ROWS % 2, ROWS, 2)


def test_a_class_of_only_chosen_images_raises_only_the_upper_end():
    rows = np.arange(90)
    labels = Labels.with_folds(rows // 30, rows, 0)
    error, _ = fair_error(labels.classes == 2, labels, rows >= 60, rows < 0)
    assert error.low == 0
    assert error.high > 1 / 3


def test_guesses_are_never_a_test():
    wrong = ROWS < 4
    error, tested = fair_error(wrong, LABELS, NONE, ROWS >= 10)
    assert error == cross_validated_error(wrong[:10], ROWS[:10] % 2, ROWS[:10], 2)
    assert (tested == (ROWS < 10)).all()
    assert fair_error(wrong, LABELS, NONE, ~NONE)[0] == ErrorEstimate()
