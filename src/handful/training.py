"""From a labelled collection to a model, with the held-out answers that say how good it is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np

from handful import fusion_recipe, progress
from handful.devices import resolve_device
from handful.examples import Examples, LabelValue, labelled_rows, read_examples, require_two_classes
from handful.extraction import Extractor, Features, Machine, single_view, single_view_extractor
from handful.heads.fusing import fit_fusion
from handful.heads.fusion import FusionHead
from handful.heads.labels import Labels
from handful.images import Collection, Item
from handful.model import SCENE_PARTS, Model, view_values
from handful.pool import read_pool
from handful.preparation import Preparation, learn_preparation
from handful.recipes import Recipe
from handful.single_view import SingleViewHead, fit_on_encoder, fit_single_view
from handful.trust.calibration import calibrate
from handful.trust.familiarity import learn_familiarity
from handful.trust.suggest_bias import fair_error

FAMILIAR_VIEWS = ("main:token", "main:middle mean", "main:deep mean")


@dataclass(frozen=True)
class Training:
    model: Model
    examples: Examples
    labels: Labels
    held_out: np.ndarray  # (n, classes) probabilities; they mean nothing where not `labels.testable`
    notes: list[str]  # what was decided on the user's behalf
    unreadable: list[tuple[str, str]]  # the name and the cause of each image left out, labelled or not


def train(
    collection: Collection,
    recipe: Recipe,
    unlabelled: Sequence[Item] = (),
    machine: Machine | None = None,
    values: Mapping[str, LabelValue] | None = None,
) -> Training:
    """Fit `recipe`. The collection's own unlabelled images join `unlabelled`, if the recipe can use them."""
    machine = machine or Machine()
    device = resolve_device(machine.device)
    rows = labelled_rows(collection)
    require_two_classes(list({str(collection.labels[row]) for row in rows}))
    preparation = learn_preparation(
        [collection.items[row] for row in rows], recipe.crop, recipe.bands, recipe.size
    )
    extractor = _extractor(recipe, preparation, machine)
    examples = read_examples(collection, preparation, extractor, machine, values)
    require_two_classes(examples.class_names)
    notes = [*collection.notes, *preparation.describe(), *_lost_classes(collection, examples)]

    spare = [item for item, label in zip(collection.items, collection.labels, strict=True) if label is None]
    pool = read_pool([*unlabelled, *spare], examples, recipe, preparation, extractor, machine)
    notes += pool.notes

    features = examples.observed.features
    labels = Labels.dealt(examples.classes, examples.groups, recipe.seed)
    head: FusionHead | SingleViewHead
    if recipe.features is None:
        copies = fusion_recipe.observe_copies(examples.items, recipe, preparation, extractor, machine)
        families = fusion_recipe.families(features, copies, pool.features, recipe, extractor)
        steps = progress.track(families, "Weighing the views", fusion_recipe.family_count(extractor))
        fusion = fit_fusion(steps, labels, recipe.seed, device)
        head, logits = fusion.head, fusion.held_out
        shares = fusion_recipe.shown_shares(fusion.shares, extractor)
    else:
        head, logits = _fit_single_view(recipe, features, pool.features, labels, device)
        shares = {recipe.features: 1.0}

    calibration = calibrate(logits, labels)
    familiar_views = FAMILIAR_VIEWS if extractor.backbones else SCENE_PARTS
    familiarity = learn_familiarity(
        {name: view_values(name, features) for name in familiar_views}, logits, labels
    )
    if isinstance(head, FusionHead):
        extractor = _needed(extractor, [*head.terms, *familiar_views])
    error, error_notes = fair_error(logits.argmax(axis=1) != labels.classes, labels, examples.columns)
    notes += error_notes
    model = Model(
        classes=examples.class_names,
        values=tuple(values[name] if values else name for name in examples.class_names),
        counts=tuple(labels.counts.tolist()),
        recipe=recipe,
        preparation=preparation,
        extractor=extractor,
        fusion=head if isinstance(head, FusionHead) else None,
        single_view=head if isinstance(head, SingleViewHead) else None,
        calibration=calibration,
        familiarity=familiarity,
        error=error,
        shares=shares,
        training_digests=np.unique(examples.observed.digests, axis=0),
    )
    if model.error.estimate is not None and not labels.testable.all():
        names = ", ".join(repr(model.classes[index]) for index in np.unique(labels.classes[~labels.testable]))
        notes.append(
            f"The estimate leaves out {names}: one image or group cannot be both learned and tested."
        )
    unreadable = [*examples.unreadable, *pool.unreadable]
    return Training(model, examples, labels, calibration.probabilities(logits), notes, unreadable)


def _extractor(recipe: Recipe, preparation: Preparation, machine: Machine) -> Extractor:
    if recipe.features is None:
        return fusion_recipe.choose_extractor(recipe, preparation, machine)
    extractor = single_view_extractor(recipe.features, recipe.size, preparation, machine)
    if extractor.backbones or "scene" in extractor.fixed:
        return extractor
    return msgspec.structs.replace(extractor, fixed=(*extractor.fixed, "scene"))  # to tell unfamiliar images


def _needed(extractor: Extractor, views: Sequence[str]) -> Extractor:
    """Drop what no view that earned a weight is made from."""
    sources = {"scene" if name in SCENE_PARTS else name.partition(":")[0] for name in views}
    return Extractor(
        tuple(name for name in extractor.fixed if name in sources),
        extractor.size,
        {role: backbone for role, backbone in extractor.backbones.items() if role in sources},
    )


def _lost_classes(collection: Collection, examples: Examples) -> list[str]:
    lost = sorted({label for label in collection.labels if label is not None} - set(examples.class_names))
    return [f"The class {name!r} is left out, since none of its images could be read." for name in lost]


def _fit_single_view(
    recipe: Recipe, features: Features, pool: Features, labels: Labels, device: str
) -> tuple[SingleViewHead, np.ndarray]:
    assert recipe.features is not None
    matrix = single_view(recipe.features, features)
    unlabelled = single_view(recipe.features, pool) if pool else None
    head = fit_single_view(
        matrix, labels.classes, labels.groups, recipe.encoder, unlabelled, recipe.seed, device
    )

    encoder_sees_labels = recipe.encoder is not None and recipe.encoder.columns == "per-class"
    logits = np.zeros(labels.one_hot.shape)
    for rows in progress.track(labels.fold_rows, "Estimating the error", len(labels.fold_rows)):
        rest = np.setdiff1d(np.arange(len(labels)), rows)
        present, classes = np.unique(labels.classes[rest], return_inverse=True)
        if len(present) < 2:
            continue
        known = matrix[rest], classes, labels.groups[rest]
        if encoder_sees_labels:
            refitted = fit_single_view(*known, recipe.encoder, unlabelled, recipe.seed, device)
        else:
            refitted = fit_on_encoder(head.encoder, *known, recipe.seed)
        scores = refitted.scores(matrix[rows])
        logits[rows] = scores.min(axis=1, keepdims=True) - 1
        logits[np.ix_(rows, present)] = scores
    return head, logits
