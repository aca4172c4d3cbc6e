import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression

from handful.errors import InputError
from handful.heads.logistic import fit_logistic, validation_folds

DIGITS, LABELS = load_digits(return_X_y=True)


def blobs(counts, width, gap, seed=0):
    y = np.repeat(np.arange(len(counts)), counts)
    centres = gap * np.random.default_rng(99).standard_normal((len(counts), width))
    return centres[y] + np.random.default_rng(seed).standard_normal((len(y), width)), y


@pytest.mark.parametrize(("counts", "width"), [((20, 40, 9), 5), ((20, 40, 9), 300), ((400, 200, 100), 650)])
def test_the_solution_is_scikit_learns(counts, width):
    X, y = blobs(counts, width, gap=1.5 / np.sqrt(width))
    head = fit_logistic(X, y)
    rows = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(width)
    oracle = LogisticRegression(
        C=1 / (head.penalty * len(y)), class_weight="balanced", tol=1e-8, max_iter=2000
    )
    expected = oracle.fit(rows, y).predict_proba(rows)
    np.testing.assert_allclose(softmax(head.scores(X), axis=1), expected, atol=0.01)


def test_noise_gets_a_stronger_penalty_than_signal():
    shuffled = np.random.default_rng(0).permutation(LABELS[:300])
    real, noise = (fit_logistic(DIGITS[:300], labels) for labels in (LABELS[:300], shuffled))
    assert noise.penalty >= 100 * real.penalty
    assert real.held_out_loss < 0.3
    assert noise.held_out_loss == pytest.approx(np.log(10), abs=0.1)


@pytest.mark.parametrize(
    ("counts", "width", "gap"),
    [
        ((3, 300), 10, 1.5),
        ((1, 1), 10, 3),
        ((1, 8, 8), 10, 3),
        ((5, 5), 12288, 0.5),
        ((30000, 30000), 10, 1.5),
    ],
)
def test_every_class_is_recognised_whatever_the_shape(counts, width, gap):
    head = fit_logistic(*blobs(counts, width, gap))
    X, y = blobs([100] * len(counts), width, gap, seed=1)
    assert min(np.mean(head.scores(X[y == label]).argmax(axis=1) == label) for label in set(y)) > 0.8


def test_units_do_not_matter():
    X, y = blobs((30, 30), 3, gap=1)
    restated = X * [1e6, 1e-6, 1] + [0, 0, 1e9]
    np.testing.assert_allclose(
        fit_logistic(restated, y).scores(restated), fit_logistic(X, y).scores(X), atol=0.01
    )


def test_constant_features_give_even_odds():
    np.testing.assert_allclose(
        fit_logistic(np.ones((9, 4)), [0] * 2 + [1] * 7).scores(np.ones((1, 4))), 0, atol=1e-4
    )


def test_copies_in_one_group_do_not_vouch_for_each_other():
    X, y = blobs((15, 15), 50, gap=0)
    copies = np.tile(X, (4, 1)), np.tile(y, 4)
    assert fit_logistic(*copies).held_out_loss < 0.3
    assert fit_logistic(*copies, groups=np.tile(np.arange(30), 4)).held_out_loss > 0.55


def test_no_fold_takes_a_whole_class():
    y = np.array([0, 1, 1, 2, 2, 2, 2, 2, 2])
    folds = validation_folds(y, np.array([0, 1, 1, 2, 3, 4, 5, 6, 7]), seed=0)
    assert folds.sum(axis=1).tolist() == [0, 0, 0, 1, 1, 1, 1, 1, 1]


def test_missing_values_are_refused():
    with pytest.raises(InputError, match="NaN"):
        fit_logistic(np.array([[0.0], [np.nan]]), np.array([0, 1]))
