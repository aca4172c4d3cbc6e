"""The labelled collection that every kind of source is read into."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal

from handful.datasets.names import tidy
from handful.images.items import Item

Split = Literal["train", "test"]

_SPLIT_WORDS = {
    "train": ("train", "training"),
    "test": ("test", "testing", "t10k"),
    "val": ("val", "valid", "validation"),
}


class Origin(StrEnum):
    """How an image came to have its label. Only images drawn at random are a fair test of a model."""

    RANDOM = "random"
    CHOSEN = "chosen"
    GUESS = "guess"


@dataclass
class Collection:
    """Images with their labels. The first five lists run in step."""

    items: list[Item] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)  # None is unlabelled
    groups: list[str | None] = field(default_factory=list)
    origins: list[Origin | None] = field(default_factory=list)  # None is unstated, and counts as random
    columns: list[dict[str, str]] = field(default_factory=list)  # a table row's other cells
    notes: list[str] = field(default_factory=list)  # sentences for the user
    files: set[Path] = field(default_factory=set)  # every file read: images, tables and archives

    def add(
        self,
        item: Item,
        label: str | None,
        group: str | None = None,
        origin: Origin | None = None,
        columns: dict[str, str] | None = None,
    ) -> None:
        self.items.append(item)
        self.labels.append(label if label and tidy(label) else None)
        self.groups.append(tidy(group or "") or None)
        self.origins.append(origin)
        self.columns.append(columns or {})
        if item.path is not None:
            self.files.add(item.path)

    def take(self, rows: Iterable[int]) -> "Collection":
        """Some of the images, without the notes."""
        part = Collection()
        for row in rows:
            part.add(
                self.items[row], self.labels[row], self.groups[row], self.origins[row], self.columns[row]
            )
        return part


def split_named(words: Iterable[str]) -> str | None:
    """Return "train", "test" or "val" if one of `words` names that part of a data set."""
    lowered = {word.lower() for word in words}
    return next((part for part, names in _SPLIT_WORDS.items() if lowered.intersection(names)), None)


def parts_for(split: Split) -> tuple[str, ...]:
    """The parts that may serve as `split`, best first."""
    return ("train",) if split == "train" else ("test", "val")
