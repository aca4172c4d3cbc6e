"""The words for each class, and a first model from them alone."""

from collections import Counter
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np

from handful.datasets import Collection
from handful.datasets.names import match_classes
from handful.errors import InputError
from handful.features.backbone.weights import SIGLIP, find_backbone
from handful.features.cache import DIGEST_BYTES
from handful.features.extractor import Extractor
from handful.features.machine import Machine
from handful.features.registry import CLASS_NAMES, MAIN
from handful.features.wording import as_words, directions_of
from handful.heads.fusion_head import FusionHead
from handful.heads.names import NameTerm
from handful.images import Item
from handful.images.items import item_of
from handful.images.preparation import Preparation, learn_preparation
from handful.model import Model
from handful.model.fitted import LabelValue
from handful.model.recipe import Recipe
from handful.training.fusion_recipe import in_precision
from handful.training.goals import place_of
from handful.trust.calibration import UNTESTED
from handful.trust.error import ErrorEstimate

SIGLIP_SIZE = 224
SHARPNESS = 80.0  # logits for a cosine of 1


def words_for(classes: Sequence[str], recipe: Recipe) -> list[str]:
    given = {place_of(name, classes, "--class"): words for name, words in recipe.classes}
    uses = Counter(map(as_words, classes))  # in "1_star" and "5_star", the number is the meaning
    return [given.get(at) or as_words(name, uses[as_words(name)] > 1) for at, name in enumerate(classes)]


def reads_words(preparation: Preparation, extractor: Extractor) -> bool:
    """Whether a backbone knows words, and sees the image in one pass."""
    return extractor.worded is not None and preparation.intensity.bands <= 3


def class_directions(
    words: Sequence[str], preparation: Preparation, extractor: Extractor, machine: Machine
) -> np.ndarray | None:
    if not reads_words(preparation, extractor):
        return None
    return directions_of(words, extractor.backbones[str(extractor.worded)], machine)


def only_for_classes(recipe: Recipe, classes: Sequence[str]) -> Recipe:
    """Without the words for any other class."""
    places = match_classes([name for name, _ in recipe.classes], classes)
    kept = tuple(each for each, place in zip(recipe.classes, places, strict=True) if place >= 0)
    return msgspec.structs.replace(recipe, classes=kept)


def has_only_names(collection: Collection, recipe: Recipe) -> bool:
    """With `--normal`, a lone folder's images are that class."""
    return bool(recipe.classes) and not (collection.classes or (recipe.normal and collection.items))


def fit_names(
    recipe: Recipe, images: Sequence[Item], machine: Machine, values: Mapping[str, LabelValue] | None = None
) -> Model:
    """`images` have no labels. They only show how to read others; without any, those are taken for photos."""
    names = sorted((name for name, _ in recipe.classes), key=values.__getitem__ if values else None)
    if recipe.normal or recipe.catch or recipe.teacher:
        raise InputError("--normal, --catch and --teacher need labelled images.")
    if machine.backbone:
        raise InputError("--backbone does not apply to names alone, which only SigLIP 2 can read.")
    if len(names) < 2:
        raise InputError("With no labelled image, name at least two classes, each with --class.")
    photo = item_of(
        np.indices((SIGLIP_SIZE, SIGLIP_SIZE, 3), np.uint8).sum(axis=0, dtype=np.uint8), "a photo"
    )
    preparation = learn_preparation(images or [photo], recipe.crop, recipe.bands, recipe.size)
    extractor = Extractor(
        backbones={MAIN: in_precision(find_backbone(SIGLIP, recipe.size or SIGLIP_SIZE), recipe)}
    )
    directions = class_directions(words_for(names, recipe), preparation, extractor, machine)
    if directions is None:
        raise InputError("Names alone tell nothing of so many bands. Choose three with --bands.")
    return model_of_names(names, directions, recipe, preparation, extractor, values)


def model_of_names(
    names: Sequence[str],
    directions: np.ndarray,
    recipe: Recipe,
    preparation: Preparation,
    extractor: Extractor,
    values: Mapping[str, LabelValue] | None = None,
) -> Model:
    assert extractor.worded
    key, level = CLASS_NAMES.key(extractor.worded), np.zeros(len(names))
    return Model(
        classes=tuple(names),
        values=tuple(values[name] if values else name for name in names),
        counts=(0,) * len(names),
        recipe=recipe,
        preparation=preparation,
        extractor=extractor.only_for([key]),
        head=FusionHead({}, level, names=NameTerm(key, directions, level).times(SHARPNESS)),
        calibration=UNTESTED,
        novelty=None,
        shift=None,
        error=ErrorEstimate(),
        shares={key: 1.0},
        training_digests=np.zeros((0, DIGEST_BYTES), np.uint8),
    )
