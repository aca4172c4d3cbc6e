"""Turns files into arrays, and folders, tables and archives into labelled collections."""

from handful.images.bands import parse_bands
from handful.images.collection import Collection, collect, collect_images, iter_items
from handful.images.intensity import Intensity, learn_intensity
from handful.images.items import Item, read_image
from handful.images.names import class_key
from handful.images.picture import Picture

__all__ = [
    "Collection",
    "Intensity",
    "Item",
    "Picture",
    "class_key",
    "collect",
    "collect_images",
    "iter_items",
    "learn_intensity",
    "parse_bands",
    "read_image",
]
