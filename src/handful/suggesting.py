"""The Python form of `handful suggest`."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from sklearn.utils.validation import check_is_fitted

from handful.analysis.suggestions import Suggestion, propose
from handful.classifier import ImageClassifier, PathLike, RandomState, seed_of, warn_of_unreadable
from handful.datasets.columns import ColumnNames
from handful.features.machine import Machine
from handful.model.storage import load_model
from handful.report.suggestions import check_new_table, write_proposal
from handful.runtime.threads import thread_limit
from handful.training.recipes import make_recipe


def suggest(
    pool: Any,
    model: ImageClassifier | PathLike | None = None,
    n: int = 20,
    output: PathLike | None = None,
    *,
    random: bool = False,
    effort: str | None = None,
    pretrained: bool = True,
    backbone: PathLike | None = None,
    features: str | None = None,
    encoder: str | None = None,
    columns: str | None = None,
    hidden: int | Sequence[int] | None = None,
    settings: Mapping[str, str | float | bool] | None = None,
    crop: int | None = None,
    size: int | None = None,
    bands: str | None = None,
    label_column: str | None = None,
    group_column: str | None = None,
    random_state: RandomState = 0,
    device: str = "auto",
    threads: int | None = None,
    cache: bool = True,
) -> list[Suggestion]:
    """The `n` images of `pool` that are most worth labelling, as `handful suggest` picks them.

    Parameters
    ----------
    pool : folders, tables, data frames, archives, paths, arrays or PIL images
    model : fitted ImageClassifier or path, optional
    n : int, default=20
    output : path, optional
        A new .csv or .xlsx table to write, with a page of thumbnails beside it. Give the filled-in table
        to `fit`: its `label_origin` column keeps the error estimate honest.
    random : bool, default=False
        True draws all `n` at random from the whole pool, as an audit for `ImageClassifier.count`.
    effort, pretrained, backbone, features, encoder, columns, hidden, settings, crop, size, bands
        As for `ImageClassifier`. A model brings its own.
    label_column, group_column, random_state, device, threads, cache
        As for `ImageClassifier`.

    Returns
    -------
    list of Suggestion
        Each has `path`, `index` (its place in the pool), `guess`, `reason` and `origin`.

    Examples
    --------
    >>> from sklearn.datasets import load_digits
    >>> images = (load_digits().images[:50] * 15).astype("uint8")
    >>> len(suggest(images, n=8, pretrained=False))
    8
    """
    recipe = make_recipe(
        effort=effort,
        pretrained=pretrained,
        backbone=backbone,
        features=features,
        encoder=encoder,
        columns=columns,
        hidden=hidden,
        settings=settings,
        crop=crop,
        size=size,
        bands=bands,
        seed=seed_of(random_state),
    )
    machine = Machine.of(device, backbone, cache)
    if output is not None:
        check_new_table(Path(output))
    if model is None or isinstance(model, str | os.PathLike):
        fitted = None if model is None else load_model(Path(model))
    else:
        check_is_fitted(model)
        fitted = model._model
        if backbone is None and (local_copy := model._machine().local_copy):
            machine = Machine.of(device, local_copy, cache)
    names = ColumnNames(label_column, group_column)
    with thread_limit(threads):
        proposal = propose(pool, fitted, n, recipe, machine, names, random=random)
    if output is not None:
        write_proposal(proposal, Path(output))
    warn_of_unreadable(proposal.unreadable)
    return proposal.suggestions
