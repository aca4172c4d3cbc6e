"""Reads a batch of images and computes what is wanted of them, within the budget of memory."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from handful.errors import UnreadableImageError
from handful.features.augmentations import Augmentation
from handful.features.backbone.embedding import augmented
from handful.features.cache import DIGEST_BYTES, digest_of
from handful.features.computing import ImageFeatures, working_bytes
from handful.features.detail.patches import PatchReader, least_side
from handful.features.detail.views import Look
from handful.features.extractor import Extractor, Features
from handful.features.machine import Machine
from handful.features.registry import MAIN
from handful.graphs import Array
from handful.images import Item, Picture
from handful.images.capture import Capture
from handful.images.preparation import Preparation
from handful.runtime.memory import claim, within_budget

BATCHED_IMAGE_BYTES = 2**21  # a larger prepared image does not wait for the rest of its batch
SENT_IMAGE_BYTES = 2**20
_NO_DIGEST = bytes(DIGEST_BYTES)
# It gives arrays with a row for each image. Only what it asks for is computed.
Wanted = Callable[[ImageFeatures], Features]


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


class _Seen(NamedTuple):
    """What is kept of an image once its share of the memory is given back."""

    digest: bytes
    size: tuple[int, int]
    format: str
    capture: Capture
    content: np.ndarray | Features  # the prepared image or, if that is large, what is wanted of it


@dataclass(frozen=True)
class Batch:
    preparation: Preparation
    extractor: Extractor
    machine: Machine
    items: Sequence[Item] = field(default_factory=list)
    # With these, each feature is (n, augmentations, ...), and an image is still read only once.
    augmentations: Sequence[Augmentation] = ()
    start: int = 0  # the first item's place in its run
    needs_digests: bool = True
    read_ahead: Callable[[Wanted], Extracted] | None = None  # if another process reads the items
    leaves_reduction: bool = False  # to the device, for images that are small enough to send as they are

    def extract(self, wanted: Wanted = dict, on_look: Callable[[Look], None] | None = None) -> Extracted:
        if self.read_ahead:
            return self.read_ahead(wanted)
        seen: dict[int, _Seen] = {}
        unreadable = {}
        for row, item in enumerate(self.items):
            try:
                seen[row] = within_budget(partial(self._see, item, wanted, on_look), item.name)
            except UnreadableImageError as error:
                unreadable[row] = str(error)
        parts: list[Features] = []
        contents: list[Any] = [each.content for each in seen.values()]
        for are_features, run in groupby(contents, lambda content: isinstance(content, dict)):
            alike = list(run)
            parts += alike if are_features else [self.compute(alike, wanted)]
        return Extracted(
            np.array(list(seen), int),
            np.frombuffer(b"".join(each.digest for each in seen.values()), np.uint8).reshape(
                -1, DIGEST_BYTES
            ),
            np.array([each.size for each in seen.values()], int).reshape(-1, 2),
            np.array([each.format for each in seen.values()], object),
            [each.capture for each in seen.values()],
            {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts else {},
            unreadable,
        )

    def compute(
        self, images: Sequence[np.ndarray], wanted: Wanted = dict, look: Look | None = None
    ) -> Features:
        """From images that are already prepared."""

        def of(images: Sequence[np.ndarray]) -> Features:
            claim(working_bytes(images, self.extractor))
            return wanted(self.features_of(images, look))

        def under_augmentations() -> Features:
            passes = [of([augmented(image, each) for image in images]) for each in self.augmentations]
            return {name: np.stack([each[name] for each in passes], axis=1) for name in passes[0]}

        work = under_augmentations if self.augmentations else partial(of, images)
        return within_budget(work, "an image's features")

    def features_of(self, images: Sequence[Array], look: Look | None = None) -> ImageFeatures:
        """A `look` is at the only image."""
        detail = {name: values[None] for name, values in look.views().items()} if look else {}
        return ImageFeatures(images, self.extractor, self.machine, detail)

    def look_at(self, item: Item, picture: Picture) -> Look | None:
        """None unless the extractor sees detail. The item is read again if its `picture` is not whole."""
        if (detail := self.extractor.detail) is None:
            return None
        if picture.pixels.shape[:2] != picture.size:
            picture = self.preparation.read(item, least_side(detail.patches))
        return self.look_into(self.preparation.toned(picture))

    def look_into(self, toned: Array) -> Look:
        detail, reader = self.extractor.detail, PatchReader(self.extractor.backbones[MAIN], self.machine)
        assert detail is not None
        return detail.look(reader.patches(toned, self.preparation.geometry, detail.patches), reader.close_up)

    def _see(self, item: Item, wanted: Wanted, on_look: Callable[[Look], None] | None) -> _Seen:
        picture = self.preparation.read(item)
        facts = picture.size, picture.format, picture.capture
        if self.leaves_reduction and picture.pixels.size <= SENT_IMAGE_BYTES:
            return _Seen(_NO_DIGEST, *facts, self.preparation.toned(picture))
        image = self.preparation.apply(picture)
        if (look := self.look_at(item, picture)) and on_look:
            on_look(look)
        is_large = look or image.nbytes > BATCHED_IMAGE_BYTES
        # A copy, since a crop of whole rows is a view that would keep the decoded image alive.
        content = self.compute([image], wanted, look) if is_large else image.copy()
        return _Seen(digest_of(image) if self.needs_digests else _NO_DIGEST, *facts, content)
