"""The half of training that reads images: it turns a collection into all that `fit` needs."""

from collections.abc import Mapping, Sequence

import msgspec

from handful.datasets import Collection
from handful.features.extractor import Extractor
from handful.features.machine import Machine
from handful.features.registry import SCENE
from handful.images import Item
from handful.images.preparation import Preparation, learn_preparation
from handful.model.fitted import LabelValue
from handful.model.recipe import Recipe
from handful.runtime.devices import resolve_device
from handful.training import fusion_recipe
from handful.training.data import TrainingData
from handful.training.evidence import gather_evidence
from handful.training.examples import Examples, labelled_rows, read_examples, require_two_classes
from handful.training.fit import Training, fit
from handful.training.pool import read_pool


def train(
    collection: Collection,
    recipe: Recipe,
    unlabelled: Sequence[Item] = (),
    machine: Machine | None = None,
    values: Mapping[str, LabelValue] | None = None,
) -> Training:
    machine = machine or Machine()
    device = resolve_device(machine.device)
    return fit(extract_training_data(collection, recipe, unlabelled, machine, values), device)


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


def extract_training_data(
    collection: Collection,
    recipe: Recipe,
    unlabelled: Sequence[Item],
    machine: Machine,
    values: Mapping[str, LabelValue] | None = None,
) -> TrainingData:
    """The collection's own unlabelled images join `unlabelled`, if the recipe can use them."""
    labelled = collection.take(labelled_rows(collection))
    require_two_classes(list(set(map(str, labelled.labels))))
    preparation, extractor = plan_extraction(labelled, recipe, machine)
    if not extractor.backbones and SCENE.name not in extractor.fixed:  # novelty is then measured in its parts
        extractor = msgspec.structs.replace(extractor, fixed=(*extractor.fixed, SCENE.name))
    examples = read_examples(labelled, preparation, extractor, machine, values)
    require_two_classes(examples.class_names)

    spare = [item for item, label in zip(collection.items, collection.labels, strict=True) if label is None]
    pool = read_pool([*unlabelled, *spare], examples, recipe, preparation, extractor, machine)
    augmented = {}
    if recipe.features is None:
        features = examples.extracted.features
        augmented = fusion_recipe.extract_augmented(
            examples.items, features, recipe, preparation, extractor, machine
        )
    class_values = tuple(values[name] if values else name for name in examples.class_names)
    notes = [*collection.notes, *preparation.describe(), *_lost_classes(labelled, examples)]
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
    )


def _lost_classes(labelled: Collection, examples: Examples) -> list[str]:
    lost = sorted(set(map(str, labelled.labels)) - set(examples.class_names))
    return [f"The class {name!r} is left out, since none of its images could be read." for name in lost]
