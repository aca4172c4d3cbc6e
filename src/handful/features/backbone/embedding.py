"""A backbone's views of prepared images."""

from collections.abc import Sequence

import numpy as np

from handful.features.augmentations import Augmentation
from handful.features.backbone.runner import Runner
from handful.features.pixels import colour_triples
from handful.images.geometry import resize


def augmented(image: np.ndarray, augmentation: Augmentation) -> np.ndarray:
    """Apply a zoom, a mirror and quarter turns, none of which needs any pixel to be interpolated."""
    top, left = (int(length * (1 - 1 / augmentation.zoom) / 2) for length in image.shape[:2])
    closer = image[top : len(image) - top, left : image.shape[1] - left]
    return np.rot90(closer[:, ::-1] if augmentation.mirror else closer, int(augmentation.turn // 90))


def embed(images: Sequence[np.ndarray], run: Runner, size: int) -> list[dict[str, np.ndarray]]:
    """Each image's views by name. An image of many bands is seen three at a time, and the results joined."""
    triples = [triple for image in images for triple in colour_triples(resize(image, size, size))]
    limit = np.finfo(np.float16).max
    views = {
        name: values.clip(-limit, limit).astype(np.float16).reshape(len(images), -1)
        for name, values in run(np.stack(triples)).items()
    }
    return [{name: values[row] for name, values in views.items()} for row in range(len(images))]


def pass_bytes(size: int) -> int:
    """About what one pass of a small transformer holds: its activations, and attention among its patches."""
    patches = (size // 14) ** 2
    return 100_000 * patches + 48 * patches**2
