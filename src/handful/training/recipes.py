"""Turns the user's options into a recipe. Imports nothing heavy."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any

import msgspec

from handful.autoencoders.spec import parse_encoder
from handful.errors import InputError
from handful.features.registry import VIEWS, ImageView, JoinedView, standalone_views
from handful.model.recipe import Recipe
from handful.runtime.settings import LARGEST_CROP, LARGEST_SIZE, whole_number

EFFORTS = ("fast", "normal", "best")


def make_recipe(
    *,
    effort: str | None = None,
    pretrained: bool = True,
    backbone: object = None,
    features: str | None = None,
    encoder: str | None = None,
    columns: str | None = None,
    hidden: int | Sequence[int] | None = None,
    settings: Mapping[str, str | float | bool] | None = None,
    crop: int | None = None,
    size: int | None = None,
    bands: str | None = None,
    seed: int = 0,
    normal: object = None,
    catch: Mapping[Any, object] | None = None,
    classes: Iterable[object] | Mapping[Any, object] | None = None,
    teacher: bool = False,
    float32: bool = False,
) -> Recipe:
    """Check the options together. One that does not apply to the recipe is an error, never ignored."""
    if effort not in (None, *EFFORTS):
        raise InputError(f"--effort cannot be {effort!r}; choose from {', '.join(EFFORTS)}.")
    if features not in (None, *standalone_views()):
        raise InputError(f"--features cannot be {features!r}; choose from {', '.join(standalone_views())}.")
    if not isinstance(bands, str | None):
        raise InputError(f'bands must be text such as "4,3,2", not {bands!r}.')
    spec = parse_encoder(
        encoder, columns, [int(hidden)] if isinstance(hidden, int | Integral) else hidden, settings or {}
    )

    worded = () if classes is None else _words(classes)
    if worded and effort is None and features is None:
        effort = "best"

    view = None if features is None else VIEWS[features]
    fusion = view is None
    wants_backbone = isinstance(view, JoinedView) or (fusion and pretrained)
    sized = wants_backbone or (isinstance(view, ImageView) and view.size is not None)
    for misplaced, message in (
        (fusion and encoder is not None, "--encoder works on one view; choose it with --features."),
        (not fusion and effort is not None, "--effort applies to the default recipe, not to --features."),
        (wants_backbone and not pretrained, "--features backbone cannot be used with --no-pretrained."),
        (backbone is not None and not wants_backbone, "--backbone does not apply: this recipe uses none."),
        (float32 and not wants_backbone, "--float32 does not apply: this recipe uses no backbone."),
        (size is not None and not sized, "--size does not apply: this recipe has no view with a set size."),
        (
            worded and not (effort == "best" and pretrained),
            "--class needs --effort best, which can read words.",
        ),
        (effort == "best" and not pretrained, "--effort best adds backbones, which --no-pretrained forbids."),
        (
            normal is not None and not (fusion and pretrained),
            "--normal needs the default recipe, with its backbone.",
        ),
    ):
        if misplaced:
            raise InputError(message)
    recipe = Recipe(
        effort or "normal",
        bool(pretrained),
        features,
        spec,
        None if crop is None else whole_number("crop", crop, 1, LARGEST_CROP),
        None if size is None else whole_number("size", size, 32 if wants_backbone else 1, LARGEST_SIZE),
        bands,
        whole_number("seed", seed, 0, 2**32 - 1),
        None if normal is None else _class_name(normal),
        _shares({} if catch is None else catch),
        worded,
        float32=bool(float32),
    )
    return with_teacher(recipe) if teacher else recipe


def with_teacher(recipe: Recipe) -> Recipe:
    if recipe.features or recipe.normal or recipe.effort == "fast" or not recipe.pretrained:
        raise InputError(
            "--teacher cannot be used with --features, --normal, --effort fast or --no-pretrained."
        )
    return msgspec.structs.replace(recipe, effort="best", teacher=True)


def _class_name(label: object) -> str:
    from handful.datasets.names import as_text, tidy

    if not (name := tidy(as_text(label) or "")):
        raise InputError(f"{label!r} is not the name of a class.")
    return name


def _words(classes: Iterable[object] | Mapping[Any, object]) -> tuple[tuple[str, str], ...]:
    from handful.datasets.names import class_key, tidy

    if isinstance(classes, str) or not isinstance(classes, Iterable):
        raise InputError(f"classes must be a list of names, or map them to words, not {classes!r}.")
    pairs = classes.items() if isinstance(classes, Mapping) else [(each, None) for each in classes]
    words = tuple((_class_name(label), tidy(str(text or ""))) for label, text in pairs)
    if len({class_key(name) for name, _ in words}) < len(words):
        raise InputError("--class names a class twice.")
    return words


def _shares(catch: Mapping[Any, object]) -> tuple[tuple[str, float], ...]:
    if not isinstance(catch, Mapping):
        raise InputError(f'catch must map classes to shares, as in {{"crack": 0.95}}, not {catch!r}.')
    shares = []
    for label, share in catch.items():
        if not isinstance(share, Real) or not 0 < float(share) < 1:
            raise InputError(
                f"--catch takes a share above 0 and below 1, such as 0.95, not {share!r}. "
                "No number of examples could promise all."
            )
        shares.append((_class_name(label), float(share)))
    return tuple(shares)


def check_takes_pool(recipe: Recipe) -> None:
    if recipe.features is not None and recipe.encoder is None:
        raise InputError("With --features, --unlabelled needs an --encoder.")
