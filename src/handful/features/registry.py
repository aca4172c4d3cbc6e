"""Every view, declared once. A new view is one function and one entry here. Imports nothing heavy.

A view's values are part of the model format, so a view that has been released never changes.
"""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

from handful.features.augmentations import CLOSER_AND_TURNED, FLIPS, IDENTITY, JITTER, SWAY, Augmentation

if TYPE_CHECKING:
    from numpy import ndarray

MAIN = "main"  # the role of the backbone that every pretrained recipe has, and that takes the first look
CLOSER = "closer"  # the same backbone at a larger size
SIGLIP_ROLE = "siglip"


class KernelSettings(NamedTuple):
    gamma: float = 1.0
    standardise: bool = True  # not for values that share one unit
    radial: bool = False  # for a few measurements, whose size matters and not only their direction


@dataclass(frozen=True, kw_only=True)
class View:
    name: str
    meaning: str  # the report's words for it
    version: int = 1  # part of its key in the cache
    cost: Literal["low", "high"] = "low"  # a costly view is cached, and takes three bands at a time
    kernel: KernelSettings = KernelSettings()  # noqa: RUF009 (immutable)
    augmentations: tuple[Augmentation, ...] = (IDENTITY,)
    family: str | None = None  # the views that the default recipe mixes it with; None if it has no part there
    standalone: bool = False  # offered as `--features`


@dataclass(frozen=True, kw_only=True)
class ImageView(View):
    """A function of one prepared image and, if the view has one, of a size."""

    function: str  # "module:name" in this package
    size: int | None = None  # the default side of its input
    is_picture: bool = False  # its values are (size, size, bands) pixels
    traceable: bool = True  # into a graph, and so into an exported file

    def __call__(self, image: "ndarray", size: int | None = None) -> "ndarray":
        sizes = () if self.size is None else (size or self.size,)
        values: ndarray = resolve_name(f"{__package__}.{self.function}")(image, *sizes)
        return values


@dataclass(frozen=True, kw_only=True)
class DerivedView(View):
    """A function of another view's rows and, if it has any, of its augmentations."""

    function: str
    source: ImageView

    def __call__(self, rows: "ndarray", augmentations: int = 1) -> "ndarray":
        """(n, augmentations, values)."""
        function = resolve_name(f"{__package__}.{self.function}")
        plain = self.augmentations == (IDENTITY,)
        values: ndarray = (
            function(rows)[:, None] if plain else function(rows, self.augmentations[:augmentations])
        )
        return values


@dataclass(frozen=True, kw_only=True)
class BackboneView(View):
    """One output of a backbone's single pass. Each backbone of a model has it, under its own key."""

    pooling: Literal["token", "mean", "deviation", "grid"]
    depth: float = 1.0  # of the layer, as a share of the network's
    cost: Literal["low", "high"] = "high"
    augmentations: tuple[Augmentation, ...] = CLOSER_AND_TURNED
    family: str | None = "backbone"

    def key(self, role: str = MAIN) -> str:
        return f"{role}:{self.name}"


@dataclass(frozen=True, kw_only=True)
class JoinedView(View):
    """Views of the main backbone, side by side."""

    parts: tuple[BackboneView, ...]


@dataclass(frozen=True, kw_only=True)
class WordedView(View):
    """The output of a backbone that shares its space with a text tower."""

    source: BackboneView

    def key(self, role: str) -> str:
        return f"{role}:{self.name}"


Focus = Literal["flaw", "subject"]  # what normal images lack, or what stands out within its own image


@dataclass(frozen=True, kw_only=True)
class DetailView(View):
    """A function of an image's patches, and of where among them the focus lies."""

    function: str  # a method of a `Look` in `detail.views`
    weights: dict[Focus, float]  # its part of the kernel, under each focus that computes it


def _detail(name: str, meaning: str, kernel: KernelSettings | None = None, **weights: float) -> DetailView:
    return DetailView(
        name=name,
        meaning=meaning,
        function=name.replace(" ", "_").replace("-", "_"),
        kernel=kernel or KernelSettings(),
        weights=cast(dict[Focus, float], weights),
    )


def _shape(name: str, meaning: str, function: str, augmentations: tuple[Augmentation, ...]) -> DerivedView:
    return DerivedView(
        name=name,
        meaning=meaning,
        function=f"shape:{function}",
        source=SKETCH,
        augmentations=augmentations,
        kernel=KernelSettings(gamma=2.0, standardise=False),
        family=name,
    )


def _picture(name: str, meaning: str, function: str) -> ImageView:
    return ImageView(name=name, meaning=meaning, function=function, size=32, is_picture=True, standalone=True)


def _scene_part(name: str, meaning: str) -> DerivedView:
    return DerivedView(
        name=name, meaning=meaning, function=f"scene_parts:{name}", source=SCENE, family="scene"
    )


def _layer(
    name: str, meaning: str, depth: float, pooling: Literal["mean", "deviation", "grid"]
) -> BackboneView:
    return BackboneView(name=name, meaning=meaning, depth=depth, pooling=pooling)


