import numpy as np

from handful.trust.related import Evidence, members_of, relate

ROWS = np.arange(24)
CLASSES = ROWS // 8
PAIRS = ROWS // 2


def test_evidence_joins_the_given_groups_and_never_splits_them():
    given = np.where(ROWS == 2, 1, ROWS)
    relations = relate(CLASSES, given, [Evidence("pairs", "sure", PAIRS), Evidence("again", "sure", PAIRS)])
    assert members_of(relations.groups)[0] == [0, 1, 2, 3]
    assert len(np.unique(relations.groups)) == 11
    assert [each.basis for each in relations.used] == ["pairs"]


def test_what_is_only_possible_gives_a_second_grouping():
    relations = relate(CLASSES, ROWS, [Evidence("days", "possible", ROWS // 4), Evidence("a", "sure", PAIRS)])
    assert (relations.groups == PAIRS).all()
    assert relations.wider.basis == "days"
    assert (relations.wider.ids == ROWS // 4).all()


def test_a_camera_that_never_pauses_does_not_cost_the_estimate():
    relations = relate(CLASSES, ROWS, [Evidence("times", "likely", 0 * ROWS)])
    assert (relations.groups == ROWS).all()
    assert relations.confounded == []


def test_one_occasion_for_each_class_is_named():
    relations = relate(CLASSES, ROWS, [Evidence("times", "likely", CLASSES)])
    assert (relations.groups == ROWS).all()
    assert [each.basis for each in relations.confounded] == ["times"]


def test_a_class_that_is_one_group_is_still_tested_and_is_named():
    relations = relate(CLASSES, ROWS, [Evidence("pictures", "sure", np.where(CLASSES == 2, 99, ROWS))])
    assert relations.lone_classes == [2]
    assert len(np.unique(relations.groups)) == 24


def test_a_class_that_is_one_patient_keeps_its_bursts():
    patients = Evidence("patients", "sure", np.where(CLASSES == 2, 99, ROWS // 4))
    relations = relate(CLASSES, ROWS, [Evidence("bursts", "sure", PAIRS), patients])
    assert relations.lone_classes == [2]
    assert [rows for rows in members_of(relations.groups) if rows[0] >= 16] == ROWS[16:].reshape(
        4, 2
    ).tolist()


def test_classes_that_share_their_one_day_were_not_collected_apart():
    assert relate(CLASSES, ROWS, [Evidence("days", "possible", (ROWS == 0).astype(int))]).confounded == []


def test_two_days_do_not_crowd_out_many_subfolders():
    evidence = [Evidence("days", "possible", ROWS % 2), Evidence("subfolders", "possible", ROWS // 4)]
    assert relate(CLASSES, ROWS, evidence).wider.basis == "subfolders"
