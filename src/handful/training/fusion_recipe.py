"""The default recipe: which views each effort looks through, and in which families they are fused."""

from collections.abc import Iterator, Sequence

import msgspec
import numpy as np

from handful.features.backbone.weights import DINOV2, SIGLIP, Backbone, find_backbone
from handful.features.extraction import extract
from handful.features.extractor import (
    Extractor,
    Features,
    backbone_size,
    extracted_as,
    suits_backbones,
    view_values,
)
from handful.features.machine import Machine
from handful.features.registry import (
    ALWAYS_EXTRACTED,
    CLASS_NAMES,
    CLOSER,
    MAIN,
    SIGLIP_ROLE,
    SKETCH,
    TOKEN,
    VIEWS,
    DerivedView,
    ImageView,
    look_up,
)
from handful.heads import priors
from handful.heads.families import EXACT_ROWS, Family, Stage
from handful.heads.first_look import Effort
from handful.heads.mixing import evidence_loss, held_out_loss
from handful.images import Item
from handful.images.geometry import has_plain_background
from handful.images.preparation import Preparation
from handful.model.recipe import Recipe
from handful.runtime.threads import batched, map_in_threads
from handful.training.data import TrainingData

FAST_SIZE = 112
FIRST_SIZE = 140  # it costs 0.4 of a pass at 224, and most images need no more
NORMAL_EFFORT, BEST_EFFORT = Effort(0.1, 0.5, 0.3), Effort(0.3, 1, 0.5)
MOST_BANDS = 15  # five passes of a backbone; `levels` sees every band all the same
AUGMENTED_IMAGES = 300  # larger sets show their own variety, and each augmentation costs a backbone's pass
BACKBONE_AUGMENTATION_COUNTS = (1, 2, 4)  # a member learns from each; the labels say which holds
DERIVED_ROWS = 24_000  # images times augmentations


def choose_extractor(recipe: Recipe, preparation: Preparation, machine: Machine) -> Extractor:
    # A backbone knows all that the scene views do of ordinary images, but not the levels of other bands.
    ordinary = preparation.intensity.bands in (1, 3) and not preparation.radar
    fixed = tuple(
        view.name
        for view in dict.fromkeys(extracted_as(view) for view in VIEWS.values() if view.family)
        if isinstance(view, ImageView)
        and view not in ALWAYS_EXTRACTED
        and not (recipe.pretrained and (ordinary or not view.traceable))
    )
    most_bands = MOST_BANDS if preparation.intensity.bands > MOST_BANDS else None
    backbones = _backbones(recipe, preparation, machine) if recipe.pretrained else {}
    return Extractor(fixed, None, backbones, most_bands)


def _backbones(recipe: Recipe, preparation: Preparation, machine: Machine) -> dict[str, Backbone]:
    size = recipe.size or (FAST_SIZE if recipe.effort == "fast" else backbone_size(preparation))
    backbones = {MAIN: (main := find_backbone(machine.backbone or DINOV2, size))}
    if recipe.effort == "best" and main.name != SIGLIP:
        backbones[SIGLIP_ROLE] = find_backbone(SIGLIP, backbone_size(preparation))
    if recipe.normal:  # good parts differ so little that a smaller or rougher look would blur them
        return backbones
    if main.is_copy_of(DINOV2) and recipe.size is None and size > FIRST_SIZE:
        backbones[MAIN] = msgspec.structs.replace(main, size=FIRST_SIZE)
        if preparation.typical_side > FIRST_SIZE and (recipe.effort == "normal" or recipe.teacher):
            backbones[CLOSER] = main
    return {role: in_precision(each, recipe) for role, each in backbones.items()}


def in_precision(backbone: Backbone, recipe: Recipe) -> Backbone:
    """Reduced precision is only for the networks whose error under it is known."""
    is_known = backbone.is_copy_of(DINOV2) or backbone.is_copy_of(SIGLIP)
    return msgspec.structs.replace(backbone, reduced=is_known and not recipe.float32)


