"""From images that are not yet read to matrices of features, through the cache."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from handful.errors import InputError, UnreadableImageError
from handful.features.augmentations import IDENTITY, Augmentation
from handful.features.backbone.embedding import augmented, embed, pass_bytes
from handful.features.backbone.runner import cache_key, runner_for
from handful.features.backbone.weights import Backbone
from handful.features.cache import DIGEST_BYTES, digest_of
from handful.features.detail.patches import PatchReader, frame_of, least_side
from handful.features.detail.views import Look
from handful.features.extractor import Extractor, Features
from handful.features.machine import Machine
from handful.features.pixels import merged_bands
from handful.features.registry import MAIN, ImageView, backbone_views
from handful.images import Item, Picture
from handful.images.capture import Capture
from handful.images.preparation import Preparation
from handful.runtime import progress
from handful.runtime.devices import resolve_device
from handful.runtime.memory import claim, within_budget
from handful.runtime.threads import batched, map_in_threads

BATCHED_IMAGE_BYTES = 2**21  # a larger prepared image does not wait for the rest of its batch
VIEW_BYTES_PER_PIXEL = 32  # the scene descriptor's planes, which are the most that a view makes


@dataclass(frozen=True)
class Extracted:
    """The images that could be read, a row each, and why the others could not."""

    rows: np.ndarray  # each one's place among the items given
    digests: np.ndarray  # uint8 (n, 16), of the prepared pixels
    sizes: np.ndarray  # (n, 2), the rows and columns of the stored image
    formats: np.ndarray
    captures: list[Capture]
    features: Features
    unreadable: dict[int, str]

    def take(self, rows: np.ndarray) -> "Extracted":
        places, digests, sizes, formats = (
            each[rows] for each in (self.rows, self.digests, self.sizes, self.formats)
        )
        features = {key: values[rows] for key, values in self.features.items()}
        return Extracted(places, digests, sizes, formats, [self.captures[row] for row in rows], features, {})

    def left_out(self, items: Sequence[Item]) -> list[tuple[str, str]]:
        """The name and the cause of each of `items` that could not be read."""
        return [(items[row].name, cause) for row, cause in self.unreadable.items()]


def compute_features(
    images: Sequence[np.ndarray],
    extractor: Extractor,
    machine: Machine,
    augmentation: Augmentation = IDENTITY,
) -> Features:
    """The features of prepared images, as (n, ...) arrays by key."""
    return within_budget(lambda: _features(images, extractor, machine, augmentation), "an image's features")


def working_bytes(images: Sequence[np.ndarray], extractor: Extractor) -> int:
    """About the most that `compute_features` holds: copies of all the images, and one pass over one."""
    passes = [pass_bytes(backbone.size) for backbone in extractor.backbones.values()]
    planes = [VIEW_BYTES_PER_PIXEL * image[..., 0].size for image in images]
    return 4 * sum(image.nbytes for image in images) + max(passes + planes)


def _features(
    images: Sequence[np.ndarray], extractor: Extractor, machine: Machine, augmentation: Augmentation
) -> Features:
    claim(working_bytes(images, extractor))
    images = [np.ascontiguousarray(augmented(image, augmentation)) for image in images]
    merged = [merged_bands(image, extractor.most_bands) for image in images]
    cache = machine.cache

    def cached(
        key: str, seen: Sequence[np.ndarray], compute: Callable[[list[np.ndarray]], list[Features]]
    ) -> Features:
        # Keyed by the pixels that the view sees, so `most_bands` needs no place in the key.
        digests = [digest_of(image).hex() for image in seen] if cache else []
        found = {
            row: entry for row, digest in enumerate(digests) if cache and (entry := cache.get(key + digest))
        }
        if missing := [row for row in range(len(images)) if row not in found]:
            for row, entry in zip(missing, compute([seen[row] for row in missing]), strict=True):
                if cache:
                    cache.put(key + digests[row], entry)
                found[row] = entry
        return {name: np.stack([found[row][name] for row in range(len(images))]) for name in found[0]}

    def fixed(view: ImageView) -> Features:
        seen = merged if view.in_triples else images
        if view.cost == "low":
            return {view.name: np.stack([view(image, extractor.size) for image in seen])}
        key = f"{view.name}-{extractor.size}-v{view.version}-"
        return cached(key, seen, lambda new: [{view.name: view(image, extractor.size)} for image in new])

    def pretrained(role: str, backbone: Backbone) -> Features:
        def compute(new: list[np.ndarray]) -> list[Features]:
            runner = runner_for(backbone, resolve_device(machine.device), machine.local_copy)
            return embed(new, runner, backbone.size)

        by_name = cached(f"{cache_key(backbone)}-", merged, compute)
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
    augmentations: Sequence[Augmentation] = (),
    on_look: Callable[[Look], None] = lambda look: None,
) -> Extracted:
    """With `augmentations`, each feature is (n, augmentations, ...), and an image is still read only once."""

    def compute(images: list[np.ndarray]) -> Features:
        if not augmentations:
            return compute_features(images, extractor, machine)
        passes = [compute_features(images, extractor, machine, each) for each in augmentations]
        return {name: np.stack([each[name] for each in passes], axis=1) for name in passes[0]}

    def in_detail(item: Item, picture: Picture) -> Features:
        if (look := look_at(item, preparation, extractor, machine, picture)) is None:
            return {}
        on_look(look)
        return {name: values[None] for name, values in look.views().items()}

    seen: dict[int, _Seen] = {}
    unreadable = {}
    for row, item in enumerate(items):
        try:
            seen[row] = within_budget(partial(_see, item, preparation, compute, in_detail), item.name)
        except UnreadableImageError as error:
            unreadable[row] = str(error)
    parts: list[Features] = []
    contents: list[Any] = [each.content for each in seen.values()]
    for are_features, run in groupby(contents, lambda content: isinstance(content, dict)):
        alike = list(run)
        parts += alike if are_features else [compute(alike)]
    return Extracted(
        np.array(list(seen), int),
        np.frombuffer(b"".join(each.digest for each in seen.values()), np.uint8).reshape(-1, DIGEST_BYTES),
        np.array([each.size for each in seen.values()], int).reshape(-1, 2),
        np.array([each.format for each in seen.values()], object),
        [each.capture for each in seen.values()],
        {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts else {},
        unreadable,
    )


class _Seen(NamedTuple):
    """What is kept of an image once its share of the memory is given back."""

    digest: bytes
    size: tuple[int, int]
    format: str
    capture: Capture
    content: np.ndarray | Features  # the prepared image or, if that is large, its features


def _see(
    item: Item,
    preparation: Preparation,
    compute: Callable[[list[np.ndarray]], Features],
    in_detail: Callable[[Item, Picture], Features],
) -> _Seen:
    picture = preparation.read(item)
    image = preparation.apply(picture)
    detail = in_detail(item, picture)
    # A copy, since a crop of whole rows is a view that would keep the decoded image alive.
    content = compute([image]) | detail if detail or image.nbytes > BATCHED_IMAGE_BYTES else image.copy()
    return _Seen(digest_of(image), picture.size, picture.format, picture.capture, content)


def look_at(
    item: Item,
    preparation: Preparation,
    extractor: Extractor,
    machine: Machine,
    picture: Picture | None = None,
) -> Look | None:
    """None unless `extractor` sees detail. A `picture` of the item spares reading it, if it is whole."""
    if (detail := extractor.detail) is None:
        return None
    if picture is None or picture.pixels.shape[:2] != picture.size:
        picture = preparation.read(item, least_side(detail.patches))
    reader = PatchReader(extractor.backbones[MAIN], machine)
    frame = frame_of(picture, preparation, detail.patches)
    return detail.look(reader.patches(frame, detail.patches), reader.close_up)


def extract(
    items: Sequence[Item],
    preparation: Preparation,
    extractor: Extractor,
    machine: Machine,
    *,
    augmentations: Sequence[Augmentation] = (),
    description: str = "Looking at the images",
    needed: bool = True,
) -> Extracted:
    """Read all `items` and compute their features. At least one must be readable if they are `needed`."""
    features: Features = {}
    parts: list[Extracted] = []
    unreadable: dict[int, str] = {}
    start = filled = 0
    batches = map_in_threads(
        lambda batch: extract_batch(batch, preparation, extractor, machine, augmentations),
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
