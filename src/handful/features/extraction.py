"""From images that are not yet read to whole matrices of their features."""

from collections.abc import Sequence

import numpy as np

from handful.errors import InputError, UnreadableImageError
from handful.features.augmentations import Augmentation
from handful.features.batch import Batch, Extracted, Wanted
from handful.features.extractor import Extractor, Features
from handful.features.machine import Machine
from handful.features.streaming import map_batches
from handful.images import Item
from handful.images.preparation import Preparation
from handful.runtime import progress


def extract(
    items: Sequence[Item],
    preparation: Preparation,
    extractor: Extractor,
    machine: Machine,
    *,
    augmentations: Sequence[Augmentation] = (),
    description: str = "Looking at the images",
    needed: bool = True,
    wanted: Wanted = dict,
) -> Extracted:
    """Read all `items` and compute their features. At least one must be readable if they are `needed`."""
    features: Features = {}
    parts: list[Extracted] = []
    unreadable: dict[int, str] = {}
    start = filled = 0
    plan = Batch(preparation, extractor, machine, augmentations=augmentations)
    batches = map_batches(lambda batch: batch.extract(wanted), items, plan)
    with progress.task(description, len(items)) as advance:
        for part in batches:
            while part.features:  # moved into place at once, so that no feature is held twice
                name = next(iter(part.features))
                values = part.features.pop(name)
                if name not in features:
                    features[name] = np.empty((len(items), *values.shape[1:]), values.dtype)
                features[name][filled : filled + len(values)] = values
            unreadable |= {start + row: reason for row, reason in part.unreadable.items()}
            part.rows[:] += start
            parts.append(part)
            start, filled = start + len(part.rows) + len(part.unreadable), filled + len(part.rows)
            advance(len(part.rows) + len(part.unreadable))
    if needed and not filled:
        raise nothing_readable(f"{items[0].name}: {unreadable[0]}." if items else "")
    rows, digests, sizes, formats = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("rows", "digests", "sizes", "formats")
    )
    captures = [capture for part in parts for capture in part.captures]
    features = {key: values[:filled] for key, values in features.items()}
    return Extracted(rows, digests, sizes, formats, captures, features, unreadable)


def extract_all(
    items: Sequence[Item], preparation: Preparation, extractor: Extractor, machine: Machine
) -> Features:
    """A row for every item. An unreadable one is an error, since a skipped row would shift the labels."""
    if not items:
        raise InputError("There are no images.")
    extracted = extract(items, preparation, extractor, machine, needed=False)
    for name, cause in extracted.left_out(items):
        raise UnreadableImageError(f"{name}: {cause}.")
    return extracted.features


def nothing_readable(example: str = "") -> InputError:
    return InputError(f"None of the images could be read. {example}".strip())
