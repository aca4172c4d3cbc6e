"""A model's answers for training images that it had not seen, which show how it confuses its classes."""

import msgspec
import numpy as np

from handful.heads.labels import Labels

MOST_VALUES = 2_000_000  # images times classes


class HeldOut(msgspec.Struct, frozen=True):
    probabilities: np.ndarray  # float16 (n, classes)
    classes: np.ndarray  # (n,)
    groups: np.ndarray  # (n,); related images share a value
    digests: np.ndarray | None = None  # uint8 (n, 16), of the prepared pixels

    @classmethod
    def of(
        cls, probabilities: np.ndarray, labels: Labels, tested: np.ndarray, digests: np.ndarray | None = None
    ) -> "HeldOut":
        """Of the images that are a fair test, or of an even sample of very many."""
        rows = np.flatnonzero(tested)
        rows = rows[labels.subset(rows).sample(MOST_VALUES // labels.class_count)]
        kept = None if digests is None else digests[rows]
        return cls(probabilities[rows].astype(np.float16), labels.classes[rows], labels.groups[rows], kept)

    def by_digest(self) -> dict[bytes, np.ndarray]:
        if self.digests is None:
            return {}
        return dict(zip(map(bytes, self.digests), self.probabilities, strict=True))
