"""Made-up answers whose true classes are known: each image is its class's corner plus Gaussian noise."""

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import beta

from handful.trust.confusions import Confusions, FalseAlarms
from handful.trust.counting import UNLABELLED, Evidence, count_samples, uneven_sample
from handful.trust.error import ErrorEstimate
from handful.trust.held_out import HeldOut
from handful.trust.recalibration import Answers, cross_recalibrated

COUNTS = np.array([600, 290, 100, 10, 0])
SEPARATION = 2.8


def answers_for(looks, random):
    """Calibrated for classes of equal size."""
    return softmax(SEPARATION * (SEPARATION * np.eye(5)[looks] + random.normal(size=(len(looks), 5))), axis=1)


def held_out(random, per_class=20, classes=range(5)):
    truth = np.repeat(classes, per_class)
    return HeldOut(answers_for(truth, random).astype(np.float16), truth, np.arange(len(truth)))


def evidence_of(truth, random, audited=0, looks=None, unfamiliar=None):
    drawn = random.permutation(len(truth)) < audited
    flagged = np.zeros(len(truth), bool) if unfamiliar is None else unfamiliar
    answers = Answers(answers_for(truth if looks is None else looks, random), flagged)
    return Evidence(answers, np.where(drawn, truth, UNLABELLED), drawn)


def whole(evidence, reference):
    (counts,) = count_samples(evidence, [np.arange(len(evidence.truth))], reference)
    return counts


def holds(counts, truth):
    return (counts.low[:-1] <= truth) & (truth <= counts.high[:-1])


def test_correcting_for_confusions_beats_the_raw_counts_and_the_intervals_hold():
    random, truth = np.random.default_rng(0), np.repeat(range(5), COUNTS)
    trials = [evidence_of(truth, random) for _ in range(30)]
    counted = [whole(each, held_out(random)) for each in trials]
    raw = [np.bincount(each.answers.probabilities.argmax(axis=1), minlength=5) for each in trials]
    assert abs([each.estimate[:-1] for each in counted] - COUNTS).mean() < 0.5 * abs(raw - COUNTS).mean()
    assert np.mean([holds(each, COUNTS) for each in counted], axis=0).min() > 0.9
    assert np.mean([each.high[4] for each in counted]) < 60


@pytest.mark.parametrize("shifted", [False, True])
def test_an_audit_narrows_the_interval_of_its_labels_and_holds_where_the_model_is_fooled(shifted):
    random, truth = np.random.default_rng(1), np.repeat(range(5), COUNTS)
    looks = np.array([0, 1, 4, 3, 4])[truth] if shifted else truth  # class 2 passes for the absent class
    counted = [whole(evidence_of(truth, random, 100, looks), held_out(random)) for _ in range(40)]
    assert np.mean([holds(each, COUNTS) for each in counted], axis=0).min() >= 0.9
    assert abs([each.estimate[:-1] for each in counted] - COUNTS).mean() < 10
    labels_alone = np.diff(beta.interval(0.95, COUNTS / 10 + 0.5, 100 - COUNTS / 10 + 0.5), axis=0) * 1000
    assert np.mean([(each.high - each.low)[:-1] for each in counted]) < 0.7 * labels_alone.mean()


def test_a_class_that_hides_from_both_model_and_audit_is_within_bounds():
    random, truth = np.random.default_rng(2), np.repeat([0, 4], [980, 20])
    counted = [whole(evidence_of(truth, random, 100, 0 * truth), held_out(random)) for _ in range(30)]
    assert all(each.high[4] >= 20 and each.low[0] <= 980 for each in counted)


def test_an_audit_of_everything_leaves_no_doubt():
    random, truth = np.random.default_rng(3), np.repeat(range(5), [9, 5, 3, 1, 0])
    counts = whole(evidence_of(truth, random, 18, unfamiliar=truth == 2), held_out(random))
    assert np.array(counts).tolist() == [[9, 5, 3, 1, 0, 0]] * 3


def test_labels_given_by_choice_do_not_spoil_an_audit():
    """A review confirms the easy images after the draw, so the audit is no sample of what remains."""
    random, truth = np.random.default_rng(4), np.repeat(range(5), COUNTS)
    looks = np.where(random.random(1000) < 0.25, 1, truth)
    held = []
    for _ in range(20):
        evidence = evidence_of(truth, random, 100, looks)
        right = evidence.answers.probabilities.argmax(axis=1) == truth
        held.append(
            holds(whole(evidence._replace(truth=np.where(right, truth, evidence.truth)), None), COUNTS)
        )
    assert np.mean(held, axis=0).min() >= 0.9


