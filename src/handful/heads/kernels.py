"""How alike two images look in one view: exp(sharpness * (cosine - 1)), after centring and scaling."""

from functools import cached_property

import msgspec
import numpy as np

from handful.devices import inner_products

SAMPLE_ROWS = 2000


class Similarity(msgspec.Struct, frozen=True):
    mean: np.ndarray
    scale: np.ndarray
    sharpness: float

    @classmethod
    def learn(cls, rows: np.ndarray, sharpness: float = 1.0, standardise: bool = True) -> "Similarity":
        """Learn from (..., values) rows. A view whose values share one unit is not standardised."""
        sample = rows[:: -(-len(rows) // SAMPLE_ROWS)].reshape(-1, rows.shape[-1]).astype(np.float32)
        deviation = sample.std(axis=0) if standardise else np.ones(sample.shape[1], np.float32)
        # The floor keeps a nearly constant value from being blown up into noise.
        return cls(sample.mean(axis=0), deviation + 0.3 * deviation.mean() + 1e-6, sharpness)

    def scaled(self, rows: np.ndarray) -> np.ndarray:
        return np.asarray((rows.astype(np.float32) - self.mean) / self.scale)

    def directions(self, rows: np.ndarray) -> np.ndarray:
        scaled = self.scaled(rows)
        return np.asarray(scaled / (np.linalg.norm(scaled, axis=-1, keepdims=True) + np.float32(1e-3)))

    def kernel(self, directions: np.ndarray, centres: np.ndarray, device: str = "cpu") -> np.ndarray:
        exponent = inner_products(directions, centres, device)
        exponent -= 1
        exponent *= self.sharpness
        return np.asarray(np.exp(exponent, out=exponent))


class KernelTerm(msgspec.Struct, frozen=True, dict=True):
    """One view's part of the class scores: its kernel to the `centres`, times their `coefficients`."""

    similarity: Similarity
    centres: np.ndarray  # float16 (m, values), of unit length
    coefficients: np.ndarray  # (m, classes)

    def __post_init__(self) -> None:
        shapes = self.similarity.mean.shape, self.similarity.scale.shape, self.centres.shape[1:]
        if len(set(shapes)) > 1 or self.coefficients.shape[:-1] != self.centres.shape[:1]:
            raise ValueError("The arrays of a kernel term do not fit together.")

    @cached_property
    def _centres(self) -> np.ndarray:
        return self.centres.astype(np.float32)

    def scores(self, rows: np.ndarray) -> np.ndarray:
        kernel = self.similarity.kernel(self.similarity.directions(rows), self._centres)
        return np.asarray(kernel.astype(np.float64) @ self.coefficients)
