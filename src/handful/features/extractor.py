"""Which views to compute for an image, and how to get each view's matrix from what was computed."""

from collections import Counter
from collections.abc import Iterable, Mapping

import msgspec
import numpy as np

from handful.features.backbone.weights import DINOV2, SIGLIP, Backbone, find_backbone
from handful.features.detail.views import Detail
from handful.features.machine import Machine
from handful.features.registry import (
    ALWAYS_EXTRACTED,
    MAIN,
    VIEWS,
    BackboneView,
    DerivedView,
    DetailView,
    ImageView,
    JoinedView,
    View,
    WordedView,
    look_up,
)
from handful.graphs import Array
from handful.images.preparation import Preparation

Features = dict[str, np.ndarray]  # by key: a view's name or, for a backbone's view, "role:name"
SomeFeatures = Mapping[str, Array]  # perhaps computed only when asked for
PASS_SECONDS = 0.025  # of the default backbone at 224 pixels, on one core of the fastest processors
READING_SECONDS = 0.002


class Extractor(msgspec.Struct, frozen=True):
    fixed: tuple[str, ...] = ()  # image views, beside those that are always extracted
    size: int | None = None
    backbones: dict[str, Backbone] = msgspec.field(default_factory=dict)  # by role
    # Views that take three bands at a time see at most this many, each the mean of neighbouring ones.
    most_bands: int | None = None
    detail: Detail | None = None  # it goes through the main backbone

    def __post_init__(self) -> None:
        if not all(isinstance(VIEWS.get(name), ImageView) for name in self.fixed):
            raise ValueError(f"Not all of {self.fixed} are views of an image.")
        if self.most_bands is not None and self.most_bands < 1:
            raise ValueError("At least one band must be seen.")
        if self.detail and not (MAIN in self.backbones and self.backbones[MAIN].patch_side):
            raise ValueError("Detail needs a vision transformer.")

    @classmethod
    def for_view(cls, name: str, size: int | None, preparation: Preparation, machine: Machine) -> "Extractor":
        """What `--features name` needs."""
        if not isinstance(VIEWS[name], JoinedView):
            return cls((name,), size)
        return cls(
            backbones={MAIN: find_backbone(machine.backbone or DINOV2, size or backbone_size(preparation))}
        )

    @property
    def chosen_backbone(self) -> str | None:
        """The main backbone's name, unless it is the default or there is none."""
        main = self.backbones.get(MAIN)
        return None if main is None or main.name == DINOV2 else main.name

    @property
    def worded(self) -> str | None:
        """The role of the backbone that can read words, if any can."""
        return next((role for role, each in self.backbones.items() if each.name == SIGLIP), None)

    @property
    def image_views(self) -> list[ImageView]:
        views = (*ALWAYS_EXTRACTED, *(VIEWS[name] for name in self.fixed))
        return [view for view in views if isinstance(view, ImageView)]

    @property
    def core_seconds(self) -> float:
        """The least that an image costs a core, for judging whether a GPU pays."""
        if MAIN not in self.backbones:
            return 0
        # Most images get no look but the first.
        passes = sum(
            (each.size / 224) ** 2 * (1 if role == MAIN else 0.15) for role, each in self.backbones.items()
        )
        return READING_SECONDS + PASS_SECONDS * (
            passes + (2 * self.detail.patches / 256 if self.detail else 0)
        )

    def describe(self) -> list[str]:
        if self.detail is None:
            return []
        focus = (
            "what stands out in it"
            if self.detail.normal is None
            else f"what {self.detail.normal!r} images lack"
        )
        return [f"Each image is also searched, in about {self.detail.patches:,} patches, for {focus}."]

    def families(self) -> list[list[str]]:
        """The keys of the views that the default recipe can use, by family. Each backbone is one."""
        families: dict[object, list[str]] = {(role,): [] for role in self.backbones}
        for view in VIEWS.values():
            if isinstance(view, BackboneView) and view.family:
                for role in self.backbones:
                    families[role,].append(view.key(role))
            elif view.family and extracted_as(view) in self.image_views:
                families.setdefault(view.family, []).append(view.name)
        return list(families.values())

    def only_for(self, keys: Iterable[str]) -> "Extractor":
        """Without what none of these views is made from."""
        roles, views = zip(*map(look_up, keys), strict=True)
        sources = {extracted_as(view).name for view in views}
        joined = any(isinstance(view, JoinedView | DetailView) for view in views)
        return Extractor(
            tuple(name for name in self.fixed if name in sources),
            self.size,
            {
                role: each
                for role, each in self.backbones.items()
                if role in roles or (joined and role == MAIN)
            },
            self.most_bands,
            self.detail,
        )

    def shown_name(self, key: str) -> str:
        """A view's name for users. A backbone that is there twice goes by its size too."""
        role, view = look_up(key)
        if not role:
            return view.name
        backbone, uses = self.backbones[role], Counter(each.short_name for each in self.backbones.values())
        size = f" at {backbone.size}" if uses[backbone.short_name] > 1 else ""
        return f"{backbone.short_name}{size}: {view.name}"


def extracted_as(view: View) -> View:
    return view.source if isinstance(view, DerivedView) else view


def suits_backbones(preparation: Preparation) -> bool:
    """Tiny images and radar chips are unlike what they learned from."""
    return not preparation.radar and preparation.typical_side >= 48


def backbone_size(preparation: Preparation) -> int:
    """A large input would bring out no detail in an image that does not suit them."""
    return 224 if suits_backbones(preparation) else 112


def view_values(key: str, features: SomeFeatures) -> Array:
    """The (n, values) matrix of a view."""
    role, view = look_up(key)
    if isinstance(view, WordedView):
        return features[view.source.key(role)]
    if isinstance(view, DerivedView):
        return view(features[view.source.name])[:, 0]
    if isinstance(view, JoinedView):
        return np.concatenate([features[part.key()] for part in view.parts], axis=1, dtype=np.float32)
    return features[key]
