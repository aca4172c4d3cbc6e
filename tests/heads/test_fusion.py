from itertools import product

import numpy as np
import pytest

from handful.heads import families, priors
from handful.heads.families import Family, Stage
from handful.heads.fusion_training import fit_fusion
from handful.heads.labels import Labels


def blobs(counts, gap, seed, values=12):
    classes = np.repeat(np.arange(len(counts)), counts)
    rows = np.random.default_rng(seed).normal(size=(len(classes), values))
    return rows + gap * np.eye(len(counts), values)[classes], classes


def fit(views, classes, pool=None):
    labels = Labels.with_folds(classes, np.arange(len(classes)), seed=0)
    return fit_fusion([Family({name: rows[:, None] for name, rows in views.items()}, pool or {})], labels)


def class_errors(logits, classes):
    return [np.mean(logits[classes == label].argmax(axis=1) != label) for label in np.unique(classes)]


def test_a_class_of_3_is_still_predicted_against_300():
    errors = []
    for seed in range(3):
        (rows, classes), (new, truth) = blobs([3, 300], 3, seed), blobs([200, 200], 3, seed + 10)
        errors.append(class_errors(fit({"a": rows}, classes).head.scores({"a": new}), truth))
    assert np.mean(errors, axis=0).max() < 0.15


@pytest.mark.parametrize("with_pool", [False, True])
def test_random_labels_are_estimated_at_chance(with_pool):
    estimates = []
    for seed in range(60):
        views = {name: blobs([5, 5], 0, [seed, place])[0] for place, name in enumerate("abcd")}
        pool = {name: blobs([15, 15], 0, [seed, 9, place])[0] for place, name in enumerate("abcd")}
        classes = np.repeat([0, 1], 5)
        estimates.append(class_errors(fit(views, classes, pool if with_pool else None).held_out, classes))
    assert np.mean(estimates) == pytest.approx(0.5, abs=0.07)


def test_a_family_of_noise_is_left_out_of_the_model():
    rows, classes = blobs([20, 20, 20], 5, 0)
    noise = blobs([20, 20, 20], 0, 1)[0]
    labels = Labels.with_folds(classes, np.arange(60), seed=0)
    fusion = fit_fusion([Family({"signal": rows[:, None]}), Family({"noise": noise[:, None]})], labels)
    assert fusion.shares == {"signal": 1} and list(fusion.head.terms) == ["signal"]


def test_an_unbalanced_pool_lowers_the_error():
    before, after = [], []
    for seed in range(4):
        rows, classes = blobs([3, 3, 3], 3.5, seed, values=30)
        pool, (new, truth) = blobs([160, 80, 40], 3.5, seed + 10, 30)[0], blobs([200] * 3, 3.5, seed + 20, 30)
        before.append(class_errors(fit({"a": rows}, classes).head.scores({"a": new}), truth))
        after.append(class_errors(fit({"a": rows}, classes, {"a": pool}).head.scores({"a": new}), truth))
    assert np.mean(after) < 0.8 * np.mean(before)


def test_a_large_set_is_fitted_over_a_bounded_number_of_landmarks(monkeypatch):
    (rows, classes), (new, truth) = blobs([200, 200, 20], 3, 0), blobs([300] * 3, 3, 1)
    exact = np.mean(class_errors(fit({"a": rows}, classes).head.scores({"a": new}), truth))
    monkeypatch.setattr(families, "EXACT_ROWS", 90)
    head = fit({"a": rows}, classes).head
    assert len(head.terms["a"].centres) == 90
    assert np.mean(class_errors(head.scores({"a": new}), truth)) < exact + 0.02


def fit_with_names(directions, seed, pooled=False):
    """Five noisy examples of each class, in so many dimensions that they say little."""
    (rows, classes), (new, truth) = (blobs([n] * 3, 3, [seed, n], values=200) for n in (5, 100))
    pool = {"a": blobs([20] * 3, 3, [seed, 1], values=200)[0]} if pooled else {}
    labels = Labels.with_folds(classes, np.arange(15), seed=0)
    fusion = fit_fusion(
        [Family({"a": rows[:, None]}, pool, names=None if directions is None else ("names", directions))],
        labels,
    )
    errors = class_errors(fusion.head.scores({"a": new, "names": new}), truth)
    return np.mean(errors), np.mean(class_errors(fusion.held_out, classes)), fusion.shares.get("names", 0)


@pytest.mark.parametrize("pooled", [False, True])
def test_names_help_where_they_fit_and_are_dropped_where_they_mislead(pooled):
    fitting, misleading, without = (
        np.mean([fit_with_names(directions, seed, pooled) for seed in range(8)], axis=0)
        for directions in (np.eye(3, 200), np.roll(np.eye(3, 200), 1, 0), None)
    )
    assert fitting[0] < without[0] - 0.15 and misleading[0] < without[0] + 0.02
    assert fitting[1] == pytest.approx(fitting[0], abs=0.08) and misleading[2] < 0.05


def test_a_teacher_betters_the_head_without_being_in_it():
    errors = []
    for seed, teaching in product(range(5), (False, True)):
        rows, classes = blobs([4] * 3, 3, [seed, 0], values=100)
        (pool, _), (new, truth) = (blobs([n] * 3, 3, [seed, n], values=100) for n in (40, 100))
        sharp = Family({"b": rows[:, None, :3]}, {"b": pool[:, :3]}, stage=Stage.TEACHER)
        labels = Labels.with_folds(classes, np.arange(12), seed=0)
        head = fit_fusion([*[sharp] * teaching, Family({"a": rows[:, None]}, {"a": pool})], labels).head
        assert head.views == ["a"]
        errors.append(np.mean(class_errors(head.scores({"a": new}), truth)))
    assert np.mean(errors[1::2]) < np.mean(errors[::2]) - 0.05


def error_and_rivals_share(reliance, own_gap, rivals_gap, per_class):
    """Of a pretrained family beside three others."""
    results = []
    for seed in range(20):
        gaps = dict(zip("abcd", [own_gap, *[rivals_gap] * 3], strict=True))
        known, new = (
            {name: blobs([n] * 2, gap, [seed, n, ord(name)])[0] for name, gap in gaps.items()}
            for n in (per_class, 100)
        )
        labels = Labels.with_folds(np.repeat([0, 1], per_class), np.arange(2 * per_class), seed=0)
        views = [Family({name: rows[:, None]}, pretrained=name == "a") for name, rows in known.items()]
        fusion = fit_fusion(views, labels, reliance=reliance)
        errors = class_errors(fusion.head.scores(new), np.repeat([0, 1], 100))
        results.append([np.mean(errors), 1 - fusion.shares.get("a", 0)])
    return np.mean(results, axis=0)


def test_a_family_that_is_relied_on_gives_way_to_evidence_but_not_to_luck():
    relied, free = (error_and_rivals_share(each, 1.5, 0, 5) for each in (priors.FULL, priors.NONE))
    assert relied[0] < free[0] and relied[1] < free[1] / 2
    assert error_and_rivals_share(priors.FULL, 0, 4, 10)[0] < 0.1  # where it only guesses
