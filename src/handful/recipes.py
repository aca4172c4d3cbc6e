"""What to fit: the views, the head and the preprocessing that the user asked for. Imports nothing heavy."""

from collections.abc import Mapping, Sequence
from numbers import Integral

import msgspec

from handful.autoencoders.spec import EncoderSpec, parse_encoder
from handful.errors import InputError
from handful.features.views import FIXED_VIEWS

EFFORTS = ("fast", "normal", "best")
FEATURES = (*FIXED_VIEWS, "backbone")
LARGEST_SIZE = 1024
LARGEST_CROP = 4096


class Recipe(msgspec.Struct, frozen=True):
    """With `features`, one view and a logistic head, as in the papers; otherwise the fusion of many views."""

    effort: str = "normal"
    pretrained: bool = True
    features: str | None = None
    encoder: EncoderSpec | None = None
    crop: int | None = None
    size: int | None = None
    bands: str | None = None
    seed: int = 0

    def describe(self) -> str:
        if self.features is None:
            return f"fusion at {self.effort} effort{'' if self.pretrained else ', no pretrained backbone'}"
        if self.encoder is None:
            return f"{self.features}, then logistic regression"
        columns = ", one column per class" if self.encoder.columns == "per-class" else ""
        hidden = ",".join(map(str, self.encoder.hidden))
        return f"{self.features}, then {self.encoder.kind} ({hidden}{columns}), then logistic regression"


def make_recipe(
    *,
    effort: str | None = None,
    pretrained: bool = True,
    backbone: object = None,
    features: str | None = None,
    encoder: str | None = None,
    columns: str | None = None,
    hidden: Sequence[int] | None = None,
    settings: Mapping[str, str | float | bool] | None = None,
    crop: int | None = None,
    size: int | None = None,
    bands: str | None = None,
    seed: int = 0,
    has_unlabelled: bool = False,
) -> Recipe:
    """Check the options together. One that does not apply to the recipe is an error, never ignored."""
    if effort not in (None, *EFFORTS):
        raise InputError(f"--effort cannot be {effort!r}; choose from {', '.join(EFFORTS)}.")
    if features not in (None, *FEATURES):
        raise InputError(f"--features cannot be {features!r}; choose from {', '.join(FEATURES)}.")
    if not isinstance(bands, str | None):
        raise InputError(f'bands must be text such as "4,3,2", not {bands!r}.')
    spec = parse_encoder(
        encoder, columns, [int(hidden)] if isinstance(hidden, Integral) else hidden, settings or {}
    )

    fusion = features is None
    wants_backbone = features == "backbone" or (fusion and pretrained)
    sized = wants_backbone or (features in FIXED_VIEWS and FIXED_VIEWS[features].default_size is not None)
    for misplaced, message in (
        (fusion and encoder is not None, "--encoder works on one view; choose it with --features."),
        (not fusion and effort is not None, "--effort applies to the default recipe, not to --features."),
        (wants_backbone and not pretrained, "--features backbone cannot be used with --no-pretrained."),
        (backbone is not None and not wants_backbone, "--backbone does not apply: this recipe uses none."),
        (size is not None and not sized, "--size does not apply: this recipe has no view with a set size."),
        (effort == "best" and not pretrained, "--effort best adds backbones, which --no-pretrained forbids."),
        (has_unlabelled and not fusion and spec is None, "With --features, --unlabelled needs an --encoder."),
    ):
        if misplaced:
            raise InputError(message)
    return Recipe(
        effort or "normal",
        bool(pretrained),
        features,
        spec,
        None if crop is None else _whole_number("crop", crop, 1, LARGEST_CROP),
        None if size is None else _whole_number("size", size, 32 if wants_backbone else 1, LARGEST_SIZE),
        bands,
        _whole_number("seed", seed, 0, 2**32 - 1),
    )


def _whole_number(name: str, value: object, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= int(value) <= most:
        raise InputError(f"--{name} must be a whole number from {least} to {most}, not {value!r}.")
    return int(value)
