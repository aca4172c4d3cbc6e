"""From images that are not yet read to matrices of features, through the cache."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import msgspec
import numpy as np

from handful import progress
from handful.devices import resolve_device
from handful.errors import InputError, UnreadableImageError
from handful.features.backbone.runner import cache_key, runner_for
from handful.features.backbone.views import backbone_views, transformed
from handful.features.backbone.weights import DINOV2, Backbone, find_backbone
from handful.features.cache import FeatureCache
from handful.features.shape import sketch
from handful.features.views import FIXED_VIEWS
from handful.images import Item
from handful.images.geometry import resize
from handful.parallel import batched, map_in_threads
from handful.preparation import Preparation

Features = dict[str, np.ndarray]
SKETCH = "sketch"  # always extracted: the shape views and the data checks start from it
TINT = "tint"  # always extracted: 8 x 8 pixels in every band, since copies must agree in colour too
DIGEST_BYTES = 16
MAIN = "main"  # the key of the backbone that every pretrained recipe has


class Extractor(msgspec.Struct, frozen=True):
    """What to compute for an image. A backbone's views are named "<its key in `backbones`>:<view>"."""

    fixed: tuple[str, ...] = ()
    size: int | None = None
    backbones: dict[str, Backbone] = msgspec.field(default_factory=dict)

    @property
    def chosen_backbone(self) -> str | None:
        """The main backbone's name, unless it is the default or there is none."""
        main = self.backbones.get(MAIN)
        return None if main is None or main.name == DINOV2 else main.name


@dataclass(frozen=True)
class Machine:
    """Where the work is done. None of this is part of a model."""

    device: str = "auto"
    backbone: str | None = None  # a timm name or a folder, as the user gave it
    cache: FeatureCache = field(default_factory=FeatureCache)

    @property
    def local_copy(self) -> Path | None:
        folder = Path(self.backbone).expanduser() if self.backbone else None
        return folder if folder and folder.is_dir() else None

    @property
    def batch_size(self) -> int:
        return 8 if resolve_device(self.device) == "cpu" else 32


@dataclass(frozen=True)
class Observed:
    """The images that could be read, a row each, and why the others could not."""

    rows: np.ndarray  # each one's place among the items given
    digests: np.ndarray  # uint8 (n, 16), of the prepared pixels
    sizes: np.ndarray  # (n, 2), the rows and columns of the stored image
    formats: np.ndarray
    features: Features
    unreadable: dict[int, str]