# The order is that of the default recipe's families, and of the views within each.
_DECLARED = (
    TOKEN := BackboneView(name="token", meaning="What the image shows as a whole", pooling="token"),
    SHALLOW_MEAN := _layer("shallow mean", "The amount of simple patterns", 0.25, "mean"),
    MIDDLE_MEAN := _layer("middle mean", "The amount of small parts", 0.5, "mean"),
    _layer("middle deviation", "The variety of small parts", 0.5, "deviation"),
    _layer("middle grid", "The layout of small parts", 0.5, "grid"),
    DEEP_MEAN := _layer("deep mean", "The amount of larger parts", 0.75, "mean"),
    _layer("deep grid", "The layout of larger parts", 0.75, "grid"),
    _layer("last deviation", "The variety of objects", 1.0, "deviation"),
    _layer("last grid", "The layout of objects", 1.0, "grid"),
    CLASS_NAMES := WordedView(name="class names", meaning="How well each class's name fits", source=TOKEN),
    SKETCH := ImageView(name="sketch", meaning="The image as a small grey square", function="shape:sketch"),
    TINT := ImageView(name="tint", meaning="The rough layout of colours", function="pixels:tint"),
    _picture("pixels", "The pixels themselves", "pixels:pixels"),
    _picture("smooth-pixels", "The pixels, lightly blurred", "pixels:smooth_pixels"),
    _picture("centred-pixels", "The pixels, centred on the object", "centred:centred_pixels"),
    ImageView(
        name="hog", meaning="Outlines and where they lie", function="shape:hog", size=64, standalone=True
    ),
    SCENE := ImageView(
        name="scene",
        meaning="Colour, edges and texture",
        function="scene_parts:whole",
        traceable=False,
        cost="high",
        standalone=True,
    ),
    ImageView(
        name="scene-315",
        meaning="Colour and edges",
        function="scene_parts:reduced",
        traceable=False,
        cost="high",
        standalone=True,
    ),
    COLOUR := _scene_part("colour", "The mix of colours or grey levels"),
    EDGES := _scene_part("edges", "The directions of edges"),
    TEXTURE := _scene_part("texture", "Fine texture"),
    LEVELS := ImageView(
        name="levels",
        meaning="The brightness of each band",
        function="pixels:band_levels",
        family="scene",
        standalone=True,
    ),
    GRAIN := DerivedView(
        name="grain", meaning="The strength of edges at several scales", function="shape:grain", source=SKETCH
    ),
    _shape("central detail", "Outlines near the centre", "central_detail", JITTER),
    _shape("mirrored shape", "Shape, facing either way", "mirrored_shape", SWAY),
    _shape("upright shape", "Shape, centred and straightened", "upright_shape", JITTER),
    _shape("aligned shape", "Shape, at any angle", "aligned_shape", FLIPS),
    ANOMALY := _detail("anomaly", "How far the oddest patches lie from normal ones", flaw=0),
    _detail("flaw", "What the abnormal part shows", flaw=1.5),
    _detail("flaw texture", "The texture of the abnormal part", flaw=1.5),
    _detail("flaw variety", "The variety within the abnormal part", flaw=1.5),
    _detail("flaw change", "How that part differs from normal", flaw=1),
    _detail("flaw peak", "The most abnormal spot", flaw=2),
    _detail(
        "flaw extent", "The size and shape of the abnormal part", KernelSettings(0.4, radial=True), flaw=1.5
    ),
    _detail("subject", "What stands out from its surroundings", subject=1.5),
    _detail("subject texture", "The texture of what stands out", subject=0.5),
    _detail("close-up", "A close-up of the spot, as a whole", flaw=1, subject=1),
    _detail("close-up texture", "Small parts in the close-up", flaw=1, subject=1),
    _detail("close-up parts", "Larger parts in the close-up", flaw=1, subject=1),
    _detail("close-up variety", "The variety within the close-up", flaw=1, subject=1),
    _detail("close-up colour", "The colours in the close-up", subject=1),
    JoinedView(
        name="backbone",
        meaning="What a pretrained network sees",
        parts=(TOKEN, SHALLOW_MEAN, MIDDLE_MEAN, DEEP_MEAN),
        standalone=True,
    ),
)
VIEWS: dict[str, View] = {view.name: view for view in _DECLARED}
ALWAYS_EXTRACTED = (SKETCH, TINT)  # the shape views and the data checks start from these


def backbone_views() -> list[BackboneView]:
    return [view for view in VIEWS.values() if isinstance(view, BackboneView)]


def detail_views(focus: Focus) -> list[DetailView]:
    return [view for view in VIEWS.values() if isinstance(view, DetailView) and focus in view.weights]


def standalone_views() -> list[str]:
    return [view.name for view in VIEWS.values() if view.standalone]


def look_up(key: str) -> tuple[str, View]:
    """The role of the backbone that a key belongs to ("" for none), and the key's view."""
    role, _, name = key.rpartition(":")
    return role, VIEWS[name]
