"""A source becomes a collection: folders, label tables and archives."""

from handful.datasets.collection import Collection, Origin
from handful.datasets.fit_inputs import collect_images
from handful.datasets.listing import passed_over_note
from handful.datasets.names import class_key
from handful.datasets.sources import collect
from handful.datasets.streams import iter_items, unlabelled_items

__all__ = [
    "Collection",
    "Origin",
    "class_key",
    "collect",
    "collect_images",
    "iter_items",
    "passed_over_note",
    "unlabelled_items",
]
