"""The labelled collection that every kind of source is read into."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path
from typing import Literal

from handful.datasets.names import class_key, tidy
from handful.errors import InputError
from handful.images.items import Item
from handful.runtime.text import listed

Split = Literal["train", "test"]

_SPLIT_WORDS = {
    "train": ("train", "training"),
    "test": ("test", "testing", "test1", "t10k", "holdout"),
    "val": ("val", "valid", "validation", "dev", "eval", "evaluation"),
}


class Origin(StrEnum):
    """How an image came to have its label. Only images drawn at random are a fair test of a model."""

    RANDOM = "random"
    CHOSEN = "chosen"
    GUESS = "guess"


@dataclass(frozen=True)
class ColumnsUsed:
    """What was read from one table. A column without a name goes by its number."""

    table: str
    path: list[str]  # a folder's column may come first
    label: list[str]  # several are one-hot
    group: str | None
    available: list[str]

    def describe(self) -> str:
        roles = {"paths": self.path, "labels": self.label, "groups": [self.group] if self.group else []}
        used = [f"{role} from {listed(names, quoted=True)}" for role, names in roles.items() if names]
        return f"Columns used in {self.table}: {'; '.join(used)}."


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
    tables: list[ColumnsUsed] = field(default_factory=list)
    held_out: set[Hashable] = field(default_factory=set)  # the identities of images in a table's other part
    obstacles: list[str] = field(default_factory=list)  # why tables found in a folder gave no labels
    typed: bool = False  # whether one source's labels are text from a table, which may hold slips

    @property
    def classes(self) -> set[str]:
        return set(filter(None, self.labels))

    def class_keys(self) -> dict[Hashable, str]:
        """The `class_key` of each labelled image, by its identity."""
        pairs = zip(self.items, self.labels, strict=True)
        return {item.identity: class_key(label) for item, label in pairs if label}

    def raise_obstacles(self) -> None:
        """If there are too few classes to learn from, and a table in a folder is the cause, say so."""
        if self.obstacles and len(self.classes) < 2:
            raise InputError(self.obstacles[0])

    def absorb(self, other: "Collection") -> None:
        """Take over all that `other` knows, apart from its images."""
        self.notes += other.notes
        self.files |= other.files
        self.tables += other.tables
        self.held_out |= other.held_out
        self.obstacles += other.obstacles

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
