"""A bank of the patches of normal images, in which each image's part can be left out."""

from dataclasses import dataclass

import numpy as np

from handful.features.detail.focus import Matches, coreset, flaw_scores
from handful.features.detail.patches import PASS_PATCHES
from handful.features.detail.views import Detail
from handful.runtime.threads import map_in_threads
from handful.training.detail_images import DetailImages

MOST_IMAGES = 48
PATCHES_PER_PASS = 128  # as good as all of them, and far too few to show the image
MOST_PATCHES = 16_000
LEVEL_QUANTILE = 0.99


@dataclass(frozen=True)
class NormalBank:
    rows: np.ndarray  # the image behind each part
    parts: np.ndarray  # (parts, patches of a part, values)
    groups: np.ndarray  # of all images

    @classmethod
    def of(
        cls, images: DetailImages, normal_rows: np.ndarray, groups: np.ndarray, most: int = MOST_IMAGES
    ) -> "NormalBank":
        """Of many images, those of different groups come first."""
        shuffled = np.random.default_rng(0).permutation(normal_rows)
        by_group = shuffled[np.argsort(groups[shuffled], kind="stable")]
        ranks = np.arange(len(by_group)) - np.searchsorted(groups[by_group], groups[by_group])
        rows = by_group[np.lexsort([np.random.default_rng(0).random(len(ranks)), ranks])[:most]]
        size = min(PATCHES_PER_PASS * images.count // PASS_PATCHES, MOST_PATCHES // len(rows))
        parts = map_in_threads(lambda row: coreset(images[row].deep, size), rows)
        return cls(rows, np.array(list(parts), np.float32), groups)

    def allowed(self, row: int, absent: np.ndarray) -> np.ndarray:
        """The parts for an image: not its group's, nor the `absent` rows', as long as any are left."""
        present, others = ~np.isin(self.rows, absent), self.rows != row
        choices = present & (self.groups[self.rows] != self.groups[row]), present & others, others
        return np.asarray(next((each for each in choices if each.any()), ~others))

    def levels(self, images: DetailImages, absences: list[np.ndarray]) -> list[float]:
        """Without each set of rows: the score that few patches of a left-out normal image pass."""

        def scores(row: int) -> list[np.ndarray]:
            patches = images[row]
            matches = Matches.of(patches.deep, self.parts)
            return [flaw_scores(matches.distances(self.allowed(row, absent)), patches) for absent in absences]

        found = list(map_in_threads(scores, self.rows))
        return [
            float(
                np.quantile(
                    np.hstack([found[part][at] for part in _present(self.rows, absent)]), LEVEL_QUANTILE
                )
            )
            for at, absent in enumerate(absences)
        ]

    def kept(self, patches: int, level: float, normal: str) -> Detail:
        """Sorted by value, which leaves no trace of the image or the place that a patch came from."""
        bank = np.unique(self.parts.reshape(-1, self.parts.shape[2]), axis=0)
        return Detail(patches, bank.astype(np.float16), level, normal)


def _present(rows: np.ndarray, absent: np.ndarray) -> np.ndarray:
    present = np.flatnonzero(~np.isin(rows, absent))
    return present if len(present) else np.arange(len(rows))
