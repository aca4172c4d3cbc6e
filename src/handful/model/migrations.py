"""Brings the description in an earlier model file up to today's format, one version at a time.

A step sees plain JSON, in which each array is its tensor's name. It uses none of today's structures, so that
it stays right when they change.
"""

from collections.abc import Callable
from typing import Any

Description = dict[str, Any]


def _from_format_1(model: Description) -> None:
    fusion, single_view = model.pop("fusion"), model.pop("single_view")
    if fusion is None:
        model["head"] = {"type": "single-view", "view": model["recipe"]["features"], **single_view}
    else:
        model["head"] = {"type": "fusion", **fusion}
        for term in fusion["terms"].values():
            term["kernel"], term["dual_coef"] = term.pop("similarity"), term.pop("coefficients")
            term["kernel"]["gamma"] = term["kernel"].pop("sharpness")
        model["shares"] = _shares_by_key(
            model["shares"], list(fusion["terms"]), model["extractor"]["backbones"]
        )
    model["calibration"]["temperature"] = 1 / model["calibration"].pop("factor")
    model["novelty"], model["shift"] = _novelty_from(model.pop("familiarity")), None
    model["preparation"]["legacy_reading"] = True


def _novelty_from(familiarity: Description) -> Description:
    """Format 1 had one detector, of the distance and, where it could be learned, the weakness."""
    weights = {name: weight for name, weight in (("distance", 1.0), ("weakness", 0.6)) if familiarity[name]}
    return {
        "references": familiarity["views"],
        "subspaces": {},
        "residual_weights": {},
        "templates": None,
        "usual": {name: familiarity[name] for name in weights},
        "detectors": [{"weights": weights, "limit": familiarity["limit"]}],
    }


def _shares_by_key(shown: dict[str, float], keys: list[str], backbones: Description) -> dict[str, float]:
    """Format 1 kept shares under the names that users see, where two backbones could collide."""

    def share(key: str) -> float:
        role, colon, view = key.partition(":")
        return shown[f"{backbones[role]['name'].rpartition('/')[2]}: {view}" if colon else key]

    return {key: share(key) for key in sorted(keys, key=share, reverse=True)}


# Each step changes, in place, a description of the format that it is listed under into one of the next.
STEPS: dict[int, Callable[[Description], None]] = {1: _from_format_1}


def migrate(description: Description, version: int, target: int) -> Description:
    for step in range(version, target):
        STEPS[step](description)
    return description
