"""A backbone's views of prepared images, and of their transformed copies."""

from collections.abc import Sequence

import numpy as np

from handful.features.backbone.runner import Runner
from handful.features.pixels import colour_triples
from handful.images.geometry import resize

# The image, a closer and mirrored look, a quarter turn and a half turn. Photos gain from the first
# two, and images with no "up" from all four; the head learns which holds.
COPIES = 4
COPY_COUNTS: tuple[int, ...] = (1, 2, 4)


def transformed(image: np.ndarray, copy: int) -> np.ndarray:
    if copy == 1:
        top, left = (length // 8 for length in image.shape[:2])
        return image[top : len(image) - top, left : image.shape[1] - left][:, ::-1]
    return np.rot90(image, max(0, copy - 1))


def backbone_views(images: Sequence[np.ndarray], run: Runner, size: int) -> list[dict[str, np.ndarray]]:
    """Each image's views by name. An image of many bands is seen three at a time, and the results joined."""
    triples = [triple for image in images for triple in colour_triples(resize(image, size, size))]
    limit = np.finfo(np.float16).max
    views = {
        name: values.clip(-limit, limit).astype(np.float16).reshape(len(images), -1)
        for name, values in run(np.stack(triples)).items()
    }
    return [{name: values[row] for name, values in views.items()} for row in range(len(images))]
