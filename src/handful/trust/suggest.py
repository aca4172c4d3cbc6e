"""Says which images of a pool are most worth labelling, as a table to fill in and a page of thumbnails."""

import os
import warnings
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import count as count_from
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from handful import fusion_recipe
from handful.errors import InputError
from handful.extraction import SKETCH, TINT, Features, Machine, observe
from handful.images import Item, collect, iter_items
from handful.images.archives import StoredItem
from handful.images.sheets import is_table, read_sheets
from handful.model import Model
from handful.output import check_output
from handful.preparation import Preparation, learn_preparation
from handful.recipes import Recipe, make_recipe
from handful.report.likeness import Likeness
from handful.report.page import page_beside, write_page
from handful.report.pictures import thumbnail
from handful.storage import load_model
from handful.tables import write_table
from handful.trust.duplicates import duplicate_sets, find_duplicates
from handful.trust.suggest_bias import RANDOM, TYPICAL, UNFAMILIAR, UNSURE
from handful.trust.suggest_choice import choose, doubt_of, general_likeness

if TYPE_CHECKING:
    from handful.classifier import ImageClassifier, PathLike

COLUMNS = ("path", "label", "guess", "reason")
PAGE = "suggest.html"
POOL_IMAGES = 2000  # a larger pool is sampled, since each image costs a pass through the backbone
LABELLED_IMAGES = 500
MOST_SUGGESTIONS = 1000
THUMBNAIL_SIDE = 192


@dataclass(frozen=True)
class Suggestion:
    path: str
    index: int  # the image's place in the pool
    guess: str | None  # the model's likeliest class
    reason: str


@dataclass(frozen=True)
class Proposal:
    suggestions: list[Suggestion]
    items: list[Item]  # one for each suggestion
    preparation: Preparation
    classes: tuple[str, ...]
    unreadable: list[tuple[str, str]]
    notes: list[str]


def suggest(
    pool: Any,
    model: "ImageClassifier | PathLike | None" = None,
    n: int = 20,
    output: "PathLike | None" = None,
    *,
    pretrained: bool = True,
    backbone: "PathLike | None" = None,
    crop: int | None = None,
    bands: str | None = None,
    random_state: int = 0,
    device: str = "auto",
) -> list[Suggestion]:
    """The `n` images of `pool` that are most worth labelling, as `handful suggest` picks them.

    Parameters
    ----------
    pool : folders, tables, archives, paths, arrays or PIL images
    model : fitted ImageClassifier or path, optional
    output : path, optional
        A new .csv or .xlsx table to write, with a page of thumbnails beside it. Give the filled-in table
        to `fit`: its `reason` column keeps the error estimate honest.
    pretrained, backbone, crop, bands, random_state, device : optional
        As for `ImageClassifier`. A model brings its own settings for the first four.

    Returns
    -------
    list of Suggestion
        Each has `path`, `index` (its place in the pool), `guess` and `reason`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> images = (load_digits().images[:50] * 15).astype("uint8")
    >>> len(suggest(images, n=8, pretrained=False))
    8
    """
    recipe = make_recipe(pretrained=pretrained, backbone=backbone, crop=crop, bands=bands, seed=random_state)
    machine = Machine(device, None if backbone is None else os.fspath(backbone))
    if output is not None:
        check_new_table(Path(output))
    if model is None or isinstance(model, str | os.PathLike):
        fitted = None if model is None else load_model(Path(model))
    else:
        from sklearn.utils.validation import check_is_fitted

        check_is_fitted(model)
        fitted = model._model
        if backbone is None and (local_copy := model._machine().local_copy):
            machine = Machine(device, str(local_copy))
    proposal = propose(pool, fitted, n, recipe, machine)
    if output is not None:
        write_proposal(proposal, Path(output))
    for name, cause in proposal.unreadable:
        warnings.warn(f"Left out {name}: {cause}.", stacklevel=2)
    return proposal.suggestions


def propose(pool: Any, model: Model | None, count: int, recipe: Recipe, machine: Machine) -> Proposal:
    """Images that the model trained on or that a table in `pool` labels are skipped, with their copies."""
    if not isinstance(count, Integral) or not 1 <= count <= MOST_SUGGESTIONS:
        raise InputError(f"-n must be a whole number from 1 to {MOST_SUGGESTIONS}, not {count!r}.")
    if model is not None and recipe != Recipe(seed=recipe.seed):
        raise InputError("--no-pretrained, --crop and --bands do not apply: the model has its own settings.")
    if model is not None and machine.backbone and not (machine.local_copy and model.extractor.backbones):
        raise InputError("With a model, --backbone can only be a folder with a copy of the model's own.")
    if hasattr(pool, "__next__"):
        pool = list(pool)
    everything, labelled = list(iter_items(pool)), _labelled_in_tables(pool)
    places, notes = _sample(everything, labelled, recipe.seed)
    items = [everything[place] for place in places]
    preparation = model.preparation if model else learn_preparation(items, recipe.crop, recipe.bands)
    extractor = model.extractor if model else fusion_recipe.choose_extractor(recipe, preparation, machine)
    observed = observe(items, preparation, extractor, machine)

    training = set(map(bytes, model.training_digests)) if model else set()
    trained = np.array([bytes(digest) in training for digest in observed.digests])
    in_table = np.array([items[row].identity in labelled for row in observed.rows])
    done = trained | in_table
    skipped = done.copy()
    duplicates = find_duplicates(observed.digests, observed.features[SKETCH], observed.features[TINT])
    for rows in duplicate_sets(duplicates):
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
    picks = pick(observed.features, model, np.flatnonzero(~skipped), count, recipe.seed, covered)
    chosen = [places[observed.rows[row]] for row, _, _ in picks]
    return Proposal(
        [Suggestion(everything[at].name, at, *why[1:]) for at, why in zip(chosen, picks, strict=True)],
        [everything[at] for at in chosen],
        preparation,
        model.classes if model else (),
        [(items[row].name, cause) for row, cause in observed.unreadable.items()],
        notes,
    )


