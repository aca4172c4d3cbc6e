"""Reads the labels that people gave to some of the images that are counted."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any

from handful.datasets import Collection, Origin
from handful.datasets.label_table import MARK_COLUMN
from handful.datasets.names import as_text
from handful.datasets.sources import add_up
from handful.datasets.spellings import merge_spellings
from handful.datasets.streams import read_tables
from handful.errors import InputError


@dataclass(frozen=True)
class Audit:
    """Images go by their identities or, as a Python caller may give them, by their places in the input."""

    drawn: dict[Hashable, str] = field(default_factory=dict)  # at random
    chosen: dict[Hashable, str] = field(default_factory=dict)  # true labels, but no sample of anything
    skipped: set[Hashable] = field(default_factory=set)  # drawn, and passed over by the labeller
    notes: list[str] = field(default_factory=list)

    def __contains__(self, key: Hashable) -> bool:
        return key in self.drawn or key in self.chosen or key in self.skipped


def read_audit(audit: Any, inputs: Any = ()) -> Audit:
    """`audit` is None, tables, data frames or labels by place. Its files may be in folders among `inputs`."""
    if audit is None:
        return Audit()
    by_place = isinstance(audit, Mapping) and all(isinstance(key, Integral) for key in audit)
    found = _of_places(audit) if by_place else _of_tables(read_tables(audit, inputs))
    if not found.drawn:
        raise InputError(
            "The audit has no labelled image that was drawn at random; chosen images and a model's guesses "
            "cannot stand in. Draw some with `handful suggest --random`, and fill in the label column."
        )
    return found


def _of_places(labels: Mapping[Any, Any]) -> Audit:
    texts, notes = merge_spellings([as_text(label) for label in labels.values()], [True] * len(labels))
    return Audit({int(place): text for place, text in zip(labels, texts, strict=True) if text}, notes=notes)


def _of_tables(tables: list[tuple[str, Collection]]) -> Audit:
    merged = add_up(tables)
    rows = zip(merged.items, merged.labels, merged.origins, strict=True)
    labels = {item.identity: label for item, label, origin in rows if label and origin is not Origin.GUESS}
    drawn = set().union(*(_drawn(table) for _, table in tables))
    notes = merged.notes
    if guesses := merged.origins.count(Origin.GUESS):
        notes.append(f"Rows of the audit left out as a model's guesses: {guesses:,}.")
    return Audit(
        {image: label for image, label in labels.items() if image in drawn},
        {image: label for image, label in labels.items() if image not in drawn},
        drawn - labels.keys(),
        notes,
    )


def _drawn(table: Collection) -> set[Hashable]:
    """The random rows up to the last that has a label or a mark. The rest were not yet reached."""
    rows = [
        (item, label or cells.get(MARK_COLUMN))
        for item, label, origin, cells in zip(
            table.items, table.labels, table.origins, table.columns, strict=True
        )
        if origin is Origin.RANDOM or (origin is None and label)
    ]
    reached = max((place + 1 for place, (_, answer) in enumerate(rows) if answer), default=0)
    return {item.identity for item, _ in rows[:reached]}
