import numpy as np
import pytest

from handful.heads.labels import Labels
from handful.trust.alarm import learn_alarm, strays_among
from handful.trust.bounds import prediction_bound
from handful.trust.catch import Goal, Rates, Target, decide, outcome_of

CRACK = Target("'crack'", (1,))


def noisy_logits(random, per_class, classes=3):
    truth = np.repeat(np.arange(classes), per_class)
    return 1.5 * np.eye(classes)[truth] + random.normal(size=(len(truth), classes)), truth


def decided(goals, logits, truth, groups=None):
    labels = Labels.with_folds(truth, np.arange(len(truth)) if groups is None else groups, 0)
    return decide(goals, logits, labels, labels.testable), labels


@pytest.mark.parametrize(
    ("count", "draw"), [(19, "exponential"), (39, "exponential"), (99, "normal"), (6, "normal")]
)
def test_a_bound_holds_for_its_share_of_new_values(count, draw):
    sample = getattr(np.random.default_rng(0), draw)
    held = [
        np.mean(sample(size=200) <= prediction_bound(sample(size=count), np.arange(count), 0.95))
        for _ in range(800)
    ]
    assert 0.943 < np.mean(held) < 0.96


@pytest.mark.parametrize("target", [CRACK, Target("abnormal", (1, 2))])
def test_the_share_is_caught_among_new_images_and_the_cost_is_told(target):
    random, measured, stated = np.random.default_rng(0), [], []
    for _ in range(60):
        logits, truth = noisy_logits(random, 39)
        found, labels = decided([Goal(target, 0.95)], logits, truth)
        new, new_truth = noisy_logits(random, 300)
        rates = Rates.of(target, (new + found.offsets).argmax(axis=1), new_truth, np.arange(900))
        told = outcome_of(Goal(target, 0.95), logits, found, labels)
        measured.append([rates.misses.estimate, rates.false_alarms.estimate])
        stated.append(
            [told.after.misses.estimate, told.after.false_alarms.estimate, told.before.misses.estimate]
        )
    assert 0.03 < np.mean(measured, axis=0)[0] < 0.06 < np.mean(stated, axis=0)[2]
    assert np.mean(stated, axis=0)[1] == pytest.approx(np.mean(measured, axis=0)[1], abs=0.04)


def test_a_class_that_is_caught_anyway_is_left_alone():
    logits, truth = noisy_logits(np.random.default_rng(0), 30)
    logits[truth == 1, 1] += 10
    assert not decided([Goal(CRACK, 0.9)], logits, truth)[0].offsets.any()


@pytest.mark.parametrize(("group_size", "warned"), [(1, False), (4, True)])
def test_too_few_independent_examples_are_said_to_be_so(group_size, warned):
    logits, truth = noisy_logits(np.random.default_rng(0), 20)
    found, labels = decided([Goal(CRACK, 0.95)], logits, truth, np.arange(60) // group_size)
    text = outcome_of(Goal(CRACK, 0.95), logits, found, labels).describe()
    assert ("5 independent 'crack' images can promise 83%, and 19 would do" in text) == warned
    assert ("too few" in text) == warned


def test_twenty_normal_images_give_under_one_false_alarm_in_twenty_and_say_so():
    random, rates, stated = np.random.default_rng(0), [], []
    for _ in range(200):
        scores = random.lognormal(0, 0.15, 20)
        alarm = learn_alarm(scores, np.arange(20), ~strays_among(scores))
        rates.append(np.mean(random.lognormal(0, 0.15, 500) > alarm.limit))
        stated.append(alarm.false_alarms.estimate)
    assert 0.01 < np.mean(rates) < 0.04
    assert np.mean(stated) == pytest.approx(np.mean(rates), abs=0.012)


def test_a_defect_among_the_normal_images_does_not_raise_the_limit():
    scores = np.append(np.random.default_rng(0).lognormal(0, 0.1, 19), 2.5)
    assert np.flatnonzero(strays_among(scores)).tolist() == [19]
    alarm = learn_alarm(scores, np.arange(20), ~strays_among(scores))
    assert alarm.limit < 1.4 and alarm.false_alarms.estimate >= 0.05


def test_many_shots_of_one_easy_part_do_not_lower_the_bound():
    values = np.linspace(1, 2, 39)
    padded = np.append(values, np.full(200, 1.0)), np.append(np.arange(39), np.zeros(200, int))
    assert prediction_bound(*padded, 0.95) == pytest.approx(values[-2])
    few = prediction_bound(values[::8], np.arange(5), 0.95)
    repeated = prediction_bound(np.append(values[::8], np.ones(50)), np.append(range(5), [0] * 50), 0.95)
    assert repeated == pytest.approx(few, rel=0.05)


@pytest.mark.parametrize(("count", "defects", "found"), [(4, 1, 0), (5, 1, 1), (8, 2, 2), (20, 4, 4)])
def test_strays_are_found_among_few_images(count, defects, found):
    scores = np.append(np.linspace(0.95, 1.05, count - defects), np.linspace(2.5, 3, defects))
    assert strays_among(scores).sum() == found


def test_goals_that_cannot_both_be_met_are_said_to_be_so():
    logits, truth = noisy_logits(np.random.default_rng(0), 40, classes=2)
    goals = [Goal(Target("'good'", (0,)), 0.97), Goal(CRACK, 0.97)]
    found, labels = decided(goals, logits, truth)
    assert ["not reached" in outcome_of(goal, logits, found, labels).describe() for goal in goals] == [
        True,
        False,
    ]


def test_a_detector_says_when_it_cannot_promise_its_share():
    scores = np.random.default_rng(0).lognormal(0, 0.1, 20)
    told = [learn_alarm(scores, np.arange(20), scores > 0, share).describe("good") for share in (0.99, 0.9)]
    assert "20 independent 'good' images can promise 95%, and 99 would do" in told[0]
    assert "too few" not in told[1]