def pick(
    features: Features,
    model: Model | None,
    candidates: np.ndarray,
    count: int,
    seed: int = 0,
    covered: Sequence[int] = (),
) -> list[tuple[int, str | None, str]]:
    """The row, the guess and the reason of each image to label."""
    rows = np.arange(len(features[SKETCH]))
    if model is None:
        choices = choose(general_likeness(features), np.ones(len(rows)), candidates, count, seed, covered)
        return [(row, None, RANDOM if at_random else TYPICAL) for row, at_random in choices]

    probabilities, strangeness = model.judge(features)
    kernel, doubt = Likeness.of(model, features, rows).kernel, doubt_of(probabilities, strangeness)
    picks: list[tuple[int, str | None, str]] = []
    for row, at_random in choose(kernel, doubt, candidates, count, seed, covered):
        best, second = (model.classes[at] for at in np.argsort(-probabilities[row], kind="stable")[:2])
        reason = UNFAMILIAR if strangeness[row] > 1 else f"{UNSURE} {best} and {second}"
        picks.append((row, best, RANDOM if at_random else reason))
    return picks


def _labelled_in_tables(pool: Any) -> set[Hashable]:
    """Only a table's labels count. The folders of a pool may stand for anything, such as days."""
    labelled: set[Hashable] = set()
    for source in pool if isinstance(pool, list | tuple) else [pool]:
        path = Path(source) if isinstance(source, str | os.PathLike) else None
        if (
            path
            and is_table(path)
            and path.is_file()
            and any(sheet.header.label is not None for sheet in read_sheets(path))
        ):
            table = collect([source], split="train")
            labelled |= {
                item.identity for item, label in zip(table.items, table.labels, strict=True) if label
            }
    return labelled


def _sample(items: Sequence[Item], labelled: set[Hashable], seed: int) -> tuple[list[int], list[str]]:
    """The places of the images to look at. They stay the same from round to round, and so are cached."""
    firsts = {item.identity: place for place, item in reversed(list(enumerate(items)))}
    shuffled = np.random.default_rng(seed).permutation(sorted(firsts.values())).tolist()
    known = {firsts[identity] for identity in labelled if identity in firsts}
    new = [place for place in shuffled if place not in known]
    notes = [f"Chose among a random {POOL_IMAGES:,} of {len(new):,} images; another --seed takes others."]
    places = new[:POOL_IMAGES] + [place for place in shuffled if place in known][:LABELLED_IMAGES]
    return sorted(places), notes if len(new) > POOL_IMAGES else []


def unused_table() -> Path:
    names = (f"suggestions{f'-{number}' if number > 1 else ''}.csv" for number in count_from(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def check_new_table(path: Path) -> None:
    if os.path.lexists(path):
        raise InputError(f"{path} exists, and may hold labels, so it is never replaced. Choose another name.")
    check_output(path, inputs=(), suffixes=(".csv", ".xlsx"))


def write_proposal(proposal: Proposal, table: Path) -> Path:
    """Write the table and the page, and return the page's path."""
    rows = [
        (_path_from(table, item), "", each.guess or "", each.reason)
        for item, each in zip(proposal.items, proposal.suggestions, strict=True)
    ]
    pictures = [thumbnail(item, proposal.preparation, THUMBNAIL_SIDE) for item in proposal.items]
    check_new_table(table)
    write_table(table, COLUMNS, rows)
    page = page_beside(PAGE, table)
    write_page(
        PAGE,
        page,
        table=table.name,
        classes=proposal.classes,
        cards=zip(pictures, (Path(row[0]).name for row in rows), proposal.suggestions, strict=True),
        count=len(rows),
    )
    return page


def _path_from(table: Path, item: Item) -> str:
    """A table's relative paths start from its own folder, wherever `fit` is later run."""
    if item.path is None and not isinstance(item, StoredItem):
        raise InputError("A table can list only files. For images in memory, leave out `output`.")
    path = Path(item.name)
    if path.is_absolute():
        return item.name
    real, folder = path.parent.resolve() / path.name, table.parent.resolve()
    return (Path(os.path.relpath(real, folder)) if real.drive == folder.drive else real).as_posix()
