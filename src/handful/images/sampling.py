"""The sample of training images that an intensity mapping and a geometry are learned from."""

from collections.abc import Sequence
from dataclasses import replace

from handful.errors import InputError, UnreadableImageError
from handful.images.geometry import SHORTER_SIDE
from handful.images.items import Item
from handful.images.picture import Picture
from handful.runtime import progress
from handful.runtime.threads import map_in_threads

SAMPLE_IMAGES = 200
SAMPLE_SIDE = 640


def sample_pictures(items: Sequence[Item], bands: str | None) -> list[Picture]:
    """Up to 200 of the readable images, none larger than 640 pixels a side."""

    def read(item: Item) -> Picture | str:
        try:
            picture = item.read(bands, SHORTER_SIDE)
            if picture.pixels.shape[:2] != picture.size and max(picture.size) <= SAMPLE_SIDE:
                picture = item.read(bands)  # it may be a chip, whose speckle only its own scale shows
        except UnreadableImageError as error:
            return f"{item.name}: {error}"
        step = -(-max(picture.pixels.shape[:2]) // SAMPLE_SIDE)
        return replace(picture, pixels=picture.pixels[::step, ::step].copy())

    # Evenly spaced, since collections often come sorted by class. The next offset is for broken files.
    step = max(1, -(-len(items) // SAMPLE_IMAGES))
    results: list[Picture | str] = []
    for offset in range(step):
        sample = items[offset::step]
        results += progress.track(map_in_threads(read, sample), "Sampling the images", len(sample))
        if pictures := [result for result in results if isinstance(result, Picture)]:
            return pictures
    raise InputError(
        f"None of the images could be read. {results[0]}." if results else "There are no images."
    )
