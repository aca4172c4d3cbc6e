"""Fits a detector to normal images alone."""

import msgspec
import numpy as np

from handful.errors import InputError
from handful.features.registry import ANOMALY
from handful.heads.detector_head import DetectorHead
from handful.heads.labels import Labels
from handful.model import Model
from handful.model.recipe import ANOMALOUS
from handful.runtime.threads import single_threaded_libraries
from handful.training.data import TrainingData
from handful.training.detail_recipe import DetailPlan, LearnedDetail, flaw_views
from handful.training.fit import Training
from handful.training.goals import goals_of
from handful.training.normal_alarm import cautious_groups, normal_alarm
from handful.training.normal_bank import NormalBank
from handful.training.novelty_recipe import fit_novelty, novelty_views
from handful.trust.alarm import LEAST_PARTS, log_spread, strays_among
from handful.trust.calibration import Calibration
from handful.trust.error import ErrorEstimate
from handful.trust.related import relate

STRAY_ROUNDS = 3
SLOPE = 2  # logits for each deviation of the normal images' scores
UNSURE_BELOW = 0.75  # so an image within about half a deviation of the limit is unsure


@single_threaded_libraries()
def fit_detector(data: TrainingData) -> Training:
    examples, plan = data.examples, data.detail
    (normal,), count = examples.class_names, len(examples.items)
    assert plan is not None
    if len(np.unique(examples.extracted.digests, axis=0)) < LEAST_PARTS:
        raise InputError(f"A detector needs at least {LEAST_PARTS} different normal images; 20 are better.")
    if normal.casefold() == ANOMALOUS:
        raise InputError(f"{ANOMALOUS!r} is the label of what is not normal. Give the class another name.")
    relations = relate(examples.classes, examples.groups, data.evidence)
    groups = cautious_groups(relations)

    learned, strays = _without_strays(plan, groups)
    scores = learned.features[ANOMALY.name][:, 0]
    share = next((goal.share for goal in goals_of(data.recipe, [normal])), None)
    alarm = normal_alarm(scores, strays, 0, examples, relations, share)

    head = DetectorHead(ANOMALY.name, alarm.limit, SLOPE / log_spread(scores))
    logits, calibration = head.scores(learned.features), Calibration(1.0, UNSURE_BELOW)
    labels = Labels(examples.classes, 2, groups, np.zeros(count, int))  # one fold: there is no class to test
    novelty, shift = fit_novelty(
        examples.extracted.features, novelty_views(data.extractor, {}), logits, labels
    )
    extractor = msgspec.structs.replace(data.extractor, detail=learned.detail)
    model = Model(
        classes=(normal, ANOMALOUS),
        values=(*data.values, ANOMALOUS),
        counts=(count, 0),
        recipe=data.recipe,
        preparation=data.preparation,
        extractor=extractor.only_for(novelty.views),
        head=head,
        calibration=calibration,
        novelty=novelty,
        shift=shift,
        error=ErrorEstimate(),
        shares={ANOMALY.name: 1.0},
        training_digests=np.unique(examples.extracted.digests, axis=0),
        alarm=alarm,
    )
    return Training(
        model,
        examples.with_features(learned.features),
        labels,
        relations,
        calibration.probabilities(logits),
        logits.argmax(axis=1),
        np.zeros(count, bool),
        [*data.notes, *extractor.describe(), *data.pool.notes],
        [*examples.unreadable, *data.pool.unreadable],
        learned.look,
        tuple(np.flatnonzero(strays).tolist()),
    )


def _without_strays(plan: DetailPlan, groups: np.ndarray) -> tuple[LearnedDetail, np.ndarray]:
    """A defect in the bank makes its like look normal, so taking one out may bring the next to light."""
    found = np.zeros(len(groups), bool)
    for _round in range(STRAY_ROUNDS):
        strays = found
        learned, _ = flaw_views(plan, NormalBank.of(plan.images, np.flatnonzero(~strays), groups), [])
        found = strays_among(learned.features[ANOMALY.name][:, 0])
        if not (found & ~strays).any():
            break
    return learned, strays
