"""Writes one view of many images as a table or an NPZ file, for use in other tools."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

import numpy as np

from handful.datasets import Collection
from handful.features.batch import Batch
from handful.features.extractor import view_values
from handful.features.machine import Machine
from handful.features.streaming import map_items
from handful.model.recipe import Recipe
from handful.runtime.ownership import publishing_with_receipt
from handful.runtime.tables import write_table
from handful.training.pipeline import plan_extraction

Row = tuple[str, str, np.ndarray]  # an image's name, its label or "", and its values


def view_rows(
    collection: Collection, recipe: Recipe, machine: Machine, scheduler: str | None
) -> Iterator[np.ndarray | str]:
    """Yield each item's values, or else why it could not be read."""
    assert recipe.features is not None
    preparation, extractor = plan_extraction(collection, recipe, machine)
    return map_items(
        _view_batch, collection.items, recipe.features, Batch(preparation, extractor, machine), scheduler
    )


def _view_batch(name: str, batch: Batch) -> list[np.ndarray | str]:
    items, extracted = batch.items, batch.extract(lambda features: {name: view_values(name, features)})
    values = iter(extracted.features.get(name, ()))
    return [extracted.unreadable.get(row) or next(values) for row in range(len(items))]


def write_features(path: Path, view: str, rows: Iterable[Row]) -> None:
    """A CSV is written as the rows come; an NPZ holds `paths`, `labels` and `features`."""
    if path.suffix.lower() == ".npz":
        names, labels, values = zip(*rows, strict=True)
        with publishing_with_receipt(path) as scratch, scratch.open("wb") as file:
            np.savez(file, paths=np.array(names), labels=np.array(labels), features=np.stack(values))
        return
    remaining = iter(rows)
    first = next(remaining)
    header = ["path", "label", *(f"{view}_{index}" for index in range(len(first[2])))]
    # Through text, so that 0.1 in float32 is not written as 0.10000000149011612.
    cells: Iterable[list[str | float]] = (
        [name, label, *map(float, values.astype(str))] for name, label, values in chain([first], remaining)
    )
    write_table(path, header, cells)
