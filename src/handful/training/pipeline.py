"""The half of training that reads images: it turns a collection into all that `fit` needs."""

from collections.abc import Mapping, Sequence

import msgspec

from handful.datasets import Collection
from handful.errors import InputError
from handful.features.extractor import PASS_SECONDS, Extractor
from handful.features.machine import Machine
from handful.features.registry import LEVELS
from handful.images import Item
from handful.images.preparation import Preparation, learn_preparation
from handful.model.fitted import LabelValue
from handful.model.recipe import Recipe
from handful.runtime.devices import resolve_device
from handful.training import fusion_recipe
from handful.training.class_words import class_directions, reads_words, words_for
from handful.training.data import TrainingData
from handful.training.detail_trial import with_detail
from handful.training.detector import fit_detector
from handful.training.evidence import gather_evidence
from handful.training.examples import Examples, labelled_rows, read_examples, require_two_classes
from handful.training.fit import Training, fit
from handful.training.goals import goals_of, with_normal_labels
from handful.training.pool import MOST_IMAGES, Pool, read_pool


def train(
    collection: Collection,
    recipe: Recipe,
    unlabelled: Sequence[Item] = (),
    machine: Machine | None = None,
    values: Mapping[str, LabelValue] | None = None,
) -> Training:
    given = machine or Machine()
    passes = len(collection.items) + min(len(unlabelled), MOST_IMAGES)
    machine = given.for_work(
        passes * PASS_SECONDS * (fusion_recipe.FIRST_SIZE / 224) ** 2 * recipe.pretrained
    )
    # An encoder is trained by PyTorch on any device, so most of a GPU's start is paid for.
    device = resolve_device(given.device) if recipe.encoder else machine.chosen_device
    collection = with_normal_labels(collection, recipe.normal)
    data = with_detail(
        extract_training_data(collection, recipe, unlabelled, machine, values), machine, device
    )
    return fit(data, device) if len(data.examples.class_names) > 1 else fit_detector(data)


def plan_extraction(
    collection: Collection, recipe: Recipe, machine: Machine
) -> tuple[Preparation, Extractor]:
    """How `recipe` sees an image, learned from this collection alone."""
    preparation = learn_preparation(
        collection.items, recipe.crop, recipe.bands, recipe.size, collection.labels
    )
    if recipe.features is None:
        return preparation, fusion_recipe.choose_extractor(recipe, preparation, machine)
    return preparation, Extractor.for_view(recipe.features, recipe.size, preparation, machine)


def plan_training(collection: Collection, recipe: Recipe, machine: Machine) -> tuple[Preparation, Extractor]:
    """`plan_extraction`, with the views that novelty is measured in."""
    preparation, extractor = plan_extraction(collection, recipe, machine)
    if not extractor.backbones and LEVELS.name not in extractor.fixed:
        extractor = msgspec.structs.replace(extractor, fixed=(*extractor.fixed, LEVELS.name))
    return preparation, extractor


def extract_training_data(
    collection: Collection,
    recipe: Recipe,
    unlabelled: Sequence[Item],
    machine: Machine,
    values: Mapping[str, LabelValue] | None = None,
) -> TrainingData:
    """The collection's own unlabelled images join `unlabelled`, if the recipe can use them."""
    labelled = collection.take(labelled_rows(collection))
    _check_classes(sorted(labelled.classes), recipe)
    if recipe.teacher and not unlabelled and None not in collection.labels:
        raise InputError("--teacher labels unlabelled images. Give some with --unlabelled.")
    preparation, extractor = plan_training(labelled, recipe, machine)
    examples = read_examples(labelled, preparation, extractor, machine, values)
    _check_classes(examples.class_names, recipe)

    spare = [item for item, label in zip(collection.items, collection.labels, strict=True) if label is None]
    if recipe.normal is None:
        pool = read_pool([*unlabelled, *spare], examples, recipe, preparation, extractor, machine)
    else:
        left_out = len(unlabelled) + len(spare)
        pool = Pool(
            notes=[f"With --normal, images without a label are left out: {left_out:,}."] * bool(left_out)
        )
    augmented = {}
    if recipe.features is None and len(examples.class_names) > 1:
        features = examples.extracted.features
        augmented = fusion_recipe.extract_augmented(
            examples.items, features, recipe, preparation, extractor, machine
        )
    class_values = tuple(values[name] if values else name for name in examples.class_names)
    notes = [*collection.notes, *preparation.describe(), *_lost_classes(labelled, examples)]
    if extractor.worded and not reads_words(preparation, extractor):
        notes.append(
            "The class names are not used with so many bands. To use them, choose three with --bands."
        )
    return TrainingData(
        recipe,
        preparation,
        extractor,
        examples,
        class_values,
        augmented,
        pool,
        gather_evidence(examples),
        notes,
        directions=class_directions(words_for(examples.class_names, recipe), preparation, extractor, machine),
    )


def _check_classes(names: Sequence[str], recipe: Recipe) -> None:
    if recipe.normal is None:
        require_two_classes(names)
    elif len(names) == 1 and recipe.effort == "best":
        option = "--class" if recipe.classes else "--effort best"
        raise InputError(f"{option} does not apply to a detector, which compares patches alone.")
    goals_of(recipe, names)
    words_for(names, recipe)


def _lost_classes(labelled: Collection, examples: Examples) -> list[str]:
    lost = sorted(set(map(str, labelled.labels)) - set(examples.class_names))
    return [f"The class {name!r} is left out, since none of its images could be read." for name in lost]
