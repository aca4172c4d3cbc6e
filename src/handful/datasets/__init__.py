"""A source becomes a collection: folders, label tables and archives."""

from handful.datasets.collection import Collection, Origin
from handful.datasets.names import class_key
from handful.datasets.sources import collect, collect_images, iter_items

__all__ = ["Collection", "Origin", "class_key", "collect", "collect_images", "iter_items"]
