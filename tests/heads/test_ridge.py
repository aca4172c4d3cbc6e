import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from handful.heads.labels import Labels
from handful.heads.mixing import evidence_loss, held_out_loss, learn_mix
from handful.heads.propagation import PoolSystem, guess_labels
from handful.heads.ridge import ExactFit, ridges, solve_low_rank, targets

CLASSES = np.repeat([0, 1, 2], [6, 9, 12])
LABELS = Labels.with_folds(CLASSES, np.arange(27) // 2, seed=0, folds=4)


def points(augmentations=1, seed=0, signal=1.0):
    noise = np.random.default_rng(seed).normal(size=(augmentations * 27, 6))
    return noise + signal * 2 * np.eye(3, 6)[np.tile(CLASSES, augmentations)]


def kernel_of(rows):
    return rbf_kernel(rows, gamma=0.1)


@pytest.mark.parametrize(("augmentations", "absent"), [(1, None), (3, None), (3, 1)])
def test_held_out_scores_equal_a_refit_without_the_fold_and_its_copies(augmentations, absent):
    kernel = kernel_of(points(augmentations))
    held_out = ExactFit(kernel, LABELS).held_out(None if absent is None else LABELS.fold_rows[absent])
    wanted, weights = np.tile(targets(LABELS), (augmentations, 1)), np.tile(1 / ridges(LABELS), augmentations)
    for fold, images in enumerate(LABELS.fold_rows):
        rest = np.flatnonzero(~np.isin(np.tile(LABELS.folds, augmentations), [fold, absent]))
        oracle = KernelRidge(kernel="precomputed").fit(
            kernel[np.ix_(rest, rest)], wanted[rest], weights[rest]
        )
        np.testing.assert_allclose(held_out[images], oracle.predict(kernel[np.ix_(images, rest)]), atol=1e-5)


def test_the_low_rank_fit_is_exact_when_every_row_is_a_landmark():
    kernel = kernel_of(points(2)).astype(np.float32)
    exact, low_rank = ExactFit(kernel, LABELS), solve_low_rank(kernel.__getitem__, kernel, LABELS, 2)
    np.testing.assert_allclose(low_rank.held_out, exact.held_out(), atol=0.01)
    np.testing.assert_allclose(kernel @ low_rank.dual_coef, kernel @ exact.dual_coef, atol=0.01)


@pytest.mark.parametrize("criterion", [held_out_loss, evidence_loss])
def test_the_slopes_of_a_criterion_match_finite_differences(criterion):
    grams = np.stack([kernel_of(points(seed=seed)) for seed in range(3)])

    def evaluate(values):
        precision = np.linalg.inv(np.tensordot(values[:3], grams, 1) + np.diag(ridges(LABELS)))
        return criterion(precision, LABELS, values[3])

    at = np.array([0.2, 0.3, 0.5, 1.0])
    _, kernel_gradient, temperature_gradient = evaluate(at)
    numerical = approx_fprime(at, lambda values: evaluate(values)[0], 1e-6)
    np.testing.assert_allclose(
        [*np.tensordot(grams, kernel_gradient, 2), temperature_gradient], numerical, rtol=1e-3, atol=1e-4
    )


@pytest.mark.parametrize("criterion", [held_out_loss, evidence_loss])
def test_the_view_that_shows_the_classes_gets_the_weight(criterion):
    grams = np.stack([kernel_of(points(seed=seed, signal=signal)) for seed, signal in enumerate([0, 1, 0])])
    weights = learn_mix(grams, LABELS, criterion, np.zeros(3))
    assert weights[1] > 0.7 and weights.min() >= 0 and weights.sum() == pytest.approx(1)


def test_folds_keep_groups_whole_and_take_one_image_from_each_class():
    assert all(len(set(LABELS.folds[LABELS.groups == group])) == 1 for group in set(LABELS.groups))
    even = Labels.with_folds(np.repeat([0, 1, 2], 5), np.arange(15), seed=1)
    assert [sorted(even.classes[rows]) for rows in even.fold_rows] == [[0, 1, 2]] * 5


def test_the_pools_guesses_owe_nothing_to_the_labels_left_out():
    kernel = kernel_of(np.vstack([points(seed=5), points(2)]))
    left_out = np.array([0, 6])
    swapped = CLASSES.copy()
    swapped[left_out] = swapped[left_out[::-1]]
    even = np.tile(np.arange(3), 9)

    def guesses(classes, without):
        labels = Labels(classes, 3, np.arange(27), even)
        system = PoolSystem(kernel, labels, 2, "cpu")
        return guess_labels([system], [5.0], without)

    np.testing.assert_allclose(guesses(CLASSES, left_out), guesses(swapped, left_out), atol=1e-4)
    nothing = np.zeros(0, int)
    assert np.abs(guesses(CLASSES, nothing) - guesses(swapped, nothing)).max() > 0.05