def test_unfamiliar_images_count_toward_no_class_until_an_audit_places_them():
    random, truth = np.random.default_rng(5), np.repeat([0, 1], [700, 300])
    settings = {"looks": 0 * truth, "unfamiliar": truth == 1}
    alone = whole(evidence_of(truth, random, **settings), held_out(random))
    assert alone.estimate[-1] == 300 and alone.estimate[1] < 10 and alone.high[1] >= 300
    audited = whole(evidence_of(truth, random, 100, **settings), held_out(random))
    assert audited.estimate[-1] < 5 and audited.estimate[1] == pytest.approx(300, abs=15)
    assert alone.estimate.sum() == pytest.approx(1000) == audited.estimate.sum()


def test_samples_borrow_the_audit_unless_their_own_labels_deny_it():
    random = np.random.default_rng(6)
    truth = np.repeat([0, 1, 1, 2, 0, 2, 1, 0], [900, 100, 500, 500, 195, 5, 150, 50])
    samples = np.split(np.arange(2400), [1000, 2000, 2200])
    looks = truth.copy()
    looks[samples[3]] = 0
    evidence = evidence_of(truth, random, 200, looks)
    evidence.audited[samples[2]], evidence.truth[samples[2]] = False, UNLABELLED
    counted = list(count_samples(evidence, samples, held_out(random)))
    for rows, counts in zip(samples, counted, strict=True):
        assert holds(counts, np.bincount(truth[rows], minlength=5)).all()
    assert counted[2].low[0] > 140


def test_an_unfamiliar_sample_cannot_borrow_an_audit_of_familiar_images():
    random, truth, odd = np.random.default_rng(8), np.tile(range(4), 250), np.arange(1000) < 100
    evidence = evidence_of(truth, random, 100, np.where(odd, 4, truth), odd)
    evidence.audited[odd], evidence.truth[odd] = False, UNLABELLED
    first, second, *_ = count_samples(evidence, np.split(np.arange(1000), 10), None)
    assert holds(first, [25, 25, 25, 25, 0]).all() and first.estimate[-1] == 100
    assert second.high[0] < 60


def test_the_frames_of_a_burst_count_as_one():
    random, held = np.random.default_rng(9), []
    for _ in range(20):
        scenes = np.repeat(range(5), [12, 5, 2, 1, 0])
        bursts = evidence_of(scenes, random).take(np.repeat(range(20), 50))
        held.append(holds(whole(bursts, held_out(random, 200)), np.bincount(scenes, minlength=5) * 50))
    assert np.mean(held, axis=0).min() >= 0.9


def test_a_detectors_alarms_bound_the_anomalous_share_from_below_only():
    probabilities = np.repeat([[0.7, 0.3], [0.4, 0.6]], [600, 400], axis=0)
    nothing = np.zeros(1000, bool)
    evidence = Evidence(Answers(probabilities, nothing), np.full(1000, UNLABELLED), nothing)
    counts = whole(evidence, FalseAlarms(ErrorEstimate(0.02, 0, 0.1)))
    assert counts.estimate.tolist() == [600, 400, 0]
    assert counts.low[1] == pytest.approx(1000 * (0.37 - 0.1) / 0.9, abs=2) and counts.high[1] == 1000
    assert whole(evidence, FalseAlarms(ErrorEstimate())).low.tolist() == [0, 0, 0]


def test_less_is_claimed_from_related_or_missing_held_out_images():
    random = np.random.default_rng(7)
    evidence, reference = evidence_of(np.repeat(range(5), COUNTS), random), held_out(random)
    related = HeldOut(reference.probabilities, reference.classes, reference.groups // 10)
    plain = whole(evidence, reference)
    assert whole(evidence, related).high[1] > plain.high[1] + 50
    lacking = whole(evidence, held_out(random, classes=[0, 1, 3, 4]))
    assert lacking.high[2] > plain.high[2] + 50 and holds(lacking, COUNTS).all()


def test_the_bounds_close_on_the_rogan_gladen_estimate():
    confusions = Confusions(np.array([[0.9, 0.1], [0.3, 0.7]]), np.full(2, 1e8))
    low, high = confusions.bounds(np.tile([0.48, 0.52], (10**6, 1)), np.array([0.3, 0.7]))
    assert (low[0], high[0]) == pytest.approx([(0.48 - 0.3) / (0.9 - 0.3)] * 2, abs=0.002)


def test_an_examples_answer_has_not_seen_its_label():
    answers = Answers(np.full((5, 2), 0.5), np.zeros(5, bool))
    fitted = cross_recalibrated(answers, np.ones(2), np.array([0]), np.array([1]))
    assert fitted[0, 1] == pytest.approx(0.5) and fitted[1, 1] > 0.7


def test_an_audit_of_one_sample_is_no_draw_from_two():
    samples = np.split(np.arange(1000), 2)
    assert uneven_sample(np.random.default_rng(0).permutation(1000) < 50, samples) is None
    assert uneven_sample(np.arange(1000) < 50, samples) is not None
