"""The default recipe: which views each effort looks through, and in which families they are fused."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from handful.extraction import MAIN, SKETCH, Extractor, Features, Machine, backbone_size, observe
from handful.features.backbone.views import COPIES, COPY_COUNTS
from handful.features.backbone.weights import DINOV2, RESNET, SIGLIP, find_backbone
from handful.features.shape import SHAPE_VIEWS, ShapeView
from handful.heads.families import EXACT_ROWS, Family
from handful.heads.mixing import evidence_loss, held_out_loss
from handful.images import Item
from handful.model import SCENE_PARTS, view_values
from handful.parallel import batched, map_in_threads
from handful.preparation import Preparation
from handful.recipes import Recipe

FAST_SIZE = 112
RESNET_SIZE = 128
BACKBONE_COPY_IMAGES = 300  # larger sets show their own variety, and each copy costs a pass
SHAPE_ROWS = 24_000  # images times copies


def choose_extractor(recipe: Recipe, preparation: Preparation, machine: Machine) -> Extractor:
    if not recipe.pretrained:
        return Extractor(("levels", "scene"))
    size = recipe.size or (FAST_SIZE if recipe.effort == "fast" else backbone_size(preparation))
    backbones = {MAIN: find_backbone(machine.backbone or DINOV2, size)}
    if recipe.effort == "best":
        backbones["siglip"] = find_backbone(SIGLIP, backbone_size(preparation))
        backbones["resnet"] = find_backbone(RESNET, RESNET_SIZE)
    return Extractor(("levels",) if recipe.effort == "fast" else ("levels", "scene"), None, backbones)


def observe_copies(
    items: Sequence[Item], recipe: Recipe, preparation: Preparation, extractor: Extractor, machine: Machine
) -> list[Features]:
    """The main backbone's views of each transformed copy of the images, where those are worth their cost."""
    if not extractor.backbones or recipe.effort == "fast" or len(items) > BACKBONE_COPY_IMAGES:
        return []
    first = Extractor(backbones={MAIN: extractor.backbones[MAIN]})
    return [
        observe(
            items, preparation, first, machine, copy=copy, description=f"Transformed copy {copy}"
        ).features
        for copy in range(1, COPIES)
    ]


def family_count(extractor: Extractor) -> int:
    return len(extractor.backbones) + 1 + len(SHAPE_VIEWS)


def families(
    features: Features, copies: Sequence[Features], pool: Features, recipe: Recipe, extractor: Extractor
) -> Iterator[Family]:
    """Yield the families one at a time, since the copies of a large set fill much memory."""

    def unlabelled(names: Iterable[str]) -> Features:
        return {name: view_values(name, pool) for name in names} if pool else {}

    for role in extractor.backbones:
        names = [name for name in features if name.startswith(f"{role}:")]
        views, counts = {name: features[name][:, None] for name in names}, COPY_COUNTS[:1]
        if role == MAIN and copies:
            views = {name: np.stack([each[name] for each in (features, *copies)], axis=1) for name in names}
            counts = COPY_COUNTS
        # A pretrained network's own summary, the token, starts ahead of its inner layers.
        yield Family(views, unlabelled(names), counts, (held_out_loss, evidence_loss), head_start=2.0)

    names = [*(SCENE_PARTS if "scene" in features else ()), "levels"]
    yield Family({name: view_values(name, features)[:, None] for name in names}, unlabelled(names))

    sketches = features[SKETCH]
    most_rows = EXACT_ROWS if pool or recipe.effort == "fast" else SHAPE_ROWS
    for name, view in SHAPE_VIEWS.items():
        count = int(np.clip(most_rows // len(sketches), 1, len(view.copies)))
        views = {name: _shape_rows(view, sketches, count)}
        yield Family(views, unlabelled([name]), (count,), sharpness=2.0, standardise=False)


def _shape_rows(view: ShapeView, sketches: np.ndarray, copies: int) -> np.ndarray:
    values = np.empty((len(sketches), *view(sketches[:1], copies).shape[1:]), np.float16)
    blocks = list(batched(range(len(sketches)), 32))
    for rows, block in zip(
        blocks, map_in_threads(lambda rows: view(sketches[rows], copies), blocks), strict=True
    ):
        values[rows] = block
    return values


def shown_shares(shares: Mapping[str, float], extractor: Extractor) -> dict[str, float]:
    """Name the backbones' views after their backbone."""

    def shown(name: str) -> str:
        role, colon, view = name.partition(":")
        return f"{extractor.backbones[role].short_name}: {view}" if colon else name

    return {shown(name): share for name, share in shares.items()}
