"""A model's answers for training images that it had not seen, which show how it confuses its classes."""

import msgspec
import numpy as np

from handful.heads.labels import Labels

MOST_VALUES = 2_000_000  # images times classes


class HeldOut(msgspec.Struct, frozen=True):
    probabilities: np.ndarray  # float16 (n, classes)
    classes: np.ndarray  # (n,)
    groups: np.ndarray  # (n,); related images share a value

    @classmethod
    def of(cls, probabilities: np.ndarray, labels: Labels, tested: np.ndarray) -> "HeldOut":
        """Of the images that are a fair test, or of an even sample of very many."""
        rows = np.flatnonzero(tested)
        rows = rows[labels.subset(rows).sample(MOST_VALUES // labels.class_count)]
        return cls(probabilities[rows].astype(np.float16), labels.classes[rows], labels.groups[rows])
