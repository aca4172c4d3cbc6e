"""The sample of training images that an intensity mapping and a geometry are learned from."""

import math
from collections.abc import Sequence
from dataclasses import replace

from handful.errors import InputError, UnreadableImageError
from handful.images.geometry import SHORTER_SIDE
from handful.images.items import Item
from handful.images.picture import Picture
from handful.runtime import progress
from handful.runtime.memory import within_budget
from handful.runtime.threads import map_in_threads

SAMPLE_IMAGES = 200
SAMPLE_SIDE = 640
SAMPLE_BYTES = 2**29
COLOUR_BYTES = SAMPLE_SIDE**2 * 3 * 4  # a picture may always take as much as float32 colour does


def sample_pictures(items: Sequence[Item], bands: str | None) -> list[Picture]:
    """Up to 200 of the readable images, at most 640 pixels a side, or less if they have many bands."""
    # Evenly spaced, since collections often come sorted by class. The next offset is for broken files.
    step = max(1, -(-len(items) // SAMPLE_IMAGES))
    most_bytes = max(COLOUR_BYTES, SAMPLE_BYTES // max(1, len(items[::step])))

    def read(item: Item) -> Picture | str:
        try:
            return within_budget(lambda: _thinned(_read(item, bands), most_bytes), item.name)
        except UnreadableImageError as error:
            return f"{item.name}: {error}"

    results: list[Picture | str] = []
    for offset in range(step):
        sample = items[offset::step]
        results += progress.track(map_in_threads(read, sample), "Sampling the images", len(sample))
        if pictures := [result for result in results if isinstance(result, Picture)]:
            return pictures
    raise InputError(
        f"None of the images could be read. {results[0]}." if results else "There are no images."
    )


def _read(item: Item, bands: str | None) -> Picture:
    picture = item.read(bands, SHORTER_SIDE)
    if picture.pixels.shape[:2] != picture.size and max(picture.size) <= SAMPLE_SIDE:
        return item.read(bands)  # it may be a chip, whose speckle only its own scale shows
    return picture


def _thinned(picture: Picture, most_bytes: int) -> Picture:
    pixels = picture.pixels
    step = math.ceil(max(pixels.shape[:2]) / SAMPLE_SIDE)
    while pixels[::step, ::step].nbytes > most_bytes:
        step += 1
    return replace(picture, pixels=pixels[::step, ::step].copy())
