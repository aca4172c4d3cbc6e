"""A study's plan, as read from a TOML file."""

import itertools
import tomllib
from collections import Counter
from importlib.resources import files
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
from msgspec import Meta

from handful.autoencoders.spec import Count, EncoderSpec, parse_encoder
from handful.errors import InputError
from handful.features.registry import VIEWS, ImageView
from handful.model.recipe import Recipe
from handful.training.recipes import make_recipe

PRESETS = ("potapov", "yang-sun")
Name = Annotated[str, Meta(min_length=1)]
Value = str | float | bool


class Candidate(NamedTuple):
    """One point of a method's grid. `setting` names the swept values."""

    setting: str
    spec: EncoderSpec | None


class Method(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A recipe with a grid. Without `features` it is the default recipe of `handful fit`."""

    name: Name
    features: str | None = None
    size: Count | None = None
    encoder: str | None = None
    columns: str | None = None
    hidden: int | list[int | list[int]] = []
    set: dict[str, Value | Annotated[list[Value], Meta(min_length=1)]] = {}
    effort: str | None = None
    pretrained: bool = True
    baseline: str | None = None
    published: dict[str, float] = {}

    def recipe(self, crop: int | None, seed: int) -> Recipe:
        """The method as `handful fit` knows it, without its grid."""
        return make_recipe(
            effort=self.effort,
            pretrained=self.pretrained,
            features=self.features,
            encoder=self.encoder,
            size=self.size,
            crop=crop,
            seed=seed,
        )

    def candidates(self) -> list[Candidate]:
        hidden = [self.hidden] if isinstance(self.hidden, int) else self.hidden
        shapes = [[shape] if isinstance(shape, int) else shape for shape in hidden]
        axes = {name: values if isinstance(values, list) else [values] for name, values in self.set.items()}
        found = []
        for shape, values in itertools.product(shapes or [[]], itertools.product(*axes.values())):
            settings = dict(zip(axes, values, strict=True))
            swept = [f"hidden={','.join(map(str, shape))}"] if len(shapes) > 1 else []
            swept += [f"{name}={_text(value)}" for name, value in settings.items() if len(axes[name]) > 1]
            found.append(
                Candidate(
                    " ".join(swept),
                    parse_encoder(self.encoder, self.columns, shape if shapes else None, settings),
                )
            )
        return found


class Experiment(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Methods that are compared on the same draws from one data set."""

    name: Name
    methods: Annotated[list[Method], Meta(min_length=1)] = msgspec.field(name="method")
    about: str = ""
    data: str | None = None
    sizes: list[Count] = []
    per_class: list[Count] = []
    seeds: Count = 5
    crop: Count | None = None
    mask_centre: Annotated[float, Meta(ge=0, lt=1)] = 0
    diagnostics: bool = False

    def baseline_of(self, method: Method) -> str:
        return method.baseline or self.methods[0].name


class Plan(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`own_data` names the `data` whose experiments run on a folder that holds none of the named sets."""

    experiments: Annotated[list[Experiment], Meta(min_length=1)] = msgspec.field(name="experiment")
    title: str = "Study"
    own_data: str | None = None


def read_plan(name: str) -> Plan:
    """Read a preset, or the TOML file at this path."""
    source = files(__package__) / "presets" / f"{name}.toml" if name in PRESETS else Path(name)
    if not source.is_file():
        raise InputError(f"{name} is neither a plan file nor a preset; the presets are {', '.join(PRESETS)}.")
    try:
        plan = msgspec.convert(tomllib.loads(source.read_text(encoding="utf-8-sig")), Plan)
        _require_distinct([experiment.name for experiment in plan.experiments], "experiment")
        for experiment in plan.experiments:
            _check_experiment(experiment)
    except (OSError, ValueError, msgspec.ValidationError) as error:
        raise InputError(f"{name}: {error}") from error
    return plan


def _check_experiment(experiment: Experiment) -> None:
    if bool(experiment.sizes) == bool(experiment.per_class):
        raise InputError(f"the experiment {experiment.name!r} needs either sizes (totals) or per_class.")
    _require_distinct([str(size) for size in experiment.sizes + experiment.per_class], "size")
    _require_distinct([method.name for method in experiment.methods], "method")
    for method in experiment.methods:
        try:
            _check_method(method, experiment)
        except InputError as error:
            raise InputError(f"method {method.name!r}: {error}") from error


def _check_method(method: Method, experiment: Experiment) -> None:
    method.recipe(experiment.crop, seed=0)
    view = VIEWS.get(method.features or "")
    if experiment.mask_centre and not (isinstance(view, ImageView) and view.is_picture):
        raise InputError("mask_centre applies only to views of pixels.")
    if experiment.baseline_of(method) not in [other.name for other in experiment.methods]:
        raise InputError(f"its baseline {method.baseline!r} is not a method of this experiment.")
    _require_distinct([candidate.setting for candidate in method.candidates()], "setting")


def _require_distinct(names: list[str], what: str) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"the {what} {name!r} is listed twice.")


def _text(value: Value) -> str:
    return f"{value:g}" if isinstance(value, float) else str(value).lower()
