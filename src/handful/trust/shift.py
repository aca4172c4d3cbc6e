"""Tells when a batch of images differs as a whole from the training images, though few may stand out alone.

Images are compared with the held-out training images that got the same answer, so a batch that only holds
other shares of the classes is no shift. Rabanser, Guennemann and Lipton (2019) survey such tests.
"""

from collections.abc import Mapping

import msgspec
import numpy as np

from handful.graphs import Array, take
from handful.heads.labels import groups_per_class
from handful.trust.novelty import Usual

LEAST_IMAGES = 8
CLIP = 3  # deviations; a few strays cannot speak for the batch
LEAST_EFFECT = 0.4  # deviations; a large batch would prove differences that do no harm
LEAST_Z = 2.8
BRIGHTNESS = "brightness"  # the one sign that counts in both directions
DOUBT = "doubt"  # of a first look; a closer one would hide it, by answering the doubtful images firmly
LEAST_BRIGHTNESS_DEVIATION = 0.2  # so that an eighth of a stop is no shift, however even the training images


class ShiftReference(msgspec.Struct, frozen=True):
    """The signs of held-out training images, by the class that they were given."""

    signs: tuple[str, ...]
    means: np.ndarray  # (classes, signs)
    deviations: np.ndarray  # (classes, signs)
    counts: np.ndarray  # (classes,) independent images

    @classmethod
    def of(
        cls, signs: Mapping[str, np.ndarray], answers: np.ndarray, groups: np.ndarray, class_count: int
    ) -> "ShiftReference":
        values = np.column_stack(list(signs.values()))
        members = answers[:, None] == np.arange(class_count)
        sizes = members.sum(axis=0)[:, None]
        means = np.where(sizes, members.T @ values / np.maximum(sizes, 1), values.mean(axis=0))
        spare = len(values) - int(np.count_nonzero(sizes))
        residuals = (values - means[answers]) * np.sqrt(len(values) / max(spare, 1))
        pooled = np.array(
            [
                Usual.of(each, 0.2 * whole.std()).deviation
                for each, whole in zip(residuals.T, values.T, strict=True)
            ]
        )
        # A class's own spread, steadied by five images' worth of that of all.
        variances = (members.T @ np.square(residuals) + 5 * pooled**2) / (sizes + 5)
        least = [LEAST_BRIGHTNESS_DEVIATION * (name == BRIGHTNESS) for name in signs]
        counts = groups_per_class(answers, groups, class_count)
        return cls(tuple(signs), means, np.maximum(np.sqrt(variances), least), counts)

    def excess(self, signs: Mapping[str, Array], answers: Array) -> Array:
        """(n, signs) How many deviations each image lies beyond the usual for its answer."""
        values = np.stack([signs[name] for name in self.signs], axis=1)
        return ((values - take(self.means, answers)) / take(self.deviations, answers)).clip(-CLIP, CLIP)


class ShiftTest:
    """Takes a run's images as they come, and keeps only sums."""

    def __init__(self, reference: ShiftReference) -> None:
        self._reference = reference
        self._counts = np.zeros(len(reference.counts))
        self._sums = np.zeros(len(reference.signs))

    def add(self, answer: int, excess: np.ndarray) -> None:
        self._counts[answer] += 1
        self._sums += excess

    def effects(self) -> dict[str, float]:
        """The signs in which the batch has moved, each with its mean excess, the largest first."""
        images = self._counts.sum()
        if images < LEAST_IMAGES:
            return {}
        # The training images' means are uncertain too, most of all when the batch is of one class.
        variance = 1 / images + np.sum((self._counts / images) ** 2 / np.maximum(self._reference.counts, 1))
        least = max(LEAST_EFFECT, LEAST_Z * np.sqrt(variance))
        means = dict(zip(self._reference.signs, (self._sums / images).tolist(), strict=True))
        moved = [name for name, mean in means.items() if (abs(mean) if name == BRIGHTNESS else mean) > least]
        return {name: means[name] for name in sorted(moved, key=lambda name: -abs(means[name]))}


def brightness(tints: Array) -> Array:
    """(n,) The logarithm of each image's mean level."""
    return np.log(tints.reshape(len(tints), -1).mean(axis=1) + 4)