def first_look_effort(recipe: Recipe) -> Effort | None:
    """None where a rare miss is what matters, so that every image gets the full look."""
    if recipe.catch or recipe.normal:
        return None
    return BEST_EFFORT if recipe.effort == "best" and not recipe.teacher else NORMAL_EFFORT


def extract_augmented(
    items: Sequence[Item],
    features: Features,
    recipe: Recipe,
    preparation: Preparation,
    extractor: Extractor,
    machine: Machine,
) -> Features:
    """Views of a small set under their augmentations, each (n, augmentations, values).

    Those of a large set would fill much memory, so `families` derives them one family at a time.
    """
    if len(items) > AUGMENTED_IMAGES:
        return {}
    keys = [key for family in extractor.families() for key in family]
    augmented = {
        key: _derived_rows(view, features) for key in keys if isinstance(view := look_up(key)[1], DerivedView)
    }
    if not extractor.backbones or recipe.effort == "fast":
        return augmented
    main = Extractor(backbones={MAIN: extractor.backbones[MAIN]}, most_bands=extractor.most_bands)
    others = extract(
        items, preparation, main, machine, augmentations=TOKEN.augmentations[1:], description="Augmenting"
    ).features
    return augmented | {
        key: np.concatenate([features[key][:, None], others[key]], axis=1)
        for key in keys
        if look_up(key)[0] == MAIN
    }


def families(data: TrainingData) -> Iterator[Family]:
    features, augmented, pool = data.examples.extracted.features, data.augmented, data.pool.features
    recipe, extractor, directions = data.recipe, data.extractor, data.directions
    most_rows = EXACT_ROWS if pool or recipe.effort == "fast" else DERIVED_ROWS

    def rows_of(key: str) -> np.ndarray:
        view = look_up(key)[1]
        if not isinstance(view, DerivedView):
            return augmented[key] if key in augmented else features[key][:, None]
        count = max(1, most_rows // len(features[view.source.name]))
        return augmented[key][:, :count] if key in augmented else _derived_rows(view, features, count)

    for keys in extractor.families():
        views = {key: rows_of(key) for key in keys}
        unlabelled = {key: view_values(key, pool) for key in keys} if pool else {}
        kernels = {key: look_up(key)[1].kernel for key in keys}
        most = min(rows.shape[1] for rows in views.values())
        if not (role := look_up(keys[0])[0]):
            yield Family(views, unlabelled, (most,), kernels=kernels)
            continue
        counts = tuple(count for count in BACKBONE_AUGMENTATION_COUNTS if count <= most)
        worded = role == extractor.worded
        yield Family(
            views,
            unlabelled,
            counts,
            (held_out_loss, evidence_loss),
            head_start=2.0,  # a pretrained network's own summary, the token, starts ahead of its inner layers
            kernels=kernels,
            names=(CLASS_NAMES.key(role), directions) if worded and directions is not None else None,
            pretrained=True,
            stage=_stage_of(role, recipe),
        )


def _stage_of(role: str, recipe: Recipe) -> Stage:
    if role == MAIN:
        return Stage.FIRST
    return Stage.TEACHER if recipe.teacher and role == SIGLIP_ROLE else Stage.CLOSER


def reliance_on_backbones(data: TrainingData) -> priors.Reliance:
    """From the images alone. Things on a plain ground may be glyphs or outlines, which shape tells best."""
    if not (data.extractor.backbones and suits_backbones(data.preparation)):
        return priors.NONE
    sketches = data.examples.extracted.features[SKETCH.name][..., None]
    sample = list(sketches[:: len(sketches) // (AUGMENTED_IMAGES + 1) + 1])
    return priors.HEDGED if has_plain_background(sample) else priors.FULL


def _derived_rows(view: DerivedView, features: Features, most: int | None = None) -> np.ndarray:
    source, count = features[view.source.name], len(view.augmentations[:most])
    first = view(source[:1], count)
    values = np.empty((len(source), *first.shape[1:]), first.dtype)
    blocks = list(batched(range(len(source)), 16))
    for rows, block in zip(
        blocks, map_in_threads(lambda rows: view(source[rows], count), blocks), strict=True
    ):
        values[rows] = block
    return values
