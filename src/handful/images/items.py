"""Images that have not been read yet."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from handful.errors import UnreadableImageError
from handful.images import formats
from handful.images.bands import finish
from handful.images.formats.arrays import from_array
from handful.images.formats.pillow import from_pillow
from handful.images.picture import Picture

ImageSource = str | os.PathLike[str] | np.ndarray | Image.Image

# An opened PIL image loads lazily from one file handle, and may stand in a list twice.
_pillow_lock = threading.Lock()


@dataclass(frozen=True, eq=False)
class Item(ABC):
    """One image that can be read from any thread, or sent to another process."""

    name: str  # what the user is shown
    path: Path | None  # None unless the image is a file of its own

    def read(self, bands: str | None = None, at_least: int | None = None, *, legacy: bool = False) -> Picture:
        """Decode the image; a JPEG at reduced scale if its shorter side keeps `at_least` pixels.

        `legacy` reads as release 0.1 did, for the models that learned from such pixels.

        Every failure is an UnreadableImageError with the cause and the remedy. The caller adds the name.
        """
        with formats.explained("image"):
            if not legacy:
                return finish(self._decode(bands, at_least), bands)
            picture = self._decode_legacy(bands, at_least)
            return finish(_with_table_and_without_profile(picture), bands)

    def absolute(self) -> "Item":
        """The same image for a worker, which has a working folder of its own."""
        return replace(self, path=self.path.absolute()) if self.path else self

    @property
    def identity(self) -> Hashable:
        """A value that two items share when they are the same stored image."""
        return self

    @abstractmethod
    def _decode(self, bands: str | None, at_least: int | None) -> Picture: ...

    def _decode_legacy(self, bands: str | None, at_least: int | None) -> Picture:
        return self._decode(bands, at_least)


def _with_table_and_without_profile(picture: Picture) -> Picture:
    table = picture.display_table
    pixels = picture.pixels if table is None else table[picture.pixels[..., 0]]
    return replace(picture, pixels=pixels, profile=None, display_table=None)


@dataclass(frozen=True, eq=False)
class FileItem(Item):
    path: Path

    @property
    def identity(self) -> Hashable:
        return self.name if "\0" in self.name else os.path.normcase(os.path.realpath(self.path))

    def _decode(self, bands: str | None, at_least: int | None) -> Picture:
        return formats.decode(self.path, at_least=at_least, pages_as_bands=bands is not None)

    def _decode_legacy(self, bands: str | None, at_least: int | None) -> Picture:
        return formats.decode(self.path, at_least=at_least, pages_as_bands=bands is not None, tiff_first=True)


@dataclass(frozen=True, eq=False)
class MemoryItem(Item):
    image: Any

    @property
    def nbytes(self) -> int:
        """About what it holds."""
        image = self.image.pixels if isinstance(self.image, Picture) else self.image
        return (
            4 * image.width * image.height if isinstance(image, Image.Image) else getattr(image, "nbytes", 0)
        )

    def __reduce__(self) -> tuple[type[Item], tuple[Any, ...]]:
        """Send a PIL image decoded, since pickling one loses its frames and half of its state."""
        try:
            with formats.explained("image"):
                image = self._decode(None, None) if isinstance(self.image, Image.Image) else self.image
        except UnreadableImageError as error:
            return BrokenItem, (self.name, None, str(error))
        return MemoryItem, (self.name, None, image)

    def _decode(self, bands: str | None, at_least: int | None) -> Picture:
        if isinstance(self.image, Picture):
            return self.image
        if isinstance(self.image, Image.Image):
            with _pillow_lock:
                return from_pillow(self.image)
        return from_array(np.asanyarray(self.image))


@dataclass(frozen=True, eq=False)
class BrokenItem(Item):
    """Stands for an input that is already known to be unusable, so that it still gets its row."""

    reason: str

    def _decode(self, bands: str | None, at_least: int | None) -> Picture:
        raise UnreadableImageError(self.reason)


def item_of(source: ImageSource | Item, name: str) -> Item:
    """Wrap one image. A file goes by its path, and anything else by `name`."""
    if isinstance(source, Item):
        return source
    if isinstance(source, str | os.PathLike):
        return FileItem(os.fspath(source), Path(source))
    return MemoryItem(name, None, source)


def read_image(source: ImageSource, *, bands: str | None = None) -> np.ndarray:
    """Read one image as (rows, columns, bands), upright and in its own values.

    Parameters
    ----------
    source : path, array or PIL image
        A file's format is known by its content. A colour array is RGB, whereas OpenCV's are BGR.
    bands : str, optional
        Band numbers from 1 ("4,3,2"), "all", "iq" for radar bands in the order I,Q,I,Q, or pairs ("1+2j").

    Returns
    -------
    ndarray
        Colours are sRGB, transparency is laid on white, complex values become magnitudes and missing
        values are NaN.

    Examples
    --------
    >>> read_image(np.full((2, 3), 3 + 4j))[0, 0]
    array([5.])
    """
    item = item_of(source, "the image")
    try:
        return np.require(item.read(bands).pixels, requirements="W")
    except UnreadableImageError as error:
        raise UnreadableImageError(f"{item.name}: {error}") from error
