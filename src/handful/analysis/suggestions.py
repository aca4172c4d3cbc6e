"""Says which images of a pool are most worth labelling."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import msgspec
import numpy as np

from handful.analysis.selection import choose, doubt_of
from handful.analysis.similarity import Similarity, similarity_without_labels
from handful.datasets import Collection, Origin, iter_items, passed_over_note
from handful.datasets.columns import ColumnNames
from handful.datasets.streams import labelled_in_tables
from handful.errors import InputError, UnreadableImageError
from handful.features.extraction import extract, nothing_readable
from handful.features.extractor import Extractor, Features, view_values
from handful.features.machine import Machine
from handful.features.registry import SKETCH, look_up
from handful.heads.kernels import Kernel
from handful.images import Item
from handful.images.preparation import Preparation, learn_preparation
from handful.model import Model
from handful.model.recipe import Recipe
from handful.runtime.memory import within_budget
from handful.runtime.threads import single_threaded_libraries
from handful.training.examples import duplicates_among
from handful.training.pipeline import plan_extraction
from handful.trust.duplicates import duplicate_sets

POOL_IMAGES = 2000  # a larger pool is sampled, since each image costs a pass through the backbone
LABELLED_IMAGES = 500
MOST_SUGGESTIONS = 1000


@dataclass(frozen=True)
class Suggestion:
    path: str
    index: int  # the image's place in the pool
    guess: str | None  # the model's likeliest class
    reason: str
    origin: Origin


@dataclass(frozen=True)
class Proposal:
    suggestions: list[Suggestion]
    items: list[Item]  # one for each suggestion
    preparation: Preparation
    classes: tuple[str, ...]
    unreadable: list[tuple[str, str]]
    notes: list[str]
    is_audit: bool = False  # whether all were drawn at random from the whole pool


@single_threaded_libraries()
def propose(
    pool: Any,
    model: Model | None,
    count: int,
    recipe: Recipe,
    machine: Machine,
    columns: ColumnNames | None = None,
    *,
    random: bool = False,
) -> Proposal:
    """Images that the model trained on or that a table in `pool` labels are skipped, with their copies.

    A `random` sample skips nothing, since it must stand for the whole pool.
    """
    if not isinstance(count, Integral) or not 1 <= count <= MOST_SUGGESTIONS:
        raise InputError(f"-n must be a whole number from 1 to {MOST_SUGGESTIONS}, not {count!r}.")
    if model is not None and not _agrees(recipe, model):
        raise InputError(
            "The model has its own settings, and the options that say how to fit differ from them. "
            "Leave those options out."
        )
    if model is not None and machine.backbone and not (machine.local_copy and model.extractor.backbones):
        raise InputError("With a model, --backbone can only be a folder with a copy of the model's own.")
    if hasattr(pool, "__next__"):
        pool = list(pool)
    passed_over: list[str] = []
    everything = list(iter_items(pool, passed_over))
    if random:
        proposal = _drawn(everything, model, count, recipe)
    else:
        labelled = labelled_in_tables(pool, columns or ColumnNames())
        proposal = _chosen(everything, labelled, model, count, recipe, machine)
    if passed_over:
        proposal.notes.append(passed_over_note(passed_over))
    return proposal


def _agrees(recipe: Recipe, model: Model) -> bool:
    return recipe in (Recipe(seed=recipe.seed), msgspec.structs.replace(model.recipe, seed=recipe.seed))


def _drawn(everything: Sequence[Item], model: Model | None, count: int, recipe: Recipe) -> Proposal:
    """A uniform sample of the readable images, with no guess to sway whoever labels it."""
    # A stream apart from `_sample`'s, or else the images suggested for training would come up again.
    random = np.random.default_rng([recipe.seed, 1])
    shuffled = random.permutation(sorted(_first_places(everything).values())).tolist()
    if model is None:
        sample = [everything[place] for place in shuffled[:POOL_IMAGES]]
        preparation = learn_preparation(sample, recipe.crop, recipe.bands, recipe.size)
    else:
        preparation = model.preparation

    places: list[int] = []
    unreadable = []
    for place in shuffled:
        try:
            within_budget(partial(_prepared, everything[place], preparation), everything[place].name)
        except UnreadableImageError as error:
            unreadable.append((everything[place].name, str(error)))
            continue
        places.append(place)
        if len(places) == count:
            break
    if not places:
        raise nothing_readable("{}: {}.".format(*unreadable[0]) if unreadable else "")
    return Proposal(
        [Suggestion(everything[at].name, at, None, "drawn at random", Origin.RANDOM) for at in places],
        [everything[at] for at in places],
        preparation,
        model.classes if model else (),
        unreadable,
        [f"The pool has only {len(places):,} images."] if len(places) < count else [],
        is_audit=True,
    )


def _prepared(item: Item, preparation: Preparation) -> np.ndarray:
    return preparation.apply(preparation.read(item))


def _chosen(
    everything: Sequence[Item],
    labelled: set[Hashable],
    model: Model | None,
    count: int,
    recipe: Recipe,
    machine: Machine,
) -> Proposal:
    places, notes = _sample(everything, labelled, recipe.seed)
    items = [everything[place] for place in places]
    if model is None:
        preparation, extractor = plan_extraction(Collection(items, [None] * len(items)), recipe, machine)
    else:
        preparation, extractor = model.preparation, model.extractor
    extracted = extract(items, preparation, extractor, machine)

    trained = model.trained_on(extracted.digests) if model else np.zeros(len(extracted.rows), bool)
    in_table = np.array([items[row].identity in labelled for row in extracted.rows])
    done = trained | in_table
    skipped = done.copy()
    for rows in duplicate_sets(duplicates_among(extracted)):
        skipped[rows if done[rows].any() else rows[1:]] = True
    if skipped.all():
        raise InputError("Every readable image in the pool is labelled already. Give a pool with new images.")
    if done.any():
        notes.append(f"Skipped as already labelled: {done.sum():,}.")
    if (skipped & ~done).any():
        notes.append(f"Skipped as copies of other images: {(skipped & ~done).sum():,}.")
    if count > (~skipped).sum():
        notes.append(f"The pool has only {(~skipped).sum():,} images left to label.")

    covered = np.flatnonzero(in_table & ~trained).tolist()
    picks = list(
        _pick(extracted.features, extractor, model, np.flatnonzero(~skipped), count, recipe, covered)
    )
    chosen = [places[extracted.rows[row]] for row, *_ in picks]
    return Proposal(
        [Suggestion(everything[at].name, at, *why[1:]) for at, why in zip(chosen, picks, strict=True)],
        [everything[at] for at in chosen],
        preparation,
        model.classes if model else (),
        extracted.left_out(items),
        notes,
    )


def _pick(
    features: Features,
    extractor: Extractor,
    model: Model | None,
    candidates: np.ndarray,
    count: int,
    recipe: Recipe,
    covered: Sequence[int],
) -> Iterator[tuple[int, str | None, str, Origin]]:
    """The row, the guess, the reason and the origin of each image to label."""
    rows = np.arange(len(features[SKETCH.name]))
    if model is None:
        gram, doubt = _likeness(features, extractor, recipe.features), np.ones(len(rows))
    else:
        probabilities, novelty, *_ = model.scores(features)
        gram, doubt = Similarity.of(model, features, rows).gram, doubt_of(probabilities, novelty)

    for row, at_random in choose(gram, doubt, candidates, count, recipe.seed, covered):
        guess, reason = None, "typical of a part of the pool"
        if model is not None:
            guess, second = (model.classes[at] for at in np.argsort(-probabilities[row], kind="stable")[:2])
            unsure = f"chosen for the doubt between {guess} and {second}"
            reason = "unlike the images labelled so far" if novelty[row] > 1 else unsure
        if at_random:
            yield row, guess, "drawn at random, to measure the error", Origin.RANDOM
        else:
            yield row, guess, reason, Origin.CHOSEN


def _likeness(features: Features, extractor: Extractor, view: str | None) -> np.ndarray:
    """The kernel of the recipe's one `view`, or of all views."""
    if view is None:
        return similarity_without_labels(features, extractor)
    values = view_values(view, features)
    return Kernel.learn(values, *look_up(view)[1].kernel).gram(values)


def _first_places(items: Sequence[Item]) -> dict[Hashable, int]:
    return {item.identity: place for place, item in reversed(list(enumerate(items)))}


def _sample(items: Sequence[Item], labelled: set[Hashable], seed: int) -> tuple[list[int], list[str]]:
    """The places of the images to look at. They stay the same from round to round, and so are cached."""
    firsts = _first_places(items)
    shuffled = np.random.default_rng(seed).permutation(sorted(firsts.values())).tolist()
    known = {firsts[identity] for identity in labelled if identity in firsts}
    new = [place for place in shuffled if place not in known]
    notes = [f"Chose among a random {POOL_IMAGES:,} of {len(new):,} images; another --seed takes others."]
    places = new[:POOL_IMAGES] + [place for place in shuffled if place in known][:LABELLED_IMAGES]
    return sorted(places), notes if len(new) > POOL_IMAGES else []
