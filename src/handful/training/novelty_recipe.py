"""Which views tell unfamiliar images and a shifted batch, and what is usual in them."""

from collections import Counter
from itertools import islice

import numpy as np

from handful.features.extractor import Extractor, Features, view_values
from handful.features.registry import (
    COLOUR,
    DEEP_MEAN,
    EDGES,
    GRAIN,
    LEVELS,
    MIDDLE_MEAN,
    SCENE,
    SHALLOW_MEAN,
    TEXTURE,
    TINT,
    TOKEN,
)
from handful.heads.labels import Labels
from handful.trust.novelty import Novelty, NoveltyViews, learn_novelty
from handful.trust.shift import BRIGHTNESS, DOUBT, ShiftReference, brightness

HEAD_VIEWS = 3
SHIFT_SIGNS = ("picture", "surface", "weakness")


def novelty_views(extractor: Extractor, kernel_shares: dict[str, float]) -> NoveltyViews:
    """`kernel_shares` are a fusion head's. A single view is not stored, since pixels would show the image."""
    if extractor.backbones:
        distance = [view.key() for view in (TOKEN, MIDDLE_MEAN, DEEP_MEAN)]
        surface, general = [SHALLOW_MEAN.key()], [TOKEN.key()]
    elif SCENE.name in extractor.fixed:
        distance = general = [view.name for view in (COLOUR, EDGES, TEXTURE)]
        surface = [TEXTURE.name]
    else:
        distance = general = [LEVELS.name, GRAIN.name]
        surface = [GRAIN.name]
    subject = Counter(dict(islice(kernel_shares.items(), HEAD_VIEWS)))
    subject.update(dict.fromkeys(general, 0.5 / len(general)))
    residuals = {"picture": dict.fromkeys([*distance, *surface], 1.0), "surface": dict.fromkeys(surface, 1.0)}
    return NoveltyViews(distance, residuals | {"subject": dict(subject)})


def fit_novelty(
    features: Features,
    chosen: NoveltyViews,
    held_out: np.ndarray,
    labels: Labels,
    first_margins: np.ndarray | None = None,
) -> tuple[Novelty, ShiftReference]:
    names = {*chosen.distance, *(name for weights in chosen.residuals.values() for name in weights)}
    novelty, rows, signs = learn_novelty(
        {key: view_values(key, features) for key in names}, chosen, held_out, labels
    )
    watched = {name: signs[name] for name in SHIFT_SIGNS if name in signs}
    watched[BRIGHTNESS] = brightness(features[TINT.name][rows])
    if first_margins is not None:
        watched[DOUBT] = -first_margins[rows]
    answers = np.where(labels.testable, held_out.argmax(axis=1), labels.classes)[rows]
    return novelty, ShiftReference.of(watched, answers, labels.groups[rows], labels.class_count)
