"""From images that are not yet read to matrices of features, through the cache."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from handful.errors import InputError, UnreadableImageError
from handful.features.augmentations import IDENTITY, Augmentation
from handful.features.backbone.embedding import augmented, embed
from handful.features.backbone.runner import cache_key, runner_for
from handful.features.backbone.weights import Backbone
from handful.features.extractor import Extractor, Features
from handful.features.machine import Machine
from handful.features.registry import ImageView, backbone_views
from handful.images import Item
from handful.images.preparation import Preparation
from handful.runtime import progress
from handful.runtime.devices import resolve_device
from handful.runtime.threads import batched, map_in_threads

DIGEST_BYTES = 16


@dataclass(frozen=True)
class Extracted:
    """The images that could be read, a row each, and why the others could not."""

    rows: np.ndarray  # each one's place among the items given
    digests: np.ndarray  # uint8 (n, 16), of the prepared pixels
    sizes: np.ndarray  # (n, 2), the rows and columns of the stored image
    formats: np.ndarray
    features: Features
    unreadable: dict[int, str]

    def left_out(self, items: Sequence[Item]) -> list[tuple[str, str]]:
        """The name and the cause of each of `items` that could not be read."""
        return [(items[row].name, cause) for row, cause in self.unreadable.items()]


def digest_of(image: np.ndarray) -> bytes:
    digest = hashlib.sha256(repr(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.digest()[:DIGEST_BYTES]


def compute_features(
    images: Sequence[np.ndarray],
    extractor: Extractor,
    machine: Machine,
    augmentation: Augmentation = IDENTITY,
) -> Features:
    """The features of prepared images, as (n, ...) arrays by key."""
    images = [np.ascontiguousarray(augmented(image, augmentation)) for image in images]
    cache = machine.cache
    digests = [digest_of(image).hex() for image in images] if cache else []

    def cached(key: str, compute: Callable[[list[np.ndarray]], list[Features]]) -> Features:
        found = {
            row: entry for row, digest in enumerate(digests) if cache and (entry := cache.get(key + digest))
        }
        if missing := [row for row in range(len(images)) if row not in found]:
            for row, entry in zip(missing, compute([images[row] for row in missing]), strict=True):
                if cache:
                    cache.put(key + digests[row], entry)
                found[row] = entry
        return {name: np.stack([found[row][name] for row in range(len(images))]) for name in found[0]}

    def fixed(view: ImageView) -> Features:
        if view.cost == "low":
            return {view.name: np.stack([view(image, extractor.size) for image in images])}
        key = f"{view.name}-{extractor.size}-v{view.version}-"
        return cached(key, lambda new: [{view.name: view(image, extractor.size)} for image in new])

    def pretrained(role: str, backbone: Backbone) -> Features:
        def compute(new: list[np.ndarray]) -> list[Features]:
            runner = runner_for(backbone, resolve_device(machine.device), machine.local_copy)
            return embed(new, runner, backbone.size)

        by_name = cached(f"{cache_key(backbone)}-", compute)
        return {view.key(role): by_name[view.name] for view in backbone_views()}

    features: Features = {}
    for view in extractor.image_views:
        features |= fixed(view)
    for role, backbone in extractor.backbones.items():
        features |= pretrained(role, backbone)
    return features


def extract_batch(
    items: Sequence[Item],
    preparation: Preparation,
    extractor: Extractor,
    machine: Machine,
    augmentation: Augmentation = IDENTITY,
) -> Extracted:
    rows, images, sizes, formats, unreadable = [], [], [], [], {}
    for row, item in enumerate(items):
        try:
            picture = preparation.read(item)
            images.append(preparation.apply(picture))
        except UnreadableImageError as error:
            unreadable[row] = str(error)
            continue
        rows.append(row)
        sizes.append(picture.size)
        formats.append(picture.format)
    return Extracted(
        np.array(rows, int),
        np.frombuffer(b"".join(map(digest_of, images)), np.uint8).reshape(-1, DIGEST_BYTES),
        np.array(sizes, int).reshape(-1, 2),
        np.array(formats, object),
        compute_features(images, extractor, machine, augmentation) if images else {},
        unreadable,
    )


def extract(
    items: Sequence[Item],
    preparation: Preparation,
    extractor: Extractor,
    machine: Machine,
    *,
    augmentation: Augmentation = IDENTITY,
    description: str = "Looking at the images",
    needed: bool = True,
) -> Extracted:
    """Read all `items` and compute their features. At least one must be readable if they are `needed`."""
    features: Features = {}
    parts: list[Extracted] = []
    unreadable: dict[int, str] = {}
    start = filled = 0
    batches = map_in_threads(
        lambda batch: extract_batch(batch, preparation, extractor, machine, augmentation),
        batched(items, machine.batch_size),
    )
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
    return Extracted(rows, digests, sizes, formats, {k: v[:filled] for k, v in features.items()}, unreadable)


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
