"""The views that counted, in everyday words."""

from collections.abc import Mapping
from typing import NamedTuple

LEAST_SHARE = 0.02

_FIXED = {
    "colour": "The mix of colours or grey levels",
    "edges": "The directions of edges",
    "texture": "Fine texture",
    "levels": "The brightness of each band",
    "central detail": "Outlines near the centre",
    "mirrored shape": "Shape, facing either way",
    "upright shape": "Shape, centred and straightened",
    "aligned shape": "Shape, at any angle",
    "pixels": "The pixels themselves",
    "smooth-pixels": "The pixels, lightly blurred",
    "centred-pixels": "The pixels, centred on the object",
    "hog": "Outlines and where they lie",
    "scene": "Colour, edges and texture",
    "scene-315": "Colour, edges and texture",
    "backbone": "What a pretrained network sees",
    "token": "What the image shows as a whole",
}
_DEPTHS = {"shallow": "simple patterns", "middle": "small parts", "deep": "larger parts", "last": "objects"}
_POOLINGS = {"mean": "The amount of {}", "deviation": "The variety of {}", "grid": "The layout of {}"}


class View(NamedTuple):
    meaning: str
    name: str  # as the commands print it
    share: float


def described(shares: Mapping[str, float]) -> list[View]:
    """The largest share first. Small ones are added up in a last row."""
    ranked = sorted(shares.items(), key=lambda pair: -pair[1])
    views = [View(_meaning(name), name, share) for name, share in ranked if share >= LEAST_SHARE]
    rest = sum(share for _, share in ranked[len(views) :])
    return [*views, View("Other views", "", rest)] if rest >= 0.005 else views


def _meaning(name: str) -> str:
    view = name.rpartition(": ")[2]
    depth, _, pooling = view.partition(" ")
    if depth in _DEPTHS and pooling in _POOLINGS:
        return _POOLINGS[pooling].format(_DEPTHS[depth])
    return _FIXED.get(view, view.capitalize())
