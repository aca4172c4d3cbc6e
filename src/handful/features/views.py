"""The table of fixed views. Each is a function of one prepared image, imported when first used."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np


@dataclass(frozen=True)
class FixedView:
    function: str  # "module:name" in this package; takes the image, and a size if the view has one
    default_size: int | None = None
    version: int | None = None  # for views slow enough to cache; raise it when the values change

    def __call__(self, image: "np.ndarray", size: int | None = None) -> "np.ndarray":
        sizes = () if self.default_size is None else (size or self.default_size,)
        values: np.ndarray = resolve_name(f"handful.features.{self.function}")(image, *sizes)
        return values


FIXED_VIEWS = {
    "pixels": FixedView("pixels:pixels", default_size=32),
    "smooth-pixels": FixedView("pixels:smooth_pixels", default_size=32),
    "centred-pixels": FixedView("centred:centred_pixels", default_size=32),
    "levels": FixedView("pixels:band_levels"),
    "hog": FixedView("shape:hog", default_size=64),
    "scene": FixedView("scene_views:whole", version=1),
    "scene-315": FixedView("scene_views:reduced", version=1),
}
