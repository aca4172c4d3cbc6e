"""From features in memory to a model and its held-out answers. No file is touched."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import msgspec
import numpy as np

from handful.datasets import Origin
from handful.features.detail.views import Look
from handful.features.registry import ANOMALY, DetailView, WordedView, look_up
from handful.heads.labels import Labels
from handful.model import Model
from handful.runtime.threads import single_threaded_libraries
from handful.training.advice import BEST_ADVICE, best_would_help
from handful.training.data import TrainingData
from handful.training.examples import Examples
from handful.training.goals import goals_of, normal_class
from handful.training.normal_alarm import normal_alarm
from handful.training.novelty_recipe import fit_novelty, novelty_views
from handful.training.pool import Pool, used_note
from handful.training.pool_selection import select_pool
from handful.training.validation import Validation, validate
from handful.trust.alarm import Alarm, strays_among
from handful.trust.calibration import Calibration, calibrate
from handful.trust.catch import Catch, outcome_of
from handful.trust.guesses import Guesses
from handful.trust.held_out import HeldOut
from handful.trust.related import Relations, relate


@dataclass(frozen=True)
class Training:
    model: Model
    examples: Examples
    labels: Labels
    relations: Relations
    held_out: np.ndarray  # (n, classes) probabilities; they mean nothing where not `labels.testable`
    answers: np.ndarray  # (n,) the likeliest of each, unless `--catch` moves it
    tested: np.ndarray  # (n,) whether an image's answer is part of the stated error
    notes: list[str]  # what was decided on the user's behalf
    unreadable: list[tuple[str, str]]  # the name and the cause of each image left out, labelled or not
    look: Callable[[int], Look] | None = None  # at a row's detail, without its own patches in the bank
    strays: tuple[int, ...] = ()  # the rows that a detector did not learn from


@single_threaded_libraries()
def fit(data: TrainingData, device: str = "cpu") -> Training:
    examples = data.examples
    relations = relate(examples.classes, examples.groups, data.evidence)
    found, pool = _with_what_helps(data, relations, device)
    model = _model_of(data, found, relations)
    return Training(
        model,
        examples.with_features(found.detail.features if found.detail else {}),
        found.labels,
        replace(relations, used=[*relations.used, *found.proven]),
        model.calibration.probabilities(found.logits),
        found.decided.answers,
        found.tested & (found.error.estimate is not None),
        [
            *data.notes,
            *model.extractor.describe(),
            *pool.notes,
            *([used_note(len(pool))] if data.pool.features else []),
            *found.notes,
            *[BEST_ADVICE] * best_would_help(model),
        ],
        [*examples.unreadable, *data.pool.unreadable],
        found.detail.look if found.detail else None,
    )


def _with_what_helps(data: TrainingData, relations: Relations, device: str) -> tuple[Validation, Pool]:
    """The fit, and the part of the pool that it learned from."""
    if not data.pool.features or data.recipe.features is not None:  # an encoder guesses no labels
        return validate(data, relations, device), data.pool
    alone = validate(replace(data, pool=Pool()), relations, device)
    pool = select_pool(data.pool, _model_of(data, alone, relations))
    if not pool.features:
        return alone, pool
    helped = validate(replace(data, pool=pool), relations, device)
    gained, lost = (
        np.count_nonzero(one.right & ~other.right) for one, other in ((helped, alone), (alone, helped))
    )
    if lost - gained > np.sqrt(lost + gained):  # by more than chance would make it, about five times in six
        return alone, pool.take([], "The unlabelled images made the held-out answers worse.")
    return helped, pool


def _model_of(data: TrainingData, found: Validation, relations: Relations) -> Model:
    extracted = data.examples.extracted
    always_seen = (found.first_look.head if found.first_look else found.head).views
    whole_views = {
        key: share
        for key, share in found.shares.items()
        if not isinstance(look_up(key)[1], DetailView | WordedView) and key in always_seen
    }
    views = novelty_views(data.extractor, whole_views if data.recipe.features is None else {})
    extractor = msgspec.structs.replace(data.extractor, detail=found.detail.detail if found.detail else None)
    novelty, shift = fit_novelty(extracted.features, views, found.logits, found.labels, found.first_margins)
    calibration = calibrate(found.logits, found.labels, found.tested)
    return Model(
        classes=data.examples.class_names,
        values=data.values,
        counts=tuple(found.labels.counts.tolist()),
        recipe=data.recipe,
        preparation=data.preparation,
        extractor=extractor.only_for([*found.shares, *novelty.views]),
        head=found.head,
        calibration=calibration,
        novelty=novelty,
        shift=shift,
        error=found.error,
        shares=found.shares,
        training_digests=np.unique(extracted.digests, axis=0),
        guesses=_guesses(data.examples, found, calibration),
        held_out=HeldOut.of(
            calibration.probabilities(found.logits), found.labels, found.tested, extracted.digests
        ),
        alarm=_alarm(data, found, relations),
        catch=_catch(data, found, calibration),
        first_look=found.first_look,
    )


def _alarm(data: TrainingData, found: Validation, relations: Relations) -> Alarm | None:
    normal = normal_class(data.recipe, data.examples.class_names)
    if normal is None or found.detail is None:
        return None
    scores = found.detail.features[ANOMALY.name][found.labels.classes == normal, 0]
    return normal_alarm(scores, strays_among(scores), normal, data.examples, relations)


def _catch(data: TrainingData, found: Validation, calibration: Calibration) -> Catch | None:
    if not (goals := goals_of(data.recipe, data.examples.class_names)):
        return None
    rows = np.flatnonzero(found.tested)
    tested = (
        found.logits[rows],
        found.decided._replace(answers=found.decided.answers[rows]),
        found.labels.subset(rows),
    )
    return Catch(
        found.decided.offsets / calibration.temperature, tuple(outcome_of(goal, *tested) for goal in goals)
    )


def _guesses(examples: Examples, found: Validation, calibration: Calibration) -> Guesses | None:
    rows = np.flatnonzero((examples.origins == Origin.GUESS) & found.labels.testable)
    if not len(rows):
        return None
    held_out = calibration.probabilities(found.logits[rows])
    return Guesses.of(examples.extracted.digests[rows], held_out, examples.classes[rows])
