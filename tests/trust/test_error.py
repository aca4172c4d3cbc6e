import numpy as np
import pytest
from scipy.stats import binomtest

from handful.heads.labels import Labels
from handful.trust.calibration import calibrate
from handful.trust.error import ErrorEstimate, balanced_error, cross_validated_error, verdict


def test_a_balanced_set_gets_wilsons_interval():
    error = balanced_error(np.arange(40) < 7, np.arange(40) % 4, np.arange(40))
    assert (error.estimate, error.low, error.high) == pytest.approx(
        (7 / 40, *binomtest(7, 40).proportion_ci(method="wilson"))
    )


def test_classes_count_equally_and_a_small_one_widens_the_interval():
    classes = np.repeat([0, 1], [3, 300])
    error = balanced_error(classes == 0, classes, np.arange(303))
    assert error.estimate == pytest.approx(0.5) and error.high - error.low > 0.45


def test_a_group_counts_as_one_image():
    wrong, classes = np.arange(20) < 4, np.arange(20) % 2
    once = balanced_error(wrong, classes, np.arange(20))
    fivefold = balanced_error(*(np.repeat(each, 5) for each in (wrong, classes, np.arange(20))))
    assert (fivefold.low, fivefold.high) == pytest.approx((once.low, once.high))


def test_a_class_that_was_never_tested_may_be_all_wrong():
    error = cross_validated_error(np.zeros(300, bool), np.arange(300) % 3, np.arange(300), class_count=4)
    assert error.estimate == 0 and error.high > 0.25


def test_the_verdict_speaks_of_guessing_only_when_the_interval_reaches_it():
    assert "no better than guessing" in verdict(ErrorEstimate(0.4, 0.2, 0.6), 2)
    assert "guessing" not in verdict(ErrorEstimate(0.4, 0.2, 0.6), 10)
    assert "too few" in verdict(ErrorEstimate(), 2)


def test_calibration_undoes_overconfidence():
    random = np.random.default_rng(0)
    classes = np.arange(3000) % 3
    true_logits = 2 * (random.normal(size=(3000, 3)) + 2 * np.eye(3)[classes])
    calibration = calibrate(5 * true_logits, Labels.with_folds(classes, np.arange(3000), 0), classes >= 0)
    assert calibration.temperature == pytest.approx(5, rel=0.12)
    unsure = calibration.probabilities(5 * true_logits).max(axis=1) < calibration.unsure_below
    wrong = true_logits.argmax(axis=1) != classes
    assert unsure[wrong].mean() > 0.6 and unsure.mean() < 2 * wrong.mean() + 0.05
