"""Small pictures for pages. They are made from bare pixels, so no metadata of the file comes along."""

import base64
import io

import numpy as np
from PIL import Image

from handful.errors import UnreadableImageError
from handful.features.pixels import colour_triples
from handful.images import Item
from handful.images.preparation import Preparation
from handful.images.resizing import resize
from handful.runtime.memory import within_budget

LARGEST_SIDE = 2**16  # asks for no reduction
_BLANK = np.full((1, 1, 1), 200, np.uint8)
_LOSSLESS_PIXELS = 48 * 48  # JPEG's blocks would show once the page enlarges an image this small


def thumbnail(item: Item, preparation: Preparation, side: int = 96) -> str:
    """The image as the model sees it, as a data URI of at most `side` pixels; grey if it cannot be read."""
    image = prepared(item, preparation)
    return data_uri(_BLANK if image is None else reduced(image, side))


def prepared(item: Item, preparation: Preparation) -> np.ndarray | None:
    """None if the file has gone or broken since it was first read, which is no reason to lose a page."""
    try:
        return within_budget(lambda: preparation.apply(preparation.read(item)), item.name)
    except UnreadableImageError:
        return None


def whole_image(item: Item, preparation: Preparation, side: int | None = None) -> np.ndarray:
    """In RGB and in the model's tones, but neither cropped nor padded; at most `side` pixels, if given."""

    def read() -> np.ndarray:
        image = preparation.toned(preparation.read(item, side or LARGEST_SIDE))
        return reduced(image, side or max(image.shape))

    return within_budget(read, item.name)


def reduced(image: np.ndarray, side: int) -> np.ndarray:
    """A prepared image as RGB, in its own proportions. One of many bands shows its first three."""
    scale = min(1, side / max(image.shape[:2]))
    rows, columns = (max(1, round(length * scale)) for length in image.shape[:2])
    return np.asarray(colour_triples(resize(image[..., :3], rows, columns))[0])


def enlarged(image: np.ndarray, side: int) -> np.ndarray:
    """To at least `side` pixels, so that what is drawn on a tiny image is smooth."""
    scale = max(1, side / max(image.shape[:2]))
    return resize(image, *(round(length * scale) for length in image.shape[:2]))


def data_uri(pixels: np.ndarray) -> str:
    """Encode uint8 (rows, columns, 1 or 3)."""
    kind = "png" if pixels[..., 0].size <= _LOSSLESS_PIXELS else "jpeg"
    file = io.BytesIO()
    Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).save(file, kind, quality=80)
    return encoded_uri(file.getvalue(), kind)


def encoded_uri(contents: bytes, kind: str) -> str:
    """The data URI of a "png" or "jpeg" file."""
    return f"data:image/{kind};base64,{base64.b64encode(contents).decode()}"
