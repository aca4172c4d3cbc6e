"""The head of a model that saw only normal images: it compares one score with a limit."""

from collections.abc import Mapping

import msgspec
import numpy as np


class DetectorHead(msgspec.Struct, frozen=True, tag="detector"):
    """The classes are normal and anomalous. No anomaly was seen, so its logits are a scale, not odds."""

    view: str
    limit: float
    slope: float

    @property
    def views(self) -> list[str]:
        return [self.view]

    @property
    def class_count(self) -> int:
        return 2

    def scores(self, views: Mapping[str, np.ndarray]) -> np.ndarray:
        excess = self.slope * np.log(views[self.view].astype(np.float64) / self.limit)
        return np.hstack([np.zeros_like(excess), excess])
