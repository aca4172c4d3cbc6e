"""The options that say how a model is fitted, which `fit`, `suggest` and `label` all take."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from handful.cli import options
from handful.errors import InputError
from handful.features.registry import standalone_views
from handful.model.recipe import Recipe
from handful.training.recipes import EFFORTS, make_recipe


def takes_recipe(command: Callable[..., None]) -> Callable[..., None]:
    """Put all recipe options in place of the command's `recipe`. It may list some again, to see them too."""
    own = inspect.signature(command).parameters
    shared = inspect.signature(_recipe_of).parameters

    @functools.wraps(command)
    def with_recipe(**given: Any) -> None:
        recipe = _recipe_of(**{name: given[name] for name in shared})
        command(recipe=recipe, **{name: value for name, value in given.items() if name in own})

    merged: dict[str, inspect.Parameter] = {}
    for name, parameter in own.items():
        merged |= shared if name == "recipe" else {name: parameter}
    with_recipe.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in merged.values()]
    )
    with_recipe.__annotations__ = {name: parameter.annotation for name, parameter in merged.items()}
    return with_recipe


def _recipe_of(
    effort: Annotated[str | None, typer.Option(metavar="|".join(EFFORTS), help="Default: normal.")] = None,
    pretrained: options.Pretrained = True,
    backbone: options.Backbone = None,
    crop: options.Crop = None,
    size: options.Size = None,
    bands: options.Bands = None,
    features: Annotated[
        str | None,
        typer.Option(metavar="NAME", help=f"One view and a logistic head: {', '.join(standalone_views())}."),
    ] = None,
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME", help="none, plain, dae, sparse, cae, cae-h, gae or rbm.")
    ] = None,
    columns: Annotated[str | None, typer.Option(metavar="one|per-class", help="Encoders to train.")] = None,
    hidden: Annotated[str | None, typer.Option(metavar="400,300", help="The encoder's layer sizes.")] = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="NAME=VALUE", help="Any other setting of the encoder."),
    ] = None,
    normal: Annotated[
        str | None, typer.Option(metavar="CLASS", help="The class without defects. It may be the only one.")
    ] = None,
    catch: Annotated[
        list[str] | None,
        typer.Option(
            metavar="CLASS=SHARE", help="Catch this share of a class, or of all `anomalous` images."
        ),
    ] = None,
    classes: Annotated[
        list[str] | None,
        typer.Option(
            "--class",
            metavar="NAME[=WORDS]",
            help="A class, and what it looks like. It implies --effort best.",
        ),
    ] = None,
    float32: Annotated[
        bool, typer.Option("--float32", help="Run the backbone in full precision, which is slower.")
    ] = False,
    seed: options.Seed = 0,
) -> Recipe:
    return make_recipe(
        effort=effort,
        pretrained=pretrained,
        backbone=backbone,
        features=features,
        encoder=encoder,
        columns=columns,
        hidden=None if hidden is None else _sizes(hidden),
        settings=_pairs(settings or []),
        crop=crop,
        size=size,
        bands=bands,
        seed=seed,
        float32=float32,
        normal=normal,
        catch=_shares(catch or []),
        classes=_words(classes or []),
    )


def _sizes(text: str) -> list[int]:
    try:
        return [int(size) for size in text.split(",")]
    except ValueError as error:
        raise InputError(f"--hidden takes layer sizes such as 400,300, not {text!r}.") from error


def _shares(goals: list[str]) -> dict[str, float]:
    shares = {}
    for goal in goals:
        name, _, share = goal.rpartition("=")
        problem = InputError(
            f"--catch takes CLASS=SHARE, such as crack=0.95, once for each class, not {goal!r}."
        )
        if not name or name in shares:
            raise problem
        try:
            shares[name] = float(share[:-1]) / 100 if share.endswith("%") else float(share)
        except ValueError as error:
            raise problem from error
    return shares


def _words(classes: list[str]) -> dict[str, str]:
    words = dict(each.partition("=")[::2] for each in classes)
    if len(words) < len(classes):
        raise InputError("--class names a class twice.")
    return words


def _pairs(settings: list[str]) -> dict[str, str]:
    pairs = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals or name in pairs:
            raise InputError(f"--set takes NAME=VALUE, once for each name, not {setting!r}.")
        pairs[name] = value
    return pairs
