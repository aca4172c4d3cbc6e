"""From features in memory to a model and its held-out answers. No file is touched."""

from dataclasses import dataclass

import numpy as np

from handful.datasets import Origin
from handful.features.extractor import Extractor, Features, view_values
from handful.features.registry import COLOUR, DEEP_MEAN, EDGES, MIDDLE_MEAN, TEXTURE, TOKEN
from handful.heads.fusion_training import fit_fusion
from handful.heads.labels import Labels
from handful.images.preparation import Preparation
from handful.model import Model
from handful.model.fitted import Head, LabelValue
from handful.model.recipe import Recipe
from handful.runtime import progress
from handful.runtime.text import listed
from handful.runtime.threads import single_threaded_libraries
from handful.training.examples import Examples
from handful.training.fusion_recipe import families
from handful.training.pool import Pool
from handful.training.single_view_recipe import fit_single_view
from handful.trust.calibration import calibrate
from handful.trust.fair_error import fair_error
from handful.trust.novelty import learn_novelty


@dataclass(frozen=True)
class TrainingData:
    """All that a fit needs. To fit again under other labels, replace those in `examples`."""

    recipe: Recipe
    preparation: Preparation
    extractor: Extractor
    examples: Examples
    values: tuple[LabelValue, ...]  # the classes as a Python caller gave them
    augmented: Features  # (n, augmentations, values), for the views that were extracted so
    pool: Pool
    notes: list[str]


@dataclass(frozen=True)
class Training:
    model: Model
    examples: Examples
    labels: Labels
    held_out: np.ndarray  # (n, classes) probabilities; they mean nothing where not `labels.testable`
    notes: list[str]  # what was decided on the user's behalf
    unreadable: list[tuple[str, str]]  # the name and the cause of each image left out, labelled or not


def novelty_views(has_backbone: bool) -> list[str]:
    """The views in which the distance to the training images is measured."""
    if has_backbone:
        return [view.key() for view in (TOKEN, MIDDLE_MEAN, DEEP_MEAN)]
    return [view.name for view in (COLOUR, EDGES, TEXTURE)]


@single_threaded_libraries()
def fit(data: TrainingData, device: str = "cpu") -> Training:
    examples, features = data.examples, data.examples.extracted.features
    labels = Labels.with_folds(examples.classes, examples.groups, data.recipe.seed)
    head, logits, shares = _fit_head(data, labels, device)
    calibration = calibrate(logits, labels)
    distance_views = novelty_views(bool(data.extractor.backbones))
    chosen, guessed = (examples.origins == origin for origin in (Origin.CHOSEN, Origin.GUESS))
    error, notes = fair_error(logits.argmax(axis=1) != labels.classes, labels, chosen, guessed)
    model = Model(
        classes=examples.class_names,
        values=data.values,
        counts=tuple(labels.counts.tolist()),
        recipe=data.recipe,
        preparation=data.preparation,
        extractor=data.extractor.only_for([*head.views, *distance_views]),
        head=head,
        calibration=calibration,
        novelty=learn_novelty({key: view_values(key, features) for key in distance_views}, logits, labels),
        error=error,
        shares=shares,
        training_digests=np.unique(examples.extracted.digests, axis=0),
    )
    if error.estimate is not None and not labels.testable.all():
        names = [model.classes[index] for index in np.unique(labels.classes[~labels.testable])]
        notes.append(
            f"The estimate leaves out {listed(names, 10, quoted=True)}: "
            "one image or group cannot be both learned and tested."
        )
    return Training(
        model,
        examples,
        labels,
        calibration.probabilities(logits),
        [*data.notes, *data.pool.notes, *notes],
        [*examples.unreadable, *data.pool.unreadable],
    )


def _fit_head(data: TrainingData, labels: Labels, device: str) -> tuple[Head, np.ndarray, dict[str, float]]:
    """The head, each image's held-out logits, and how much each view counted."""
    recipe, features = data.recipe, data.examples.extracted.features
    if recipe.features is not None:
        head, logits = fit_single_view(recipe, features, data.pool.features, labels, device)
        return head, logits, {recipe.features: 1.0}
    each_family = families(features, data.augmented, data.pool.features, recipe, data.extractor)
    steps = progress.track(each_family, "Weighing the views", len(data.extractor.families()))
    fusion = fit_fusion(steps, labels, recipe.seed, device)
    return fusion.head, fusion.held_out, fusion.shares
