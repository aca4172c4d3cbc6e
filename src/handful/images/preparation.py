"""The steps from a stored image to the 8-bit array that every view takes, learned from the training set."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec
import numpy as np

from handful.errors import UnreadableImageError
from handful.graphs import Array, take
from handful.images import Intensity, Item, Picture, learn_intensity, parse_bands
from handful.images.bands import Terms
from handful.images.geometry import (
    SHORTER_SIDE,
    Geometry,
    are_speckled_chips,
    chip_side,
    has_plain_background,
)
from handful.images.sampling import sample_pictures
from handful.images.surround import classes_differ, structure_outside
from handful.runtime.memory import within_budget
from handful.runtime.threads import map_in_threads

_ROOT = np.rint(255 * np.sqrt(np.arange(256) / 255)).astype(np.uint8)
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_CHECKED_PER_CLASS = 15


class Preparation(msgspec.Struct, frozen=True):
    bands: str | None
    intensity: Intensity
    geometry: Geometry
    speckled: bool  # they look like radar chips, though their format does not say so
    typical_side: int  # of the training images, in their own pixels
    legacy_reading: bool = False  # as release 0.1 read: display tables applied, RGB profiles ignored

    @property
    def radar(self) -> bool:
        return self.speckled or self.intensity.radar

    @property
    def band_terms(self) -> Terms:
        """For each band that `bands` picks, the one or two that it comes from. Empty if it picks none."""
        choice = self.bands and parse_bands(self.bands)
        return choice if isinstance(choice, tuple) else ()

    def read(self, item: Item, at_least: int | None = None) -> Picture:
        """Perhaps at a reduced scale, whose shorter side has `at_least` pixels, or what `apply` needs."""
        # A crop is measured in the image's own pixels, so it cannot start from a reduced decoding.
        at_least = None if self.geometry.mode == "crop" else at_least or self.geometry.side
        return item.read(self.bands, at_least, legacy=self.legacy_reading)

    def apply(self, picture: Picture) -> np.ndarray:
        """Return uint8 (rows, columns, bands), always with the training images' number of bands."""
        return np.ascontiguousarray(self.framed(self.intensity.apply(picture)))

    def framed(self, levels: Array) -> Array:
        """`apply`, from values that are 8-bit already."""
        return self.like_training(self.geometry.apply(levels))

    def toned(self, picture: Picture) -> np.ndarray:
        """As `apply`, but in the picture's own size and shape."""
        return np.ascontiguousarray(self.like_training(self.intensity.apply(picture)))

    def like_training(self, image: Array) -> Array:
        if image.shape[2] == 1:
            image = np.concatenate([image] * self.intensity.bands, axis=2)
        elif self.intensity.bands == 1:
            image = np.rint(image @ _LUMA).astype(np.uint8)[..., None]
        return _rooted(image, self.intensity) if self.speckled else image

    def describe(self) -> list[str]:
        speckled = "The images look like radar chips, so the square root of their amplitude is used."
        return [speckled if self.speckled else self.intensity.describe(), self.geometry.describe()]


def learn_preparation(
    items: Sequence[Item],
    crop: int | None = None,
    bands: str | None = None,
    size: int | None = None,
    labels: Sequence[str | None] | None = None,
) -> Preparation:
    """Choose the intensity mapping and the geometry. `size` is the largest that a view will ask for.

    With `labels`, images that look like radar chips stay whole if their classes differ outside the crop.
    """
    if bands is not None:
        parse_bands(bands)
    pictures = sample_pictures(items, bands)
    intensity = learn_intensity(pictures)
    images, at_own_scale = [], []
    for picture in pictures:
        try:
            images.append(intensity.apply(picture))
        except UnreadableImageError:  # named later, when every image is read
            continue
        if images[-1].shape[:2] == picture.size:
            at_own_scale.append(images[-1])

    may_be_chips = 2 * len(at_own_scale) > len(images)
    amplitudes = (255 * (image / np.float32(255)) ** (1 / intensity.exponent) for image in at_own_scale)
    speckled = (
        may_be_chips and intensity.bands == 1 and not intensity.radar and are_speckled_chips(amplitudes)
    )
    if crop is None and may_be_chips and (speckled or intensity.radar):
        crop = chip_side([_rooted(chip, intensity) for chip in at_own_scale])
        if speckled and labels is not None and _cuts_evidence(crop, items, labels, bands, intensity):
            crop = None
    if crop is not None:
        return Preparation(bands, intensity, Geometry("crop", crop), speckled, crop)

    padded = any(rows != columns for rows, columns in (p.size for p in pictures)) and has_plain_background(
        images
    )
    geometry = Geometry("pad" if padded else "whole", max(SHORTER_SIDE, size or 0))
    return Preparation(bands, intensity, geometry, False, int(np.median([max(p.size) for p in pictures])))


def _cuts_evidence(
    side: int, items: Sequence[Item], labels: Sequence[str | None], bands: str | None, intensity: Intensity
) -> bool:
    def measure(item: Item) -> np.ndarray | None:
        try:
            return within_budget(
                lambda: structure_outside(_rooted(intensity.apply(item.read(bands)), intensity), side),
                item.name,
            )
        except UnreadableImageError:  # named later, when every image is read
            return None

    classes = defaultdict(list)
    for item, label in zip(items, labels, strict=True):
        if label is not None:
            classes[label].append(item)
    samples = (members[:: -(-len(members) // _CHECKED_PER_CLASS)] for members in classes.values())
    return classes_differ(
        [structure for structure in map_in_threads(measure, sample) if structure is not None]
        for sample in samples
    )


def _rooted(image: Array, intensity: Intensity) -> Array:
    """The square root, unless the mapping to 8 bits has taken it already."""
    return take(_ROOT, image) if intensity.exponent == 1 else image
