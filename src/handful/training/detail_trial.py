"""Decides, on a few of the images, whether a model should pay for a closer look at every frame."""

from dataclasses import replace
from statistics import NormalDist

import numpy as np

from handful.errors import InputError
from handful.features.detail.patches import PASS_PATCHES, PatchReader, patch_count
from handful.features.machine import Machine
from handful.features.registry import MAIN, TOKEN
from handful.graphs.vectors import unit
from handful.heads.labels import Labels, class_weights
from handful.runtime.threads import single_threaded_libraries
from handful.training.data import TrainingData
from handful.training.detail_images import DetailImages
from handful.training.detail_recipe import DetailPlan
from handful.training.goals import normal_class
from handful.training.normal_class import find_normal_class
from handful.training.pool import Pool
from handful.training.validation import Validation, cross_validate
from handful.trust.error import beats_guessing
from handful.trust.related import relate

PILOT_IMAGES = 60
SCREENED_IMAGES = 20
LEAST_ENLARGEMENT = 1.25  # of an image's side over the backbone's; a smaller one has been seen in full
ALIKE_COSINE = 0.55  # between the class tokens of different classes: mostly one scene, as on a line
SOLVED_ERROR = 0.005
CLEAR_ASYMMETRY = 0.45  # a class of blank pages has less, though it too is found in all others
HINTED_ASYMMETRY = 0.2
# What the trial must gain, in standard errors. The likelier detail is to matter, the less proof it takes.
CLEAR_GAIN = -2.5
LIKELY_GAIN = 0.75
DOUBTFUL_GAIN = 2.0
SCREENED_GAIN = 0.3  # what has twice the doubtful gain on the pilot passes this 49 times in 50


@single_threaded_libraries()
def with_detail(data: TrainingData, machine: Machine, device: str) -> TrainingData:
    """`data` with its patches, if the user named a normal class or a trial shows that they help."""
    examples, backbone = data.examples, data.extractor.backbones.get(MAIN)
    normal = normal_class(data.recipe, examples.class_names)
    if backbone is None or backbone.patch_side is None:
        if normal is not None:
            raise InputError(
                "--normal needs one of timm's plain vision transformers, as the default backbone is."
            )
        return data
    geometry = data.preparation.geometry
    area = (
        geometry.side**2
        if geometry.mode == "crop"
        else float(np.median(examples.extracted.sizes.prod(axis=1)))
    )
    seen_in_full = (
        area < (LEAST_ENLARGEMENT * max(each.size for each in data.extractor.backbones.values())) ** 2
    )
    if normal is None and (seen_in_full or data.recipe.features or data.recipe.effort == "fast"):
        return data

    pilot = Labels.with_folds(examples.classes, examples.groups, 0).sample(PILOT_IMAGES, least_per_class=5)
    alike = normal is not None or _are_alike(
        examples.extracted.features[TOKEN.key()][pilot], examples.classes[pilot]
    )
    count = patch_count(area) if alike else PASS_PATCHES
    images = DetailImages(PatchReader(backbone, machine), count, np.arange(len(examples.items)))
    if normal is not None:
        plan = DetailPlan(images, examples.class_names[normal])
    elif tried := _tried(replace(data.take(pilot), pool=Pool()), images.take(pilot), alike, device):
        mostly_pilot = 2 * len(pilot) > len(examples.items)
        plan = DetailPlan(images, tried.normal, tried.rival if mostly_pilot else None)
    else:
        return data
    images.read(examples.items, data.preparation)
    unused = ["A model that looks at detail does not learn from unlabelled images."] * bool(
        data.pool.features
    )
    return replace(data, detail=plan, pool=Pool(notes=unused, unreadable=data.pool.unreadable))


def _tried(pilot: TrainingData, images: DetailImages, alike: bool, device: str) -> DetailPlan | None:
    examples = pilot.examples
    groups = relate(examples.classes, examples.groups, pilot.evidence).groups
    plain = cross_validate(pilot, groups, device)
    if plain.error.estimate is None or _expected_error(plain) < SOLVED_ERROR:
        return None
    if not alike and not _may_gain(pilot, images, plain.labels, device):
        return None
    images.read(examples.items, pilot.preparation)

    def plan_if_better(normal: str | None, least_gain: float) -> DetailPlan | None:
        plan = DetailPlan(images, normal)
        closer = cross_validate(replace(pilot, detail=plan), groups, device)
        gain = _gain(plain, closer)
        if least_gain < 0:  # the patches have spoken for themselves, so no luck is being picked
            return plan if gain > least_gain else None
        if gain <= least_gain or not beats_guessing(closer.error, plain.labels.class_count):
            return None
        # The better of two estimates flatters, unless it is far better.
        return plan if gain > DOUBTFUL_GAIN else replace(plan, rival=plain.error)

    if alike and (found := find_normal_class(images, plain.labels, examples.class_names)):
        clear = found.asymmetry > (HINTED_ASYMMETRY if found.hinted else CLEAR_ASYMMETRY)
        if plan := plan_if_better(found.name, CLEAR_GAIN if clear else LIKELY_GAIN):
            return plan
    return plan_if_better(None, LIKELY_GAIN if alike else DOUBTFUL_GAIN)


def _may_gain(pilot: TrainingData, images: DetailImages, labels: Labels, device: str) -> bool:
    """Ordinary photos seldom gain, so a part of the pilot is tried first."""
    rows = labels.sample(SCREENED_IMAGES, least_per_class=5)
    if 2 * len(rows) > len(labels):
        return True
    part, plan = pilot.take(rows), DetailPlan(images.take(rows), None)
    plain = cross_validate(part, labels.groups[rows], device)
    if plain.error.estimate is None:
        return True
    plan.images.read(part.examples.items, part.preparation)
    return (
        _gain(plain, cross_validate(replace(part, detail=plan), labels.groups[rows], device)) > SCREENED_GAIN
    )


def _are_alike(tokens: np.ndarray, classes: np.ndarray) -> bool:
    directions = unit(tokens.astype(np.float32))
    return bool(np.median((directions @ directions.T)[classes[:, None] != classes]) > ALIKE_COSINE)


def _margins(found: Validation) -> np.ndarray:
    """By how much each testable image's class leads, in deviations of those leads."""
    own = found.labels.one_hot > 0
    margins = (found.logits[own] - np.where(own, -np.inf, found.logits).max(axis=1))[found.labels.testable]
    return np.asarray(margins / (margins.std() + 1e-9))


def _weights(found: Validation) -> np.ndarray:
    return class_weights(found.labels.classes[found.labels.testable])


def _expected_error(found: Validation) -> float:
    """If the margins are normal. Unlike a count of mistakes, it tells a near miss from a clear hit."""
    return NormalDist().cdf(-float(_weights(found) @ _margins(found)))


def _gain(plain: Validation, closer: Validation) -> float:
    """The rise in the margins, in standard errors."""
    rises, weights = _margins(closer) - _margins(plain), _weights(plain)
    mean = float(weights @ rises)
    return mean / (float(np.linalg.norm(weights * (rises - mean))) + 1e-9)
