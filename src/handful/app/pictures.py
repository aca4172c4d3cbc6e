"""The pool's images for the page: always encoded afresh from pixels, and never the files themselves."""

import hashlib
import io
import threading
import time
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile

import msgspec
import numpy as np
from PIL import Image

from handful.analysis.similarity import similarity_without_labels
from handful.app.book import Book
from handful.errors import InputError, UnreadableImageError
from handful.features.batch import Batch
from handful.features.extractor import Extractor
from handful.features.machine import Machine
from handful.images.preparation import learn_preparation
from handful.images.sampling import SAMPLE_IMAGES
from handful.model import Model
from handful.model.recipe import Recipe
from handful.report.overlays import overlay
from handful.report.pictures import enlarged, reduced, whole_image
from handful.runtime.memory import within_budget
from handful.runtime.threads import map_in_threads

FIRST_SAMPLE = 16  # images that settle how the first screen looks, until the reader has seen more
SMALL_SIDE = 256
LARGE_SIDE = 2000
LEAST_HEAT_SIDE = 512
LOSSLESS_PIXELS = 128 * 128
GLANCE_SECONDS = 0.7
HEAD_START_SECONDS = 3  # of the first screen over all work in the background, unless it is shown sooner
QUIET_SECONDS = 0.15  # after a picture, in case the rest of a screen follows
GLANCE = Extractor(("levels",))  # colours and shapes, which need no network


class Pictures:
    def __init__(self, book: Book, recipe: Recipe) -> None:
        self._book = book
        self._quiet_from = time.monotonic() + HEAD_START_SECONDS
        self._one_heat_map = threading.Lock()  # each takes every core
        self._small = lru_cache(300)(self._read_small)
        try:
            self.preparation = learn_preparation(book.pool.items[:FIRST_SAMPLE], recipe.crop, recipe.bands)
        except InputError:
            self.preparation = learn_preparation(book.pool.items[:SAMPLE_IMAGES], recipe.crop, recipe.bands)

    @property
    def look(self) -> str:
        """Changes whenever the pictures would."""
        each = self.preparation
        settings = (
            each.intensity.black,
            each.intensity.white,
            each.intensity.bands,
            each.geometry,
            each.speckled,
        )
        return hashlib.sha256(msgspec.msgpack.encode(settings)).hexdigest()[:8]

    @property
    def in_demand(self) -> bool:
        return time.monotonic() < self._quiet_from

    def note_shown(self) -> None:
        self._quiet_from = time.monotonic() + QUIET_SECONDS

    def small(self, row: int) -> np.ndarray:
        """As the model sees it."""
        return self._small(row, self.look)

    def large(self, row: int) -> np.ndarray:
        """In the model's tones, but whole and in its true proportions."""
        return whole_image(self._book.pool.items[row], self.preparation, LARGE_SIDE)

    def heat(self, row: int, model: Model, machine: Machine) -> np.ndarray:
        from handful.analysis.heat_maps import find_heat

        with self._one_heat_map:
            heat = find_heat(model, self._book.pool.items[row], machine)
        image = enlarged(self.large(row), LEAST_HEAT_SIDE)
        return overlay(image, heat.at(*image.shape[:2]))

    def glance(self, rows: Sequence[int]) -> tuple[list[int], np.ndarray]:
        """As many of `rows` as can be read in a moment, and a rough kernel among them."""
        deadline = time.monotonic() + GLANCE_SECONDS

        def read(row: int) -> np.ndarray | None:
            try:
                return self.small(row)
            except UnreadableImageError:
                return None

        in_time = takewhile(lambda _: time.monotonic() < deadline, rows)
        images = {
            row: each
            for row, each in zip(rows, map_in_threads(read, in_time), strict=False)
            if each is not None
        }
        if not images:
            return [], np.zeros((0, 0))
        features = Batch(self.preparation, GLANCE, Machine("cpu", cache=None)).compute(list(images.values()))
        return list(images), similarity_without_labels(features, GLANCE)

    def _read_small(self, row: int, look: str) -> np.ndarray:
        item, preparation = self._book.pool.items[row], self.preparation
        try:
            return reduced(
                within_budget(lambda: preparation.apply(preparation.read(item)), item.name), SMALL_SIDE
            )
        except UnreadableImageError as error:
            self._book.unreadable[row] = str(error)
            raise


def encoded(pixels: np.ndarray) -> tuple[bytes, str]:
    """A file's contents and its media type. JPEG's blocks would show once a small image is enlarged."""
    kind = "png" if pixels[..., 0].size <= LOSSLESS_PIXELS else "jpeg"
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, kind, quality=90, compress_level=1)
    return file.getvalue(), f"image/{kind}"
