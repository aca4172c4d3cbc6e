import numpy as np
import pytest

from handful.heads.families import Family, Stage
from handful.heads.first_look import Effort, learn_first_look
from handful.heads.fusion_training import fit_fusion
from handful.heads.labels import Labels


def seen(classes, gap, seed):
    return np.random.default_rng(seed).normal(size=(len(classes), 20)) + gap * np.eye(3, 20)[classes]


def two_looks(first_gap, closer_gap, seed, per_class=30):
    """The stated error, the error on new images, the full head's, and the share of them passed on."""
    classes, truth = np.arange(3 * per_class) % 3, np.arange(900) % 3
    families = [
        Family({"rough": seen(classes, first_gap, [seed, 0])[:, None]}),
        Family({"fine": seen(classes, closer_gap, [seed, 1])[:, None]}, stage=Stage.CLOSER),
    ]
    fusion = fit_fusion(
        families, Labels.with_folds(classes, np.arange(len(classes)), 0), effort=Effort(0.2, 0, 0.2)
    )
    new = {"rough": seen(truth, first_gap, [seed, 2]), "fine": seen(truth, closer_gap, [seed, 3])}
    full = logits = fusion.head.scores(new)
    in_doubt = np.ones(len(truth), bool)
    if look := fusion.first_look:
        assert look.head.views == ["rough"]
        in_doubt = look.is_in_doubt(first := look.head.scores(new))
        logits = np.where(in_doubt[:, None], full, first)
    pairs = (fusion.held_out, classes), (logits, truth), (full, truth)
    return *(np.mean(scores.argmax(axis=1) != right) for scores, right in pairs), in_doubt.mean()


def test_a_good_first_look_keeps_most_images_and_the_stated_error_is_of_both():
    stated, true, full, passed_on = np.mean([two_looks(3, 3, seed) for seed in range(10)], axis=0)
    assert passed_on == pytest.approx(0.2, abs=0.07)
    assert true < full + 0.015 and stated == pytest.approx(true, abs=0.015)


def test_a_blind_first_look_keeps_almost_nothing():
    _, true, full, passed_on = np.mean([two_looks(0, 4, seed) for seed in range(10)], axis=0)
    assert passed_on > 0.9 and true < full + 0.04


def test_two_images_of_a_class_are_too_few_to_cut_corners():
    assert two_looks(5, 5, 0, per_class=2)[3] == 1


def test_a_rare_class_that_only_the_closer_look_sees_is_passed_on():
    classes = np.repeat([0, 1], [300, 6])
    first = np.column_stack([np.random.default_rng(0).uniform(1, 9, 306), np.zeros(306)])
    look = learn_first_look(None, first, np.eye(2)[classes], classes, Effort(0.1, 0, 0.1))
    assert look.is_in_doubt(first)[classes == 1].all()
