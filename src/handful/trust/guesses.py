"""Keeps a guess that was fitted as a label from vouching for itself when its image is asked about again."""

import msgspec
import numpy as np


class Guesses(msgspec.Struct, frozen=True):
    digests: np.ndarray  # uint8 (n, 16), of the prepared pixels
    probabilities: np.ndarray  # (n, classes)

    @classmethod
    def of(cls, digests: np.ndarray, held_out: np.ndarray, classes: np.ndarray) -> "Guesses":
        """A label that the other images contradict may be a correction, so it still wins, though barely."""
        rows, probabilities = np.arange(len(classes)), held_out.copy()
        probabilities[rows, classes] = 0
        probabilities[rows, classes] = np.maximum(held_out[rows, classes], 1.01 * probabilities.max(axis=1))
        return cls(digests, probabilities / probabilities.sum(axis=1, keepdims=True))

    def replacing(self, probabilities: np.ndarray, digests: np.ndarray) -> np.ndarray:
        """`probabilities` of the images with these `digests`, with the held-out ones for each guess."""
        same = digests.view("V16") == self.digests.view("V16").T
        return np.where(
            same.any(axis=1, keepdims=True), self.probabilities[same.argmax(axis=1)], probabilities
        )
