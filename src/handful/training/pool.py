"""The unlabelled images that a recipe learns from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from handful.datasets import collect, iter_items
from handful.errors import InputError
from handful.features.extraction import extract
from handful.features.extractor import Extractor, Features
from handful.features.machine import Machine
from handful.images import Item
from handful.images.preparation import Preparation
from handful.model.recipe import Recipe
from handful.training.examples import Examples

# The fusion's cost grows with the cube of these; with more labels, a pool of that size adds little.
MOST_IMAGES = 1500
MOST_LABELLED_IMAGES = 1200


@dataclass(frozen=True)
class Pool:
    features: Features = field(default_factory=dict)  # empty if there is no image to use
    notes: list[str] = field(default_factory=list)
    unreadable: list[tuple[str, str]] = field(default_factory=list)


def unlabelled_items(inputs: Any) -> list[Item]:
    """Like `iter_items`, but a mistyped path is an error, and a folder's test/ part stays unseen."""
    if not isinstance(inputs, list | tuple):
        return (
            unlabelled_items([inputs]) if isinstance(inputs, str | os.PathLike) else list(iter_items(inputs))
        )
    items: list[Item] = []
    for source in inputs:
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        if path is not None and not path.exists():
            raise InputError(
                f"{source}: there is no such file or folder of unlabelled images; check the path."
            )
        items += collect([source], split="train").items if path and path.is_dir() else iter_items([source])
    return items


def read_pool(
    items: Sequence[Item],
    examples: Examples,
    recipe: Recipe,
    preparation: Preparation,
    extractor: Extractor,
    machine: Machine,
) -> Pool:
    """The features of the unlabelled images that are not also labelled, each once."""
    fusion, notes = recipe.features is None, []
    if not items:
        return Pool()
    if not fusion and recipe.encoder is None:
        return Pool(
            notes=[f"This recipe learns from labelled images only; left out without a label: {len(items)}."]
        )
    if fusion and len(examples.items) > MOST_LABELLED_IMAGES:
        return Pool(
            notes=[f"The unlabelled images are not used, since over {MOST_LABELLED_IMAGES:,} have labels."]
        )
    if fusion and len(items) > MOST_IMAGES:
        notes.append(f"A random {MOST_IMAGES:,} of the {len(items):,} unlabelled images are read.")
        chosen = np.random.default_rng(recipe.seed).permutation(len(items))[:MOST_IMAGES]
        items = [items[row] for row in np.sort(chosen)]

    description = "Looking at the unlabelled images"
    extracted = extract(items, preparation, extractor, machine, description=description, needed=False)
    firsts = np.unique(np.vstack([examples.extracted.digests, extracted.digests]), axis=0, return_index=True)[
        1
    ]
    new = np.sort(firsts[firsts >= len(examples.items)]) - len(examples.items)
    return Pool(
        {name: values[new] for name, values in extracted.features.items()} if len(new) else {},
        [*notes, f"Unlabelled images used: {len(new)}."],
        extracted.left_out(items),
    )
