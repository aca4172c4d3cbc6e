"""The unlabelled images that a recipe learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from handful.features.extraction import extract
from handful.features.extractor import Extractor, Features
from handful.features.machine import Machine
from handful.images import Item
from handful.images.preparation import Preparation
from handful.model.recipe import Recipe
from handful.training.examples import Examples, duplicates_among
from handful.trust.duplicates import duplicate_sets

# The fusion's cost grows with the cube of these; with more labels, a pool of that size adds little.
MOST_IMAGES = 1500
MOST_LABELLED_IMAGES = 1200


@dataclass(frozen=True)
class Pool:
    features: Features = field(default_factory=dict)  # empty if there is no image to use
    notes: list[str] = field(default_factory=list)
    unreadable: list[tuple[str, str]] = field(default_factory=list)

    def __len__(self) -> int:
        return max(map(len, self.features.values()), default=0)

    def take(self, rows: Sequence[int], note: str) -> "Pool":
        features = {key: values[list(rows)] for key, values in self.features.items()} if len(rows) else {}
        return Pool(features, [*self.notes, note], self.unreadable)


def used_note(count: int) -> str:
    return f"Unlabelled images used: {count:,}."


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
    digests = np.vstack([examples.extracted.digests, extracted.digests])
    firsts = np.unique(digests, axis=0, return_index=True)[1]
    new = np.sort(firsts[firsts >= len(examples.items)]) - len(examples.items)
    if fusion and len(new):  # twins would vouch for each other
        new = np.setdiff1d(
            new, [row for rows in duplicate_sets(duplicates_among(extracted)) for row in rows[1:]]
        )
    return Pool(
        {name: values[new] for name, values in extracted.features.items()} if len(new) else {},
        notes if len(new) else [*notes, used_note(0)],
        extracted.left_out(items),
    )
