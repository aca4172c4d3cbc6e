import numpy as np
import pytest

from handful.heads.labels import Labels
from handful.trust.calibration import calibrate
from handful.trust.doubt import doubtful_rows


def doubts(class_count, per_class, lead, swapped=0):
    random = np.random.default_rng(0)
    truth = np.tile(np.arange(class_count), per_class)
    logits = lead * (random.normal(size=(len(truth), class_count)) + lead * np.eye(class_count)[truth])
    given = truth.copy()
    given[:swapped] = (given[:swapped] + 1) % class_count
    labels = Labels.with_folds(given, np.arange(len(given)), 0)
    held_out = calibrate(logits, labels, labels.testable).probabilities(logits)
    return doubtful_rows(held_out, labels), np.mean(logits.argmax(axis=1) != truth)


@pytest.mark.parametrize(("class_count", "per_class", "lead"), [(500, 5, 2.7), (2, 500, 1.5), (10, 100, 2)])
def test_hard_classes_make_few_right_labels_doubtful(class_count, per_class, lead):
    rows, error = doubts(class_count, per_class, lead)
    assert error > 0.12
    assert len(rows) < 0.03 * class_count * per_class


def test_swapped_labels_come_first():
    rows, _ = doubts(5, 20, 3.5, swapped=5)
    assert len(set(rows[:5]) & set(range(5))) >= 4
