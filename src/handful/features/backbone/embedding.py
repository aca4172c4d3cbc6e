"""A backbone's views of prepared images."""

import numpy as np

from handful.features.augmentations import Augmentation
from handful.features.backbone.runner import Runner
from handful.features.pixels import colour_triples
from handful.graphs import Array
from handful.images.resizing import resize

_LARGEST = float(np.finfo(np.float16).max)


def augmented(image: np.ndarray, augmentation: Augmentation) -> np.ndarray:
    """Apply a zoom, a mirror and quarter turns, none of which needs any pixel to be interpolated."""
    top, left = (int(length * (1 - 1 / augmentation.zoom) / 2) for length in image.shape[:2])
    closer = image[top : len(image) - top, left : image.shape[1] - left]
    turned = np.rot90(closer[:, ::-1] if augmentation.mirror else closer, int(augmentation.turn // 90))
    return np.ascontiguousarray(turned)


def backbone_input(image: Array, size: int) -> Array:
    """(passes, size, size, 3). An image of many bands is seen three at a time."""
    return np.stack(colour_triples(resize(image, size, size)))


def embed(inputs: Array, run: Runner) -> dict[str, Array]:
    """float16 (n, values) views by name, from each image's `backbone_input`. Its passes are joined."""
    outputs = run(inputs.reshape(-1, *inputs.shape[2:]))
    return {
        name: values.clip(-_LARGEST, _LARGEST).reshape(len(inputs), -1).astype(np.float16)
        for name, values in outputs.items()
    }


def pass_bytes(size: int) -> int:
    """About what one pass of a small transformer holds: its activations, and attention among its patches."""
    patches = (size // 14) ** 2
    return 100_000 * patches + 48 * patches**2
