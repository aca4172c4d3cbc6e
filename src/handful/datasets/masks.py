"""Tells segmentation masks from the images that they lie beside."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from handful.datasets.names import words_of
from handful.errors import UnreadableImageError
from handful.images.items import Item

MASK_WORDS = frozenset(
    {"mask", "masks", "seg", "segmentation", "segmentations", "gt", "label", "labels", "annotations"}
)
_IMAGE_WORDS = {"image", "images", "img", "imgs"}
_MASKS_OF_ALL = {"masks", "segmentations"}  # a folder of this name may serve every class
_LOSSLESS = (".png", ".bmp", ".gif", ".tif", ".tiff")
_MOST_LEVELS = 16
_JPEG_RINGING = 0.05  # of the range of values


class _Subject(NamedTuple):
    """What an image and its mask have in common: the words of their folders, and of their names."""

    place: tuple[str, ...]
    name: tuple[str, ...]


def masks_among(items: Sequence[Item], folder: str) -> list[Item]:
    """The items under `folder` that are named as the mask of another, and hold only a few levels."""
    paths = {item: item.path.relative_to(folder) for item in items if item.path}
    subjects = {item: _subject(path) for item, path in paths.items()}
    marked = {item for item, path in paths.items() if MASK_WORDS.intersection(_words(path.with_suffix("")))}
    images = {subject for item, subject in subjects.items() if item not in marked}
    image_names = {subject.name for subject in images}
    by_stem = defaultdict(list)
    for item, path in paths.items():
        by_stem[path.with_suffix("")].append(item)

    def is_mask(item: Item, path: Path) -> bool:
        subject = subjects[item]
        of_any_class = path.parent.name.lower() in _MASKS_OF_ALL and not subject.place
        if item in marked and (
            images.intersection([subject, _subject(_unnumbered(path))])
            or (of_any_class and subject.name in image_names)
        ):
            return _has_few_levels(item)
        twins = [twin for twin in by_stem[path.with_suffix("")] if twin is not item]  # scan.jpg of scan.png
        may_be_mask = bool(twins) and path.suffix.lower() in _LOSSLESS
        return may_be_mask and _has_few_levels(item) and not all(map(_has_few_levels, twins))

    return [item for item, path in paths.items() if is_mask(item, path)]


def is_mask_folder(name: str, beside: Sequence[str]) -> bool:
    """Is this the "masks" that stands beside an "images"?"""
    return "".join(_words(name)) in MASK_WORDS and any(other.lower() in _IMAGE_WORDS for other in beside)


def _subject(path: Path) -> _Subject:
    return _Subject(_unmarked(_words(path.parent)), _unmarked(_words(path.stem)))


def _unnumbered(path: Path) -> Path:
    """A second mask of scan.png is scan_mask_1.png."""
    words = _words(path.stem)
    return path.with_stem("_".join(words[:-1])) if MASK_WORDS.intersection(words[-2:-1]) else path


def _words(path: Path | str) -> list[str]:
    return words_of(re.sub(r"(?i)ground[\W_]?truth", "_gt_", str(path)))


def _unmarked(words: list[str]) -> tuple[str, ...]:
    return tuple(word for word in words if word not in MASK_WORDS and word not in _IMAGE_WORDS)


def _has_few_levels(item: Item) -> bool:
    try:
        pixels = item.read().pixels
    except UnreadableImageError:
        return False
    step = max(1, min(pixels.shape[:2]) // 128)
    values = pixels[::step, ::step].astype(float)
    from_extremes = np.minimum(values - values.min(), values.max() - values)
    two_levels = np.mean(from_extremes <= _JPEG_RINGING * np.ptp(values)) > 0.95
    return bool(two_levels) or len(np.unique(values)) <= _MOST_LEVELS
