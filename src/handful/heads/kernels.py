"""How alike two images look in one view: exp(gamma * (cosine - 1)), after centring and scaling.

On vectors of unit length, that is the Gaussian (RBF) kernel (Schoelkopf and Smola, 2002).
"""

import msgspec
import numpy as np

from handful.graphs import Array
from handful.runtime.devices import inner_products

SAMPLE_ROWS = 2000


class Kernel(msgspec.Struct, frozen=True):
    mean: np.ndarray
    scale: np.ndarray
    gamma: float
    radial: bool = False  # the Gaussian kernel of the scaled values themselves

    @classmethod
    def learn(
        cls, rows: np.ndarray, gamma: float = 1.0, standardise: bool = True, radial: bool = False
    ) -> "Kernel":
        """Learn the centring and scaling from (..., values) rows."""
        sample = rows[:: -(-len(rows) // SAMPLE_ROWS)].reshape(-1, rows.shape[-1]).astype(np.float32)
        deviation = sample.std(axis=0) if standardise else np.ones(sample.shape[1], np.float32)
        # The floor keeps a nearly constant value from being blown up into noise.
        return cls(sample.mean(axis=0), deviation + 0.3 * deviation.mean() + 1e-6, gamma, radial)

    def directions(self, rows: Array) -> Array:
        scaled = rows.astype(np.float32)
        scaled -= self.mean
        scaled /= self.scale
        if self.radial:
            return scaled / np.float32(scaled.shape[-1] ** 0.5)
        scaled /= np.linalg.norm(scaled, axis=-1, keepdims=True) + np.float32(1e-3)
        return scaled

    def __call__(self, directions: Array, centres: Array, device: str = "cpu") -> Array:
        exponent = inner_products(directions, centres, device)
        if self.radial:
            exponent = (
                2 * exponent - np.square(directions).sum(axis=1)[:, None] - np.square(centres).sum(axis=1)
            )
        else:
            exponent -= 1
        exponent *= self.gamma
        return np.exp(exponent, out=exponent)

    def gram(self, rows: np.ndarray) -> np.ndarray:
        """The (n, n) kernel among rows of the view's own values."""
        directions = self.directions(rows)
        return self(directions, directions)
