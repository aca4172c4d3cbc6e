"""Tells segmentation masks from the images that they lie beside."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from handful.datasets.names import words_of
from handful.errors import UnreadableImageError
from handful.images.items import Item

MASK_WORDS = frozenset({"mask", "masks", "seg", "segmentation", "segmentations", "gt"})
_IMAGE_FOLDERS = {"image", "images", "img", "imgs"}
_MOST_LEVELS = 16
_JPEG_RINGING = 0.05  # of the range of values

_Subject = tuple[str, ...]


def masks_among(items: Sequence[Item], folder: str) -> list[Item]:
    """The items under `folder` that are named as the mask of another, and hold only a few levels."""
    subjects = [(item, *_subject(item.path.relative_to(folder))) for item in items if item.path]
    images = {subject for _, subject, is_mask in subjects if not is_mask}
    return [
        item
        for item, subject, is_mask in subjects
        if is_mask and images.intersection([subject, _unnumbered(item, subject)]) and _has_few_levels(item)
    ]


def _subject(path: Path) -> tuple[_Subject, bool]:
    """What an image and its mask have in common, and whether this path is the mask's."""
    folders, words = [name.lower() for name in path.parent.parts], words_of(path.stem)
    kept = [name for name in folders if name not in MASK_WORDS and name not in _IMAGE_FOLDERS]
    subject = ("/".join(kept), *(word for word in words if word not in MASK_WORDS))
    return subject, not MASK_WORDS.isdisjoint([*folders[-1:], *words])


def _unnumbered(item: Item, subject: _Subject) -> _Subject:
    """A second mask of scan.png is scan_mask_1.png."""
    return subject[:-1] if MASK_WORDS.intersection(words_of(Path(item.name).stem)[-2:-1]) else subject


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
