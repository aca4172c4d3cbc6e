"""The detail views: an image's patch tokens, pooled about its focus."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import msgspec
import numpy as np

from handful.features.detail.focus import Matches, anomaly_of, flaw_scores, smoothed, subject_scores
from handful.features.detail.patches import CloseUp, Lens, Patches
from handful.features.filters import principal_axes
from handful.features.registry import Focus, detail_views
from handful.graphs import Array

LookCloser = Callable[[Patches, Array, Lens], CloseUp]
POOLED_PATCHES = 400  # the most abnormal ones; the others have no weight to speak of
FULL_FLAW = 1.0  # beyond the level of normal patches, as a share of it
FAINT = 0.1  # the heat of a patch at that level


@dataclass(frozen=True)
class Look(ABC):
    """One image's patches, and where among them the focus lies. Each view is a method."""

    focus: ClassVar[Focus]
    lens: ClassVar[Lens]
    patches: Patches
    look_closer: LookCloser

    @property
    @abstractmethod
    def map(self) -> Array:
        """(rows, columns), highest at the focus."""

    @abstractmethod
    def heat(self) -> Array:
        """`map` from 0 to 1, for people to look at."""

    def views(self) -> dict[str, Array]:
        return {
            view.name: getattr(self, view.function)().astype(np.float32) for view in detail_views(self.focus)
        }

    @cached_property
    def _closer(self) -> CloseUp:
        return self.look_closer(self.patches, self.map.argmax(), self.lens)

    def close_up(self) -> Array:
        return self._closer.token

    def close_up_texture(self) -> Array:
        return self._closer.middle_mean

    def close_up_parts(self) -> Array:
        return self._closer.deep_mean

    def close_up_variety(self) -> Array:
        return self._closer.deep_deviation

    def close_up_colour(self) -> Array:
        return self._closer.levels


@dataclass(frozen=True)
class SubjectLook(Look):
    focus = "subject"
    lens = Lens(8, 12)

    @cached_property
    def _scores(self) -> Array:
        return subject_scores(self.patches)

    @property
    def map(self) -> Array:
        return smoothed(self._scores, self.patches.shape, 1.75, fade=True)

    def heat(self) -> Array:
        return np.square(scaled_heat(self.map, 1e-6))

    @cached_property
    def _weights(self) -> Array:
        scores = smoothed(self._scores, self.patches.shape, 0.8).ravel()
        return _normalised(np.maximum(scores - np.sort(scores)[-40], 0) + 1e-9)

    def subject(self) -> Array:
        return self._weights @ self.patches.deep

    def subject_texture(self) -> Array:
        return self._weights @ self.patches.middle


@dataclass(frozen=True)
class FlawLook(Look):
    focus = "flaw"
    lens = Lens(4.75, 8)
    matches: Matches
    allowed: np.ndarray  # the parts of the bank that it is compared with
    level: float  # the 99th percentile of normal patches' scores

    @cached_property
    def _distances(self) -> Array:
        return self.matches.distances(self.allowed)

    @cached_property
    def _scores(self) -> Array:
        return flaw_scores(self._distances, self.patches)

    @property
    def map(self) -> Array:
        # Cubes let a one-patch flaw survive a blur that joins the patches of a crack.
        return np.cbrt(smoothed(self._scores**3, self.patches.shape, 0.8))

    def heat(self) -> Array:
        relative = self.map / self.level
        return scaled_heat(np.maximum(relative - 1, 0) + FAINT * np.minimum(relative, 1) ** 4, FULL_FLAW)

    @cached_property
    def _top(self) -> Array:
        """The pooled patches, the most abnormal first."""
        return np.argsort(-self._scores, kind="stable")[:POOLED_PATCHES]

    @cached_property
    def _excess(self) -> Array:
        """Weights by how far each passes the level. A sound image is known by its few oddest patches."""
        return _normalised(
            np.maximum(self._scores[self._top] - self.level, 0) + 1e-3 * (np.arange(POOLED_PATCHES) < 4)
        )

    def _softmax(self, temperature: float) -> Array:
        scores = self._scores[self._top]
        return _normalised(np.exp((scores / scores[0] - 1) / temperature))

    def anomaly(self) -> Array:
        return anomaly_of(self._scores)[None]

    def flaw(self) -> Array:
        return self._excess @ self.patches.deep[self._top]

    def flaw_texture(self) -> Array:
        return self._excess @ self.patches.middle[self._top]

    def flaw_variety(self) -> Array:
        return np.sqrt(self._excess @ np.square(self.patches.middle[self._top] - self.flaw_texture()))

    def flaw_change(self) -> Array:
        return self.flaw() - self._excess @ self.matches.nearest(self.allowed, self._top)

    def flaw_peak(self) -> Array:
        return self._softmax(0.07) @ self.patches.deep[self._top]

    def flaw_extent(self) -> Array:
        """Logarithms of its width, length, distance from the edge, area and strength, and of the image's."""
        weights = self._softmax(0.15)
        places = self.patches.centres(self._top)
        offsets = places - weights @ places
        spreads = principal_axes((weights * offsets.T) @ offsets)[0] + 0.3
        inset = weights @ np.minimum(places, np.stack(self.patches.shape) - places).min(axis=1)
        area, strength = 1 / (weights @ weights), anomaly_of(self._scores)
        return np.log(np.stack([*spreads, inset, area, strength, np.median(self._distances)]))


class Detail(msgspec.Struct, frozen=True, dict=True):
    """What a model keeps in order to find the focus of a new image."""

    patches: int  # in each image
    bank: np.ndarray | None = (
        None  # float16 (patches, values) of normal images, in no order; None for a subject
    )
    level: float = 0.0
    normal: str | None = None  # their class

    @cached_property
    def _bank(self) -> np.ndarray | None:
        return None if self.bank is None else self.bank.astype(np.float32)[None]

    def look(self, patches: Patches, look_closer: LookCloser) -> Look:
        if self._bank is None:
            return SubjectLook(patches, look_closer)
        return FlawLook(
            patches, look_closer, Matches.of(patches.deep, self._bank), np.ones(1, bool), self.level
        )


def _normalised(weights: Array) -> Array:
    return (weights / weights.sum()).astype(np.float32)


def scaled_heat(values: Array, full: float) -> Array:
    """From 0 to 1. Values under `full` are never drawn at full strength, so that noise does not glow."""
    return np.maximum(values, 0) / np.maximum(values.max(), full)
