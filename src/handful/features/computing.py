"""The features of prepared images, each computed when it is first asked for, through the cache."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property

import numpy as np

from handful.features.backbone.embedding import backbone_input, embed, pass_bytes
from handful.features.backbone.runner import cache_key, runner_for
from handful.features.cache import digest_of
from handful.features.extractor import Extractor, Features, SomeFeatures, view_values
from handful.features.machine import Machine
from handful.features.pixels import merged_bands
from handful.features.registry import ImageView, backbone_views, look_up
from handful.graphs import Array
from handful.runtime.devices import using_device

VIEW_BYTES_PER_PIXEL = 32  # the scene descriptor's planes, which are the most that a view makes


class ImageFeatures(Mapping[str, Array]):
    """(n, ...) arrays by key. What is `known` needs no image, and nor does a backbone whose input is."""

    def __init__(
        self, images: Sequence[Array], extractor: Extractor, machine: Machine, known: Features | None = None
    ) -> None:
        self.images, self._extractor, self._machine = images, extractor, machine
        self._known = dict(known or {})

    def __getitem__(self, key: str) -> Array:
        if key not in self._known:
            role, view = look_up(key)
            self._known |= self._fixed(view) if isinstance(view, ImageView) else self._pretrained(role)
        return self._known[key]

    def __iter__(self) -> Iterator[str]:
        keys = [view.name for view in self._extractor.image_views]
        keys += [view.key(role) for role in self._extractor.backbones for view in backbone_views()]
        inputs = set(map(input_key, self._extractor.backbones))
        return iter(dict.fromkeys([*keys, *(key for key in self._known if key not in inputs)]))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def take(self, rows: np.ndarray) -> "ImageFeatures":
        images = [self.images[row] for row in rows] if self.images else []
        with using_device(self._machine.chosen_device):  # a backbone's inputs may lie there
            known = {key: values[rows] for key, values in self._known.items()}
        return ImageFeatures(images, self._extractor, self._machine, known)

    @cached_property
    def _merged(self) -> list[Array]:
        return [merged_bands(image, self._extractor.most_bands) for image in self.images]

    @cached_property
    def _digests(self) -> list[str]:
        """Of the pixels that a costly view sees, so `most_bands` needs no place in a key."""
        return [digest_of(image).hex() for image in self._merged]

    def _fixed(self, view: ImageView) -> Features:
        def compute(images: Sequence[Array]) -> Features:
            return {view.name: np.stack([view(image, self._extractor.size) for image in images])}

        if view.cost == "low":
            return compute(self.images)
        return self._cached(f"{view.name}-{self._extractor.size}-v{view.version}-", compute)

    def _inputs(self, role: str, images: Sequence[Array]) -> Array:
        return np.stack([backbone_input(image, self._extractor.backbones[role].size) for image in images])

    def _pretrained(self, role: str) -> Features:
        backbone, device = self._extractor.backbones[role], self._machine.chosen_device

        def embedded(inputs: Array) -> Features:
            return embed(inputs, runner_for(backbone, device, self._machine.local_copy))

        if input_key(role) in self._known:
            by_name = embedded(self._known[input_key(role)])
        else:
            by_name = self._cached(
                f"{cache_key(backbone, device)}-", lambda new: embedded(self._inputs(role, new))
            )
        return {view.key(role): by_name[view.name] for view in backbone_views()}

    def _cached(self, prefix: str, compute: Callable[[Sequence[Array]], Features]) -> Features:
        if (cache := self._machine.cache) is None:
            return compute(self._merged)
        entries = [cache.get(prefix + digest) or {} for digest in self._digests]
        missing = [row for row, entry in enumerate(entries) if not entry]
        computed = compute([self._merged[row] for row in missing]) if missing else {}
        for place, row in enumerate(missing):
            entries[row] = {name: values[place] for name, values in computed.items()}
            if self._machine.keeps_features:
                cache.put(prefix + self._digests[row], entries[row])
        return {name: np.stack([entry[name] for entry in entries]) for name in entries[0]}


def input_key(role: str) -> str:
    """For known features: a backbone's inputs, which may be PyTorch's tensors on its device."""
    return f"input of {role}"


class Views(dict[str, Array]):
    """Each view's (n, values) matrix, made from the features when it is first asked for."""

    def __init__(self, features: SomeFeatures) -> None:
        self.features = features

    def __missing__(self, key: str) -> Array:
        self[key] = view_values(key, self.features)
        return self[key]

    def take(self, rows: np.ndarray) -> "Views":
        whole = self.features
        part = Views(
            whole.take(rows) if isinstance(whole, ImageFeatures) else {key: whole[key][rows] for key in whole}
        )
        part.update({key: values[rows] for key, values in self.items()})
        return part


def working_bytes(images: Sequence[np.ndarray], extractor: Extractor) -> int:
    """About the most that their features need: copies of all the images, and one pass over one."""
    passes = [pass_bytes(backbone.size) for backbone in extractor.backbones.values()]
    planes = [VIEW_BYTES_PER_PIXEL * image[..., 0].size for image in images]
    return 4 * sum(image.nbytes for image in images) + max(passes + planes)
