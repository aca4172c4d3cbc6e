"""Copies images into a folder for each label, for a person to review."""

from handful.outputs.sorting.place import open_sorter
from handful.outputs.sorting.sorter import Sorter

__all__ = ["Sorter", "open_sorter"]
