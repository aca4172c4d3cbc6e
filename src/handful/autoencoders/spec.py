"""What to train: the kind of encoder, its shape and its settings. Imports nothing heavy."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, get_args, get_origin

import msgspec
from msgspec import Meta

from handful.errors import InputError

Kind = Literal["plain", "dae", "sparse", "cae", "cae-h", "gae", "rbm"]
Columns = Literal["one", "per-class"]
ScalingRule = Literal["auto", "shared", "per-feature"]
Count = Annotated[int, Meta(ge=1)]
# The upper bounds turn away infinity and NaN.
Weight = Annotated[float, Meta(ge=0, le=1e9)]
Positive = Annotated[float, Meta(gt=0, le=1e9)]


class EncoderSpec(msgspec.Struct, frozen=True):
    """An encoder's recipe. `hidden` holds one size per layer, for each column."""

    kind: Kind
    columns: Columns = "one"
    hidden: Annotated[tuple[Count, ...], Meta(min_length=1)] = (256,)
    scaling: ScalingRule = "auto"
    max_steps: Count = 5000
    batch_size: Count = 128
    learning_rate: Positive | None = None
    tolerance: Weight = 0.01
    precision: Literal["auto", "float32"] = "auto"
    tied: bool = True
    corruption: Literal["masking", "gaussian"] = "masking"
    noise: Weight = 0.5
    prior: Literal["l1", "student-t"] = "l1"
    sparsity: Weight = 0.1
    contraction: Weight = 0.1
    gamma: Weight = 1.0
    mu: Annotated[float, Meta(ge=-1e9, le=1e9)] = 0.1
    sigma: Positive = 0.1
    draws: Count = 4
    visible: Literal["auto", "sampled", "mean"] = "auto"


TRAINING_SETTINGS = ("scaling", "max_steps", "batch_size", "learning_rate", "tolerance", "precision")
MODEL_SETTINGS: dict[str, tuple[str, ...]] = {
    "plain": ("tied",),
    "dae": ("tied", "corruption", "noise"),
    "sparse": ("tied", "prior", "sparsity"),
    "cae": ("tied", "contraction"),
    "cae-h": ("tied", "contraction", "gamma", "sigma", "draws"),
    "gae": ("tied", "contraction", "mu", "sigma", "draws"),
    "rbm": ("visible",),
}
PENALTY_WEIGHTS = ("sparsity", "contraction", "gamma", "mu")


def parse_encoder(
    encoder: str | None,
    columns: str | None,
    hidden: Sequence[int] | None,
    settings: Mapping[str, str | float | bool],
) -> EncoderSpec | None:
    """Check an encoder's options, given as values or as text. None stands for no encoder."""
    if encoder is None or encoder == "none":
        if columns is not None or hidden is not None or settings:
            option = "columns" if columns is not None else "hidden" if hidden is not None else "set"
            raise InputError(f"--{option} applies only to an encoder; choose one with --encoder.")
        return None
    if encoder not in MODEL_SETTINGS:
        raise InputError(f"There is no encoder {encoder!r}; choose from none, {', '.join(MODEL_SETTINGS)}.")

    allowed = MODEL_SETTINGS[encoder] + TRAINING_SETTINGS
    values: dict[str, object] = {}
    for given, value in settings.items():
        name = "contraction" if given == "lambda" else given.replace("-", "_")
        if name not in allowed:
            raise InputError(f"The {encoder} encoder has no setting {given!r}; it has {', '.join(allowed)}.")
        if name in values:
            raise InputError(f"The setting {name} is given twice.")
        values[name] = _plain(value)
    if columns is not None:
        values["columns"] = columns
    if hidden is not None:
        values["hidden"] = tuple(map(_plain, hidden))

    spec = EncoderSpec(kind=_checked("kind", encoder), **{k: _checked(k, v) for k, v in values.items()})
    if spec.kind == "dae" and spec.corruption == "masking" and spec.noise >= 1:
        raise InputError(
            f"noise is the share of inputs that are masked, so it must be below 1: {spec.noise}."
        )
    return spec


def _plain(value: object) -> object:
    """Search grids hold NumPy's numbers, which msgspec does not take."""
    return value.tolist() if hasattr(value, "tolist") else value


def _checked(name: str, value: object) -> Any:
    expected = {field.name: field.type for field in msgspec.structs.fields(EncoderSpec)}[name]
    try:
        return msgspec.convert(value, expected, strict=False)
    except msgspec.ValidationError as error:
        advice = f"choose from {', '.join(get_args(expected))}" if get_origin(expected) is Literal else error
        raise InputError(f"{name} cannot be {value!r}: {advice}.") from error