def digest_of(image: np.ndarray) -> bytes:
    digest = hashlib.sha256(repr(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.digest()[:DIGEST_BYTES]


def describe(images: Sequence[np.ndarray], extractor: Extractor, machine: Machine, copy: int = 0) -> Features:
    """The features of prepared images, or of one transformed copy of each, as (n, ...) arrays by view."""
    images = [np.ascontiguousarray(transformed(image, copy)) for image in images]
    digests = [digest_of(image).hex() for image in images]

    def cached(key: str, compute: Callable[[list[np.ndarray]], list[Features]]) -> Features:
        found = {
            row: entry for row, digest in enumerate(digests) if (entry := machine.cache.get(key + digest))
        }
        if missing := [row for row in range(len(images)) if row not in found]:
            for row, entry in zip(missing, compute([images[row] for row in missing]), strict=True):
                machine.cache.put(key + digests[row], entry)
                found[row] = entry
        return {name: np.stack([found[row][name] for row in range(len(images))]) for name in found[0]}

    def fixed(name: str) -> Features:
        view = FIXED_VIEWS[name]
        if view.version is None:
            return {name: np.stack([view(image, extractor.size) for image in images])}
        key = f"{name}-{extractor.size}-v{view.version}-"
        return cached(key, lambda new: [{name: view(image, extractor.size)} for image in new])

    def pretrained(backbone: Backbone) -> Features:
        return cached(
            f"{cache_key(backbone)}-",
            lambda new: backbone_views(
                new, runner_for(backbone, resolve_device(machine.device), machine.local_copy), backbone.size
            ),
        )

    features = {
        SKETCH: np.stack([sketch(image) for image in images]),
        TINT: np.stack([resize(image, 8, 8) for image in images]),
    }
    for name in extractor.fixed:
        features |= fixed(name)
    for role, backbone in extractor.backbones.items():
        features |= {f"{role}:{name}": values for name, values in pretrained(backbone).items()}
    return features


def observe_batch(
    items: Sequence[Item], preparation: Preparation, extractor: Extractor, machine: Machine, copy: int = 0
) -> Observed:
    rows, images, sizes, formats, unreadable = [], [], [], [], {}
    for row, item in enumerate(items):
        try:
            picture = preparation.read(item)
            images.append(preparation.apply(picture))
        except UnreadableImageError as error:
            unreadable[row] = str(error)
            continue
        rows.append(row)
        sizes.append(picture.size)
        formats.append(picture.format)
    return Observed(
        np.array(rows, int),
        np.frombuffer(b"".join(map(digest_of, images)), np.uint8).reshape(-1, DIGEST_BYTES),
        np.array(sizes, int).reshape(-1, 2),
        np.array(formats, object),
        describe(images, extractor, machine, copy) if images else {},
        unreadable,
    )


def observe(
    items: Sequence[Item],
    preparation: Preparation,
    extractor: Extractor,
    machine: Machine,
    *,
    copy: int = 0,
    description: str = "Looking at the images",
    needed: bool = True,
) -> Observed:
    """Read and describe all `items`, of which at least one must be readable if they are `needed`."""
    features: Features = {}
    parts: list[Observed] = []
    unreadable: dict[int, str] = {}
    start = filled = 0
    batches = map_in_threads(
        lambda batch: observe_batch(batch, preparation, extractor, machine, copy),
        batched(items, machine.batch_size),
    )
    with progress.task(description, len(items)) as advance:
        for part in batches:
            while part.features:  # moved into place at once, so that no feature is held twice
                name = next(iter(part.features))
                values = part.features.pop(name)
                if name not in features:
                    features[name] = np.empty((len(items), *values.shape[1:]), values.dtype)
                features[name][filled : filled + len(values)] = values
            unreadable |= {start + row: reason for row, reason in part.unreadable.items()}
            part.rows[:] += start
            parts.append(part)
            start, filled = start + len(part.rows) + len(part.unreadable), filled + len(part.rows)
            advance(len(part.rows) + len(part.unreadable))
    if needed and not filled:
        raise nothing_readable(f"{items[0].name}: {unreadable[0]}." if items else "")
    rows, digests, sizes, formats = (
        np.concatenate([getattr(part, name) for part in parts])
        for name in ("rows", "digests", "sizes", "formats")
    )
    return Observed(rows, digests, sizes, formats, {k: v[:filled] for k, v in features.items()}, unreadable)


def nothing_readable(example: str = "") -> InputError:
    return InputError(f"None of the images could be read. {example}".strip())


def backbone_size(preparation: Preparation) -> int:
    """Tiny images and radar chips hold no detail that a large input would bring out."""
    return 112 if preparation.radar or preparation.typical_side < 48 else 224


def single_view_extractor(
    features: str, size: int | None, preparation: Preparation, machine: Machine
) -> Extractor:
    if features != "backbone":
        return Extractor((features,), size)
    backbone = find_backbone(machine.backbone or DINOV2, size or backbone_size(preparation))
    return Extractor(backbones={MAIN: backbone})


def single_view(name: str, features: Features) -> np.ndarray:
    """The float32 matrix that `--features name` stands for; for a backbone, its token and pooled layers."""
    if name != "backbone":
        return features[name].astype(np.float32, copy=False)
    pooled = [values for view, values in features.items() if view.endswith(("token", "mean"))]
    return np.hstack(pooled, dtype=np.float32)


def feature_matrix(
    items: Sequence[Item], preparation: Preparation, features: str, size: int | None = None
) -> np.ndarray:
    """One view of every item, as float32 (n, values). An unreadable item is an error."""
    machine = Machine()
    observed = observe(
        items, preparation, single_view_extractor(features, size, preparation, machine), machine
    )
    for row, reason in observed.unreadable.items():
        raise UnreadableImageError(f"{items[row].name}: {reason}")
    return single_view(features, observed.features)
