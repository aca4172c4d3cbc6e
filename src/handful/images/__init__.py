"""One file becomes one prepared array: formats, bands, intensity and geometry."""

from handful.images.bands import parse_bands
from handful.images.intensity import Intensity, learn_intensity
from handful.images.items import Item, read_image
from handful.images.picture import Picture

__all__ = ["Intensity", "Item", "Picture", "learn_intensity", "parse_bands", "read_image"]
